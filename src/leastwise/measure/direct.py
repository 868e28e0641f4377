"""Figures of short vectors, with none of the set-up that would be most of their time.

Anything odd gives a figure that is not finite, and the general route then says what is wrong.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from leastwise.data.table import Array, read_only
from leastwise.losses import absolute, choice
from leastwise.measure import kernels
from leastwise.measure.terms import term

#: Of the actual values, the predictions and any weights, which are all positive.
Formula = Callable[[Array, Array, Any], float]

_MOST_ROWS = 2**17
_FLOAT64 = np.dtype(np.float64)
_FEW = 2**12
_ONES = np.ones(_FEW)


def vector(data: Any) -> Array | None:
    """A short 1-D array as float64, if that holds it exactly."""
    if type(data) is not np.ndarray or data.ndim != 1 or not 0 < len(data) <= _MOST_ROWS:
        return None
    if data.dtype is _FLOAT64:
        return data
    if data.dtype.kind not in "fiub" or data.itemsize > 8:
        return None
    values = data.astype(_FLOAT64)
    return values if data.itemsize < 8 or values.dot(values) < 2.0**104 else None


@np.errstate(all="ignore")
def attempt(formula: Formula, actual: Any, predicted: Any, weights: Any = None) -> float:
    actual, predicted = vector(actual), vector(predicted)
    if actual is None or predicted is None or len(actual) != len(predicted):
        return math.nan
    if weights is not None:
        weights = vector(weights)
        if weights is None or len(weights) != len(actual) or not weights[weights.argmin()] > 0:
            return math.nan
    return formula(actual, predicted, weights)


def _average(values: Array, weights: Any) -> float:
    rows = len(values)
    if weights is not None:
        return _per_weight(float(values.dot(weights)), weights)
    return float(values.dot(_ONES[:rows]) if rows <= _FEW else values.sum()) / rows


def _per_weight(total: float, weights: Array) -> float:
    weight = _average(weights, None) * len(weights)
    return total / weight if weight < math.inf else math.nan


def mean(code: int, parameter: float, actual: Array, predicted: Array, weights: Any) -> float:
    if len(actual) > _FEW and kernels.pays(len(actual), kernels.saving_for(code)):
        arrays: Any = [x if x is None else read_only(x) for x in (actual, predicted, weights)]
        total = kernels.total(code, parameter, *arrays)
        return total / len(actual) if weights is None else _per_weight(total, weights)
    return _average(term(code, actual, predicted, parameter), weights)


def _in_range(square: float) -> float:
    return square if 1e-280 < square < 1e300 else math.nan


def root_mean_square(actual: Array, predicted: Array, weights: Any) -> float:
    return math.sqrt(_in_range(mean(choice.SQUARED, 0.0, actual, predicted, weights)))


def _error_over(signal: Array, actual: Array, predicted: Array, weights: Any) -> float:
    power = _in_range(_average(signal * signal, weights))
    return _in_range(_in_range(mean(choice.SQUARED, 0.0, actual, predicted, weights)) / power)


def r2(actual: Array, predicted: Array, weights: Any) -> float:
    # From one of the values first: under a large offset, no float lies close enough to their mean.
    centred = actual - actual[0]
    centred -= _average(centred, weights)
    return 1 - _error_over(centred, actual, predicted, weights)


def snr(actual: Array, predicted: Array, weights: Any) -> float:
    return -10 * math.log10(_error_over(actual, actual, predicted, weights))


def largest(actual: Array, predicted: Array, weights: Any) -> float:
    sizes = absolute.value(actual, predicted)
    return float(sizes[sizes.argmax()]) if weights is None else math.nan


def median(actual: Array, predicted: Array, weights: Any) -> float:
    sizes = absolute.value(actual, predicted)
    if weights is not None or not math.isfinite(_average(sizes, None)):
        return math.nan
    # One position at a time, which NumPy finds with vector instructions.
    middle = len(sizes) // 2
    sizes.partition(middle)
    lower = middle if len(sizes) % 2 else sizes[:middle].argmax()
    return float(sizes[lower]) / 2 + float(sizes[middle]) / 2
