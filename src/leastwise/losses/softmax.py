"""Categorical cross-entropy. `actual` is the number of a class, and `raw` a score for each class.

Classes run along the first axis: `raw` is one row's scores in a kernel, and classes by rows
(`scores.T`) in NumPy.
"""

import numpy as np

from leastwise.losses.elementary import Real, exp, log1p, select


def _top(raw: Real) -> Real:
    top = raw[0] * 1.0
    for k in range(1, len(raw)):
        top = np.maximum(top, raw[k] * 1.0)
    return top


def value(actual: Real, raw: Real) -> Real:
    top, own, rest, ties = _top(raw), 0.0, 0.0, -1.0
    # The rest is the sum of exp(raw - top), less the 1 that it holds.
    for k in range(len(raw)):
        own = select(actual == k, raw[k] * 1.0, own)
        rest = rest + select(raw[k] == top, 0.0, exp(raw[k] - top))
        ties = ties + 1.0 * (raw[k] == top)
    return (top - own) + log1p(rest + ties)


def probabilities(raw: Real, out: Real) -> None:
    """Write each class's probability to `out`, which has the shape of `raw` and may be it."""
    top, total = _top(raw), 0.0
    for k in range(len(raw)):
        out[k] = share = exp(raw[k] - top)
        total += share
    total = 1.0 / total
    for k in range(len(raw)):
        out[k] *= total


def slopes(actual: Real, raw: Real, out: Real) -> None:
    """Write the slope along each score to `out`. The curvature is diag(p) - p pᵀ."""
    probabilities(raw, out)
    for k in range(len(raw)):
        out[k] -= select(actual == k, 1.0, 0.0)
