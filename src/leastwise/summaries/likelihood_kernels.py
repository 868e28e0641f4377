"""The log loss and its derivatives in one compiled sweep. Importing this loads Numba.

Each loop is over a tile's rows, so that it is vectorised.
"""

from typing import Any

import numpy as np

from leastwise.data.table import Array, read_only
from leastwise.engine.compiled import kernel
from leastwise.engine.lanes import LANES, load, store
from leastwise.engine.prefetch import hint
from leastwise.losses import logistic
from leastwise.losses.elementary import exp, log1p, select
from leastwise.summaries.gathering import PITCH, TILE, Rows, fetch, next_tile, rows_of
from leastwise.summaries.likelihood import NEGLIGIBLE
from leastwise.summaries.narrow import block, combine, multiply, products
from leastwise.summaries.tiles import Panel

#: Rows of at least `_LONG` values are read where they lie, in runs that stay in the first cache.
_LONG, _RUN = 8, 32
_ONES = np.ones(TILE)


def sweep(panel: Panel, coefficients: Array, classes: int, curved: bool) -> tuple[Any, ...]:
    """The sums of `CLASS_METRICS`, the worst loss, and the derivatives of `likelihood.sums`."""
    weighted, first = panel.weights is not None, panel.pieces[0]
    each = panel.target, panel.weights if weighted else _ONES, coefficients
    given = weighted, *(read_only(np.ascontiguousarray(x)) for x in each)
    totals, work = np.zeros((4, TILE)), (np.zeros((classes, PITCH)), np.zeros((5, PITCH)))
    whole = len(panel.pieces) == 1 and first.dtype in (np.float64, np.float32)
    by_rows = classes == 2 and whole and first.ndim == 2 and first.flags.c_contiguous
    way = _by_rows if by_rows and first.shape[1] >= _LONG else _by_tiles
    gradient, pairs = way(panel, curved, (*given, *work, totals))
    return totals[:3].sum(axis=1), float(totals[3].max()), gradient, pairs


def _by_rows(panel: Panel, curved: bool, job: Any) -> tuple[Array, Array | None]:
    """With one score, copying long rows to a tile would cost more than all that is done there."""
    gradient, roots = np.zeros(1 + len(panel.shift)), np.empty(curved * len(panel.target))
    positions = np.empty(0, np.intp) if panel.positions is None else panel.positions
    x, positions, shift = map(read_only, (panel.pieces[0], positions, panel.shift))
    _along(x, positions, shift, job, np.zeros(_RUN), np.empty(_RUN, np.uintp), gradient, roots)
    if not curved:
        return gradient[None], None
    return gradient[None], products(rows_of(panel.pieces, panel.shift, panel.positions, roots))


