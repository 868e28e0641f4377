"""The rows of a least-squares fit, in coordinates where its columns are orthonormal.

Sums over these rows do not cancel, however ill-conditioned the columns are.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from leastwise.data import doubled
from leastwise.data.dataset import Batch
from leastwise.data.design import Design
from leastwise.data.doubled import Doubled
from leastwise.data.encoding import indicators, tile_rows
from leastwise.data.table import Array
from leastwise.solvers.least_squares import Solution
from leastwise.summaries.products import augmented, augmented_precisely

#: Up to this amplification of rounding, rows with a large category stay sparse: 9 digits remain.
_SPARSE_AMPLIFICATION = 1e7
_SPARSE_TILE = 2**16
#: A row whose leverage is this near 1 alone decides a coefficient, and its residual is rounding.
DECISIVE = 1 - 1e-8


class Tile(NamedTuple):
    """Some rows: their `columns`, dense or sparse, and their residuals, by targets. Unweighted."""

    batch: Batch
    columns: Any
    residuals: Array

    @property
    def precisions(self) -> Array:
        """The weight of one copy of each row."""
        weights, counts = self.batch.weights, self.batch.scope.counts
        if weights is None:
            return np.ones(self.batch.rows)
        return weights / self.batch.block.numbers(counts) if counts else weights


class Measured(NamedTuple):
    """Each row's residuals, by targets, its leverage and its weight."""

    residuals: Array
    leverages: Array
    precisions: Array

    @staticmethod
    def joined(pieces: Iterable["Measured"]) -> "Measured":
        return Measured(*map(np.concatenate, zip(*pieces, strict=True)))


class Basis:
    """Turns batches into tiles.

    Turning a large category would spread its codes into dense columns. So those rows stay as they
    are, sparse, and `turned` turns their sums instead.
    """

    def __init__(self, design: Design, solution: Solution) -> None:
        size, targets = solution.coefficients.shape
        self.shift, self.targets = solution.products.shift, targets
        self.held = np.concatenate([[0], 1 + design.dense, size + np.arange(targets)])
        self.coded = np.delete(np.arange(size + targets), self.held)
        rotation = solution.precise or doubled.exactly(
            np.block(
                [[solution.root, -solution.coefficients], [np.eye(targets, size + targets, size)]]
            )
        )
        exact = np.append(np.zeros(size, bool), solution.residual_squares == 0)
        self.sparse = bool(design.coded) and solution.amplification <= _SPARSE_AMPLIFICATION
        wanted = slice(size if self.sparse else 0, None)
        self.rotation = Doubled(*(np.where(exact, 0, half)[:, wanted] for half in rotation))
        self.precise = solution.precise is not None
        #: How many values a row of a tile holds.
        self.width = 1 + len(design.dense) + len(design.coded) if self.sparse else size
        # Powers of two bring the columns to one size, which slicing needs, without rounding.
        norms = np.sqrt(solution.products.matrix.diagonal()[self.held])
        self.scale = np.ldexp(1.0, np.frexp(norms)[1])[:, None]
        if self.sparse:
            self.root = solution.root[np.append(self.held[:-targets], self.coded)]
            self.covariance = np.pad(self.root @ self.root.T, (0, 1))

    def tiles(self, batch: Batch) -> Iterator[Tile]:
        step = _SPARSE_TILE if self.sparse else tile_rows(self.width * (8 if self.precise else 1))
        for start in range(0, batch.rows, step):
            yield self.tile(batch.take(slice(start, start + step)))

    def tile(self, batch: Batch) -> Tile:
        ones = indicators(batch.design, batch.block) if len(self.coded) else None
        if self.precise:
            z, low = augmented_precisely(batch, self.shift)
            rotation = Doubled(*(half[self.held] * self.scale for half in self.rotation))
            both = doubled.dot(Doubled(z.T / self.scale, low.T / self.scale), rotation)
            if ones is not None:
                both = doubled.add(both, Doubled(*(ones @ x[self.coded] for x in self.rotation)))
            turned = both.high
        else:
            z, high = augmented(batch, self.shift), self.rotation.high
            # Transposed, so that what follows runs down contiguous columns.
            turned = (high[self.held].T @ z.T).T
            if ones is not None:
                turned += ones @ high[self.coded]
        if not self.sparse:
            return Tile(batch, turned[:, : -self.targets], turned[:, -self.targets :])
        from scipy import sparse

        return Tile(
            batch, sparse.hstack([sparse.csr_array(z[:, : -self.targets]), ones], "csr"), turned
        )

    def turned(self, sums: Array) -> Array:
        """Sums of tiles' columns, along the first axis, in orthonormal coordinates."""
        return self.root.T @ sums if self.sparse else sums

    def measured(self, tile: Tile) -> Measured:
        """A row's leverage is how much of its fitted value is its own target."""
        precisions = tile.precisions
        return Measured(tile.residuals.copy(), self._lengths(tile) * precisions, precisions)

    def _lengths(self, tile: Tile) -> Array:
        """Each row's squared length, in orthonormal coordinates."""
        rows = tile.columns
        if not self.sparse:
            return np.asarray(np.einsum("ij,ij->i", rows, rows))
        width, covariance = len(self.held) - self.targets, self.covariance
        dense, ones = rows[:, :width].toarray(), rows[:, width:]
        mixed = dense @ covariance[:width, :width] + 2 * (ones @ covariance[width:-1, :width])
        # The places of each row's ones. The last, where the covariance is 0, stands for none.
        places, counts = (
            np.full((len(dense), len(tile.batch.design.coded)), -1),
            np.diff(ones.indptr),
        )
        places[np.arange(places.shape[1]) < counts[:, None]] = width + ones.indices
        found = np.vecdot(mixed, dense) + covariance[places[:, None], places[..., None]].sum((1, 2))
        return np.asarray(found)


def scaled(rows: Any, factors: Array) -> Any:
    """Dense or sparse rows, each times a factor."""
    product = rows * factors[:, None]
    return product if isinstance(product, np.ndarray) else product.tocsr()


def crossed(left: Any, right: Any) -> Array:
    """`left.T @ right`, as a dense matrix."""
    product = left.T @ right
    found: Array = product if isinstance(product, np.ndarray) else product.toarray()
    return found
