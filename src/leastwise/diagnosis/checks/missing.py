"""Incomplete rows that are many, or unlike the rest."""

from collections.abc import Iterator

import numpy as np

from leastwise.data.dataset import Dataset
from leastwise.data.design import recoded
from leastwise.data.survey import gaps
from leastwise.data.table import Array, Part
from leastwise.diagnosis.checks.evidence import Evidence
from leastwise.diagnosis.checks.wording import leave_out, share
from leastwise.engine.loop import summarise
from leastwise.errors import listing
from leastwise.results.fit import Finding

#: The shares of the rows that matter if they are lost, if they are unlike the rest, and if imputed.
_LOST, _UNLIKE, _IMPUTED = 0.05, 0.01, 0.2


def check(evidence: Evidence) -> Iterator[Finding]:
    data, rows = evidence.data, evidence.fit.rows
    lacking = dict(sorted(rows.missing.items(), key=lambda item: -item[1]))
    imputed = [name for name in lacking if name in data.scope.imputed]
    if many := [name for name in imputed if lacking[name] >= _IMPUTED * rows.read]:
        shares = (f"{share(lacking[name] / rows.read)} of {name}" for name in many)
        yield Finding(
            "missing",
            tuple(many),
            f"Much is imputed: {listing(shares, 4)}. A filled value says nothing of its row, so "
            f"collect the real ones, or {leave_out(data, many)}.",
        )
    lost = rows.read - rows.used - rows.test - rows.weightless
    names = [name for name in lacking if name not in imputed]
    predictors = [name for name in names if name in data.design.columns]
    if lost < _UNLIKE * rows.read:
        return
    unlike = _unlike(data, predictors) if predictors and data.survey.missing else ""
    if lost >= _LOST * rows.read or unlike:
        counts = listing((f"{lacking[name]:,} lack {name}" for name in names), 3)
        remedy = (
            "Keep those that lack only predictors with --missing impute."
            if predictors
            else "The errors hold for such rows only if they are like the rest: find out why."
        )
        yield Finding(
            "missing",
            tuple(names),
            f"{share(lost / rows.read)} of the rows are left out as incomplete ({counts}){unlike}. "
            + remedy,
        )


def _unlike(data: Dataset, predictors: list[str]) -> str:
    """Words for how the target differs where predictors are missing, if it clearly does."""
    classes, target = data.design.classes, data.design.target_columns[0]
    rarest = classes[int(data.strata.sum(axis=0).argmin())] if classes else None
    centre = 0.0 if classes else data.design.ranges[target][0]

    def sums(part: Part) -> Array:
        block = part.read([target, *predictors])
        known = ~gaps(block, target)
        values = (
            block.numbers(target) if rarest is None else recoded(block, target, {rarest: 0}) + 1
        )
        values = np.asarray(values[known], float) - centre
        lost = np.any([gaps(block, name) for name in predictors], axis=0)[known]
        return np.array([np.bincount(lost, values**power, 2) for power in range(3)])

    counts, totals, squares = summarise(data.problem.table.parts, sums, "Checking")
    kept, lost = totals / counts
    spread = np.sqrt(squares.sum() / counts.sum() - (totals.sum() / counts.sum()) ** 2)
    effect = abs(lost - kept) / spread
    if not (effect > 0.3 and effect > 3.3 * np.sqrt(np.sum(1 / counts))):
        return ""
    if rarest is not None:
        return f", and {share(lost)} of them have {target} = {rarest}, against {share(kept)}"
    return f", and their {target} averages {lost + centre:.4g}, against {kept + centre:.4g}"
