"""Opening a table: parse it, settle its columns, and sum one of them."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from harness import Contest, case, close

import leastwise as lw

TITLE = "Reading files"
FOLDER = tempfile.TemporaryDirectory()


def written(name, columns, **options):
    import polars

    path, frame = Path(FOLDER.name, name), polars.DataFrame(columns)
    (frame.write_csv if path.suffix == ".csv" else frame.write_parquet)(path, **options)
    return path


@cache
def numbers_file(rows=1_000_000, suffix="csv"):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, 30))
    columns = {f"column_{at}": values for at, values in enumerate(x.T)}
    columns["y"] = x @ random.normal(size=30) + random.normal(size=rows)
    options = {"float_precision": 5} if suffix == "csv" else {}
    return written(f"numbers-{rows}.{suffix}", columns, **options)


def total(path):
    return sum(np.nansum(part.read(["y"]).numbers("y")) for part in lw.read(path).parts)


def readers(path):
    def pandas():
        import pandas

        return pandas.read_csv(path)["y"].sum()

    def polars():
        import polars

        return polars.read_csv(path)["y"].sum()

    return {"pandas": pandas, "Polars": polars}


@case("read a 260 MB CSV of 1,000,000 x 31 numbers")
def _():
    path, tenth = numbers_file(), numbers_file(100_000)
    return Contest(lambda: total(path), readers(path), close(1e-9), tenth=lambda: total(tenth))


@case("read 1,000,000 rows of labels, counts and 17-digit numbers with gaps")
def _():
    import polars

    random, rows = np.random.default_rng(0), 1_000_000
    columns = {"town": random.choice(["Ely", "Rye", "York, North"], rows)}
    columns |= {f"count {at}": random.poisson(10**at, rows) for at in range(3)}
    for name in "vwxy":
        values = np.where(random.random(rows) < 0.02, np.nan, random.lognormal(size=rows))
        columns[name] = polars.Series(values, nan_to_null=True)
    path = written("mixed.csv", columns)
    return Contest(lambda: total(path), readers(path), close(1e-9))


@case("read 500,000 rows of labels, dates and prices like $1,234.50")
def _():
    import pandas

    random, rows = np.random.default_rng(0), 500_000
    days = pandas.to_datetime(np.arange(20_000), unit="D").strftime("%d/%m/%Y").tolist()
    columns = {
        "town": random.choice(["Ely", "Rye", "York, North"], rows),
        "day": random.choice(days, rows),
        "y": [f"${price:,.2f}" for price in random.uniform(0, 1e5, rows)],
    }
    path = written("sales.csv", columns)

    def polars():
        import polars as pl

        day = pl.col("day").str.to_date("%d/%m/%Y")
        price = pl.col("y").str.replace_all("[$,]", "").cast(float)
        return pl.read_csv(path).with_columns(day, price)["y"].sum()

    return Contest(lambda: total(path), {"Polars": polars}, close(1e-9))


@case("save and load a model of 30 terms")
def _():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(1000, 30)), random.normal(size=1000)
    fit, path = lw.fit(x, y), Path(FOLDER.name, "model")

    @cache
    def estimator():
        from sklearn.linear_model import LinearRegression

        return LinearRegression().fit(x, y)

    def ours():
        fit.save(path)
        return lw.load(path)

    def joblib():
        import joblib

        return joblib.load(*joblib.dump(estimator(), path))

    def agree(ours, theirs):
        close(1e-9)(ours.predict(x), theirs.predict(x))

    return Contest(ours, {"joblib": joblib}, agree)
