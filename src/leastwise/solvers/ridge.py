"""Ridge paths: one eigendecomposition serves every penalty."""

import numpy as np

from leastwise.data.table import Array
from leastwise.solvers.standardised import Path, Standard, Tall
from leastwise.solvers.wide import Wide


def ridge_path(standard: Standard, penalties: Array) -> Path:
    """The slopes b that solve `(G + penalty I) b = correlations`, for each penalty."""
    if isinstance(standard, Tall):
        slopes = _damped(standard.matrix, standard.correlations, penalties)
        return Path(np.arange(standard.design.width), slopes)
    assert isinstance(standard, Wide)
    # With more columns than rows, the slopes are a combination of the rows.
    rows = np.flatnonzero(standard.shares)
    roots = np.sqrt(standard.shares[rows])[:, None]
    kernel = standard.centred(standard.centred(standard.rows.kernel()).T)[np.ix_(rows, rows)]
    targets = standard.centred(standard.rows.targets)[rows]
    multipliers = roots * _damped(roots * kernel * roots.T, roots * targets, penalties)
    if standard.design.intercept:
        # They sum to zero but for rounding, so they can stand for the centred rows.
        multipliers -= roots**2 * multipliers.sum(axis=1, keepdims=True)
    return Path(rows, multipliers, dual=True)


def _damped(matrix: Array, right: Array, penalties: Array) -> Array:
    """`inverse(matrix + penalty I) @ right`, with a leading axis for the penalties."""
    rounding = 1e-15 * matrix.trace()
    if len(penalties) == 1 and penalties[0] > 1e6 * rounding:
        return np.linalg.solve(matrix + penalties[0] * np.eye(len(matrix)), right)[None]
    values, vectors = np.linalg.eigh(matrix)
    # A direction in which the rows do not vary has no slope, however small the penalty.
    factors = 1 / (np.where(values > rounding, values, np.inf) + penalties[:, None])
    rotated = factors[:, None] * (right.T @ vectors)
    count, targets, size = rotated.shape
    found: Array = rotated.reshape(count * targets, size) @ vectors.T
    return found.reshape(rotated.shape).swapaxes(1, 2)
