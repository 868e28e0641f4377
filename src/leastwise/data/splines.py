"""Natural cubic splines, held flat outside their outer knots."""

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

    >>> spline_basis(np.array([-1.0, 0, 1, 3, 9]), np.array([0.0, 1, 3])).tolist()
    [[0.0, 0.0], [0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [0.0, 1.0]]
    """
    count = len(knots)
    if count < 2:
        return np.zeros((len(values), 1))
    if count == 2:
        line: Array = np.clip((values - knots[0]) / (knots[1] - knots[0]), 0, 1)[:, None]
        return line
    widths = np.diff(knots) / (knots[-1] - knots[0])
    heights = np.eye(count)
    # Continuous slopes fix the second derivatives at the inner knots; at the ends they are zero.
    bends = np.zeros((count, count))
    system = np.diag(widths[:-1] + widths[1:]) / 3
    inner = np.arange(count - 3)
    system[inner, inner + 1] = system[inner + 1, inner] = widths[1:-1] / 6
    slopes = np.diff(heights, axis=0) / widths[:, None]
    bends[1:-1] = np.linalg.solve(system, np.diff(slopes, axis=0))

    clipped = np.clip(np.asarray(values, float), knots[0], knots[-1])
    piece = np.minimum(np.searchsorted(knots, clipped, side="right"), count - 1) - 1
    right = (clipped - knots[piece]) / np.diff(knots)[piece]
    left, scale = 1 - right, widths[piece] ** 2 / 6
    mix = np.zeros((len(values), 2 * count))
    flat, at = mix.reshape(-1), np.arange(len(values)) * 2 * count + piece
    flat[at], flat[at + 1] = left, right
    flat[at + count] = (left * left - 1) * left * scale
    flat[at + count + 1] = (right * right - 1) * right * scale
    basis: Array = (np.vstack([heights, bends])[:, 1:].T @ mix.T).T
    return basis
