"""A pattern that the model's form cannot follow."""

import math
from collections.abc import Iterator

import numpy as np

from leastwise.data.expressions import quoted
from leastwise.data.table import Array
from leastwise.data.terms import columns_of
from leastwise.diagnosis.checks.evidence import FALSE_ALARM, LINEAR, Evidence, leading_metric
from leastwise.diagnosis.checks.wording import share
from leastwise.diagnosis.search import Search
from leastwise.errors import listing
from leastwise.results.fit import Finding

#: The share of the loss that a pattern must account for.
_MATERIAL = 0.05


def check(evidence: Evidence) -> Iterator[Finding]:
    evidence.require_residuals(8)
    curves = {} if evidence.data.design.classes else _curves(evidence)
    named = [name for name in curves if name is not None]
    if won := _challenger(evidence):
        action, gain, columns = won
        columns = columns or named
        where = f" in {listing(columns, 5)}" if columns else ""
        message = (
            f"The model misses a pattern{where} that is worth {share(gain)} of its loss on new "
            f"rows. To follow it: {action}."
        )
        yield Finding("nonlinearity", tuple(columns), message)
    elif named:
        message = (
            f"The residuals bend with {listing(named, 5)}: a curve in {named[0]} explains "
            f"{curves[named[0]]:.0%} of their variance. Add spline({quoted(named[0])}, 4) to a "
            "--formula."
        )
        yield Finding("nonlinearity", tuple(named), message)
    elif curves:
        message = (
            f"The residuals bend with the predictions, which explains {curves[None]:.0%} of their "
            "variance. Transform the target in a --formula, or try --model trees."
        )
        yield Finding("nonlinearity", (), message)


def _challenger(evidence: Evidence) -> tuple[str, float, list[str]] | None:
    """A winner that gains by its shape, not by a lower variance: its action, gain and columns."""
    sample, design = evidence.sample, evidence.data.design
    known, bent, straight = set(map(frozenset, design.terms)), [], []
    for winner in evidence.winners:
        added, richer = [], True
        if winner.attempt and winner.attempt.candidate.model.name in LINEAR:
            theirs = winner.attempt.whole.design
            added = [term for term in theirs.terms if frozenset(term) not in known]
            richer = bool(added) or theirs.targets != design.targets
        if richer:
            bent.append((winner, added))
        else:
            straight.append(sample.mean(winner.losses))
    if not bent:
        return None
    # Advice that can be followed comes first.
    winner = min((winner for winner, _ in bent), key=lambda each: each.attempt is None)
    metric = leading_metric(evidence.errors)
    train, held = (sample.mean(sample.losses(x, metric)) for x in (sample.fitted, sample.held_out))
    loss = sample.mean(winner.losses)
    if loss > (1 - _MATERIAL / 2) * min([math.sqrt(train * held), *straight]):
        return None
    # Only the search singles columns out: the other challengers bend them all.
    searched = (t for w, t in bent if w.attempt and isinstance(w.attempt.learner, Search))
    return winner.action, 1 - loss / held, columns_of(next(searched, []))


def _curves(evidence: Evidence) -> dict[str | None, float]:
    """The share of the residuals' variance that a cubic in a column explains, largest first."""
    own = evidence.own
    # One wild row is no curve.
    residuals = np.clip(own.values, *np.quantile(own.values, [0.005, 0.995]))
    tests = {name: _cubic(x, residuals - residuals.mean()) for name, x in evidence.against(own)}
    real = [
        (name, explained)
        for name, (explained, p_value) in tests.items()
        if explained >= _MATERIAL and p_value < FALSE_ALARM / len(tests)
    ]
    return dict(sorted(real, key=lambda item: -item[1]))


def _cubic(x: Array, residuals: Array) -> tuple[float, float]:
    """The share that a square and a cube explain beyond a line, and its p-value."""
    from scipy.special import fdtrc

    rows, x = len(x), np.clip(x, *np.quantile(x, [0.005, 0.995]))
    x = (x - x.mean()) / x.std()
    if not np.isfinite(x).all():
        return 0.0, 1.0
    basis, triangle = np.linalg.qr(np.vander(x, 4, increasing=True))
    bends = basis[:, 2:][:, np.abs(triangle.diagonal()[2:]) > 1e-6 * math.sqrt(rows)]
    if not (count := bends.shape[1]) or rows < 8:
        return 0.0, 1.0
    sizes, total = residuals @ bends, residuals @ residuals
    left = residuals - bends @ sizes
    # Each bend is judged by the noise where it acts, if that is more than the noise overall.
    variances = np.maximum(left**2 @ bends**2, left @ left / rows) * rows / (rows - 2 - count)
    p_value = fdtrc(count, rows - 2 - count, np.mean(sizes**2 / variances))
    return float(sizes @ sizes / total), float(p_value)
