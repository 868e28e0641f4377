"""Per-row losses, their mergeable tally, and the errors with intervals that it gives."""

import math
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from leastwise.data.dataset import Batch
from leastwise.data.design import Design
from leastwise.data.folds import Groups
from leastwise.data.subsets import PerRow
from leastwise.data.table import Array
from leastwise.losses import absolute, squared
from leastwise.measure import intervals
from leastwise.measure.class_losses import CLASS_METRICS, class_losses
from leastwise.results.base import Estimate
from leastwise.summaries.moments import Moments


def metric_names(design: Design) -> tuple[str, ...]:
    """The metrics that `row_losses` gives. The first is the one that models minimise."""
    return tuple(CLASS_METRICS) if design.classes else ("mse", "mae")


def row_losses(batch: Batch, predicted: Array, first_only: bool = False) -> Array:
    """Each metric's loss for each row, pooled over several targets."""
    if batch.design.classes:
        return class_losses(batch.target, predicted)[: 1 if first_only else None]
    actual = batch.actual
    with np.errstate(over="ignore", invalid="ignore"):
        each = [loss.value(actual, predicted) for loss in (squared, absolute)[: 2 - first_only]]
    losses = each[0][None] if first_only else np.array(each)
    return losses if actual.ndim == 1 else losses.mean(axis=2)


class Units(NamedTuple):
    """Sets of rows that depend on one another, such as groups. Intervals count these, not rows."""

    of: PerRow
    size: int

    @staticmethod
    def among(groups: Groups) -> "Units":
        return Units(groups.code_of, len(groups.keys))


@dataclass(frozen=True)
class _UnitSums:
    sums: Array

    def merge(self, other: "_UnitSums") -> "_UnitSums":
        return _UnitSums(self.sums + other.sums)


Tally = Moments | _UnitSums


def tally(batch: Batch, series: Array, units: Units | None, held: Array | None = None) -> Tally:
    """A mergeable summary of some series by rows, over the rows `held`, or else all."""
    weights, codes = batch.weights, cast(Array, units and units.of(batch))
    if held is not None and not held.all():
        series = series.compress(held, axis=1)
        weights, codes = None if weights is None else weights[held], codes[held] if units else codes
    if units is None:
        return Moments.of(series, weights)
    weighted = series if weights is None else series * weights
    return _UnitSums(np.array([np.bincount(codes, x, units.size) for x in (weights, *weighted)]))


def moments(tallied: Tally) -> Moments:
    if isinstance(tallied, Moments):
        return tallied
    sums = tallied.sums[:, tallied.sums[0] > 0]
    return Moments.of(sums[1:] / sums[0], sums[0])


def errors(design: Design, tallied: Tally, variance: float) -> dict[str, Estimate]:
    """The errors that a tally of `row_losses` gives. R² is relative to the target's `variance`."""
    summary = moments(tallied)
    found = dict(zip(metric_names(design), intervals.mean_losses(summary), strict=True))
    if design.classes:
        if isinstance(tallied, Moments):
            found["error_rate"] = intervals.rate(found["error_rate"].value, summary.effective_rows)
        return found
    r2 = intervals.mapped(found["mse"], lambda mse: 1 - mse / variance if variance else math.nan)
    return {"mse": found["mse"], "rmse": intervals.mapped(found["mse"], np.sqrt), **found, "r2": r2}
