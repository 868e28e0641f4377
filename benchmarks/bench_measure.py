"""Each metric beside its formula in NumPy, which checks nothing, and beside scikit-learn."""

from functools import cache, partial
from importlib import import_module

import numpy as np
from harness import Contest, case, close

import leastwise as lw

TITLE = "Metrics"
LARGE = 10_000_000
SIZES = {LARGE: "10 million", 100_000: "100,000", 100: "100 values"}


@cache
def predictions(rows, mean=10.0):
    generator = np.random.default_rng(0)
    actual = generator.normal(mean, 1, rows)
    return actual, actual + generator.normal(0, 0.5, rows)


def chances(rows, classes=2):
    """Classes, and the probabilities that they were drawn with."""
    generator = np.random.default_rng(0)
    if classes == 2:
        stated = generator.uniform(0.001, 0.999, rows)
        return (generator.random(rows) < stated).astype(int), stated
    stated = generator.dirichlet(np.ones(classes), rows)
    return (stated.cumsum(axis=1) > generator.random((rows, 1))).argmax(axis=1), stated


def scikit_learn(name, *arrays, **options):
    return getattr(import_module("sklearn.metrics"), name)(*arrays, **options)


def mse(a, p):
    return np.mean((a - p) ** 2)


def msle(a, p):
    return mse(np.log1p(a), np.log1p(p))


def huber(a, p):
    size = np.abs(a - p)
    capped = np.minimum(size, 1)
    return np.mean(capped * (size - capped / 2))


def pinball(a, p):
    error = a - p
    return np.mean(np.maximum(0.5 * error, -0.5 * error))


FORMULAS = {
    "mse": mse,
    "rmse": lambda a, p: np.sqrt(mse(a, p)),
    "mae": lambda a, p: np.mean(np.abs(a - p)),
    "msle": msle,
    "rmsle": lambda a, p: np.sqrt(msle(a, p)),
    "mape": lambda a, p: np.mean(np.abs((a - p) / a)),
    "r2": lambda a, p: 1 - mse(a, p) / np.var(a),
    "huber": huber,
    "pinball": pinball,
    "median_error": lambda a, p: np.median(np.abs(a - p), overwrite_input=True),
    "max_error": lambda a, p: np.max(np.abs(a - p)),
    "snr": lambda a, p: 10 * np.log10(np.mean(a**2) / mse(a, p)),
    "log_loss": lambda a, p: -np.mean(np.log(np.where(a, p, 1 - p))),
    "brier": mse,
    "error_rate": lambda a, p: np.mean(a != (p > 0.5)),
}
OF_CLASSES = ("log_loss", "brier", "error_rate")
IN_SCIKIT_LEARN = {"mse": "mean_squared_error", "r2": "r2_score", "log_loss": "log_loss"}


def metric(name, rows):
    arrays = chances(rows) if name in OF_CLASSES else predictions(rows)
    ours, peers = getattr(lw, name), {"NumPy": partial(FORMULAS[name], *arrays)}
    if name in IN_SCIKIT_LEARN and (rows < LARGE or name == "mse"):
        peers["scikit-learn"] = partial(scikit_learn, IN_SCIKIT_LEARN[name], *arrays)
    contest = Contest(partial(ours, *arrays), peers, close(1e-9))
    if rows == LARGE and name in ("mse", "median_error"):
        contest.limits["reading both arrays"] = partial(np.dot, *arrays)
    return contest


for name in FORMULAS:
    for rows in SIZES if name in (*IN_SCIKIT_LEARN, "median_error") else [LARGE]:
        case(f"{name}, {SIZES[rows]}")(partial(metric, name, rows))


@case("log_loss, 1 million x 10 classes")
def _():
    actual, stated = chances(1_000_000, 10)
    peers = {"NumPy": lambda: -np.mean(np.log(stated[np.arange(len(actual)), actual]))}
    limits = {"reading the probabilities": lambda: stated.ravel() @ stated.ravel()}
    return Contest(lambda: lw.log_loss(actual, stated), peers, close(1e-9), limits)


@case("error_rate, 10 million predicted classes")
def _():
    actual, guess = np.random.default_rng(0).integers(0, 10, (2, LARGE))
    peers = {"NumPy": lambda: np.mean(actual != guess)}
    limits = {"reading as many bytes": partial(np.dot, *predictions(LARGE))}
    return Contest(lambda: lw.error_rate(actual, guess), peers, close(1e-9), limits)


def held_as(convert, formula, peer, rows):
    arrays = [convert(values) for values in predictions(rows)]
    return Contest(partial(lw.mse, *arrays), {peer: partial(formula, *arrays)}, close(1e-6))


def by_arrow(a, p):
    import pyarrow.compute as pc

    error = pc.subtract(a, p)
    return pc.mean(pc.multiply(error, error)).as_py()


def by_methods(a, p):
    return ((a - p) ** 2).mean()


FORMS = {
    "float32": (np.float32, mse, "NumPy"),
    "integers": (lambda x: (100 * x).astype(int), mse, "NumPy"),
    "strided": (lambda x: x.repeat(2)[::2], mse, "NumPy"),
    "pandas": (lambda x: import_module("pandas").Series(x), by_methods, "pandas"),
    "Polars": (lambda x: import_module("polars").Series(x), by_methods, "Polars"),
    "Arrow": (lambda x: import_module("pyarrow").array(x), by_arrow, "PyArrow"),
}
for name, form in FORMS.items():
    for rows in (LARGE, 100) if name in ("float32", "pandas", "Polars") else [LARGE]:
        case(f"mse, {SIZES[rows]}, {name}")(partial(held_as, *form, rows))


def weighted(rows):
    (a, p), weights = predictions(rows), np.random.default_rng(1).uniform(1, 2, rows)
    peers = {"NumPy": lambda: np.average((a - p) ** 2, weights=weights)}
    return Contest(lambda: lw.mse(a, p, weights=weights), peers, close(1e-9))


for rows in (LARGE, 100):
    case(f"mse, {SIZES[rows]}, weights")(partial(weighted, rows))


def images():
    return np.random.default_rng(0).integers(0, 256, (2, 2160, 3840, 3), np.uint8)


def scikit_image(first, second):
    return import_module("skimage.metrics").peak_signal_noise_ratio(first, second)


@case("psnr, two 4K uint8 images")
def _():
    pair = images()
    peers = {"scikit-image": lambda: scikit_image(*pair)}
    return Contest(lambda: lw.psnr(*pair), peers, close(1e-9))


@case("compare_images, two 4K uint8 images")
def _():
    pair = images()
    peers = {"scikit-image": lambda: [scikit_image(*pair[..., at]) for at in range(3)]}

    def ours():
        return [channel.psnr for channel in lw.compare_images(*pair).channels.values()]

    return Contest(ours, peers, close(1e-9))
