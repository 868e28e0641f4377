"""Cross-products of tall, narrow columns in one compiled sweep. Importing this loads Numba.

With a few dozen columns BLAS spends half its time repacking, after NumPy has copied the rows to
gather, convert and shift them, and read them again for their range. The sweep does all that on a
tile of rows that stays in the cache, and reads each column where it lies.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from leastwise.data.table import Array, read_only
from leastwise.engine.compiled import kernel
from leastwise.engine.lanes import LANES, add_totals, gather, greater, lesser, load, spread, store
from leastwise.engine.prefetch import hint

_DTYPES = {np.dtype(name): code for code, name in enumerate(["f8", "f4", "i8", "i4", "u1"])}
_DTYPES[np.dtype(bool)] = _DTYPES[np.dtype("u1")]
_TILE = 256
#: The columns of a tile lie a little over `_TILE` apart, so that they do not evict one another.
_PITCH = _TILE + 8
_NONE = np.empty(0, np.intp)


def sweep(
    pieces: Sequence[Array],
    shift: Array,
    rows: Array | None = None,
    roots: Array | None = None,
    cells: Array | None = None,
    count: int = 1,
    remainders: Array | None = None,
) -> tuple[Array, Array]:
    """`Z' W Z` for each of `count` cells, where Z is `[1, pieces - shift]`; and the extremes.

    Each piece is a column or a matrix of any real dtype, of which `rows` are taken, or else all.
    Those have the square `roots` of their weights, and their `cells`, where -1 is none. A missing
    value makes its column's extremes NaN.

    `remainders` is strictly upper triangular, and Z becomes `Z + Z @ remainders`. Only the
    products that this changes are then sure to be found.
    """
    pieces = [x if x.dtype in _DTYPES else x.astype(float) for x in pieces]
    columns = []
    for piece in pieces:
        address, strides, code = piece.ctypes.data, piece.strides, _DTYPES[piece.dtype]
        width = piece.shape[1] if piece.ndim > 1 else 1
        columns += [(address + at * strides[-1], strides[0], code) for at in range(width)]
    size = 1 + len(columns)
    assert len(shift) == size - 1
    assert all(len(piece) == len(pieces[0]) for piece in pieces)
    bounds = np.empty((size - 1, 2, LANES))
    bounds[:, 0], bounds[:, 1] = np.inf, -np.inf
    changed = np.ones(size + 3, bool)
    if remainders is not None:
        changed[:size], changed[size:] = remainders.any(axis=0), False
    # The kernel compiles in half the time if it allocates nothing. No vector spans two cache lines.
    room = np.zeros((size + 4) * _PITCH)
    tile = room[-room.ctypes.data % 64 // 8 :], bounds, *np.empty((2, _TILE), np.intp)
    waiting = np.empty((count, _TILE), np.intp), np.zeros(count, np.intp)
    sums, totals = np.zeros((count, size + 3, size + 3)), np.empty((count, size, size))
    given: tuple[tuple[Any, Any], ...] = (
        (columns, np.intp),
        (shift, float),
        (_NONE if rows is None else rows, np.intp),
        (_NONE if roots is None else roots, float),
        (_NONE if cells is None else cells, np.intp),
        ([[]] if remainders is None else remainders.T, float),
    )
    arrays = (read_only(np.ascontiguousarray(*pair)) for pair in given)
    lines = np.empty((_TILE * size // 2, 2), np.intp)
    length = len(pieces[0] if rows is None else rows)
    _sweep(length, tile, waiting, lines, changed, sums, totals, *arrays)
    ends = np.array([bounds[:, 0].min(axis=1), bounds[:, 1].max(axis=1)])
    ends[:, np.isnan(totals.diagonal(axis1=1, axis2=2).sum(axis=0)[1:])] = np.nan
    return totals, ends


def _fill(dtype: Any, address: int, offsets: Any, into: Any) -> None:
    """One column of a tile, shifted and weighted. The tile's first column holds the roots."""
    z, bounds, column, shift, rows = into
    at, centre = 2 * LANES * column, spread(shift)
    low, high = load(bounds, at), load(bounds, at + LANES)
    for row in range(0, rows, LANES):
        values = gather(dtype, address, offsets, row)
        low, high = lesser(low, values), greater(high, values)
        store(z, (1 + column) * _PITCH + row, (values - centre) * load(z, row))
    store(bounds, at, low)
    store(bounds, at + LANES, high)


def _fill_all(tile: Any, columns: Array, shift: Array, rows: int, even: bool) -> None:
    """The rows at the tile's places, which follow one another if they are `even`."""
    z, bounds, places, offsets = tile
    known = -(2**62)
    for column in range(len(columns)):
        address, stride, code = columns[column, 0], columns[column, 1], columns[column, 2]
        into = z, bounds, column, shift[column], rows
        if even and code == 0 and stride == 8:
            _fill(np.float64, address + 8 * places[0], 8, into)
            continue
        if even and code == 0:
            _fill(np.float64, address + stride * places[0], stride, into)
            continue
        if stride != known:
            known = stride
            for row in range(rows):
                offsets[row] = places[row] * stride
        if code == 0:
            _fill(np.float64, address, offsets, into)
        elif code == 1:
            _fill(np.float32, address, offsets, into)
        elif code == 2:
            _fill(np.int64, address, offsets, into)
        elif code == 3:
            _fill(np.int32, address, offsets, into)
        else:
            _fill(np.uint8, address, offsets, into)


def _four(z: Array, at: int, step: int) -> Any:
    return load(z, at), load(z, at + step), load(z, at + 2 * step), load(z, at + 3 * step)


