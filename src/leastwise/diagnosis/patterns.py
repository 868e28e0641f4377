"""The figures behind the plots of a result's rows, from one pass and a bounded sample."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from leastwise.data.dataset import Batch, Dataset, is_transformed
from leastwise.data.selection import positions
from leastwise.data.shuffle import Shuffle
from leastwise.data.table import Array
from leastwise.diagnosis.residuals import DRAWN, describe
from leastwise.errors import LeastwiseError
from leastwise.models.fitted import Fit
from leastwise.models.influence import influence_of
from leastwise.results.diagnosis import Scatter
from leastwise.results.patterns import Leverage, Patterns
from leastwise.solvers.least_squares import Solution
from leastwise.summaries.picks import Highest
from leastwise.validation.training import Restored

_MOST_ROWS, _MOST_VALUES = 20_000, 300_000
#: The Cook's distance from which one row is held to move a fit.
_NOTICEABLE = 0.5


def of_rows(fit: Fit, scatter: Scatter | None = None, read: bool = True) -> Patterns:
    """The patterns of a fit's training rows or, given a `scatter`, of its held-out predictions.

    Unless they may be `read`, or if they are no longer at hand, the training rows are done without.
    """
    design, found = fit.design, Patterns()
    if scatter:
        names = design.target_columns if is_transformed(design) else design.target_names
        found = _of_predictions(fit, names[0], scatter.actual, scatter.held_out)
    if not design.targets:
        return found
    if not read:
        note = "The plots that read every row again are left to plot() and to_html()."
        return replace(found, notes=(*found.notes, note))
    try:
        _, data, solution = fit.fitted_on("The plots that are left out")
    except LeastwiseError as reason:
        return replace(found, notes=(*found.notes, str(reason)))
    # A transformed target's residuals are judged on the scale on which they were fitted.
    predictor = fit.predictor.inner if isinstance(fit.predictor, Restored) else fit.predictor
    weigh = _weigher(data, solution) if solution and design.width else None
    shuffle, predicts = Shuffle(data.rows, seed=0), scatter is None
    measured = max(200, _MOST_VALUES // design.width) if fit.coefficients and design.width else 0

    def summary(batch: Batch) -> tuple[Any, ...]:
        ranks = shuffle(sum(batch.earlier) + np.arange(batch.rows))
        some, few = (batch.take(np.flatnonzero(ranks < most)) for most in (_MOST_ROWS, measured))
        return (
            [(some.target, predictor.predict(some.block))] if predicts and some.rows else [],
            [np.array(few.columns, float)] if few.rows else [],
            weigh(batch, ranks < DRAWN) if weigh else None,
        )

    pairs, columns, weighed = data.summarise(summary, "Plotting")
    if pairs:
        actual, predicted = map(np.concatenate, zip(*pairs, strict=True))
        found = _of_predictions(fit, design.target_names[0], actual, predicted)
    spreads = np.concatenate(columns).std(axis=0).tolist() if columns else []
    remarks = {
        f"These plots come from a sample of {_MOST_ROWS:,} rows.": predicts
        and data.rows > _MOST_ROWS,
        "Each row counts once here, whatever its weight.": data.scope.weights,
    }
    judged = found.residuals and found.residuals.quantiles
    return replace(
        found,
        leverage=_leverage(data, int(solution.kept.sum()), *weighed)
        if solution and weighed and judged
        else None,
        spreads=dict(zip(design.names, spreads, strict=False)),
        notes=(*found.notes, *(remark for remark, applies in remarks.items() if applies)),
    )


def _of_predictions(fit: Fit, target: str, actual: Array, predicted: Array) -> Patterns:
    if classes := fit.design.classes:
        from leastwise.measure.scoring import score

        given = predicted if fit.specification.probabilistic else predicted.argmax(axis=1)
        try:
            scored = score(actual, given, labels=list(range(len(classes))))
        except LeastwiseError as reason:
            return Patterns(notes=(f"The classes are not plotted. {reason}",))
        return Patterns(score=replace(scored, classes=classes))
    if actual.ndim == 1:
        return Patterns(describe(target, actual, predicted))
    note = f"Of the {actual.shape[1]} targets, {target} is plotted."
    return Patterns(describe(target, actual[:, 0], predicted[:, 0]), notes=(note,))


def _weigher(data: Dataset, solution: Solution) -> Callable[[Batch, Array], tuple[Any, ...]]:
    """Of a batch: its most influential rows, those to draw, and the counts of `Leverage`."""
    influence = influence_of(data, solution)

    def weigh(batch: Batch, drawn: Array) -> tuple[Any, ...]:
        found = influence(batch)
        each = found.cooks_distance, found.leverage, found.standardised, positions(batch.block)
        fields = np.array([x.reshape(batch.rows, -1)[:, 0] for x in each])
        known = np.isfinite(fields[0])
        beyond = int(np.count_nonzero(fields[0] > _NOTICEABLE))
        alone = int(np.count_nonzero(~known))
        return Highest.of(50, *fields[:, known]), [fields[:, known & drawn]], beyond, alone

    return weigh


def _leverage(
    data: Dataset, rank: int, highest: Highest, drawn: list[Array], beyond: int, alone: int
) -> Leverage | None:
    top, rest = highest.chosen(), np.concatenate(drawn, axis=1)
    if not top.size:
        return None
    top, rest = top[:, np.argsort(-top[0], kind="stable")], rest[:, ~np.isin(rest[3], top[3])]
    distance, leverage, standardised, rows = np.concatenate([top, rest], axis=1)
    # A page is sent to others, who have no use for the file's folder.
    place = os.path.basename(data.problem.table.locate(int(rows[0])))
    along = np.linspace(0, min(1.05 * leverage.max(), 1), 61)[1:]
    boundary = np.array([along, np.sqrt(_NOTICEABLE * rank * (1 - along) / along)])
    return Leverage(
        leverage, standardised, distance[0], place, _NOTICEABLE, boundary, beyond, alone
    )
