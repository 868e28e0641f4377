"""A summary for each level of the `by` column."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from leastwise.data.table import Labels
from leastwise.engine.loop import merge
from leastwise.errors import LeastwiseError
from leastwise.measure.batches import Batch, as_labels, joined
from leastwise.measure.dependence import hashed
from leastwise.summaries.picks import Keyed
from leastwise.summaries.stack import Stack

MOST_LEVELS = 1000
#: A summary has a fixed cost, so rows wait until the levels have this many each.
_WORTHWHILE_ROWS = 2**16
_MOST_WAITING_VALUES = 2**22


@dataclass(frozen=True)
class ByLevel:
    """Each row is in one of `stack`, `done` and `waiting`. `summaries` covers the last two."""

    summary_of: Callable[[Batch], Any]
    levels: frozenset[str]
    done: Keyed
    waiting: tuple[Batch, ...] = ()
    stack: Stack | None = None

    @staticmethod
    def of(
        batch: Batch, summary_of: Callable[[Batch], Any], at_once: Callable[..., Any] | None = None
    ) -> "ByLevel | None":
        """`at_once` may give all levels' summaries as a stack, and which of them are sound."""
        if "by" not in batch.columns:
            return None
        codes, levels = as_labels(batch.columns["by"])
        whole = ByLevel(summary_of, frozenset(levels), Keyed())._in_bounds()
        if found := at_once and at_once(batch, codes.astype(np.intp, copy=False)):
            summary, sound = found
            stack = Stack(levels, summary).only(list(compress(levels, sound)))
            whole = replace(whole, stack=stack)
            if sound.all():
                return whole
            batch = batch.subset(np.flatnonzero(~sound[codes]))
            codes, levels = as_labels(batch.columns["by"])
        # A short type sorts fastest.
        tags: dict[str, Any] = {"by": Labels(codes.astype(np.int16), levels)}
        if isinstance(batch.columns.get("group"), Labels):
            tags["group"] = hashed(batch.columns["group"]) >> 12
        batch = replace(batch, columns={**batch.columns, **tags})
        return replace(whole, waiting=(batch,))._in_bounds()

    def merge(self, other: "ByLevel") -> "ByLevel":
        levels, done = self.levels | other.levels, self.done.merge(other.done)
        waiting, stack = self.waiting + other.waiting, merge(self.stack, other.stack)
        return ByLevel(self.summary_of, levels, done, waiting, stack)._in_bounds()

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
        return replace(self, done=self.summaries(), waiting=())

    def stacked(self) -> Stack:
        """The summaries of all rows, where they are of a kind that stacks."""
        rest = self.summaries()
        return merge(self.stack, Stack.of(rest) if rest else None)  # type: ignore[no-any-return]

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
        return ByLevel, (self.summary_of, self.levels, self.summaries(), (), self.stack)
