"""Forward selection, as a Cholesky factorisation that takes the most useful term next."""

import numpy as np

from leastwise.data.table import Array
from leastwise.solvers.cholesky import inverse_root
from leastwise.solvers.standardised import Path, Standard

#: A column with less of its variance unexplained is determined by those already taken.
_DEPENDENT = 1e-10
#: A smaller share of the target's variance is rounding.
_NOTHING = 1e-22


def forward_path(standard: Standard, counts: Array) -> Path:
    """Least squares on the first terms selected, for each of some numbers of terms.

    Each step takes the term that removes the most squared error for each column that it adds. The
    columns are in the order taken.
    """
    design = standard.design
    spans = [] if design.plain is not None else [placed.span for placed in design.placed]
    # What the columns taken leave of the correlations, and of each term's own covariances.
    pulls, variances = standard.correlations.copy(), standard.variances.copy()
    wide_terms = (np.arange(s.start, s.stop) for s in spans if s.stop - s.start > 1)
    blocks = {int(columns[0]): (columns, standard.gram(columns)) for columns in wide_terms}
    most = int(counts.max()) + sum(len(columns) - 1 for columns, _ in blocks.values())
    factor, rotated = np.empty((most, design.width)), np.empty((most, pulls.shape[1]))
    taken: list[int] = []
    ends = [0]
    while len(ends) <= counts.max():
        gains = _gains(pulls, variances, blocks)
        if gains.max(initial=0) <= _NOTHING:
            break
        # Of terms that differ by rounding alone, the first is taken.
        best, size = int(np.argmax(gains >= gains.max() * (1 - 1e-9))), len(taken)
        if best in blocks:
            columns, block = blocks.pop(best)
            root = _root(block)
            columns, root = columns[kept := root.diagonal() != 0], root[kept][:, kept]
        else:
            columns, root = np.array([best]), np.array([[variances[best] ** -0.5]])
        new = slice(size, size + len(columns))
        factor[new] = standard.times(columns, root).T
        factor[new] -= (factor[:size, columns] @ root).T @ factor[:size]
        rotated[new] = root.T @ pulls[columns]
        pulls -= factor[new].T @ rotated[new]
        variances -= (factor[new] ** 2).sum(axis=0)
        variances[columns] = 0
        for others, block in blocks.values():
            block -= factor[new, others].T @ factor[new, others]
        taken += columns.tolist()
        ends.append(len(taken))
    # The factor is triangular, so each model's slopes are a partial sum over its inverse.
    parts = np.zeros((1 + len(taken), len(taken), pulls.shape[1]))
    inverse = np.linalg.inv(np.triu(factor[: len(taken), taken]))
    parts[1:] = inverse.T[:, :, None] * rotated[: len(taken), None]
    reached = np.array(ends)[np.minimum(counts, len(ends) - 1)]
    return Path(np.array(taken, int), parts.cumsum(axis=0)[reached])


def _gains(pulls: Array, variances: Array, blocks: dict[int, tuple[Array, Array]]) -> Array:
    """What each term would remove for each of its columns, at the place of its first."""
    gains: Array = (pulls**2).sum(axis=1) / np.where(variances > _DEPENDENT, variances, np.inf)
    for first, (columns, block) in blocks.items():
        root = _root(block)
        gains[columns] = 0
        gains[first] = np.sum((root.T @ pulls[columns]) ** 2) / max(np.sum(root.diagonal() != 0), 1)
    return gains


def _root(block: Array) -> Array:
    """`inverse_root` of what is left of a term, without the columns that are spent."""
    alive = block.diagonal() > _DEPENDENT
    root = inverse_root(block * alive * alive[:, None])
    root[:, root.diagonal() ** 2 * _DEPENDENT > 1] = 0
    return root
