"""Products of tall, narrow columns in one compiled sweep. Importing this loads Numba.

With a few dozen columns BLAS spends half its time repacking, after NumPy has copied the rows to
gather, convert and shift them, and read them again for their range. The sweep does all that on a
tile of rows that stays in the cache.
"""

from typing import Any

import numpy as np

from leastwise.data.table import Array
from leastwise.engine.compiled import kernel
from leastwise.engine.lanes import LANES, add_totals, load, spread, store
from leastwise.summaries.gathering import PITCH, TILE, Rows, fetch, next_tile

#: So many columns of a tile stay in the cache while the others pass by them.
_PANEL = 96


def products(rows: Rows, remainders: Array | None = None) -> Array:
    """`Z' W Z` for each cell of some rows.

    `remainders` is strictly upper triangular, and Z becomes `Z + Z @ remainders`. Only the
    products that this changes are then sure to be found.
    """
    count, size = len(rows.waiting), 1 + len(rows.shift)
    factors, changed = np.empty((0, size)), np.ones(size + 3, bool)
    if remainders is not None:
        factors, changed[:size], changed[size:] = remainders.T.copy(), remainders.any(axis=0), False
    sums, totals = np.zeros((count, size + 3, size + 3)), np.empty((count, size, size))
    _sweep(rows, factors, changed, sums, totals)
    return totals


def _four(z: Array, at: int, step: int) -> Any:
    return load(z, at), load(z, at + step), load(z, at + 2 * step), load(z, at + 3 * step)


def _plus(sums: Any, factor: Any, four: Any) -> Any:
    first, second = sums[0] + factor * four[0], sums[1] + factor * four[1]
    return first, second, sums[2] + factor * four[2], sums[3] + factor * four[3]


def _replace(z: Array, taken: int, factors: Array, changed: Array) -> None:
    """Add to each changed column its combination of those before it."""
    for row in range(0, taken, 8 * LANES):
        for column in range(len(factors) - 1, 0, -1):
            if changed[column]:
                combine(z, row, factors[column, :column], column)


def combine(z: Array, row: int, factors: Array, column: int) -> None:
    """Add a combination of the first columns to a later one, in eight vectors from a row."""
    home = column * PITCH + row
    first, second = _four(z, home, LANES), _four(z, home + 4 * LANES, LANES)
    for other in range(len(factors)):
        factor, at = spread(factors[other]), other * PITCH + row
        first = _plus(first, factor, _four(z, at, LANES))
        second = _plus(second, factor, _four(z, at + 4 * LANES, LANES))
    for step in range(4):
        store(z, home + step * LANES, first[step])
        store(z, home + (4 + step) * LANES, second[step])


def _three(sums: Any, factor: Any, three: Any) -> Any:
    return sums[0] + factor * three[0], sums[1] + factor * three[1], sums[2] + factor * three[2]


def block(z: Array, rows: int, top: int, left: int, sums: Array) -> None:
    """The products of 4 columns with 3. Their sums and the values in hand fill 16 registers."""
    zero = spread(0.0)
    a = b = c = d = (zero, zero, zero)
    for row in range(0, rows, LANES):
        at, down = left * PITCH + row, top * PITCH + row
        three = load(z, at), load(z, at + PITCH), load(z, at + 2 * PITCH)
        a, b = _three(a, load(z, down), three), _three(b, load(z, down + PITCH), three)
        c = _three(c, load(z, down + 2 * PITCH), three)
        d = _three(d, load(z, down + 3 * PITCH), three)
    for step in range(3):
        add_totals(sums, (left + step) * len(sums) + top, (a[step], b[step], c[step], d[step]))


def multiply(rows: Rows, taken: int, changed: Array, sums: Array) -> None:
    """Add a tile's products. Meanwhile memory fetches a later tile, a few lines at a time."""
    size, z = len(sums) - 3, rows.z
    share = 1 + TILE * size // 8 // (1 + size * size // 24)
    for panel in range(0, size, _PANEL):
        end = min(panel + _PANEL, size)
        for top in range(0, end, 4):
            wanted = changed[top] or changed[top + 1] or changed[top + 2] or changed[top + 3]
            # Each panel ends with a whole block, so that no product is added twice.
            for left in range(max(top - (top % 3) * (end < size), panel), end, 3):
                if wanted or changed[left] or changed[left + 1] or changed[left + 2]:
                    block(z, taken, top, left, sums)
                fetch(rows, share)


@kernel(allocates=False)
def _sweep(rows: Rows, factors: Array, changed: Array, sums: Array, totals: Array) -> None:
    while True:
        cell, taken = next_tile(rows)
        if taken == 0:
            break
        _replace(rows.z, taken, factors, changed)
        multiply(rows, taken, changed, sums[cell])
    for cell in range(len(totals)):
        for top in range(totals.shape[1]):
            for left in range(top, totals.shape[1]):
                totals[cell, top, left] = totals[cell, left, top] = sums[cell, left, top]
