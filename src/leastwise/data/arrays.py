"""Arrays in memory as a table, without a copy."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from leastwise.data.table import Array, Block, Column, Labels, Table, Values, spans


def number_column(dtype: np.dtype[np.generic]) -> Column:
    """How a column of a real dtype is stored."""
    if dtype.kind == "f" and dtype.itemsize < 8:
        return Column("number", float(np.finfo(dtype.name).eps) / 2)
    return Column("boolean" if dtype.kind == "b" else "number")


@lru_cache(maxsize=32)
def default_names(count: int) -> tuple[str, ...]:
    """What the columns of an array are called."""
    return tuple(f"x{position}" for position in range(count))


def matrix_table(matrix: Array, names: Sequence[str] | None = None, name: str = "") -> Table:
    """A 2-D array of a real dtype, in any memory layout."""
    names = default_names(matrix.shape[1]) if names is None else names
    positions = {column: position for position, column in enumerate(names)}
    parts = [
        _MatrixPart(span.start, span.stop - span.start, _Matrix(matrix[span], positions))
        for span in spans(*matrix.shape)
    ]
    return Table(name or "the array", dict.fromkeys(names, number_column(matrix.dtype)), parts)


def columns_table(values: Mapping[str, Values], columns: Mapping[str, Column], name: str) -> Table:
    """One or more columns of equal length, each in the form that a `Block` holds."""
    first = next(iter(values.values()))
    rows = len(first.codes if isinstance(first, Labels) else first)
    parts = [
        _ColumnsPart(span.start, span.stop - span.start, values)
        for span in spans(rows, len(values))
    ]
    return Table(name, columns, parts)


def take(values: Values, rows: slice | Array) -> Values:
    """Some rows of a column."""
    return Labels(values.codes[rows], values.levels) if isinstance(values, Labels) else values[rows]


@dataclass(frozen=True)
class _Matrix(Mapping[str, Values]):
    matrix: Array
    positions: Mapping[str, int]

    def __getitem__(self, name: str) -> Array:
        return self.matrix[:, self.positions[name]]

    def __iter__(self) -> Iterator[str]:
        return iter(self.positions)

    def __len__(self) -> int:
        return len(self.positions)

    def side_by_side(self, names: Sequence[str]) -> Array | None:
        at = [self.positions.get(name, -1) for name in names]
        if not at or at[0] < 0 or at != list(range(at[0], at[0] + len(at))):
            return None
        return self.matrix[:, at[0] : at[0] + len(at)]


@dataclass(frozen=True)
class _MatrixPart:
    start: int
    rows: int
    values: _Matrix

    def read(self, names: Sequence[str]) -> Block:
        return Block(self.start, self.rows, self.values, self.values.side_by_side)


@dataclass(frozen=True)
class _ColumnsPart:
    start: int
    rows: int
    values: Mapping[str, Values]

    def read(self, names: Sequence[str]) -> Block:
        span = slice(self.start, self.start + self.rows)
        return Block(self.start, self.rows, {name: take(self.values[name], span) for name in names})
