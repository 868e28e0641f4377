"""A dataset's rows in shuffled order, epoch after epoch, for learners that take a few at a time."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import NamedTuple, TypeVar

import numpy as np

from leastwise.data.dataset import Batch, Dataset, UsedPart
from leastwise.data.table import Array, spans
from leastwise.engine.loop import merge
from leastwise.engine.places import place_of
from leastwise.engine.threads import map_in_order

#: The most values that are held encoded at once: 256 MB.
BUDGET = 2**25
#: A window beyond the budget mixes at least this many pieces, from anywhere in the table.
_MIXED = 16
#: Up to this many values stay in the processor's cache, where rows can be shuffled one by one.
_CACHED = 2**21
_RUN_VALUES = 1024
_STREAM = 2000


class Window(NamedTuple):
    """Rows in memory, as read-only float64 arrays in C order, so that one kernel serves all.

    `target` has a column for each target: a class's code, or none where there is no target.
    `weights` is empty where the rows have none.
    """

    columns: Array
    target: Array
    weights: Array

    def take(self, rows: Array | slice) -> "Window":
        return Window(*(frozen(values[rows]) if len(values) else values for values in self))


Summary = TypeVar("Summary")
Encode = Callable[[Batch], Window]


def frozen(values: Array) -> Array:
    """Values as a read-only float64 array in C order, with no copy where they are one already."""
    view = np.require(values, float, ["C", "A"]).view()
    view.flags.writeable = False
    return view


def window_of(batch: Batch) -> Window:
    """A batch's rows as they stand."""
    target = batch.target if batch.design.targets else np.empty((batch.rows, 0))
    weights = batch.weights
    return Window(
        frozen(batch.columns),
        frozen(target[:, None] if target.ndim == 1 else target),
        frozen(np.empty(0) if weights is None else weights),
    )


def _spans(rows: int, width: int) -> list[slice]:
    step = max(1, BUDGET // _MIXED // (width + 2))
    return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]


def pieces(batch: Batch) -> Iterator[Batch]:
    """A batch in pieces that are small enough to encode, however wide the design."""
    return map(batch.take, _spans(batch.rows, batch.design.width))


class Feed:
    """The rows, encoded once where they fit the budget, and else anew in each epoch.

    A plain design on a float64 array in C order is not copied, whatever its size. The order
    follows from the problem's seed; within the budget, it does not depend on where the rows lie.
    Rows that are only to be summarised, and not visited `in_order`, stay on any cluster.
    """

    def __init__(self, data: Dataset, encode: Encode = window_of, in_order: bool = True) -> None:
        self.data, self.encode = data, encode
        width = data.design.width
        self._pieces = [(part, span) for part in data.parts for span in _spans(part.rows, width)]
        hold = in_order or not place_of(data.parts[0])
        self._held = _in_place(data) if hold and encode is window_of else None
        if hold and self._held is None and data.rows * (width + 2) <= BUDGET:
            self._held = self._gathered(self._pieces)

    def epoch(self, number: int, most: int = 2**62) -> Iterator[tuple[Window, Array]]:
        """Windows, each with the positions of at most `most` rows to visit. Each row comes once.

        Each `number` gives another order. Keep `most` small enough for Ctrl-C to act between
        calls of a kernel.
        """
        random = np.random.default_rng([self.data.problem.seed, _STREAM, number])
        for window in self._windows(random):
            order = _shuffled(len(window.columns), window.columns.shape[1], random)
            for start in range(0, len(order), most):
                yield window, order[start : start + most]

    def summarise(self, summary_of: Callable[[Window], Summary]) -> Summary:
        """The merged summaries of windows that cover the rows, on all cores."""
        held, encode = self._held, self.encode
        if held is None:
            return self.data.summarise(
                lambda batch: reduce(merge, map(summary_of, map(encode, pieces(batch)))), "Training"
            )
        cuts = spans(len(held.columns), held.columns.shape[1])
        return reduce(merge, map_in_order(summary_of, map(held.take, cuts)))

    def sample(self, rows: int) -> Window:
        """So many rows, or all if there are fewer, drawn at random."""
        count, encode = self.data.rows, self.encode
        if self._held is not None and count <= rows:
            return self._held
        random = np.random.default_rng([self.data.problem.seed, _STREAM + 1])
        chosen = np.sort(random.choice(count, min(rows, count), replace=False))
        if self._held is not None:
            return self._held.take(chosen)

        def drawn(batch: Batch) -> list[Window]:
            at = chosen - sum(batch.earlier)
            at = at[(at >= 0) & (at < batch.rows)]
            return [encode(batch.take(at))] if len(at) else []

        each = zip(*self.data.summarise(drawn, "Sampling"), strict=True)
        return Window(*(frozen(np.concatenate(values)) for values in each))

    def _windows(self, random: np.random.Generator) -> Iterator[Window]:
        if self._held is not None:
            yield self._held
            return
        # Half the budget each: the caller still holds one window while the next is made.
        count = -(-2 * self.data.rows * (self.data.design.width + 2) // BUDGET)
        order = random.permutation(len(self._pieces))
        for chosen in np.array_split(order, min(count, len(order))):
            yield self._gathered([self._pieces[at] for at in chosen])

    def _gathered(self, chosen: Sequence[tuple[UsedPart, slice]]) -> Window:
        design, scope = self.data.design, self.data.scope

        def encoded(piece: tuple[UsedPart, slice]) -> Window:
            return self.encode(piece[0].batch(design, scope).take(piece[1]))

        if len(chosen) == 1:
            return encoded(chosen[0])
        rows, start = sum(span.stop - span.start for _, span in chosen), 0
        whole: list[Array] = []
        for window in map_in_order(encoded, chosen):
            whole = whole or [np.empty((rows * bool(len(x)), *x.shape[1:])) for x in window]
            for out, values in zip(whole, window, strict=True):
                out[start : start + len(values)] = values
            start += len(window.columns)
        return Window(*map(frozen, whole))


def _in_place(data: Dataset) -> Window | None:
    """All rows without a copy, where the parts are consecutive views of one suitable array."""
    views: list[Array] = []
    rest = []
    for batch in data.batches() if data.design.plain else ():
        view = batch.block.side_by_side(data.design.names)
        if view is None or view.base is None or view.dtype != float or not view.flags.c_contiguous:
            return None
        if views and not _follows(views[-1], view):
            return None
        views.append(view)
        rest.append(window_of(batch)[1:])
    if not views:
        return None
    width = data.design.width
    columns = np.lib.stride_tricks.as_strided(views[0], (data.rows, width), (8 * width, 8))
    return Window(frozen(columns), *(frozen(np.concatenate(x)) for x in zip(*rest, strict=True)))


def _follows(first: Array, second: Array) -> bool:
    return first.base is second.base and first.ctypes.data + first.nbytes == second.ctypes.data


def _shuffled(rows: int, width: int, random: np.random.Generator) -> Array:
    """A permutation. Large windows move in short runs of rows, which memory serves far faster."""
    run = 1 if rows * width <= _CACHED else max(1, min(16, _RUN_VALUES // width))
    if run == 1:
        return random.permutation(rows)
    order = (random.permutation(-(-rows // run))[:, None] * run + np.arange(run)).ravel()
    return order[order < rows] if rows % run else order
