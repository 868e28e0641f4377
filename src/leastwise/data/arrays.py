"""Arrays in memory as a table, without a copy."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np

from leastwise.data.table import AS_STORED, Array, Block, Column, Labels, Table, Values, spans


@lru_cache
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


def columns_table(values: Mapping[str, Any], columns: Mapping[str, Column], name: str) -> Table:
    """One or more columns of equal length, each in the form that a `Block` holds, or of Arrow."""
    first = next(iter(values.values()))
    rows = len(first.codes if isinstance(first, Labels) else first)
    cuts = spans(rows, len(values))
    if len(cuts) == 1:
        return Table(name, columns, [_ColumnsPart(0, rows, values)])
    parts = [
        _ColumnsPart(
            span.start, span.stop - span.start, {key: take(values[key], span) for key in values}
        )
        for span in cuts
    ]
    return Table(name, columns, parts)


def sparse_table(matrix: Any, names: Sequence[str] | None = None) -> Table:
    """A SciPy sparse matrix, of which one part at a time is made dense."""
    matrix = matrix.reshape(-1, 1).tocsr() if matrix.ndim == 1 else matrix.tocsr()
    names = default_names(matrix.shape[1]) if names is None else names
    positions = {column: position for position, column in enumerate(names)}
    step = max(64, 2**22 // max(1, len(names)))
    parts = [
        _SparsePart(start, min(step, matrix.shape[0] - start), matrix, positions)
        for start in range(0, max(1, matrix.shape[0]), step)
    ]
    return Table("the matrix", dict.fromkeys(names, number_column(matrix.dtype)), parts)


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
        first = self.positions.get(names[0], -1) if names else -1
        span = slice(first, first + len(names))
        if first < 0 or list(islice(self.positions, span.start, span.stop)) != list(names):
            return None
        return self.matrix[:, span]


@dataclass(frozen=True)
class _MatrixPart:
    start: int
    rows: int
    values: _Matrix

    def read(self, names: Sequence[str]) -> Block:
        return Block(self.start, self.rows, self.values, self.values.side_by_side)


@dataclass(frozen=True)
class _SparsePart:
    start: int
    rows: int
    matrix: Any
    positions: Mapping[str, int]

    def read(self, names: Sequence[str]) -> Block:
        dense = _Matrix(self.matrix[self.start : self.start + self.rows].toarray(), self.positions)
        return Block(self.start, self.rows, dense, dense.side_by_side)


@dataclass(frozen=True)
class _ColumnsPart:
    start: int
    rows: int
    values: Mapping[str, Any]

    def read(self, names: Sequence[str]) -> Block:
        values = {
            n: self.values[n] if n[:1] == AS_STORED else as_numbers(self.values[n]) for n in names
        }
        return columns_block(self.start, self.rows, values)


def as_numbers(column: Any) -> Values:
    """An Arrow column that is not text as a `Block` holds it, and any other as it is."""
    if isinstance(column, np.ndarray | Labels):
        return column
    from leastwise.data.arrow import numbers_of

    return numbers_of(column)


def columns_block(start: int, rows: int, values: Mapping[str, Values]) -> Block:
    """A block of separate columns, some of which may be views of one 2-D array."""
    return Block(start, rows, values, lambda names: _joined([values.get(name) for name in names]))


def _joined(columns: Sequence[Any]) -> Array | None:
    """Columns as one view, where they lie evenly spaced in the same array."""
    base = getattr(columns[0], "base", None) if len(columns) > 1 else None
    if base is None or any(getattr(column, "base", None) is not base for column in columns):
        return None
    first = columns[0]
    addresses = [column.ctypes.data for column in columns]
    step = addresses[1] - addresses[0]
    if step <= 0 or any(
        (address, column.strides, column.dtype)
        != (addresses[0] + i * step, first.strides, first.dtype)
        for i, (address, column) in enumerate(zip(addresses, columns, strict=True))
    ):
        return None
    shape, strides = (len(first), len(columns)), (first.strides[0], step)
    return np.lib.stride_tricks.as_strided(first, shape, strides, writeable=first.flags.writeable)
