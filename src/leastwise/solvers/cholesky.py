"""Factor cross-products in column order, passing over each column that earlier ones determine."""

from contextlib import nullcontext

import numpy as np

from leastwise.data import doubled
from leastwise.data.doubled import Doubled
from leastwise.data.table import Array
from leastwise.engine.threads import serial_blas

#: In float64, a column with less of its squared norm unexplained cannot be told from none.
_FLOOR = 1e-10


def inverse_root(products: Array) -> Array:
    """The upper triangular T with `T' G T = I`, whose `T T'` is the inverse of G.

    A column that cannot be resolved in float64 has a zero row and column.
    """
    return _inverse_root(products, _FLOOR * products.diagonal())


def _unit_scale(products: Array) -> Array:
    diagonal = products.diagonal(axis1=-2, axis2=-1)
    scale: Array = np.where(diagonal > 0, diagonal, 1) ** -0.5
    return scale


def _inverse_root(products: Array, floors: Array) -> Array:
    size = len(products)
    if size <= 64:
        try:
            root = np.linalg.cholesky(products).T
            if all((root.diagonal() ** 2 > floors).tolist()):
                return np.linalg.inv(root)
        except np.linalg.LinAlgError:
            pass
    elif size > 400:
        # NumPy has no triangular inverse. At this size, SciPy's earns back its import.
        from scipy.linalg.lapack import dpotrf, dtrtri

        # SciPy has a BLAS of its own, whose threads would wait on NumPy's spinning ones.
        with serial_blas() if size < 1500 else nullcontext():
            lower, failed = dpotrf(products.T, lower=True)
            if not failed and (lower.diagonal() ** 2 > floors).all():
                return np.asarray(dtrtri(lower, lower=True, overwrite_c=True)[0].T)
    inverse = np.zeros((size, size))
    if size > 1:
        half = size // 2
        first = inverse[:half, :half] = _inverse_root(products[:half, :half], floors[:half])
        corner = first.T @ products[:half, half:]
        rest = products[half:, half:] - corner.T @ corner
        second = inverse[half:, half:] = _inverse_root(rest, floors[half:])
        inverse[:half, half:] = -(first @ corner) @ second
    return inverse


def solve_each(stack: Array, size: int, rows: Array) -> tuple[Array, Array]:
    """Regress the later columns on the first `size`, in each of a stack of cross-products.

    Returns the coefficients and the residual sums of squares. `rows` bounds each matrix's rank.
    """
    totals = stack.diagonal(axis1=1, axis2=2)[:, size:]
    scale = _unit_scale(stack)
    scaled = stack * scale[:, None] * scale[:, :, None]
    # A target that is fitted exactly must not stop the factorisation.
    scaled[:, size:, size:] += np.eye(totals.shape[1])
    try:
        lower = np.linalg.cholesky(scaled)
        resolved = lower.diagonal(axis1=1, axis2=2).min() ** 2 > _FLOOR and rows.min() >= size
    except np.linalg.LinAlgError:
        resolved = False
    if resolved:
        found = lower[:, size:, :size].copy()
        explained = (found**2).sum(axis=2) * totals
        for at in reversed(range(size)):
            found[:, :, at] /= lower[:, at, at, None]
            found[:, :, :at] -= found[:, :, at, None] * lower[:, None, at, :at]
        coefficients = found.transpose(0, 2, 1) * scale[:, :size, None] / scale[:, None, size:]
    else:
        coefficients, explained = (
            np.empty((len(stack), size, totals.shape[1])),
            np.empty_like(totals),
        )
        for at, products in enumerate(stack):
            root = inverse_root(products[:size, :size])
            root[:, np.cumsum(root.diagonal() != 0) > rows[at]] = 0
            rotated = root.T @ products[:size, size:]
            coefficients[at], explained[at] = root @ rotated, (rotated**2).sum(axis=0)
    return coefficients, np.maximum(totals - explained, 0)


def eliminate(products: Doubled, size: int, tolerance: Array) -> tuple[Doubled, Array, Array]:
    """Gaussian elimination of the first `size` columns, in double-double.

    `tolerance` is the norm of the rounding in each column. Column j is determined by the earlier
    ones when what remains of it, `x_j - sum(c_k x_k)`, is within the rounding of that sum.

    Returns a matrix whose row j is the combination of columns that remains of column j, the
    squared norm of each remainder, and whether each is beyond rounding. The rows of the first
    `size` columns are scaled to norm 1, or to 0 if determined, so that they are T transposed.
    """
    count = len(tolerance)
    scale = np.ldexp(1.0, np.frexp(_unit_scale(products.high))[1])
    tolerance = tolerance * scale
    # Row operations on [G | I] leave the factor on the left, and its inverse on the right.
    work = Doubled(
        np.hstack([products.high * scale * scale[:, None], np.eye(count)]),
        np.hstack([products.low * scale * scale[:, None], np.zeros((count, count))]),
    )
    remainders, real = np.zeros(count), np.zeros(count, bool)

    def settle(row: int) -> None:
        remainders[row] = work.high[row, row]
        real[row] = remainders[row] > np.sum((work.high[row, count:] * tolerance) ** 2)

    def pivot(row: int, stop: int) -> None:
        settle(row)
        band = slice(row, count + row + 1)
        if not real[row]:
            work.put(row, Doubled(0, 0))
            return
        root = doubled.reciprocal_root(Doubled(*map(float, work.at((row, row)))))
        work.put((row, band), scaled := doubled.multiply(work.at((row, band)), root))
        below = np.s_[row + 1 : stop, band]
        update = doubled.multiply(scaled.at(np.s_[1 : stop - row, None]), scaled)
        work.put(below, doubled.subtract(work.at(below), update))

    def sweep(start: int, stop: int) -> None:
        """Finish these rows, which the rows before them have already updated."""
        if (stop - start) * count <= 4096 or stop - start <= 4:
            for row in range(start, stop):
                pivot(row, stop) if row < size else settle(row)
            return
        middle = (start + stop) // 2
        sweep(start, middle)
        if start < size:
            pivots, band = slice(start, min(middle, size)), slice(middle, count + middle)
            update = doubled.dot(work.at((pivots, slice(middle, stop))), work.at((pivots, band)))
            work.put(
                np.s_[middle:stop, band],
                doubled.subtract(work.at(np.s_[middle:stop, band]), update),
            )
        sweep(middle, stop)

    sweep(0, count)
    unscale = scale / np.where(np.arange(count) < size, 1, scale)[:, None]
    combinations = Doubled(work.high[:, count:] * unscale, work.low[:, count:] * unscale)
    return combinations, remainders / scale**2, real
