"""Categorical cross-entropy. `actual` is the number of a class, and `raw` a score for each class.

Classes run along the first axis: `raw` is one row's scores in a kernel, and classes by rows
(`scores.T`) in NumPy.
"""

from leastwise.losses.elementary import Real, exp, log1p, select


def _top_and_rest(raw: Real) -> tuple[Real, Real]:
    """The highest score, and the sum of exp(raw - top) less the 1 that it holds."""
    top = raw[0] * 1.0
    for k in range(1, len(raw)):
        top = select(raw[k] > top, raw[k] * 1.0, top)
    rest, ties = 0.0, -1.0
    for k in range(len(raw)):
        rest = rest + select(raw[k] == top, 0.0, exp(raw[k] - top))
        ties = ties + select(raw[k] == top, 1.0, 0.0)
    return top, rest + ties


def value(actual: Real, raw: Real) -> Real:
    top, rest = _top_and_rest(raw)
    own = 0.0
    for k in range(len(raw)):
        own = select(actual == k, raw[k] * 1.0, own)
    return (top - own) + log1p(rest)


def probabilities(raw: Real, out: Real) -> None:
    """Write each class's probability to `out`, which has the shape of `raw` and may be it."""
    top, rest = _top_and_rest(raw)
    for k in range(len(raw)):
        out[k] = exp(raw[k] - top) / (1.0 + rest)


def slopes(actual: Real, raw: Real, out: Real) -> None:
    """Write the slope along each score to `out`. The curvature is diag(p) - p pᵀ."""
    probabilities(raw, out)
    for k in range(len(raw)):
        out[k] -= select(actual == k, 1.0, 0.0)
