"""Intervals from the moments of per-row losses: one estimate for each series.

The estimates of a `Stack` hold arrays.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from leastwise.data.table import Array
from leastwise.results.base import Estimate
from leastwise.summaries.moments import Moments
from leastwise.summaries.stack import plain


def critical_value(rows: Any, comparisons: int = 1) -> Any:
    """Student's quantile for 95% over all of some comparisons together (Bonferroni's bound)."""
    from scipy.special import stdtrit

    return plain(stdtrit(np.maximum(rows - 1, 1), 1 - 0.025 / comparisons))


def mean_losses(moments: Moments) -> list[Estimate]:
    """Means of losses, which cannot be negative, with Hall's correction for their skewness.

    >>> (loss,) = mean_losses(Moments.of(np.arange(10.0) ** 2))
    >>> round(loss.low, 1), loss.value, round(loss.high, 1)
    (11.1, 28.5, 53.8)
    """
    error, skew = moments.error_and_skew()
    t = critical_value(moments.effective_rows)
    low = np.maximum(moments.mean - error * _skewed(t, skew), 0)
    return _estimates(moments.mean, low, moments.mean - error * _skewed(-t, skew))


def differences(moments: Moments, comparisons: int = 1) -> list[Estimate]:
    """Means of signed values, such as the row by row differences of two models' losses.

    Each side takes the wider of Student's and Hall's limits. Student's alone finds false winners
    when the differences are skewed, and Hall's alone when they are symmetric with heavy tails.
    A few rows that dominate also make the standard error unsure, so the quantile grows by a factor
    of 1 + skewness², which simulation showed to be enough for errors of unlike laws.
    """
    error, skew = moments.error_and_skew()
    t = critical_value(moments.effective_rows, comparisons) * (1 + skew * skew)
    below, above = np.maximum(_skewed(t, skew), t), np.maximum(-_skewed(-t, skew), t)
    return _estimates(moments.mean, moments.mean - error * below, moments.mean + error * above)


def rate(share: float, rows: float, t: float = 1.959963984540054) -> Estimate:
    """A share of some rows with Wilson's interval, which has a width even at 0 and 1.

    For the mean of losses that are 0 or 1, pass `moments.effective_rows`.

    >>> round(rate(0.0, 100).high, 3)
    0.037
    """
    if not rows > 0:
        return Estimate(math.nan)
    share, pull = min(max(float(share), 0.0), 1.0), t * t / float(rows)
    middle = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * (share * (1 - share) + pull / 4)) / (1 + pull)
    return Estimate(share, max(min(middle - reach, share), 0), min(max(middle + reach, share), 1))


def mapped(estimate: Estimate, function: Callable[[float], float]) -> Estimate:
    """An estimate on another scale, such as RMSE from MSE. The function is monotonic."""
    with np.errstate(all="ignore"):
        value, low, high = (plain(function(x)) for x in vars(estimate).values())
    if isinstance(value, float):
        return Estimate(value, high, low) if low > high else Estimate(value, low, high)
    return Estimate(value, *np.where(low > high, [high, low], [low, high]))


def _skewed(quantile: float | Array, skew: Array) -> Array:
    """The quantile of a studentised mean of this skewness: Hall's cubic, inverted."""
    centred = quantile - skew / 6
    root = np.cbrt(1 + skew * centred)
    return np.asarray(3 * centred / (root * root + root + 1))


def _estimates(value: Array, low: Array, high: Array) -> list[Estimate]:
    return list(map(Estimate, *(x.tolist() if x.ndim == 1 else x for x in (value, low, high))))
