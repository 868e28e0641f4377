"""The trend, spread and quantiles of residuals held in memory, for plots."""

import math
from typing import Literal

import numpy as np

from leastwise.data.table import Array
from leastwise.results.patterns import Quantiles, Residuals, Trend

#: A plot draws a sample of this many points, and the few worst.
DRAWN, _WORST = 1500, 10
_MOST_BINS, _FEWEST_IN_BIN = 12, 15


def describe(target: str, actual: Array, predicted: Array) -> Residuals | None:
    """The residuals of one target; None if no prediction is finite.

    >>> x = np.linspace(-1, 1, 300)
    >>> describe("y", x + x**2, x + 1 / 3).trend.share > 0.9
    True
    """
    finite = np.isfinite(actual - predicted)
    actual, predicted = actual[finite].astype(float), predicted[finite].astype(float)
    if not len(actual):
        return None
    residuals = actual - predicted
    sizes = np.abs(residuals)
    drawn = np.union1d(
        np.random.default_rng(0).permutation(len(sizes))[:DRAWN], np.argsort(sizes)[-_WORST:]
    )
    rounding = 1e-9 * np.ptp(actual) + 1e-14 * np.abs(actual).max()
    varies = len(sizes) > 2 and np.ptp(residuals) > rounding
    return Residuals(
        target,
        len(sizes),
        actual[drawn],
        predicted[drawn],
        residuals[drawn],
        float(np.quantile(sizes, 0.9, method="higher")) if sizes.max() > rounding else 0.0,
        _trend(predicted, residuals) if varies else None,
        _quantiles(residuals / sizes.max()) if varies else None,
    )


@np.errstate(all="ignore")
def _trend(predicted: Array, residuals: Array) -> Trend | None:
    from scipy.special import fdtrc, stdtrit

    rows, unit = len(residuals), np.abs(residuals).max()
    count, scaled = min(_MOST_BINS, rows // _FEWEST_IN_BIN), residuals / unit
    edges = np.quantile(predicted, np.linspace(0, 1, count + 1)[1:-1])
    _, bins, sizes = np.unique(
        np.searchsorted(edges, predicted), return_inverse=True, return_counts=True
    )
    if (count := len(sizes)) < 2:
        return None
    means = np.bincount(bins, scaled) / sizes
    rest = scaled - means[bins]
    squares = np.bincount(bins, rest**2)
    reach = stdtrit(sizes - 1, 0.975) * np.sqrt(squares / (sizes * (sizes - 1)))
    between, noise = sizes @ means**2, squares.sum() / (rows - count)
    share = float((between - count * noise) / (scaled @ scaled))
    real = share > 0.02 and fdtrc(count, rows - count, between / count / noise) < 0.005

    third = max(1, count // 3)
    low, high = np.abs(rest[bins < third]), np.abs(rest[bins >= count - third])
    spread = float(high.mean() / low.mean())
    doubt = np.sqrt(low.var() / len(low) + high.var() / len(high))
    unequal = abs(high.mean() - low.mean()) > 3 * doubt and not 2 / 3 < spread < 3 / 2
    mean, below, above = unit * np.array([means, means - reach, means + reach])
    at = np.bincount(bins, predicted) / sizes
    return Trend(at, mean, below, above, share if real else 0.0, spread, bool(unequal))


def _quantiles(residuals: Array) -> Quantiles:
    from scipy.special import ndtri

    rows = len(residuals)
    observed = np.sort((residuals - residuals.mean()) / residuals.std())
    normal = ndtri((np.arange(rows) + 0.625) / (rows + 0.25))
    far, expected = int(np.count_nonzero(np.abs(observed) > 3)), rows * math.erfc(3 / 2**0.5)
    lower, middle, upper = np.quantile(observed, [0.05, 0.5, 0.95]).tolist()
    shape: Literal["normal", "heavy", "right", "left", "other"] = "other"
    # Normal samples fall short of this correlation about one time in a hundred.
    if 1 - np.corrcoef(normal, observed)[0, 1] < max(0.004, rows**-0.85):
        shape = "normal"
    elif abs(upper + lower - 2 * middle) > (0.15 + 2 / rows**0.5) * (upper - lower):
        shape = "right" if upper + lower > 2 * middle else "left"
    elif far > 1.5 * expected:
        shape = "heavy"
    # Evenly along the axis, which keeps every point in the tails.
    kept = np.unique(np.searchsorted(normal, np.linspace(normal[0], normal[-1], 300)))
    kept = kept.clip(max=rows - 1)
    return Quantiles(normal[kept], observed[kept], far, expected, shape)
