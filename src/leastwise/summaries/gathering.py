"""For kernels: columns, wherever they lie, as tiles in the cache. Importing this loads Numba.

A tile holds up to `TILE` rows of Z = [1, columns - shift], each times the root of its weight.
Column j starts at `z[j * PITCH]`, and is filled with zeros to a whole number of vectors.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from leastwise.data.table import Array, read_only
from leastwise.engine.lanes import (
    ADJACENT,
    DTYPES,
    LANES,
    STRIDED,
    gather,
    greater,
    lesser,
    load,
    spread,
    store,
)
from leastwise.engine.prefetch import hint

TILE = 256
#: Columns lie a little over a tile apart, so that they do not evict one another from the cache.
PITCH = TILE + 8
_KINDS = {np.dtype(name): kind for kind, name in enumerate(DTYPES)}
_KINDS[np.dtype(bool)] = DTYPES.index("u1")
#: The places in `Rows.state`.
_SEEN, _AHEAD, _COMING, _LINE, _LINES = range(5)


class Rows(NamedTuple):
    """Some rows, with room for one pass over them: a kernel that allocates is slow to compile."""

    length: int
    #: Each column's address, stride and kind.
    columns: Array
    shift: Array
    positions: Array
    roots: Array
    cells: Array
    z: Array
    #: For each column, vectors of its least and its greatest values so far.
    bounds: Array
    #: For each cell, the rows of its next tile, or of the one that was just filled.
    waiting: Array
    counts: Array
    places: Array
    offsets: Array
    #: The lines of memory that hold the first tile, and each one's stride for later rows.
    lines: Array
    state: Array

    def extremes(self) -> Array:
        """After a pass: each column's least and greatest value, missing ones aside."""
        return np.array([self.bounds[:, 0].min(axis=1), self.bounds[:, 1].max(axis=1)])


def readable(pieces: Sequence[Array]) -> list[Array]:
    """Columns and matrices of any real dtype, as `rows_of` takes them."""
    return [piece if piece.dtype in _KINDS else piece.astype(float) for piece in pieces]


