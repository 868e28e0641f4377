"""Scores and comparisons. Each peer gives only the main figures, and at most one interval."""

from functools import partial

import numpy as np
from bench_measure import LARGE, SIZES, chances, predictions, scikit_learn
from harness import Contest, case, close

import leastwise as lw

TITLE = "Scores"
MILLION = 1_000_000
THREE = "scikit-learn's MSE, MAE and R²"
FOUR = "scikit-learn's MSE, MAE, R² and median"


def figures(score, names=("mse", "mae", "r2")):
    return [score.metrics[name].value for name in names]


def three(actual, predicted):
    names = ("mean_squared_error", "mean_absolute_error", "r2_score")
    return [scikit_learn(name, actual, predicted) for name in names]


def four(actual, predicted):
    """For inputs so short that our median is exact too."""
    scikit_learn("median_absolute_error", actual, predicted)
    return three(actual, predicted)


def numbers(rows, mean):
    def ours(arrays):
        return lambda: figures(lw.score(*arrays))

    arrays = predictions(rows, mean)
    tenth = ours(predictions(rows // 10, mean)) if rows == LARGE else None
    name, peer = (THREE, three) if rows == LARGE else (FOUR, four)
    return Contest(ours(arrays), {name: partial(peer, *arrays)}, close(1e-9), tenth=tenth)


for rows, size in SIZES.items():
    case(f"score, {size}")(partial(numbers, rows, 0.0))
case("score, 10 million positive values, which adds MAPE and MSLE")(partial(numbers, LARGE, 10.0))


def classes(rows, count):
    actual, stated = chances(rows, count)

    def theirs():
        decided = stated > 0.5 if count == 2 else stated.argmax(axis=1)
        return [
            scikit_learn("log_loss", actual, stated),
            1 - scikit_learn("accuracy_score", actual, decided),
            scikit_learn("roc_auc_score", actual, stated, multi_class="ovr"),
        ]

    return Contest(
        lambda: figures(lw.score(actual, stated), ("log_loss", "error_rate", "auc")),
        {"scikit-learn's log loss, accuracy and AUC": theirs},
        close(1e-6),
    )


case("score, 100 rows of 2 classes")(partial(classes, 100, 2))
case("score, 1 million rows of 2 classes")(partial(classes, MILLION, 2))
case("score, 200,000 rows of 10 classes")(partial(classes, 200_000, 10))


def by(count):
    actual, predicted = predictions(MILLION, 0.0)
    shop = np.random.default_rng(1).integers(count, size=MILLION)

    def ours():
        score = lw.score(actual, predicted, by=shop)
        return [figures(x) for x in (score, *sorted(score.groups, key=lambda x: int(x.group)))]

    def polars():
        import polars as pl

        error = pl.col("p") - pl.col("a")
        losses = {"mse": error**2, "mae": error.abs(), "mean_error": error}
        wanted = {name: loss.mean() for name, loss in losses.items()}
        wanted |= {f"sd of {name}": loss.std() for name, loss in losses.items()}
        wanted |= {"r2": 1 - wanted["mse"] / pl.col("a").var(0), "rows": pl.len()}
        frame = pl.LazyFrame({"a": actual, "p": predicted, "shop": shop})
        shops = frame.group_by("shop").agg(**wanted).sort("shop")
        both = pl.collect_all([frame.select(**wanted), shops])
        return np.vstack([table["mse", "mae", "r2"].to_numpy() for table in both])

    return Contest(ours, {"Polars": polars}, close(1e-9))


for count in (10, 1000):
    case(f"score, 1 million, by {count:,} values")(partial(by, count))


def dependent(role, tags, errors):
    """The peer allows for the dependence in the MSE's interval, and tries the previous value."""
    actual, predicted = predictions(MILLION, 0.0)

    def theirs():
        from statsmodels.regression.linear_model import OLS

        OLS((actual - predicted) ** 2, np.ones(MILLION)).fit(**errors).conf_int()
        if role == "time":
            np.mean(np.diff(actual[np.argsort(tags, kind="stable")]) ** 2)
        return three(actual, predicted)

    return Contest(
        lambda: figures(lw.score(actual, predicted, **{role: tags})),
        {"scikit-learn and statsmodels": theirs},
        close(1e-9),
    )


@case("score, 1 million in 10,000 groups")
def _():
    group = np.random.default_rng(1).integers(10_000, size=MILLION)
    return dependent("group", group, {"cov_type": "cluster", "cov_kwds": {"groups": group}})


@case("score, 1 million in time")
def _():
    return dependent("time", np.arange(MILLION), {"cov_type": "HAC", "cov_kwds": {"maxlags": 30}})


def comparison(rows):
    actual, first = predictions(rows, 0.0)
    noise = np.random.default_rng(1).normal(size=(2, rows))
    models = {"a": first, "b": actual + 0.6 * noise[0], "c": actual + 0.7 * noise[1]}

    def theirs():
        from scipy.stats import ttest_rel

        a, b, c = ((actual - predicted) ** 2 for predicted in models.values())
        return [ttest_rel(*pair).confidence_interval() for pair in ((b, a), (c, a), (c, b))]

    def agree(ours, theirs):
        close(1e-9)([gap.difference.value for gap in ours.differences], np.mean(theirs, axis=1))

    return Contest(lambda: lw.compare(actual, models), {"SciPy's paired tests": theirs}, agree)


case("compare, 3 models, 1 million")(partial(comparison, MILLION))
case("compare, 3 models, 1,000")(partial(comparison, 1000))


@case("accumulate 5,000 batches of 64")
def _():
    batches = list(zip(*(x.reshape(-1, 64) for x in predictions(320_000, 0.0)), strict=True))

    def ours():
        errors = lw.Accumulator()
        for actual, predicted in batches:
            errors.update(actual, predicted)
        return figures(errors.result())

    def keeping():
        kept = [(actual.copy(), predicted.copy()) for actual, predicted in batches]
        return three(*map(np.concatenate, zip(*kept, strict=True)))

    return Contest(ours, {f"keeping every batch, then {THREE}": keeping}, close(1e-9))
