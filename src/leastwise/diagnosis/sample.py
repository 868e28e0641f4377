"""The rows on which other models are tried, with the main model's folds and predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from leastwise.data.dataset import Batch, Dataset
from leastwise.data.folds import Folds
from leastwise.data.preparing import prepare
from leastwise.data.selection import positions
from leastwise.data.subsets import PerRow, gather, on_table
from leastwise.data.table import Array
from leastwise.measure.class_losses import class_losses
from leastwise.measure.intervals import critical_value
from leastwise.results.base import Estimate
from leastwise.summaries.moments import Moments
from leastwise.validation.held_out import HeldOut, router
from leastwise.validation.losses import metric_names, moments, row_losses, tally
from leastwise.validation.plan import Plan
from leastwise.validation.protocol import Predictor

#: Up to this many rows, or this many values if those are fewer, all rows and all folds are used.
_MOST_ROWS, _MOST_VALUES, _FEWEST_ROWS = 25_000, 3_000_000, 4_000
_SCOUT_ROWS = 1_000


@dataclass(frozen=True, eq=False)
class Sample:
    """Each array has a value for each row of `data`. Only the `held` rows are validated.

    Of a large table it is `partial`: some rows of one fold, and some of that fold's training rows.
    `fitted` and `held_out` are the main model's predictions, from all rows and out of fold.
    """

    data: Dataset
    plan: Plan
    partial: bool
    positions: Array
    held: Array
    fitted: Array
    held_out: Array

    @property
    def folds(self) -> Folds:
        return self.plan.rounds[0]

    @cached_property
    def batch(self) -> Batch:
        """All the rows."""
        return next(self.data.batches())

    @cached_property
    def actual(self) -> Array:
        return self.batch.actual

    @cached_property
    def weights(self) -> Array | None:
        return self.batch.weights

    @cached_property
    def scout(self) -> "Sample":
        """The same rows with only the last fold, where that is large enough to judge a model by."""
        folds, last = self.folds, self.folds.count - 1
        cells = folds.cell_of(self.batch)
        if self.partial or np.count_nonzero(held := cells == last) < _SCOUT_ROWS:
            return self
        cell_of = _by_position(np.where(held, 0, 2 - folds.trains[last][cells]))
        one = replace(folds, cell_of=cell_of, trains=np.array([[False, True, False]]))
        return replace(self, plan=replace(self.plan, rounds=(one,)), partial=True, held=held)

    def losses(self, predicted: Array, metric: str) -> Array:
        at = metric_names(self.data.design).index(metric)
        losses: Array = row_losses(self.batch, predicted, first_only=at == 0)[at]
        return losses

    def out_of_fold(self, per_fold: Sequence[Predictor]) -> Array:
        """Each row's prediction by its own fold's predictor."""
        return _out_of_fold(self.batch, self.folds, per_fold)

    def moments(self, series: Array | Sequence[Array]) -> Moments:
        """The means of some series over the validated rows, allowing for dependent rows."""
        return moments(tally(self.batch, np.atleast_2d(series), self.plan.units, self.held))

    def change(self, before: Array, after: Array, metric: str, comparisons: int = 1) -> Estimate:
        """The paired change in loss from some predictions to others, on these rows' columns.

        Its error comes from the part of each row's change that the new predictions did not expect.
        Counting the rest too would hide a real gain whenever a few far rows hold most of it.
        """
        change = self.losses(after, metric) - self.losses(before, metric)
        if metric == "mse":
            expected = -((after - before) ** 2).reshape(len(change), -1).mean(axis=1)
        elif metric == "error_rate":
            expected = np.zeros(len(change))
        else:
            at, classes = metric_names(self.data.design).index(metric), range(after.shape[1])
            supposed = (np.full(len(change), code) for code in classes)
            each = [class_losses(y, after)[at] - class_losses(y, before)[at] for y in supposed]
            expected = np.vecdot(after, np.nan_to_num(np.transpose(each), posinf=0, neginf=0))
        unexpected = self.moments(change - expected)
        error = unexpected.error_and_skew()[0].item()
        reach = error * critical_value(unexpected.effective_rows, comparisons)
        value = self.mean(change)
        return Estimate(value, value - reach, value + reach)

    def mean(self, values: Array) -> float:
        weights = None if self.weights is None else self.weights[self.held]
        return float(np.average(values[self.held], weights=weights))


def draw(data: Dataset, plan: Plan, main: HeldOut) -> Sample:
    """The sample, for a plan with folds, whose first round it uses."""
    folds = plan.rounds[0]
    most = max(_FEWEST_ROWS, min(_MOST_ROWS, _MOST_VALUES // max(1, len(data.scope.columns))))
    partial = data.rows > most
    keep = _one_fold(data, folds, most) if partial else lambda batch: np.ones(batch.rows, bool)
    beside: list[PerRow] = [lambda batch: positions(batch.block), folds.cell_of, folds.depth]
    beside += [plan.units.of] if plan.units else []
    table, (where, cells, depths, *codes) = gather(data, keep, beside)
    rows = prepare(on_table(data.problem, table), data.form)
    batch, own = next(rows.batches()), replace(folds, cell_of=_by_position(cells), at_random=None)
    fitted = main.whole.predict(batch.block)
    held_out = _out_of_fold(batch, own, main.per_fold)
    own = replace(own, depth=_by_position(depths))
    if partial:
        cells = (cells != folds.count - 1).astype(int)
        own = replace(own, cell_of=_by_position(cells), trains=np.array([[False, True]]))
    units = plan.units and plan.units._replace(of=_by_position(codes[0]))
    plan = replace(plan, rounds=(own,), units=units)
    return Sample(rows, plan, partial, where, cells < own.count, fitted, held_out)


def _out_of_fold(batch: Batch, folds: Folds, per_fold: Sequence[Predictor]) -> Array:
    predicted: Array = router(folds, [[each] for each in per_fold])(batch).values[0]
    return predicted


def _by_position(values: Array) -> PerRow:
    return lambda batch: values[positions(batch.block)]


def _one_fold(data: Dataset, folds: Folds, most: int) -> PerRow:
    """Which rows to keep: some of the last fold, and some of its training rows."""
    last, cell_of, depth = folds.count - 1, folds.cell_of, folds.depth
    trains = folds.trains[last]
    if folds.at_random == "rows":
        counts = (data.rows + last - np.arange(folds.count)) // folds.count
    else:
        counts = data.summarise(lambda b: np.bincount(cell_of(b), minlength=len(trains)), "Reading")
    shares = trains * (0.7 * most / counts[trains].sum())
    shares[last] = 0.5 * most / counts[last]
    return lambda batch: depth(batch) < shares[cell_of(batch)]
