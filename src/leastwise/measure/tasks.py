"""What scoring numbers and scoring classes have in common."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from leastwise.data.table import Array
from leastwise.measure.batches import Batch
from leastwise.measure.dependence import Means
from leastwise.results.base import Estimate
from leastwise.results.score import Baseline
from leastwise.summaries.picks import Fieldwise, Highest, Keyed
from leastwise.summaries.spread import Spread

WORST_ROWS = 10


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

    def series(self, batch: Batch, role: str) -> list[Array]:
        """One model's loss in each row, for each of `names`."""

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
