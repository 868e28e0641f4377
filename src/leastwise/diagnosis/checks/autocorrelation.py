"""Errors that resemble those of the rows just before them."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from leastwise.data.dataset import Batch
from leastwise.data.folds import keys
from leastwise.data.table import Array
from leastwise.diagnosis.checks.evidence import ENOUGH_ROWS, Evidence
from leastwise.diagnosis.checks.wording import option
from leastwise.diagnosis.excerpt import some_parts
from leastwise.results.fit import Finding

_MATERIAL, _Z = 0.2, 3.0


class _Run(NamedTuple):
    """Consecutive rows, with the predictions of the model and of any smooth one that beat it."""

    batch: Batch
    predicted: list[Array]
    held: Array


def check(evidence: Evidence) -> Iterator[Finding]:
    evidence.require_residuals(20)
    data, roles = evidence.data, evidence.data.problem.roles
    dates = [name for name, why in data.left_out.items() if why == "is a date"][:1]
    runs = list(_runs(evidence, dates))
    dates = [name for name in dates if name in runs[0].batch.block.values]
    clocks = [roles["time"]] if "time" in roles else [*dates, None]
    for clock in clocks:
        # The least of the correlations: a missed curve in a sorted column is no matter of time.
        each = [_correlation(evidence, runs, at, clock) for at in range(len(runs[0].predicted))]
        if all(abs(r) >= _MATERIAL and abs(r) * math.sqrt(pairs) > _Z for r, pairs in each):
            yield _finding(evidence, each[0][0], clock)
            return


def _runs(evidence: Evidence, dates: list[str]) -> Iterator[_Run]:
    data, sample = evidence.data, evidence.sample
    # Trees and networks can learn a drift by heart from a column that runs with time.
    attempts = (winner.attempt for winner in evidence.winners if winner.attempt)
    smooth = [a for a in attempts if a.candidate.model.name not in ("trees", "network")][:1]
    if not sample.partial and not dates:
        yield _Run(sample.batch, [sample.held_out, *(a.held_out for a in smooth)], sample.held)
        return
    for part in some_parts(data):
        batch = part.batch(data.design, data.scope, more=dates)
        (values, held), most = evidence.held_out.rounds[0](batch), slice(0, 4 * ENOUGH_ROWS)
        batch, held = batch.take(most), np.ones(batch.rows, bool) if held is None else held
        others = (attempt.per_fold[0].predict(batch.block) for attempt in smooth)
        yield _Run(batch, [values[0][most], *others], held[most])


def _correlation(
    evidence: Evidence, runs: list[_Run], model: int, clock: str | None
) -> tuple[float, int]:
    """The correlation of each residual with the next, and the number of such pairs."""
    group = evidence.data.problem.roles.get("group")
    earlier, later = [], []
    for batch, predicted, held in runs:
        residuals = evidence.residuals(batch, predicted[model]).reshape(batch.rows, -1)
        order = np.flatnonzero(held & np.isfinite(residuals).all(axis=1))
        if clock:
            order = order[np.argsort(batch.block.numbers(clock)[order], kind="stable")]
        if len(order) < 3 or (clock is None and _sorted_by_target(batch)):
            continue
        residuals = residuals[order]
        if not batch.design.classes:
            residuals = np.clip(residuals, *np.quantile(residuals, [0.01, 0.99]))
        # Folds already keep a group's rows together, and a row's copies.
        apart = np.ones(len(order) - 1, bool)
        if group:
            apart = np.diff(keys(batch.block, group)[order]) != 0
        elif evidence.plan.at_random == "copies":
            apart = np.abs(np.diff(residuals, axis=0)).max(axis=1) > 1e-9 * np.ptp(residuals)
        earlier.append(residuals[:-1][apart])
        later.append(residuals[1:][apart])
    if not sum(map(len, earlier)):
        return 0.0, 0
    first, second = (x - x.mean(axis=0) for x in map(np.concatenate, (earlier, later)))
    return float(np.vdot(first, second) / np.linalg.norm(first) / np.linalg.norm(second)), len(
        first
    )


def _sorted_by_target(batch: Batch) -> bool:
    """Whether the rows were merely sorted by what they predict, which orders their errors too."""
    steps = np.diff(batch.target)
    if batch.design.classes:
        return bool(np.count_nonzero(steps) < len(batch.design.classes))
    # A running total rises too, but so do the columns that count its time.
    counts = (np.diff(keys(batch.block, name)) for name in batch.design.columns)
    return _one_way(steps) and not any(map(_one_way, counts))


def _one_way(steps: Array) -> bool:
    return bool((steps >= 0).all() or (steps <= 0).all())


def _finding(evidence: Evidence, correlation: float, clock: str | None) -> Finding:
    robust = " --errors newey-west" * (evidence.model.name == "linear")
    seen = f"Each error resembles the one before it{f' in {clock}' if clock else ''}"
    if correlation < 0:
        seen = seen.replace("resembles", "tends to oppose")
    seen += f" (correlation {correlation:.2f})"
    shuffled = evidence.plan.at_random is not None
    if shuffled:
        flag = option("time", clock) if clock else "--time and a column that gives their order"
        message = (
            f"{seen}, so the rows are ordered, and shuffled folds can flatter the model. To "
            f"predict later rows, go by the error forward in time, or validate with {flag}"
            + (f"; for standard errors, fit with{robust}." if robust else ".")
        )
    else:
        message = (
            f"{seen}. The previous row's {evidence.target}, as a column, may lower the error"
            + (f"; for standard errors, fit with{robust}." if robust else ".")
        )
    return Finding("autocorrelation", (clock,) if clock else (), message, serious=shuffled)
