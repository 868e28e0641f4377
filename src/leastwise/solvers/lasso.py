"""Lasso and elastic net paths, solved on the few columns that can matter and checked on all."""

import math
import warnings
from functools import reduce

import numpy as np

from leastwise.data.table import Array
from leastwise.engine.compiled import worth_compiling
from leastwise.errors import LeastwiseError, LeastwiseWarning
from leastwise.solvers.coordinates import descend
from leastwise.solvers.standardised import Path, Standard, Tall
from leastwise.summaries.products import MAX_COLUMNS

#: Up to this many columns of tall data, all are worked on. Beyond, `_FEW` or more join at a time.
_ALL, _FEW = 1000, 200
#: How many penalties are solved between checks of the other columns.
_STRIDE = 10
#: The move at which descent stops; and for a fold's path, that move as a share of the penalty.
_TOLERANCE, _ROUGH = 1e-12, 1e-5


def null_penalty(standard: Standard, l1_ratio: float) -> float:
    """The least penalty at which every slope is zero."""
    width = standard.design.width
    factors = standard.factors[:width, None] * standard.factors[width:]
    return 2 * float(np.abs(standard.correlations / factors).max(initial=0)) / l1_ratio


def lasso_path(standard: Standard, penalties: Array, l1_ratio: float) -> Path:
    """The slopes at each of some penalties."""
    steps = _gradual(null_penalty(standard, l1_ratio), np.sort(penalties)[::-1])
    l1, l2 = steps * (l1_ratio / 2), steps * (1 - l1_ratio)
    targets = zip(standard.correlations.T, standard.factors[standard.design.width :], strict=True)
    each = [_one_target(standard, target, factor * l1, l2) for target, factor in targets]
    columns = reduce(np.union1d, [columns for columns, _ in each])
    wanted = np.searchsorted(-steps, -penalties)
    slopes = np.zeros((len(penalties), len(columns), len(each)))
    for target, (own, found) in enumerate(each):
        slopes[:, np.searchsorted(columns, own), target] = found[wanted]
    return Path(columns, slopes)


def _gradual(first: float, penalties: Array) -> Array:
    """The penalties, with others between any that lie far apart: each starts from the last."""
    lower = np.maximum(penalties, 1e-6 * first)
    upper = np.minimum(np.append(first, lower[:-1]), first)
    every = set(penalties.tolist())
    for high, low in zip(upper.tolist(), lower.tolist(), strict=True):
        steps = 1 + int(3 * math.log(high / low)) if high > 2 * low else 1
        every.update(high * (low / high) ** (step / steps) for step in range(1, steps))
    return np.array(sorted(every, reverse=True), float)


def _one_target(
    standard: Standard, correlations: Array, l1: Array, l2: Array
) -> tuple[Array, Array]:
    """The columns that are ever used, and their slopes at each penalty."""
    width = len(correlations)
    factors = standard.factors[:width]
    rough = standard.validates * _ROUGH * factors.min() * l1
    settings = np.array([l1, l2, np.maximum(rough, _TOLERANCE)])
    if width <= (_ALL if isinstance(standard, Tall) else _FEW):
        every = np.arange(width)
        gram = standard.gram(every)
        return every, _descend(gram, factors, np.zeros(width), correlations, settings)
    out = np.zeros((len(l1), width))
    slopes, pull, urgency, done = np.zeros(width), correlations, np.abs(correlations) / factors, 0
    working = np.empty(0, int)
    while done < len(l1):
        # The columns in use, and those that are nearest to being used.
        urgency[working] = np.inf
        count = min(width, len(working) + max(_FEW, len(working) // 2))
        if count > MAX_COLUMNS:
            raise LeastwiseError(
                f"This penalty keeps over {len(working) - 1:,} columns, which is too many. "
                "Raise --penalty or --l1-ratio, or use --model ridge."
            )
        working = np.sort(np.argpartition(-urgency, count - 1)[:count])
        span = slice(done, done + _STRIDE)
        own = factors[working], slopes[working], pull[working]
        found = _descend(standard.gram(working), *own, settings[:, span])
        pulls = correlations - standard.times(working, found.T).T
        outside = np.abs(pulls) - l1[span, None] * factors
        outside[:, working] = 0
        # A solution stands if no other column pulls harder than the penalty holds it.
        right = np.append(outside.max(axis=1) <= settings[2, span], False)
        standing = int(np.argmin(right))
        out[done : done + standing, working] = found[:standing]
        done += standing
        last = min(standing, len(found) - 1)
        slopes, pull = np.zeros(width), pulls[last]
        slopes[working], urgency = found[last], np.abs(pulls[last:]).max(axis=0) / factors
        # After a round with no progress nothing leaves, so that the search must end.
        working = working[found[last:].any(axis=0)] if standing else working
    used = np.flatnonzero(out.any(axis=0))
    return used, out[:, used]


def _copies(gram: Array, factors: Array) -> Array:
    """The columns that repeat an earlier one, at no lower penalty.

    Any division of a slope among copies is a minimum. Penalised more, these get none of it.
    """
    squares = gram.diagonal()
    first, later = np.nonzero(gram * gram > (1 - 1e-13) * squares * squares[:, None])
    ties = (first < later) & (factors[later] >= (1 - 1e-12) * factors[first])
    return np.bincount(later[ties], minlength=len(squares)) > 0


def _descend(gram: Array, factors: Array, start: Array, pull: Array, settings: Array) -> Array:
    l1, l2, tolerances = settings
    out = np.empty((len(l1), len(start)))
    if not l2.any():
        factors = factors * (1 + _copies(gram, factors))
    run = descend if worth_compiling(2.5e-6 * len(l1) * (8 + len(start) ** 1.5)) else descend.plain
    if not run(gram, factors, start, pull.copy(), l1, l2, tolerances, out):
        warnings.warn(
            "The lasso did not converge at its smallest penalties, where columns are almost "
            "dependent. Those coefficients are approximate.",
            LeastwiseWarning,
            stacklevel=2,
        )
    return out