def _plus(sums: Any, factor: Any, four: Any) -> Any:
    first, second = sums[0] + factor * four[0], sums[1] + factor * four[1]
    return first, second, sums[2] + factor * four[2], sums[3] + factor * four[3]


def _replace(z: Array, remainders: Array, changed: Array, rows: int) -> None:
    """Add to each changed column its combination of those before it."""
    for row in range(0, rows, 8 * LANES):
        for column in range(len(remainders) - 1, 0, -1):
            if not changed[column]:
                continue
            home = column * _PITCH + row
            first, second = _four(z, home, LANES), _four(z, home + 4 * LANES, LANES)
            for other in range(column):
                factor, at = spread(remainders[column, other]), other * _PITCH + row
                first = _plus(first, factor, _four(z, at, LANES))
                second = _plus(second, factor, _four(z, at + 4 * LANES, LANES))
            for step in range(4):
                store(z, home + step * LANES, first[step])
                store(z, home + (4 + step) * LANES, second[step])


def _three(sums: Any, factor: Any, three: Any) -> Any:
    return sums[0] + factor * three[0], sums[1] + factor * three[1], sums[2] + factor * three[2]


def _block(z: Array, rows: int, top: int, left: int, sums: Array) -> None:
    """The products of 4 columns with 3. Their sums and the values in hand fill 16 registers."""
    zero = spread(0.0)
    a = b = c = d = (zero, zero, zero)
    for row in range(0, rows, LANES):
        at, down = left * _PITCH + row, top * _PITCH + row
        three = load(z, at), load(z, at + _PITCH), load(z, at + 2 * _PITCH)
        a, b = _three(a, load(z, down), three), _three(b, load(z, down + _PITCH), three)
        c = _three(c, load(z, down + 2 * _PITCH), three)
        d = _three(d, load(z, down + 3 * _PITCH), three)
    for step in range(3):
        add_totals(sums, (left + step) * len(sums) + top, (a[step], b[step], c[step], d[step]))


def _lines(columns: Array, lines: Array) -> Array:
    """The lines of memory that hold the first tile, and each one's stride for later rows."""
    count = first = reach = 0
    for column in range(len(columns)):
        address, stride = columns[column, 0], columns[column, 1]
        if not first <= address < reach and 0 < stride <= 32 * len(columns):
            first, reach = address, address + stride
            for line in range(min(_TILE * stride // 64, len(lines) - count)):
                lines[count, 0], lines[count, 1] = address + 64 * line, stride
                count += 1
    return lines[:count]


def _multiply(z: Array, rows: int, changed: Array, sums: Array, lines: Array, coming: int) -> None:
    """Add a tile's products. Meanwhile memory fetches the tile that starts at the `coming` row."""
    size, line = len(sums) - 3, 0
    share = 1 + len(lines) // (1 + size * size // 24)
    for top in range(0, size, 4):
        wanted = changed[top] or changed[top + 1] or changed[top + 2] or changed[top + 3]
        for left in range(top, size, 3):
            if wanted or changed[left] or changed[left + 1] or changed[left + 2]:
                _block(z, rows, top, left, sums)
            for _ in range(min(share, len(lines) - line)):
                hint(lines[line, 0] + coming * lines[line, 1])
                line += 1


def _collect(cells: Array, seen: int, waiting: Array, lengths: Array) -> Any:
    """Deal rows to their cells until one has a tile of them: that cell, and the rows now seen.

    So however many cells there are, the rows are read in nearly their own order.
    """
    for row in range(seen, len(cells)):
        cell = cells[row]
        if cell >= 0:
            waiting[cell, lengths[cell]] = row
            lengths[cell] += 1
            if lengths[cell] == _TILE:
                return cell, row + 1
    for cell in range(len(lengths)):
        if lengths[cell]:
            return cell, len(cells)
    return 0, len(cells)


@kernel()
def _sweep(
    length: int,
    tile: Any,
    queues: Any,
    room: Array,
    changed: Array,
    sums: Array,
    totals: Array,
    columns: Array,
    shift: Array,
    rows: Array,
    roots: Array,
    cells: Array,
    remainders: Array,
) -> None:
    count, size, z, places = len(totals), len(columns) + 1, tile[0], tile[2]
    waiting, lengths = queues
    lines, seen, ahead = _lines(columns, room), 0, _TILE * count
    while True:
        if len(cells):
            cell, seen = _collect(cells, seen, waiting, lengths)
            taken, lengths[cell] = lengths[cell], 0
            for row in range(_TILE):
                places[row] = waiting[cell, row]
        else:
            cell, taken = 0, min(_TILE, length - seen)
            for row in range(_TILE):
                places[row] = seen + row
            seen += taken
        if taken == 0:
            break
        for row in range(_TILE):
            z[row] = 1.0
        for row in range(taken if len(roots) else 0):
            z[row] = roots[places[row]]
        for row in range(taken if len(rows) else 0):
            places[row] = rows[places[row]]
        # The last row is repeated, with no weight, to fill the last vector.
        padded = -(-taken // LANES) * LANES
        for row in range(taken, padded):
            places[row], z[row] = places[taken - 1], 0.0
        even = taken == padded and len(rows) == 0 and len(cells) == 0
        _fill_all(tile, columns, shift, padded, even)
        _replace(z, remainders, changed, padded)
        coming, ahead = min(ahead, length - 1), ahead + _TILE
        _multiply(z, padded, changed, sums[cell], lines, rows[coming] if len(rows) else coming)
    for cell in range(count):
        for top in range(size):
            for left in range(top, size):
                totals[cell, top, left] = totals[cell, left, top] = sums[cell, left, top]