def rows_of(
    pieces: Sequence[Array],
    shift: Array,
    positions: Array | None = None,
    roots: Array | None = None,
    cells: Array | None = None,
    count: int = 1,
    spare: int = 3,
) -> Rows:
    """The rows at some `positions`, or all, of `readable` pieces. The caller keeps those alive.

    The rows have the square `roots` of their weights, and lie in `count` `cells`, where -1 is none.
    Each tile holds rows of one cell, and has `spare` columns after the last.
    """
    columns = []
    for piece in pieces:
        address, strides, kind = piece.ctypes.data, piece.strides, _KINDS[piece.dtype]
        width = piece.shape[1] if piece.ndim > 1 else 1
        columns += [(address + at * strides[-1], strides[0], kind) for at in range(width)]
    assert len(shift) == len(columns)
    assert all(len(piece) == len(pieces[0]) for piece in pieces)

    def given(values: Any, dtype: type) -> Array:
        return read_only(np.ascontiguousarray(() if values is None else values, dtype))

    room, bounds = np.zeros((2 + len(shift) + spare) * PITCH), np.empty((len(shift), 2, LANES))
    bounds[:, 0], bounds[:, 1] = np.inf, -np.inf
    return Rows(
        len(pieces[0] if positions is None else positions),
        given(columns, np.intp),
        given(shift, float),
        given(positions, np.intp),
        given(roots, float),
        given(cells, np.intp),
        room[-room.ctypes.data % 64 // 8 :],  # so that no vector spans two lines of the cache
        bounds,
        np.empty((count, TILE), np.intp),
        np.zeros(count, np.intp),
        np.empty(TILE, np.intp),
        np.empty(TILE, np.intp),
        np.empty((TILE * len(shift) // 4 + 64, 2), np.intp),
        np.array([0, TILE * count, 0, 0, -1], np.intp),
    )


def next_tile(rows: Rows) -> tuple[int, int]:
    """In a kernel: fill the tile, and give its cell and its number of rows, which at last is 0."""
    z, places, positions, state = rows.z, rows.places, rows.positions, rows.state
    if state[_LINES] < 0:
        state[_LINES] = _find_lines(rows.columns, rows.lines)
    cell, taken = _collect(rows)
    if taken == 0:
        return cell, taken
    for row in range(TILE):
        places[row], z[row] = rows.waiting[cell, row], 1.0
    for row in range(taken if len(rows.roots) else 0):
        z[row] = rows.roots[places[row]]
    for row in range(taken if len(positions) else 0):
        places[row] = positions[places[row]]
    # The last row is repeated, with no weight, to fill the last vector.
    padded = -(-taken // LANES) * LANES
    for row in range(taken, padded):
        places[row], z[row] = places[taken - 1], 0.0
    _fill(rows, padded, taken == padded and len(positions) == 0 and len(rows.cells) == 0)
    coming = min(state[_AHEAD], rows.length - 1)
    state[_COMING], state[_LINE] = positions[coming] if len(positions) else coming, 0
    state[_AHEAD] += TILE
    return cell, taken


def fetch(rows: Rows, count: int) -> None:
    """In a kernel: ask memory for some more of the lines that a later tile will need."""
    lines, state = rows.lines, rows.state
    coming, end = state[_COMING], min(state[_LINE] + count, state[_LINES])
    for line in range(np.uintp(state[_LINE]), np.uintp(end)):
        hint(lines[line, 0] + coming * lines[line, 1])
    state[_LINE] = end


def _find_lines(columns: Array, lines: Array) -> int:
    count = first = reach = 0
    for column in range(len(columns)):
        address, stride = columns[column, 0], columns[column, 1]
        if not first <= address < reach and 0 < stride <= 16 * len(columns):
            first, reach = address, address + stride
            for line in range(min(TILE * stride // 64, len(lines) - count)):
                lines[count, 0], lines[count, 1] = address + 64 * line, stride
                count += 1
    return count


def _collect(rows: Rows) -> tuple[int, int]:
    """Deal rows to their cells until one has a tile of them, or else take what a cell has left.

    So however many cells there are, the rows are read in nearly their own order.
    """
    cells, waiting, counts, seen = rows.cells, rows.waiting, rows.counts, rows.state[_SEEN]
    if len(cells) == 0:
        for row in range(TILE):
            waiting[0, row] = seen + row
        rows.state[_SEEN] = min(seen + TILE, rows.length)
        return 0, rows.state[_SEEN] - seen
    for row in range(seen, len(cells)):
        cell = cells[row]
        if cell >= 0:
            waiting[cell, counts[cell]] = row
            counts[cell] += 1
            if counts[cell] == TILE:
                counts[cell], rows.state[_SEEN] = 0, row + 1
                return cell, TILE
    rows.state[_SEEN] = len(cells)
    for cell in range(len(counts)):
        if counts[cell]:
            taken, counts[cell] = counts[cell], 0
            return cell, taken
    return 0, 0


def _fill(rows: Rows, count: int, even: bool) -> None:
    """The rows at the tile's places, which follow one another if they are `even`."""
    places, offsets, known = rows.places, rows.offsets, -(2**62)
    for column in range(len(rows.columns)):
        stride, kind = rows.columns[column, 1], rows.columns[column, 2]
        evenly = even and kind == 0
        if stride != known and not evenly:
            known = stride
            for row in range(count):
                offsets[row] = places[row] * stride
        # A constant kind compiles to a loop of its own, with no branch inside.
        if evenly and stride == 8:
            _fill_column(rows, column, count, ADJACENT, places[0])
        elif evenly:
            _fill_column(rows, column, count, STRIDED, places[0])
        elif kind == 0:
            _fill_column(rows, column, count, 0, 0)
        elif kind == 1:
            _fill_column(rows, column, count, 1, 0)
        else:
            _fill_column(rows, column, count, kind, 0)


def _fill_column(rows: Rows, column: int, count: int, kind: int, first: int) -> None:
    z, bounds, at, stride = rows.z, rows.bounds, 2 * LANES * column, rows.columns[column, 1]
    address, shift = rows.columns[column, 0] + first * stride, spread(rows.shift[column])
    low, high = load(bounds, at), load(bounds, at + LANES)
    for row in range(0, count, LANES):
        values = gather(kind, address, stride, rows.offsets, row)
        low, high = lesser(low, values), greater(high, values)
        store(z, (1 + column) * PITCH + row, (values - shift) * load(z, row))
    store(bounds, at, low)
    store(bounds, at + LANES, high)
