"""Whole processes, beside the script that one would write instead."""

import json
from functools import partial
from pathlib import Path

import numpy as np
from bench_reading import FOLDER, numbers_file, written
from harness import Contest, case, close, leastwise, python

import leastwise as lw

TITLE = "Commands"

FIT = """
import sys, pandas, statsmodels.api as sm
table = pandas.read_csv(sys.argv[1])
fit = sm.OLS(table.pop("y"), sm.add_constant(table)).fit()
fit.summary()
print(fit.rsquared)
"""
SCAN = """
import json, sys, polars as pl
table = (pl.scan_csv if sys.argv[1].endswith("csv") else pl.scan_parquet)(sys.argv[1])
"""
SCORE = """
error = pl.col("guess") - pl.col("y")
losses = {"mse": error**2, "mae": error.abs(), "mean_error": error}
wanted = {name: loss.mean() for name, loss in losses.items()}
wanted |= {f"{name} ±": 1.96 * loss.std() / pl.len().sqrt() for name, loss in losses.items()}
wanted |= {"r2": 1 - wanted["mse"] / pl.col("y").var(0), "median": error.abs().median()}
print(table.select(**wanted).collect()["r2"].item())
"""
SCORE_BY_PANDAS = """
import sys, pandas
from sklearn.metrics import mean_absolute_error, mean_squared_error, r2_score
table = pandas.read_csv(sys.argv[1])
print([f(table.y, table.guess) for f in (mean_absolute_error, mean_squared_error, r2_score)][-1])
"""
PREDICT = """
slopes = json.loads(sys.argv[2])
terms = slopes.pop("intercept"), *(pl.col(name) * slope for name, slope in slopes.items())
table = table.select(predicted=pl.sum_horizontal(terms, ignore_nulls=False))
(table.sink_csv if sys.argv[3].endswith("csv") else table.sink_parquet)(sys.argv[3])
"""
SUMMARISE = """
import numpy
z = table.select(pl.lit(1.0), pl.all()).collect().to_numpy()
numpy.save(sys.argv[2], z.T @ z)
"""
SOLVE = """
import sys, numpy as np
from scipy.special import stdtr
products = sum(map(np.load, sys.argv[1:]))
inverse, spare = np.linalg.inv(products[:-1, :-1]), products[0, 0] - len(products) + 1
slopes = inverse @ products[-1, :-1]
errors = np.sqrt(inverse.diagonal() * (products[-1, -1] - slopes @ products[-1, :-1]) / spare)
print(np.array([slopes, errors, 2 * stdtr(spare, -abs(slopes / errors))]).T.tolist())
"""
IMAGES = """
import sys, numpy as np, imagecodecs
first, second = (imagecodecs.imread(path) for path in sys.argv[1:])
squares = np.square(first.astype(np.float32) - second).reshape(-1, 3)
by_channel = [channel.mean(dtype=float) for channel in squares.T]
print(10 * np.log10(255**2 / np.mean(by_channel)))
"""


def scratch(name):
    return Path(FOLDER.name, name)


def same(pick):
    """An `agree` for one figure in our JSON, which is all that the peer prints."""
    return lambda ours, theirs: close(1e-9)(pick(json.loads(ours)), float(theirs))


def fitting(first_run):
    def ours(path):
        return leastwise("fit", path, "--target", "y", "--json", first_run=first_run)

    peers = {"pandas and statsmodels": python(FIT, numbers_file())}
    tenth = None if first_run else ours(numbers_file(100_000))
    return Contest(ours(numbers_file()), peers, same(lambda fit: fit["r2"]), tenth=tenth)


case("fit, 260 MB CSV")(partial(fitting, False))
case("fit, 260 MB CSV, the first run")(partial(fitting, True))


def scoring(rows, suffix):
    def results(rows):
        y, noise = np.random.default_rng(0).normal(size=(2, rows))
        return written(f"results-{rows}.{suffix}", {"y": y, "guess": y + noise / 2})

    def ours(path):
        return leastwise("score", path, "--actual", "y", "--predicted", "guess", "--json")

    path = results(rows)
    peers = {"Polars": python(SCAN + SCORE, path)}
    if rows <= 1000:
        peers["pandas and scikit-learn"] = python(SCORE_BY_PANDAS, path)
    return Contest(ours(path), peers, same(lambda score: score["metrics"]["r2"]["value"]))


for rows, suffix in (1000, "csv"), (5_000_000, "csv"), (10_000_000, "parquet"):
    case(f"score, {rows:,} rows of {suffix}")(partial(scoring, rows, suffix))


def predicting(rows, suffix):
    path, model = numbers_file(rows, suffix), scratch("model.json")
    (fit := lw.fit(numbers_file(1000), "y")).save(model)
    slopes = json.dumps({row.term: row.estimate for row in fit.coefficients})
    outputs = [scratch(f"{whose}.{suffix}") for whose in ("ours", "theirs")]

    def agree(*_):
        import polars

        close(1e-9)(*(getattr(polars, f"read_{suffix}")(x)["predicted"] for x in outputs))

    peers = {"Polars": python(SCAN + PREDICT, path, slopes, outputs[1])}
    return Contest(leastwise("predict", model, path, "-o", outputs[0]), peers, agree)


for rows, suffix in (1000, "csv"), (1_000_000, "csv"), (1_000_000, "parquet"):
    case(f"predict, {rows:,} x 30 of {suffix}")(partial(predicting, rows, suffix))


def summarisers(path):
    own, other = (scratch(f"{path.name}.{suffix}") for suffix in ("json", "npy"))
    ours = leastwise("summarise", path, "--target", "y", "-o", own)
    return (ours, python(SCAN + SUMMARISE, path, other)), (own, other)


def solvers(*outputs):
    own, others = zip(*outputs, strict=True)
    return leastwise("solve", *own, "--json"), python(SOLVE, *others)


def same_fit(ours, theirs):
    rows = json.loads(ours)["coefficients"]
    figures = [[row[key] for key in ("estimate", "std_error", "p_value")] for row in rows]
    close(1e-7)(figures, json.loads(theirs))


@case("summarise, 1,000,000 x 30 of parquet")
def _():
    (ours, theirs), outputs = summarisers(numbers_file(suffix="parquet"))

    def agree(*_):
        same_fit(*(solver() for solver in solvers(outputs)))

    return Contest(ours, {"Polars and NumPy": theirs}, agree)


@case("solve, 2 summaries of 30 columns")
def _():
    makers, outputs = zip(*(summarisers(numbers_file(rows)) for rows in (1000, 2000)), strict=True)
    for ours, theirs in makers:
        ours(), theirs()
    ours, theirs = solvers(*outputs)
    return Contest(ours, {"NumPy and SciPy": theirs}, same_fit)


@case("images, two 4K PNG files")
def _():
    from imagecodecs import imwrite

    slope = np.add.outer(np.arange(2160), np.arange(3840))[..., None] // [31, 47, 59]
    paths = [scratch(f"{name}.png") for name in ("first", "second")]
    for seed, path in enumerate(paths):
        noise = np.random.default_rng(seed).integers(8, size=slope.shape)
        imwrite(path, (slope + noise).astype(np.uint8), level=1)
    peers = {"imagecodecs and NumPy": python(IMAGES, *paths)}
    ours = leastwise("images", *paths, "--json")
    return Contest(ours, peers, same(lambda found: found["overall"]["psnr"]))
