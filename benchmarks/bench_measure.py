"""Metrics, scores and PSNR beside the usual ways to get them. Ours validate their input too."""

import numpy as np
from harness import Contest, case

import leastwise as lw

TITLE = "Metrics"
LARGE = 10_000_000


def agree(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-9)


def predictions(rows, mean=0.0):
    generator = np.random.default_rng(0)
    actual = generator.normal(mean, 1, rows)
    return actual, actual + generator.normal(0, 0.5, rows)


def scikit_learn(name, *arrays):
    """A contestant that does not pay for the import at each call."""
    from sklearn import metrics

    function = getattr(metrics, name)
    return lambda: function(*arrays)


def mse_contest(rows):
    actual, predicted = predictions(rows)

    def polars():
        import polars as pl

        frame = pl.DataFrame({"actual": actual, "predicted": predicted})
        return frame.select(((pl.col("actual") - pl.col("predicted")) ** 2).mean()).item()

    def torch():
        import torch

        return torch.nn.functional.mse_loss(*map(torch.from_numpy, (actual, predicted))).item()

    peers = {
        "scikit-learn": scikit_learn("mean_squared_error", actual, predicted),
        "NumPy": lambda: np.mean((actual - predicted) ** 2),
        "Polars": polars,
        "PyTorch": torch,
    }
    limits = {"reading both arrays": lambda: actual @ predicted} if rows == LARGE else {}
    return Contest(lambda: lw.mse(actual, predicted), peers, agree, limits)


case("MSE, 10 million")(lambda: mse_contest(LARGE))
case("MSE, 100 values")(lambda: mse_contest(100))


def score_contest(mean):
    actual, predicted = predictions(LARGE, mean)
    names = ("mean_squared_error", "mean_absolute_error", "r2_score")
    three = [scikit_learn(name, actual, predicted) for name in names]

    def ours():
        metrics = lw.score(actual, predicted).metrics
        return [metrics[name].value for name in ("mse", "mae", "r2")]

    return Contest(ours, {"scikit-learn's MSE, MAE and R²": lambda: [f() for f in three]}, agree)


case("score, 10 million")(lambda: score_contest(0))
case("score, 10 million positive values, which adds MAPE and MSLE")(lambda: score_contest(10))


@case("log loss, 10 million")
def log_loss():
    generator = np.random.default_rng(0)
    chances = generator.uniform(0.001, 0.999, LARGE)
    actual = (generator.random(LARGE) < chances).astype(int)
    peers = {
        "scikit-learn": scikit_learn("log_loss", actual, chances),
        "NumPy": lambda: -np.log(np.where(actual, chances, 1 - chances)).mean(),
    }
    return Contest(lambda: lw.log_loss(actual, chances), peers, agree)


@case("PSNR, two 4K uint8 images")
def psnr():
    first, second = np.random.default_rng(0).integers(0, 256, (2, 2160, 3840, 3), np.uint8)

    def scikit_image():
        from skimage.metrics import peak_signal_noise_ratio

        return peak_signal_noise_ratio(first, second)

    return Contest(lambda: lw.psnr(first, second), {"scikit-image": scikit_image}, agree)
