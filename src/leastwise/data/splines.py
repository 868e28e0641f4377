"""Natural cubic splines, held flat outside their outer knots."""

from functools import lru_cache

import numpy as np

from leastwise.data.table import Array


def place_knots(values: Array, size: int, low: float, high: float) -> Array:
    """Up to `size` + 1 distinct knots from `low` to `high`, at quantiles of the distinct values."""
    distinct = np.unique(values) if size > 1 else values
    inner = distinct[np.round(np.arange(1, size) / size * (len(distinct) - 1)).astype(int)]
    return np.unique([low, *inner, high])


def spline_basis(values: Array, knots: Array) -> Array:
    """One column for each knot but the first: the spline that is 1 there and 0 at the others.

    A coefficient is then the curve's height at its knot, and the columns are far from collinear.

    >>> spline_basis(np.array([-1.0, 0, 1, 3, 9]), np.array([0.0, 1, 3])).round(9).tolist()
    [[0.0, 0.0], [0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [0.0, 1.0]]
    """
    count = len(knots)
    if count < 2:
        return np.zeros((len(values), 1))
    # How far along each piece a value lies, and two bends that are exactly zero outside the piece.
    shapes = np.empty((3 if count > 2 else 1, count - 1, len(values)))
    along = np.subtract(values, knots[:-1, None], out=shapes[0], dtype=float)
    along /= (knots[1:] - knots[:-1])[:, None]
    along.clip(0, 1, out=along)
    if count == 2:
        line: Array = along.T
        return line
    np.multiply(np.subtract(along, 1, out=shapes[1]), along, out=shapes[1])
    np.multiply(shapes[1], along, out=shapes[2])
    basis: Array = (_cubics(tuple(knots.tolist())) @ shapes.reshape(3 * (count - 1), -1)).T
    return basis


@lru_cache(maxsize=1024)
def _cubics(knots: tuple[float, ...]) -> Array:
    """For each column, the coefficients of t, t (t - 1) and t² (t - 1), for each piece's t."""
    count = len(knots)
    widths = np.diff(knots)[:, None] / (knots[-1] - knots[0])
    rises, bends = np.diff(np.eye(count), axis=0), np.zeros((count, count))
    # Continuous slopes fix the second derivatives at the inner knots; at the ends they are zero.
    beside = np.diag(widths[1:-1, 0] / 6, 1)
    system = np.diag((widths[:-1] + widths[1:])[:, 0] / 3) + beside + beside.T
    bends[1:-1] = np.linalg.solve(system, np.diff(rises / widths, axis=0))
    left, right = bends[:-1] * widths**2 / 6, bends[1:] * widths**2 / 6
    return np.ascontiguousarray(np.vstack([rises, 2 * left + right, right - left])[:, 1:].T)
