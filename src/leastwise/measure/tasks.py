"""What scoring numbers and scoring classes have in common."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from leastwise.data.table import Array
from leastwise.errors import LeastwiseError
from leastwise.measure.batches import Batch, as_labels
from leastwise.measure.dependence import Means
from leastwise.results.base import Estimate
from leastwise.results.score import Baseline
from leastwise.summaries.picks import Fieldwise, Highest, Keyed
from leastwise.summaries.spread import Spread

WORST_ROWS = 10
MOST_LEVELS = 1000


@dataclass(frozen=True)
class Summary(Fieldwise):
    """All that a score is read from. The first two fields are enough for one group's metrics.

    `worst` holds (loss, row, actual, predicted), `firsts` the first row with some flaw, and `more`
    whatever else the task keeps.
    """

    means: Means
    spread: Spread | None = None
    worst: Highest | None = None
    firsts: Keyed = field(default_factory=Keyed)
    more: Keyed = field(default_factory=Keyed)


class Task(Protocol):
    """How to score one kind of prediction."""

    @property
    def main(self) -> str:
        """The metric that ranks models and groups."""

    @property
    def infinite(self) -> bool:
        """Whether predictions may be infinite."""

    @property
    def names(self) -> tuple[str, ...]:
        """The metric that each series averages to."""

    def only(self, names: Sequence[str]) -> "Task":
        """The task with some of its series, in this order."""

    def prepared(self, batch: Batch) -> Batch:
        """A clean batch, checked and with numbers in every column that is scored."""

    def series(self, batch: Batch, role: str) -> Array:
        """Series by rows for one model."""

    def brief(self, batch: Batch) -> Summary:
        """The summary that `metrics` needs."""

    def summary(self, batch: Batch) -> Summary: ...

    def metrics(self, summary: Summary) -> dict[str, Estimate]: ...

    def findings(self, summary: Summary, locate: Callable[[int], str]) -> dict[str, Any]:
        """The fields of a `Score` that depend on the kind."""

    @property
    def previous(self) -> tuple[str, Callable[..., Array]]:
        """The metric in which the previous value is a baseline, and its loss."""

    def for_previous(self, batch: Batch) -> tuple[Array, Array] | None:
        """Each row's actual value and the model's loss in it; None for several outputs."""


def baseline(
    metric: str, error: float, gain: Estimate, always: float | str | None = None
) -> Baseline:
    verdict: Any = "better" if gain.low > 0 else "worse" if gain.high < 0 else "unclear"
    return Baseline(metric, error, gain, verdict, always)


def gain_over(error: float, difference: Estimate) -> Estimate:
    """The share of a baseline's error that is removed, from the model's error minus that."""
    if not error > 0:
        return Estimate(math.nan)
    low, high = -difference.high / error, min(-difference.low / error, 1)
    return Estimate(-difference.value / error, low, high)


class ByLevel(Keyed):
    """A summary for each level of the `by` column."""

    @staticmethod
    def of(batch: Batch, summary_of: Callable[[Batch], Any]) -> "ByLevel | None":
        if "by" not in batch.columns:
            return None
        return ByLevel({level: summary_of(rows) for level, rows in _levels(batch)})

    def merge(self, other: Keyed) -> "ByLevel":
        _limit(len(self.keys() | other.keys()))
        return ByLevel(super().merge(other))


def _levels(batch: Batch) -> Iterator[tuple[str, Batch]]:
    codes, levels = as_labels(batch.columns["by"])
    _limit(len(levels))
    order = np.argsort(codes.astype(np.int16), kind="stable")
    runs = np.split(order, np.cumsum(np.bincount(codes))[:-1])
    return zip(levels, map(batch.subset, runs), strict=True)


def _limit(levels: int) -> None:
    if levels > MOST_LEVELS:
        raise LeastwiseError(
            f"by= (--by) has over {MOST_LEVELS:,} different values. Name a column with fewer, or "
            "use group= (--group) to allow for dependent rows."
        )