def _by_tiles(panel: Panel, curved: bool, job: Any) -> tuple[Array, Array | None]:
    (count, size), classes = job[3].shape, len(job[4])
    rows = rows_of(panel.pieces, panel.shift, panel.positions, spare=classes + 3)
    scores = rows.z[size * PITCH : (size + classes) * PITCH].reshape(classes, PITCH)
    pairs = np.zeros((curved * classes * (classes - 1) // 2, size + 3, size + 3))
    scaled = rows._replace(z=rows_of(panel.pieces, panel.shift).z) if curved else rows
    sums = np.zeros((size + classes + 3,) * 2)
    _sweep(rows, scaled, job, scores, np.ones(size + 3, bool), sums, pairs)
    gradient = sums[size + classes - count : size + classes, :size]
    if not curved:
        return gradient, None
    lower = np.tril(pairs[:, :size, :size])
    return gradient, lower + np.tril(lower, -1).mT


@kernel("reassoc", "contract", allocates=False)
def _along(
    x: Array,
    positions: Array,
    shift: Array,
    job: Any,
    scores: Array,
    at: Array,
    gradient: Array,
    roots: Array,
) -> None:
    """Rows go four at a time. The last is repeated, with no slope, to make up the four."""
    weighted, target, weights, coefficients, chances, spare, totals = job
    slopes, rest, last = coefficients[0, 1:], gradient[1:], len(target) - 1
    address, stride = np.intp(x.ctypes.data), x.strides[0]
    for start in range(0, len(target), _RUN):
        taken, own = min(_RUN, len(target) - start), weights[start * weighted :]
        for row in range(_RUN):
            at[row] = (
                positions[min(start + row, last)] if len(positions) else min(start + row, last)
            )
        for row in range(0, _RUN, 4):
            a, b, c, d = x[at[row]], x[at[row + 1]], x[at[row + 2]], x[at[row + 3]]
            p = q = r = s = coefficients[0, 0]
            for j in range(len(shift)):
                p, q = p + slopes[j] * (a[j] - shift[j]), q + slopes[j] * (b[j] - shift[j])
                r, s = r + slopes[j] * (c[j] - shift[j]), s + slopes[j] * (d[j] - shift[j])
            scores[row], scores[row + 1], scores[row + 2], scores[row + 3] = p, q, r, s
            _ask(address, stride, positions, min(start + _RUN + row // 2, last), last)
        _binary(target[start : start + taken], own, scores, chances, spare)
        _add(taken, own, spare, totals)
        for row in range(taken if len(roots) else 0):
            roots[start + row] = np.sqrt(own[row] * chances[0, row])
        for row in range(taken, _RUN):
            scores[row] = 0.0
        for row in range(0, _RUN, 4):
            a, b, c, d = x[at[row]], x[at[row + 1]], x[at[row + 2]], x[at[row + 3]]
            p, q, r, s = scores[row], scores[row + 1], scores[row + 2], scores[row + 3]
            gradient[0] += p + q + r + s
            for j in range(len(shift)):
                middle = shift[j]
                rest[j] += (
                    p * (a[j] - middle)
                    + q * (b[j] - middle)
                    + r * (c[j] - middle)
                    + s * (d[j] - middle)
                )
            _ask(address, stride, positions, min(start + _RUN + (_RUN + row) // 2, last), last)


def _ask(address: Any, stride: int, positions: Array, first: int, last: int) -> None:
    """Start loading two rows of the next run."""
    for row in (first, min(first + 1, last)):
        start = address + stride * (positions[row] if len(positions) else row)
        for byte in range(0, stride, 64):
            hint(start + byte)


@kernel(allocates=False)
def _sweep(
    rows: Rows, scaled: Rows, job: Any, scores: Array, every: Array, gradient: Array, pairs: Array
) -> None:
    """The tile's spare columns hold each class's scores, and then their slopes."""
    weighted, target, weights, coefficients, chances, spare, totals = job
    size, classes, start = coefficients.shape[1], len(scores), 0
    first = classes - len(coefficients)
    # Memory fetches the next tile all the while.
    share = 1 + TILE * size // 8 // (1 + len(coefficients) * (TILE // 8 // LANES + size // 4))
    while True:
        taken = next_tile(rows)[1]
        if taken == 0:
            break
        actual, own = target[start : start + taken], weights[start * weighted :]
        start += taken
        for at in range(np.uintp(size * PITCH), np.uintp((size + classes) * PITCH)):
            rows.z[at] = 0.0
        for row in range(0, taken, 8 * LANES):
            for k in range(len(coefficients)):
                combine(rows.z, row, coefficients[k], size + first + k)
                fetch(rows, share)
        if len(coefficients) == 1:
            _binary(actual, own, scores[1], chances, spare)
        else:
            _softmax(actual, own, scores, chances, spare)
        _add(taken, own, spare, totals)
        for left in range(size + first, size + classes, 3):
            for top in range(0, size, 4):
                block(rows.z, taken, top, left, gradient)
                fetch(rows, 3 * share if classes > 2 else share)
        pair, roots = 0, spare[0]
        for k in range(classes if len(pairs) else 0):
            for other in range(k + 1, classes):
                one, two = chances[k], chances[other]
                for row in range(taken):
                    roots[row] = np.sqrt(own[row] * one[row] * two[row])
                for home in range(0, size * PITCH, PITCH):
                    for row in range(0, taken, LANES):
                        store(scaled.z, home + row, load(rows.z, home + row) * load(roots, row))
                multiply(scaled, taken, every, pairs[pair])
                pair += 1


@kernel("contract", allocates=False)
def _binary(actual: Array, weights: Array, scores: Array, chances: Array, out: Array) -> None:
    """Each row's loss, mistake and Brier score. Only the product of the `chances` is right."""
    losses, wrong, brier, one, two = out[0], out[1], out[2], chances[0], chances[1]
    for row in range(len(actual)):
        label, score = select(actual[row] == 1, 1.0, 0.0), scores[row]
        loss, (slope, curvature) = logistic.value(label, score), logistic.derivatives(label, score)
        losses[row], scores[row], one[row] = loss, slope, curvature
    for row in range(len(actual)):
        slope = scores[row]
        wrong[row], brier[row] = select((slope > 0.5) | (slope <= -0.5), 1.0, 0.0), slope * slope
    for row in range(len(actual)):
        scores[row], two[row] = scores[row] * weights[row], 1.0


def _softmax(actual: Array, weights: Array, scores: Array, chances: Array, out: Array) -> None:
    """The same for more classes. `rest` is the chance of all but the actual one."""
    losses, wrong, brier, top, rest = out[0], out[1], out[2], out[3], out[4]
    for row in range(len(actual)):
        top[row], losses[row], rest[row], brier[row] = -np.inf, scores[actual[row], row], 0.0, 0.0
    for k in range(len(scores)):
        raw = scores[k]
        for row in range(len(actual)):
            higher = raw[row] > top[row]
            wrong[row] = select(higher, select(actual[row] == k, 0.0, 1.0), wrong[row])
            top[row] = select(higher, raw[row], top[row])
    for k in range(len(scores)):
        raw = scores[k]
        for row in range(len(actual)):
            behind = raw[row] - top[row]
            raw[row] = share = exp(select(behind < NEGLIGIBLE, NEGLIGIBLE, behind))
            rest[row] += select(actual[row] == k, 0.0, share)
    for row in range(len(actual)):
        losses[row], top[row] = top[row] - losses[row], scores[actual[row], row]
    for row in range(len(actual)):
        losses[row] += log1p(rest[row] + (top[row] - 1.0))
        top[row] = 1.0 / (rest[row] + top[row])
    for k in range(len(scores)):
        raw, chance = scores[k], chances[k]
        for row in range(len(actual)):
            chance[row] = raw[row] * top[row]
        for row in range(len(actual)):
            raw[row] = slope = select(actual[row] == k, -rest[row] * top[row], chance[row])
            brier[row] += slope * slope
        for row in range(len(actual)):
            raw[row] *= weights[row]


def _add(taken: int, weights: Array, figures: Array, totals: Array) -> None:
    """Add to the totals for each place in a tile, of which the last is the worst loss."""
    for at in range(3):
        total, values = totals[at], figures[at]
        for row in range(taken):
            total[row] += weights[row] * values[row]
    worst, losses = totals[3], figures[0]
    for row in range(taken):
        worst[row] = select(losses[row] > worst[row], losses[row], worst[row])
