"""Some rows of a block, or more columns beside it, without copying what nobody reads."""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from leastwise.data.arrays import take
from leastwise.data.table import Array, Block, Column, Labels, Part, Table, Values


class _Selected(Mapping[str, Values]):
    def __init__(self, source: Block, rows: Array | slice) -> None:
        self.source, self.rows = source, rows
        self._taken: dict[str, Values] = {}

    def __getitem__(self, name: str) -> Values:
        if name not in self._taken:
            self._taken[name] = take(self.source.values[name], self.rows)
        return self._taken[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.source.values)

    def __len__(self) -> int:
        return len(self.source.values)

    def side_by_side(self, names: Sequence[str]) -> Array | None:
        # Finding the view takes a look at every column, and each tile of a block asks for it.
        if (key := tuple(names)) not in (views := self.source.views):
            views[key] = self.source.side_by_side(names)
        matrix = views[key]
        if matrix is None or isinstance(self.rows, slice):
            return matrix if matrix is None else matrix[self.rows]
        return matrix.take(self.rows, axis=0) if matrix.flags.c_contiguous else None


def origin(block: Block) -> tuple[Block, Array | slice]:
    """The block that was read, and the rows of it that this one holds."""
    if isinstance(block.values, _Selected):
        return block.values.source, block.values.rows
    return block, slice(0, block.rows)


def select(block: Block, rows: Array | slice) -> Block:
    """The rows at some positions, or in a span with a start and a stop."""
    source, held = origin(block)
    if isinstance(rows, slice):
        rows = slice(rows.start, min(rows.stop, block.rows))
        count = rows.stop - rows.start
        if count == block.rows:
            return block
    else:
        count = len(rows)
    if not isinstance(held, slice):
        rows = held[rows]
    elif isinstance(rows, slice):
        rows = slice(held.start + rows.start, held.start + rows.stop)
    elif held.start:
        rows = rows + held.start
    selected = _Selected(source, rows)
    return Block(source.start, count, selected, selected.side_by_side)


def others(block: Block, some: Block) -> Block:
    """The rows of a block that a selection from it lacks."""
    lacked = np.ones(origin(block)[0].rows, bool)
    lacked[origin(some)[1]] = False
    return select(block, np.flatnonzero(lacked[origin(block)[1]]))


def tiles(block: Block, rows: int) -> Iterator[tuple[slice, Block]]:
    """A block in spans of some rows."""
    for start in range(0, block.rows, rows):
        span = slice(start, min(start + rows, block.rows))
        yield span, select(block, span)


def positions(block: Block) -> Array:
    """Each row's position in the table that it was read from."""
    source, rows = origin(block)
    return source.start + (np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows)


def by_code(codes: Array, count: int) -> list[Array]:
    """For each code below `count`, the positions that hold it. The code -1 is passed over."""
    # A stable sort of short integers is a radix sort.
    order = np.argsort(codes.astype(np.min_scalar_type(-count - 1)), kind="stable")
    ends = np.cumsum(np.bincount(codes + 1, minlength=count + 1)).tolist()
    return [order[ends[code] : ends[code + 1]] for code in range(count)]


def joined(columns: Sequence[Values]) -> Values:
    """Pieces of one column, end to end."""
    pieces = [piece for piece in columns if isinstance(piece, Labels)]
    if not pieces:
        return np.concatenate([piece for piece in columns if not isinstance(piece, Labels)])
    levels: dict[str, int] = {}
    codes = [
        np.array([*(levels.setdefault(x, len(levels)) for x in piece.levels), -1])[piece.codes]
        for piece in pieces
    ]
    return Labels(np.concatenate(codes), list(levels))


@dataclass(frozen=True)
class _Widened:
    start: int
    rows: int
    part: Part
    extra: Mapping[str, Values]

    def read(self, names: Sequence[str]) -> Block:
        block = self.part.read([name for name in names if name not in self.extra])
        values: Mapping[str, Values] = ChainMap(self.extra, block.values)  # type: ignore[arg-type]
        return Block(block.start, block.rows, values, block.side_by_side)


def widened(table: Table, extra: Mapping[str, tuple[Column, Values]]) -> Table:
    """A table with more columns, each given whole."""
    parts = [
        _Widened(
            part.start,
            part.rows,
            part,
            {n: take(v, slice(part.start, part.start + part.rows)) for n, (_, v) in extra.items()},
        )
        for part in table.parts
    ]
    columns = {**table.columns, **{name: column for name, (column, _) in extra.items()}}
    return replace(table, columns=columns, parts=parts)
