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
    if count == 2:
        line: Array = np.clip((values - knots[0]) / (knots[1] - knots[0]), 0, 1)[:, None]
        return line
    clipped = np.clip(np.asarray(values, float), knots[0], knots[-1])
    piece = np.searchsorted(knots[1:-1], clipped, side="right")
    along = (clipped - knots[piece]) / np.diff(knots)[piece]
    powers, at = np.zeros((len(values), 4 * (count - 1))), np.arange(len(values)) * 4 * (count - 1)
    flat, at, square = powers.reshape(-1), at + 4 * piece, along * along
    flat[at], flat[at + 1], flat[at + 2], flat[at + 3] = 1, along, square, square * along
    basis: Array = (_cubics(tuple(knots.tolist())) @ powers.T).T
    return basis


@lru_cache(maxsize=1024)
def _cubics(knots: tuple[float, ...]) -> Array:
    """For each column, its four coefficients on each piece, in the share of the way along it."""
    count = len(knots)
    widths = np.diff(knots)[:, None] / (knots[-1] - knots[0])
    heights, bends = np.eye(count), np.zeros((count, count))
    rises = np.diff(heights, axis=0)
    # Continuous slopes fix the second derivatives at the inner knots; at the ends they are zero.
    beside = np.diag(widths[1:-1, 0] / 6, 1)
    system = np.diag((widths[:-1] + widths[1:])[:, 0] / 3) + beside + beside.T
    bends[1:-1] = np.linalg.solve(system, np.diff(rises / widths, axis=0))
    left, right = bends[:-1] * widths**2 / 6, bends[1:] * widths**2 / 6
    cubics = np.stack([heights[:-1], rises - 2 * left - right, 3 * left, right - left], axis=1)
    return np.ascontiguousarray(cubics.reshape(-1, count)[:, 1:].T)
