"""The covariance of least-squares coefficients, and the tests and intervals that follow from it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwise.data.design import Design
from leastwise.data.table import Array, Block
from leastwise.models.spread import Classical, Kind
from leastwise.results.fit import FTest
from leastwise.solvers.cholesky import inverse_root


@dataclass(frozen=True, eq=False)
class Covariance:
    """For each target, the shifted coefficients have the covariance `root @ middle @ root.T`.

    Without `middles` it is the classical one, whose middle is the residual variance.
    """

    shift: Array
    root: Array
    variances: Array
    freedom: float
    middles: tuple[Array, ...] = ()

    def errors(self, rows: Array, target: int) -> Array:
        """The standard errors of the estimates that have these rows of the root.

        Where the scores cancel, as for the mean of a single cluster, only rounding remains: NaN.
        """
        variances: Array = np.vecdot(rows, rows) * self.variances[target]
        if self.middles:
            robust = np.vecdot(rows @ self.middles[target], rows)
            variances = np.where(robust < 1e-10 * variances, np.nan, robust)
        return np.sqrt(variances)

    def test_of(self, terms: str, places: Array, estimates: Array, target: int) -> FTest:
        """Wald's test that the slopes at some places are all 0."""
        rows = self.root[places].T
        if self.middles:
            directions, triangle = np.linalg.qr(rows)
        else:
            directions, triangle = rows, np.asarray(np.linalg.qr(rows, mode="r"))
        return self.test_along(terms, directions, np.linalg.solve(triangle.T, estimates), target)

    def test_along(self, terms: str, directions: Array, effects: Array, target: int) -> FTest:
        """The test that the `effects` along orthonormal `directions` are all 0."""
        from scipy.special import fdtrc

        added, variance = len(effects), float(self.variances[target])
        if not variance:
            squares = math.nan
        elif not self.middles:
            squares = float(effects @ effects) / variance
        else:
            middle = directions.T @ self.middles[target] @ directions
            root = inverse_root(middle)
            # Few clusters, or effects that the clusters absorb, leave directions with no variance.
            resolved = 0 < root.diagonal().min() <= root.diagonal().max() < 1e6 / variance**0.5
            squares = float(np.sum((effects @ root) ** 2)) if resolved else math.nan
        f = squares / added
        return FTest(terms, f, float(fdtrc(added, self.freedom, f)), added, self.freedom)

    @cached_property
    def _each(self) -> list[Classical]:
        roots = [self.root @ (middle @ inverse_root(middle)) for middle in self.middles] or [
            self.root * sd for sd in np.sqrt(self.variances)
        ]
        pairs = zip(roots, self.variances.tolist(), strict=True)
        return [Classical(self.shift, root, variance, self.freedom) for root, variance in pairs]

    def reach(self, design: Design, block: Block, level: float, kind: Kind) -> Array:
        each = [spread.reach(design, block, level, kind) for spread in self._each]
        return each[0] if len(each) == 1 else np.column_stack(each)
