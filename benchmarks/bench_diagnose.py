"""The whole diagnosis against the script that an analyst would write, which is `by_hand.py`."""

import json
import re
import sys
import tempfile
from importlib.resources import files
from pathlib import Path

import numpy as np
from harness import Contest, case, close, leastwise, python
from memory import Process

import leastwise as lw

TITLE = "Diagnosis"
FOLDER = tempfile.TemporaryDirectory()
PEER = "statsmodels and scikit-learn"
PENGUINS = files("leastwise") / "examples" / "penguins.csv"


def penguins():
    import pandas

    return pandas.read_csv(PENGUINS)


def districts(rows=20_000):
    """Prices with skewed counts, a category, curves, a product and a patchy map."""
    import pandas

    random = np.random.default_rng(0)
    east, north = random.uniform(0, 10, (2, rows))
    income, homes = random.lognormal(1.2, 0.45, rows), random.lognormal(6, 0.7, rows)
    age, coast = random.integers(1, 53, rows), random.choice(5, rows, p=[0.4, 0.3, 0.15, 0.1, 0.05])
    counts = homes * random.lognormal([[1.6], [0.1], [1]], 0.25, (3, rows))
    towns = random.uniform(0, 10, (2, 12, 1))
    near = np.exp(-((east - towns[0]) ** 2) - (north - towns[1]) ** 2).sum(axis=0)
    price = 60 * income**0.8 + 90 * near + 15 * coast + age * near + 99 * homes / counts[2]
    columns = {"east": east, "north": north, "income": income, "age": age, "homes": homes.round()}
    columns |= dict(zip(("rooms", "bedrooms", "people"), counts.round(), strict=True))
    columns["coast"] = np.array(["inland", "near", "bay", "beach", "island"])[coast]
    return pandas.DataFrame(columns | {"y": price * random.lognormal(0, 0.15, rows)}).round(3)


def numbers(rows, columns=6):
    """A straight line and one square."""
    import pandas

    random = np.random.default_rng(1)
    x = random.normal(size=(rows, columns))
    y = x @ np.linspace(-1, 1, columns) + x[:, 0] ** 2 + random.normal(size=rows)
    return pandas.DataFrame(x.round(4)).add_prefix("x").assign(y=y.round(4))


def in_classes(frame, count):
    import pandas

    return frame.assign(y=pandas.qcut(frame.y, count, list("abcde")[:count]).astype(str))


def saved(frame):
    frame.to_csv(path := Path(FOLDER.name, "table.csv"), index=False)
    return path


def alike(ours, theirs):
    # The two shuffle their folds differently, and this is within our interval.
    error = next(iter(ours["errors"]["cv"].values()))
    assert error["low"] < theirs < error["high"], f"our error is {error}, and the peer's {theirs}"


