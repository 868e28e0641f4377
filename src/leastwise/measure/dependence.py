"""Intervals that allow for rows which depend on one another, within a group or over time.

The rows of a group are summed into one unit, and so are those of a long stretch of time. Units are
then taken to be independent, and get the same intervals as independent rows do.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

from leastwise.data.table import Array, Labels, Values
from leastwise.errors import counted
from leastwise.measure.batches import Batch, as_labels
from leastwise.measure.intervals import critical_value, rate
from leastwise.measure.means import moments_of
from leastwise.results.base import Estimate
from leastwise.summaries.moments import Moments
from leastwise.summaries.picks import Fieldwise
from leastwise.summaries.tally import Tally, ordered_keys

#: Beyond this many, groups are pooled at random and times with their neighbours. Pools of
#: independent groups are still independent, so the intervals hold.
MOST_UNITS = 2**14


@dataclass(frozen=True)
class View:
    """The rows as independent units. `means` is series by units; None where the units are rows."""

    of_rows: Moments
    moments: Moments
    means: Array | None = None
    weights: Array | None = None

    @property
    def t(self) -> float:
        """The critical value for a share, whose variance is known only for independent rows."""
        rows = math.inf if self.means is None else self.moments.effective_rows
        return float(critical_value(rows))

    def rows_for(self, series: int) -> float:
        """How many independent rows would give as precise a mean of a series."""
        if self.means is None:
            return float(self.of_rows.effective_rows)
        alone, together = (m.error_and_skew()[0][series] for m in (self.of_rows, self.moments))
        if not alone > 0:
            return float(self.moments.effective_rows)
        return float(self.of_rows.effective_rows * (alone / max(together, alone)) ** 2)

    def rate(self, share: float, series: int, among: float = 1.0) -> Estimate:
        """A share of some part (`among`) of the rows, which depend as they do in a series."""
        return rate(share, self.rows_for(series) * among, self.t)


@dataclass(frozen=True)
class Means(Fieldwise):
    """The moments of some series over rows, and their sums for each group and each time."""

    moments: Moments
    groups: Tally | None = None
    times: Tally | None = None

    @staticmethod
    def of(
        batch: Batch,
        series: list[Array],
        further: Sequence[Array] = (),
        known: Moments | None = None,
    ) -> "Means":
        """From series by rows. `further` series are summed for the units, after the others."""
        moments, tags = known or moments_of(series, batch.weights), batch.columns
        if "group" not in tags and "time" not in tags:
            return Means(moments)
        weights = batch.weights
        sums = [x if weights is None else x * weights for x in (*series, *further)]
        sums.insert(0, batch.weights_or_ones())
        return Means(
            moments,
            _by_group(tags["group"], sums) if "group" in tags else None,
            Tally.of(ordered_keys(tags["time"]), sums, MOST_UNITS) if "time" in tags else None,
        )

    @np.errstate(all="ignore")
    def estimates(self, of_view: Callable[[View], Mapping[str, Estimate]]) -> dict[str, Estimate]:
        """Figures from the rows, with intervals that allow for whatever dependence was named."""
        alone = dict(of_view(View(self.moments, self.moments)))
        units = [self.groups.sums] if self.groups else []
        units += [_stretches(self.times)] if self.times else []
        views = [of_view(self._view(sums)) for sums in units]
        if not views:
            return alone
        return {name: _widened(alone[name], [view[name] for view in views]) for name in alone}

    def _view(self, sums: Array) -> View:
        means = sums[1:] / sums[0]
        moments = Moments.of(means[: len(self.moments.mean)], sums[0])
        return View(self.moments, moments, means, sums[0])

    def notes(self) -> list[str]:
        notes = []
        if self.groups:
            count = len(self.groups.keys)
            groups = f"over {MOST_UNITS:,} groups" if self.groups.shift else counted(count, "group")
            caution = "" if count >= 10 else " With so few, they are rough."
            notes.append(
                f"The intervals allow for dependence within {groups}.{caution}"
                if count > 1
                else "There is only one group, so there are no intervals."
            )
        if self.times:
            count = _stretches(self.times).shape[1]
            notes.append(
                f"The intervals allow for dependence over time, by comparing {count} stretches."
                if count > 1
                else "All rows have the same time, so there are no intervals."
            )
        return notes or ["One row gives no interval."] * (self.moments.rows == 1)


def _by_group(groups: Values, series: Sequence[Array]) -> Tally:
    """Groups that are numbered closely are summed first, which spares sorting the rows."""
    numbers = groups.codes if isinstance(groups, Labels) else groups
    low, high = float(numbers.min()), float(numbers.max())
    if high - low < len(numbers) and max(-low, high) < 2**52:
        whole = numbers.astype(np.int64, copy=False)
        if numbers.dtype.kind != "f" or (whole == numbers).all():
            summed = Tally.of(whole, series, len(whole) + 1)
            groups = (
                Labels(summed.keys, groups.levels) if isinstance(groups, Labels) else summed.keys
            )
            series = list(summed.sums)
    return Tally.of(hashed(groups), series, MOST_UNITS)


def _stretches(times: Tally) -> Array:
    """Sums over equal runs of time: few, so that each outlasts the dependence."""
    count = min(len(times.keys), max(5, round(len(times.keys) ** (1 / 3))))
    weights = times.sums[0]
    # Pooled times hold unequal numbers of rows, so those are cut by weight.
    sizes = weights if times.shift else np.ones(len(weights))
    count = 25 if times.shift else count
    stretch = ((np.cumsum(sizes) - sizes / 2) * count / sizes.sum()).astype(int)
    return np.add.reduceat(times.sums, np.unique(stretch, return_index=True)[1], axis=1)


def _widened(alone: Estimate, views: list[Estimate]) -> Estimate:
    """The one view's interval; for two, variances add, less the rows' own that both hold."""
    bounds = np.array([[view.low, view.high] for view in (*views, alone)])
    if len(views) == 2:
        squares = (bounds - alone.value) ** 2
        reach = np.sqrt(np.maximum(squares[0] + squares[1] - squares[2], squares[:2].max(axis=0)))
        bounds[0] = alone.value + reach * [-1, 1]
    low, high = np.minimum(bounds[0, 0], alone.value), np.maximum(bounds[0, 1], alone.value)
    return Estimate(alone.value, float(low), float(high))


def hashed(values: Values) -> Array:
    """A well-mixed 64-bit key for each row of a clean column, equal where the values are."""
    if isinstance(values, Labels):
        codes, levels = as_labels(values)
        digests = b"".join(blake2b(level.encode(), digest_size=8).digest() for level in levels)
        return np.asarray(np.frombuffer(digests, np.int64)[codes])
    keys = ordered_keys(values)
    if values.dtype.kind in "iu":
        keys = keys + (values.astype(np.int64) - values.astype(float).astype(np.int64)) * 2**40
    mixed = keys.view(np.uint64)
    for _ in range(2):
        mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return mixed.view(np.int64)
