"""Opening a table: parse it, settle its columns, and sum one of them."""

import json
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from harness import Contest, case, leastwise, python

import leastwise as lw

TITLE = "Files and commands"
FOLDER = tempfile.TemporaryDirectory()

FIT_BY_HAND = """
import sys, pandas, statsmodels.api as sm
table = pandas.read_csv(sys.argv[1])
fit = sm.OLS(table.pop("y"), sm.add_constant(table)).fit()
fit.summary()
print(fit.rsquared)
"""


@cache
def numbers_file():
    import polars

    random = np.random.default_rng(0)
    x = random.normal(size=(1_000_000, 30))
    y = x @ random.normal(size=30) + random.normal(size=len(x))
    path = Path(FOLDER.name, "numbers.csv")
    polars.DataFrame(x).with_columns(y=y).write_csv(path, float_precision=5)
    return path


def total(path):
    return sum(part.read(["y"]).numbers("y").sum() for part in lw.read(path).parts)


def agree(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-9)


@case("Read a 260 MB CSV of 1,000,000 x 31 numbers")
def _():
    path = numbers_file()

    def pandas():
        import pandas

        return pandas.read_csv(path)["y"].sum()

    def pyarrow():
        from pyarrow.csv import read_csv

        return read_csv(path)["y"].to_numpy().sum()

    def polars():
        import polars

        return polars.read_csv(path)["y"].sum()

    peers = {"pandas": pandas, "PyArrow": pyarrow, "Polars": polars}
    return Contest(lambda: total(path), peers, agree)


@case("Read 500,000 rows of labels, dates and prices like $1,234.50")
def _():
    import pandas

    random, rows = np.random.default_rng(0), 500_000
    path = Path(FOLDER.name, "sales.csv")
    columns = {
        "town": random.choice(["Ely", "Rye", "York, North"], rows),
        "day": pandas.to_datetime(random.integers(20_000, size=rows), unit="D").strftime(
            "%d/%m/%Y"
        ),
        "y": [f"${price:,.2f}" for price in random.uniform(0, 1e5, rows)],
    }
    pandas.DataFrame(columns).to_csv(path, index=False)

    def by_hand():
        table = pandas.read_csv(
            path, parse_dates=["day"], dayfirst=True, dtype={"town": "category"}
        )
        return table["y"].str.replace("[$,]", "", regex=True).astype(float).sum()

    return Contest(lambda: total(path), {"pandas": by_hand}, agree)


@case("The fit command on a 260 MB CSV")
def _():
    path = numbers_file()
    return Contest(
        leastwise("fit", path, "--target", "y", "--json"),
        {"pandas and statsmodels": python(FIT_BY_HAND, path)},
        lambda ours, theirs: agree(json.loads(ours)["r2"], float(theirs)),
    )
