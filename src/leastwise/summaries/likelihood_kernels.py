"""The log loss and its derivatives for large jobs. Importing this module loads Numba."""

import numpy as np

from leastwise.data.table import Array
from leastwise.engine.compiled import kernel
from leastwise.engine.prefetch import hint
from leastwise.losses import logistic
from leastwise.losses.elementary import exp, log1p, select

#: Rows that stay in the first cache between their two uses.
_RUN = 32


@kernel()
def binary_rows(actual: Array, raw: Array, losses: Array, slopes: Array, curvatures: Array) -> None:
    for row in range(len(actual)):
        label, score = actual[row], raw[row]
        loss, (slope, curvature) = logistic.value(label, score), logistic.derivatives(label, score)
        losses[row], slopes[row], curvatures[row] = loss, slope, curvature


@kernel("reassoc", "contract")
def binary_sweep(
    dense: Array, shift: Array, actual: Array, weights: Array, coefficients: Array, figures: Array
) -> Array:
    """Fill in each row's figures, and return the gradient. Memory is read once, not twice."""
    gradient, raw = np.zeros(len(coefficients)), np.empty(_RUN)
    rest, slopes = gradient[1:], coefficients[1:]
    address, stride = np.intp(dense.ctypes.data), dense.strides[0]
    for first in range(0, len(dense), _RUN):
        last = min(first + _RUN, len(dense))
        for row in range(first, last):
            values, total = dense[row], coefficients[0]
            for j in range(len(shift)):
                total += slopes[j] * (values[j] - shift[j])
            raw[row - first] = total
        own = figures[0][first:last], figures[1][first:last], figures[2][first:last]
        binary_rows(actual[first:last], raw, own[0], own[1], own[2])
        for row in range(first, last):
            values, pull = dense[row], figures[1, row] * weights[row]
            gradient[0] += pull
            ahead = address + min(row + _RUN, len(dense) - 1) * stride
            for byte in range(0, stride, 64):
                hint(ahead + byte)
            for j in range(len(shift)):
                rest[j] += pull * (values[j] - shift[j])
    return gradient


@kernel()
def softmax_rows(actual: Array, raw: Array) -> Array:
    """`softmax.value` for each row, while the scores become probabilities.

    The rows are innermost, so that the loops are vectorised.
    """
    top, losses, rest = raw[0].copy(), np.empty(len(actual)), np.zeros(len(actual))
    for k in range(len(raw)):
        scores = raw[k]
        for row in range(len(actual)):
            top[row] = max(top[row], scores[row])
    for row in range(len(actual)):
        losses[row] = top[row] - raw[actual[row], row]
    for k in range(len(raw)):
        scores = raw[k]
        for row in range(len(actual)):
            scores[row] = share = exp(scores[row] - top[row])
            rest[row] += share - select(actual[row] == k, 1.0, 0.0)
    for row in range(len(actual)):
        losses[row] += log1p(rest[row])
        top[row] = 1.0 / (1.0 + rest[row])
    for k in range(len(raw)):
        scores = raw[k]
        for row in range(len(actual)):
            scores[row] *= top[row]
    return losses
