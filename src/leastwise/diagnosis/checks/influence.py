"""Single rows on which the coefficients depend."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from leastwise.data.dataset import Batch
from leastwise.data.encoding import tile_rows
from leastwise.data.selection import positions
from leastwise.data.table import Array
from leastwise.diagnosis.checks.evidence import Evidence
from leastwise.diagnosis.checks.wording import place
from leastwise.errors import LeastwiseError, listing
from leastwise.results.fit import Finding
from leastwise.solvers.subsets import variances
from leastwise.validation.protocol import Predictor

#: Cook's distance that is material, and the leverage at which a row's fit is all its own doing.
_DISTANCE, _LEVERAGE = 0.5, 0.95
_MOST_TERMS = 500


class _Row(NamedTuple):
    distance: float
    leverage: float
    position: int
    residual: float


def check(evidence: Evidence) -> Iterator[Finding]:
    data, design = evidence.data, evidence.data.design
    if not evidence.linear or len(design.classes) > 2:
        raise LeastwiseError("Cook's distance is for linear models of a number or two classes.")
    evidence.require_residuals(8)
    if any(finding.check == "separation" for finding in evidence.fit.findings):
        raise LeastwiseError("The classes are separated, so the coefficients are not finite.")
    if design.width > min(_MOST_TERMS, data.rows / 3):
        raise LeastwiseError(f"It takes at most {_MOST_TERMS} terms, and 3 rows for each.")
    if evidence.sample.partial and not _has_wild_values(evidence):
        return
    if not (rows := [row for row in _influential(evidence) if not _is_explained(evidence, row)]):
        return
    worst, *rest = rows = sorted(rows, reverse=True)[:5]
    locate = partial(place, data)
    effect = (
        f"lies so far from the others that it alone sets a slope (leverage {worst.leverage:.2f})"
        if worst.leverage > _LEVERAGE
        else f"pulls the whole fit towards itself (Cook's distance {worst.distance:.1f})"
    )
    others = f", as {'do' if rest[1:] else 'does'} {listing(locate(r.position) for r in rest)}"
    robust = worst.leverage < 0.5 and evidence.model.name in ("linear", "ridge")
    yield Finding(
        "influence",
        (),
        f"A single row ({locate(worst.position)}) {effect}{others * bool(rest)}. Check its "
        f"values, and fit without it{' or with --loss huber' * robust} to see what depends on it.",
        rows=tuple(row.position for row in rows),
    )


def _has_wild_values(evidence: Evidence) -> bool:
    """Whether any value lies so far out that its row could sway a fit to very many."""
    block, ranges = evidence.sample.batch.take(slice(0, 2_000)).block, evidence.data.design.ranges
    for name, (low, high) in ranges.items():
        near, far = np.nanquantile(np.asarray(block.numbers(name), float), [0.05, 0.95])
        if high - low > 6 * (far - near) and (low, high) != (0, 1):
            return True
    return False


def _weighted(batch: Batch, predictor: Predictor) -> tuple[Array, Array]:
    """Each row's weight in the normal equations, and its residual on that scale."""
    weights = np.ones(batch.rows) if batch.weights is None else batch.weights
    # The coefficients belong to the target as it was transformed.
    predicted = getattr(predictor, "inner", predictor).predict(batch.block)
    if not batch.design.classes:
        return weights, (batch.target - predicted) * np.sqrt(weights)
    variance = np.maximum(predicted.prod(axis=1), 1e-300)
    return weights * variance, (batch.target - predicted[:, 1]) * np.sqrt(weights / variance)


def _geometry(evidence: Evidence) -> tuple[Array, Array, float]:
    """The columns' shift, a root of their inverse products, and the residuals' variance."""
    data, origin, predictor = evidence.data, evidence.fit.origin, evidence.fit.predictor
    if origin and (solution := origin.solution):
        variance = evidence.fit.statistics["residual_sd"] ** 2
        return solution.products.shift, solution.root, variance
    shift, step = data.shift[: data.design.width], tile_rows(data.design.width)

    def products(batch: Batch) -> tuple[Array, float]:
        weights, residuals = _weighted(batch, predictor)
        total = np.zeros((1 + len(shift),) * 2)
        for span in (slice(start, start + step) for start in range(0, batch.rows, step)):
            tile = batch.take(span)
            z = np.column_stack([np.full(tile.rows, batch.design.intercept), tile.columns - shift])
            z *= np.sqrt(weights[span])[:, None]
            total += z.T @ z
        return total, float(residuals @ residuals)

    matrix, squares = data.summarise(products, "Checking")
    norms = np.sqrt(matrix.diagonal()) + (matrix.diagonal() == 0)
    if not np.isfinite(matrix).all():
        raise LeastwiseError("The predictions are not finite.")
    values, vectors = np.linalg.eigh(matrix / norms / norms[:, None])
    kept = values > 1e-12
    root = vectors[:, kept] / np.sqrt(values[kept]) / norms[:, None]
    return shift, root, 1.0 if data.design.classes else squares / (data.rows - kept.sum())


def _influential(evidence: Evidence) -> list[_Row]:
    from scipy.special import stdtrit

    data, design, predictor = evidence.data, evidence.data.design, evidence.fit.predictor
    shift, root, variance = _geometry(evidence)
    terms = int(np.count_nonzero(root.any(axis=0)))
    freedom = data.rows - terms
    # A row must also be a surprise, judged as if it had been left out of the variance.
    t = float(stdtrit(freedom - 1, 0.999))
    surprise = 25.0 if design.classes else freedom * t * t / (freedom - 1 + t * t)
    # A level's only row decides just that level's coefficient, as is plain without a finding.
    lone = {name: np.array(levels.counts) <= 2 for name, levels in design.levels.items()}
    curved = data.form.degree > 1 or bool(design.knots)
    counts = data.scope.counts

    def rows_of(batch: Batch) -> list[_Row]:
        weights, residuals = _weighted(batch, predictor)
        if counts:
            # One observation is left out, not all that a row stands for.
            times = batch.block.numbers(counts)
            weights, residuals = weights / times, residuals / np.sqrt(times)
        leverage = np.minimum(weights * variances(design, batch.block, shift, root), 1)
        rest = np.maximum(1 - leverage, 1e-6)
        squares = residuals**2 / variance / rest
        distance = squares * leverage / rest / terms
        found = (distance > _DISTANCE * (1 + bool(design.classes))) & (squares > surprise)
        found |= (leverage > _LEVERAGE) & (not curved)
        for name, rare in lone.items():
            found &= ~rare[design.codes(batch.block, name)]
        each = distance, leverage, positions(batch.block), residuals
        return list(map(_Row, *(values[found].tolist() for values in each)))

    with np.errstate(all="ignore"):
        return data.summarise(rows_of, "Checking")


def _is_explained(evidence: Evidence, row: _Row) -> bool:
    """Whether a better model predicts the row well: it then lies on a curve that was missed."""
    best = next((winner.attempt for winner in evidence.winners if winner.attempt), None)
    sample = evidence.sample
    at = np.flatnonzero(sample.positions == row.position)
    if best is None or not len(at) or evidence.data.design.classes:
        return False
    theirs, ours = (abs(sample.actual - x)[at[0]] for x in (best.held_out, sample.held_out))
    return bool(theirs < ours / 2)
