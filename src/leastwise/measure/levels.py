"""A summary for each level of the `by` column."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from leastwise.data.table import Labels
from leastwise.errors import LeastwiseError
from leastwise.measure.batches import Batch, as_labels, joined
from leastwise.measure.dependence import hashed
from leastwise.summaries.picks import Keyed

MOST_LEVELS = 1000
#: A summary has a fixed cost, so rows wait until the levels have this many each.
_WORTHWHILE_ROWS = 2**16
_MOST_WAITING_VALUES = 2**22


@dataclass(frozen=True)
class ByLevel:
    summary_of: Callable[[Batch], Any]
    levels: frozenset[str]
    done: Keyed
    waiting: tuple[Batch, ...] = ()

    @staticmethod
    def of(batch: Batch, summary_of: Callable[[Batch], Any]) -> "ByLevel | None":
        if "by" not in batch.columns:
            return None
        codes, levels = as_labels(batch.columns["by"])
        # A short type sorts fastest. With too many levels for it, nothing is sorted.
        tags: dict[str, Any] = {"by": Labels(codes.astype(np.int16), levels)}
        if isinstance(batch.columns.get("group"), Labels):
            tags["group"] = hashed(batch.columns["group"]) >> 12
        batch = replace(batch, columns={**batch.columns, **tags})
        return ByLevel(summary_of, frozenset(levels), Keyed(), (batch,))._in_bounds()

    def merge(self, other: "ByLevel") -> "ByLevel":
        levels, done = self.levels | other.levels, self.done.merge(other.done)
        return ByLevel(self.summary_of, levels, done, self.waiting + other.waiting)._in_bounds()

    def _in_bounds(self) -> "ByLevel":
        if len(self.levels) > MOST_LEVELS:
            raise LeastwiseError(
                f"by= (--by) has over {MOST_LEVELS:,} different values. Name a column with fewer, "
                "or use group= (--group) to allow for dependent rows."
            )
        rows = sum(batch.rows for batch in self.waiting)
        columns = (values for batch in self.waiting for values in batch.columns.values())
        values = sum((x.codes if isinstance(x, Labels) else x).size for x in columns)
        if rows < _WORTHWHILE_ROWS * len(self.levels) and values < _MOST_WAITING_VALUES:
            return self
        return ByLevel(self.summary_of, self.levels, self.summaries())

    @np.errstate(all="ignore")
    def summaries(self) -> Keyed:
        if not self.waiting:
            return self.done
        batch = joined(self.waiting)
        columns = dict(batch.columns)
        codes, levels = columns.pop("by")
        order = np.argsort(codes, kind="stable")
        runs = np.split(order, np.cumsum(np.bincount(codes))[:-1])
        found = map(
            self.summary_of, map(Batch(0, batch.rows, columns, fine=batch.fine).subset, runs)
        )
        return self.done.merge(Keyed(zip(levels, found, strict=True)))

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker sends back no rows.
        return ByLevel, (self.summary_of, self.levels, self.summaries())
