"""Coordinate descent on a correlation matrix, finished by Newton's steps on the non-zero slopes.

Descent finds which slopes are zero, but crawls where columns are correlated. Once the signs are
known the objective is quadratic, and one solve gives its minimum. NumPy runs this text on small
problems, and Numba compiles it for large ones.
"""

import math

import numpy as np

from leastwise.data.table import Array
from leastwise.engine.compiled import compiled_as, kernel

#: Added to the diagonal, so that dependent columns can be factored. It shortens a step, but does
#: not move the minimum. Along a dependence the step is very long, and ends where a slope is zero.
_DAMPING = 1e-11
#: Nearly dependent columns leave rounding in the way, so each solve relaxes the tolerance a little.
_RELAXATION, _MOST_SOLVES = 1.15, 80


def _subtract_each(values: Array, factor: float, row: Array) -> None:
    for at in range(len(values)):
        values[at] -= factor * row[at]


@compiled_as(_subtract_each)
def _subtract(values: Array, factor: float, row: Array) -> None:
    values -= factor * row


def _substitute(lower: Array, right: Array) -> Array:
    found = right.copy()
    for at in range(len(found)):
        found[at] = (found[at] - np.dot(lower[at, :at], found[:at])) / lower[at, at]
    for at in range(len(found) - 1, -1, -1):
        found[at] /= lower[at, at]
        _subtract(found[:at], found[at], lower[at])
    return found


@compiled_as(_substitute)
def _solve(lower: Array, right: Array) -> Array:
    """`inverse(lower @ lower.T) @ right`."""
    return np.linalg.solve(lower.T, np.linalg.solve(lower, right))


def _gather(gram: Array, active: Array, extra: Array) -> Array:
    block = np.empty((len(active), len(active)))
    for row in range(len(active)):
        for column in range(len(active)):
            block[row, column] = gram[active[row], active[column]]
        block[row, row] += extra[row]
    return block


@compiled_as(_gather)
def _block(gram: Array, active: Array, extra: Array) -> Array:
    """Some rows and columns of a matrix, with `extra` on the diagonal."""
    found: Array = gram[active[:, None], active] + np.diag(extra)
    return found


def _sweep(gram: Array, factors: Array, slopes: Array, pull: Array, l1: float, l2: float) -> float:
    """Minimise along each column in turn, and return the largest move.

    `pull` is kept at `correlations - gram @ slopes`.
    """
    largest = 0.0
    for at in range(len(slopes)):
        old, hold = slopes[at], l1 * factors[at]
        if old == 0 and abs(pull[at]) <= hold:
            continue
        curvature = gram[at, at] + l2 * factors[at] * factors[at]
        free = pull[at] + gram[at, at] * old
        new = math.copysign(max(abs(free) - hold, 0.0), free) / max(curvature, _DAMPING)
        _subtract(pull, new - old, gram[at])
        slopes[at] = new
        largest = max(largest, abs(new - old) * curvature / (1 + abs(new)))
    return largest


def _newton(gram: Array, factors: Array, slopes: Array, pull: Array, l1: float, l2: float) -> None:
    """Move to the minimum with the present signs. A slope that reaches zero on the way stays."""
    active = np.nonzero(slopes)[0]
    size = len(active)
    moved, right, extra = np.empty(size), np.empty(size), np.empty(size)
    for at in range(size):
        slope, factor = slopes[active[at]], factors[active[at]]
        moved[at], extra[at] = slope, l2 * factor * factor + _DAMPING
        right[at] = pull[active[at]] - factor * (math.copysign(l1, slope) + l2 * factor * slope)
    lower = np.ascontiguousarray(np.linalg.cholesky(_block(gram, active, extra)))
    step = _solve(lower, right)
    # Row k is how the others respond when the k-th slope to stop is held: no new factor is needed.
    responses, stopped = np.empty((size, size)), np.empty(size, np.intp)
    for count in range(size):
        share, first = 1.0, -1
        for at in range(size):
            if moved[at] * (moved[at] + share * step[at]) < 0:
                share, first = -moved[at] / step[at], at
        _subtract(moved, -share, step)
        if first < 0:
            break
        moved[first] = 0
        unit = np.zeros(size)
        unit[first] = 1
        response = _solve(lower, unit)
        for earlier in range(count):
            _subtract(response, response[stopped[earlier]], responses[earlier])
        if not response[first] > 0:
            break
        for at in range(size):
            responses[count, at] = response[at] / response[first]
            step[at] *= 1 - share
        stopped[count] = first
        _subtract(step, step[first], responses[count])
    for at in range(size):
        _subtract(pull, moved[at] - slopes[active[at]], gram[active[at]])
        slopes[active[at]] = moved[at]


@kernel("contract")
def descend(
    gram: Array,
    factors: Array,
    start: Array,
    pull: Array,
    l1: Array,
    l2: Array,
    tolerances: Array,
    out: Array,
) -> bool:
    """Minimise `b' G b / 2 - correlations' b + l1 sum|a| + l2 sum(a²) / 2` for falling l1 and l2.

    a is `factors * b`, and `pull` is `correlations - gram @ start`. Each solution becomes a row of
    `out`. Returns whether all of them converged.
    """
    slopes, pull = start.copy(), pull.copy()
    last_slopes, last_pull = start.copy(), pull.copy()
    converged = True
    for at in range(len(l1)):
        # Between changes of sign the lasso is linear in l1, so this guess is often the answer.
        reach = min((l1[at - 1] - l1[at]) / (l1[at - 2] - l1[at - 1]), 1.0) if at > 1 else 0.0
        patience = 1
        for column in range(len(slopes)):
            slope, force = slopes[column], pull[column]
            slopes[column] += reach * (slope - last_slopes[column])
            pull[column] += reach * (force - last_pull[column])
            last_slopes[column], last_pull[column] = slope, force
            patience += slope != 0
        # A solve costs about this many sweeps.
        patience, sweeps, allowed = int(math.sqrt(patience)), 0, tolerances[at]
        while _sweep(gram, factors, slopes, pull, l1[at], l2[at]) > allowed:
            sweeps += 1
            if sweeps > _MOST_SOLVES * patience:
                converged = False
                break
            if sweeps % patience == 0:
                _newton(gram, factors, slopes, pull, l1[at], l2[at])
                allowed *= _RELAXATION
        for column in range(len(slopes)):
            out[at, column] = slopes[column]
    return converged