def call(frame, target="y", pipeline=None, growth=False):
    def ours(rows=frame):
        return lw.diagnose(rows, target, model=pipeline)

    def peer():
        from by_hand import diagnose

        return diagnose(frame, target, pipeline=pipeline)["validated"]

    # A few small diagnoses go by before the lasso's loop is worth compiling.
    for _ in range(3 * (len(frame) < 1_000)):
        ours()
    tenth = frame[: len(frame) // 10]
    return Contest(
        ours,
        {PEER: peer},
        lambda ours, theirs: alike(ours.to_dict(), theirs),
        tenth=(lambda: ours(tenth)) if growth else None,
    )


def command(path, target="y", first_run=False):
    page, picture = Path(FOLDER.name, "report.html"), Path(FOLDER.name, "report.png")
    script = Path(__file__).with_name("by_hand.py")

    def agree(ours, theirs):
        alike(json.loads(ours), float(re.search(r"^validated (\S+)", theirs, re.MULTILINE)[1]))

    return Contest(
        leastwise(
            "diagnose", path, "--target", target, "--html", page, "--json", first_run=first_run
        ),
        {f"{PEER}, with matplotlib": Process([sys.executable, script, path, target, picture])},
        agree,
    )


def pipeline():
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    text = OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")
    return make_pipeline(make_column_transformer(text, remainder=StandardScaler()), Ridge())


case("diagnose, 344 penguins")(lambda: call(penguins(), "body_mass_g"))
case("diagnose, 344 penguins in 2 classes")(lambda: call(penguins(), "sex"))
case("diagnose, 344 penguins, a scikit-learn pipeline")(
    lambda: call(penguins(), "body_mass_g", pipeline())
)
case("diagnose, 20,000 x 9 with curves")(lambda: call(districts(), growth=True))
case("diagnose, 20,000 x 9 in 2 classes")(lambda: call(in_classes(districts(), 2)))
case("diagnose, 2,000 x 9 in 4 classes")(lambda: call(in_classes(districts(2_000), 4)))
case("diagnose, 1,000,000 x 6")(lambda: call(numbers(1_000_000), growth=True))
case("diagnose command, 344 penguins")(lambda: command(PENGUINS, "body_mass_g"))
case("diagnose command, 344 penguins, first run")(lambda: command(PENGUINS, "body_mass_g", True))
case("diagnose command, 20,000 x 9 with curves")(lambda: command(saved(districts())))
case("diagnose command, 20,000 x 9 with curves, first run")(
    lambda: command(saved(districts()), first_run=True)
)
case("diagnose command, 1,000,000 x 6")(lambda: command(saved(numbers(1_000_000))))


FIT_BY_HAND = """
import sys, pandas, statsmodels.api as sm
x = pandas.get_dummies(pandas.read_csv(sys.argv[1]).dropna(), drop_first=True, dtype=float)
fit = sm.OLS(x.pop("body_mass_g"), sm.add_constant(x)).fit()
fit.summary()
print(fit.rsquared)
"""


@case("fit command, 344 penguins")
def _():
    return Contest(
        leastwise("fit", PENGUINS, "--target", "body_mass_g", "--json"),
        {"pandas and statsmodels": python(FIT_BY_HAND, PENGUINS)},
        lambda ours, theirs: close(1e-9)(json.loads(ours)["r2"], float(theirs)),
    )


def resampled(rows, columns, ours, theirs):
    """Against 100 fits to bootstrap samples, each scored on the rows that it left out."""
    table = numbers(rows, columns).to_numpy()
    x, y = np.ascontiguousarray(table[:, :-1]), table[:, -1].copy()

    def bootstrap():
        from sklearn.base import clone

        random, sums = np.random.default_rng(0), np.zeros((3, rows))
        for _ in range(100):
            times = np.bincount(drawn := random.integers(rows, size=rows), minlength=rows)
            left = np.flatnonzero(times == 0)
            misses = clone(theirs).fit(x[drawn], y[drawn]).predict(x[left]) - y[left]
            sums[:, left] += [np.ones(len(left)), misses, misses**2]
        mean, square = sums[1:] / sums[0]
        return np.mean(mean**2), np.mean(square - mean**2)

    def parts(some=rows):
        found = lw.bias_variance(x[:some], y[:some], model=ours)
        return found.bias, found.variance

    def agree(ours, theirs):
        # A bootstrap's fits share rows, so it takes some of a tree's variance for bias.
        close(0.1)(sum(ours) / sum(theirs), 1)

    tenth = (lambda: parts(rows // 10)) if rows > 10_000 else None
    return Contest(parts, {"a bootstrap in scikit-learn": bootstrap}, agree, tenth=tenth)


@case("bias_variance, 400 x 6")
def _():
    from sklearn.linear_model import Ridge

    return resampled(400, 6, None, Ridge(1e-8))


@case("bias_variance, 50,000 x 20")
def _():
    from sklearn.linear_model import Ridge

    return resampled(50_000, 20, None, Ridge(1e-8))


@case("bias_variance, 3,000 x 6, a scikit-learn tree")
def _():
    from sklearn.tree import DecisionTreeRegressor

    return resampled(3_000, 6, *[DecisionTreeRegressor(random_state=0)] * 2)
