"""The likelihood of logistic and softmax regression, and its maximum under a penalty."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from leastwise.data.dataset import Batch, Dataset
from leastwise.data.subsets import PerRow
from leastwise.data.table import Array, Table
from leastwise.engine.threads import between_passes
from leastwise.errors import LeastwiseError
from leastwise.solvers.cholesky import inverse_root
from leastwise.solvers.least_squares import refuse_extremes
from leastwise.solvers.newton import PRECISE, Objective, Point, minimise
from leastwise.summaries import likelihood, swept
from leastwise.summaries.products import MAX_COLUMNS, Products, cell_products
from leastwise.summaries.tiles import Tiles, sweeps


def census_plan(data: Dataset, table: Table, keep: PerRow | None = None) -> Callable[[Batch], Any]:
    """The function that gives each class's `Products` in a table, unless the model is too large."""
    shift, classes = data.shift, len(data.design.classes)
    if (1 + data.design.width) * max(1, classes - 1) > MAX_COLUMNS:
        return lambda batch: None

    products: Any = swept.products if sweeps(data.design, table) else cell_products

    def census(batch: Batch) -> Products:
        cells = batch.target if keep is None else np.where(keep(batch), batch.target, -1)
        return Products(products(batch, shift, cells, classes), shift)

    return census


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows to fit, with their mean cross-products, and each class's part of their mean.

    Only the classes that are `seen` take part. `weight` is that of all the rows. Of an `outline`'s
    products there is only the diagonal.
    """

    tiles: Tiles
    products: Array
    sums: Array
    seen: Array
    weight: float

    @staticmethod
    def of(
        data: Dataset,
        keep: PerRow | None = None,
        known: Products | None = None,
        outline: bool = False,
    ) -> "Rows":
        """It costs a pass, unless what `census_plan` gives is `known`."""
        classes = len(data.design.classes)
        if (count := (1 + data.design.width) * (classes - 1)) > MAX_COLUMNS:
            raise LeastwiseError(
                f"This model has {count:,} coefficients, and the limit for an exact fit is "
                f"{MAX_COLUMNS:,}. Choose fewer columns with --use or --drop, or train it by "
                "gradient descent with --epochs."
            )
        tiles = Tiles(data, known.shift if known else data.shift, keep)
        with np.errstate(over="ignore", invalid="ignore"):
            if outline:
                products, sums = tiles.summarise(partial(likelihood.outline, classes=classes))
            else:
                each = (known or data.summarise(census_plan(data, data.problem.table, keep))).matrix
                products, sums = each.sum(axis=0), each[:, 0]
        seen, weight = sums[:, 0] > 0, float(products.flat[0])
        if keep is None:
            refuse_extremes(data, np.append(np.sqrt(_diagonal(products)), 1))
        if not seen.all():
            tiles = replace(tiles, codes=np.where(seen, np.cumsum(seen) - 1, -1))
        return Rows(tiles, products / weight, sums[seen] / weight, seen, weight)

    @property
    def outline(self) -> bool:
        return self.products.ndim == 1

    def among(self, keep: PerRow) -> "Rows":
        """Other rows of the dataset, under the same classes. Their weight alone is their own."""
        tiles = replace(self.tiles, keep=keep)
        weight = tiles.summarise(lambda x: len(x.target) if x.weights is None else x.weights.sum())
        return replace(self, tiles=tiles, weight=float(weight))

    @cached_property
    def scales(self) -> Array:
        """Each column's standard deviation, or 0; with no intercept, its root mean square."""
        squares = _diagonal(self.products)
        variances = squares - self.tiles.data.design.intercept * self.sums.sum(axis=0) ** 2
        return np.sqrt(np.where(variances > 1e-12 * squares, variances, 0))

    @property
    def null_loss(self) -> float:
        """The loss of the classes' shares, or with no intercept of equal chances."""
        shares = self.sums[:, 0]
        if not self.tiles.data.design.intercept:
            return math.log(len(shares))
        return float(-shares @ np.log(shares))


def _diagonal(products: Array) -> Array:
    return products.diagonal() if products.ndim == 2 else products


@dataclass(frozen=True, eq=False)
class Likelihood:
    """The mean log loss as a function of the `free` coefficients, in one flat array.

    Two classes have one score. More have one each, but for the first if it is the `reference`.
    """

    rows: Rows
    free: Array

    @property
    def reference(self) -> bool:
        return len(self.free) < len(self.rows.sums)

    def unpacked(self, flat: Array) -> Array:
        coefficients = np.zeros(self.free.shape)
        coefficients[self.free] = flat
        return coefficients

    def at(self, flat: Array, with_hessian: bool) -> Point:
        classes, coefficients = len(self.rows.sums), self.unpacked(flat)
        loss, worst, gradient, pairs = self.rows.tiles.summarise(
            lambda tile: likelihood.sums(tile, coefficients, classes, with_hessian)
        )
        weight, hessian = self.rows.weight, None
        if with_hessian:
            hessian = likelihood.hessian_of(pairs / weight, classes, len(self.free))
            hessian = self.among_free(hessian)
        return Point(float(loss) / weight, worst.loss, gradient[self.free] / weight, hessian)

    def among_free(self, matrix: Array) -> Array:
        free = self.free.ravel()
        return matrix if free.all() else matrix[free][:, free]

    def reach(self, step: Array) -> float:
        moves, products = self.unpacked(step), self.rows.products
        return max(
            0.0, float(np.vdot(moves @ products if products.ndim == 2 else moves * products, moves))
        )

    def null(self, hopeful: bool = False) -> tuple[Array, Point]:
        """The best model with no slopes, whose derivatives need no pass.

        With `hopeful`, the Hessian is a guess at the final one: least squares' residual covariance
        stands for the curvature. The first step then leads to linear discriminant analysis.
        """
        rows, first = self.rows, int(self.reference)
        shares, start = rows.sums[:, 0], np.zeros(self.free.shape)
        if rows.tiles.data.design.intercept:
            chances, start[:, 0] = shares, np.log(shares / shares[0])[first:]
        else:
            chances = np.full(len(shares), 1 / len(shares))
        gradient = (chances[:, None] * rows.sums.sum(axis=0) - rows.sums)[first:]
        curvature = (np.diag(chances) - np.outer(chances, chances))[first:, first:]
        if hopeful:
            used = self.free.any(axis=0)
            explained = gradient[:, used] @ inverse_root(rows.products[used][:, used])
            curvature = curvature - 0.95 * explained @ explained.T
        if rows.outline:
            hessian = np.outer(curvature.diagonal(), rows.products)[self.free]
        else:
            blocks = curvature[:, None, :, None] * rows.products[:, None]
            hessian = self.among_free(blocks.reshape(self.free.size, self.free.size))
        worst = -math.log(chances.min())
        return start[self.free], Point(rows.null_loss, worst, gradient[self.free], hessian)

    def objective(self) -> Objective:
        data, count, scores = self.rows.tiles.data, int(self.free.sum()), len(self.free)
        dense = 1 + len(data.design.dense)
        # Rough times, in multiply-adds of BLAS.
        gradient = data.rows * (25 * dense + (300 + 4 * dense) * scores) + 3e6
        hessian = data.rows * scores * dense * (60 + scores * dense) + count**2 * (count + 500)
        none = np.zeros(count)
        return Objective(self.at, self.reach, hessian / gradient, none, none, confirmed=True)


class Penalised:
    """The minima of mean log loss + penalty (l1_ratio Σ|b| + (1 - l1_ratio) Σb²), b standardised.

    Each search starts where the last one ended. Of more than two classes each has its own slopes,
    so that their order does not matter.
    """

    def __init__(self, rows: Rows, l1_ratio: float) -> None:
        classes, intercept = len(rows.sums), rows.tiles.data.design.intercept
        scores = classes if classes > 2 else classes - 1
        scaled = rows.tiles.data.form.scaled
        scales = np.tile(rows.scales if scaled else np.sign(rows.scales), (scores, 1))
        free = scales > 0
        free[:, 0], scales[:, 0] = intercept, 0
        free[: classes > 2, 0] = False
        self.free, self.scales, self.l1_ratio = free, scales[free], l1_ratio
        self.likelihood = Likelihood(rows, free)
        self.here, self.point = self.likelihood.null()
        slopes = np.abs(self.point.gradient[self.scales > 0] / self.scales[self.scales > 0])
        #: The penalty at which L1 removes every slope, and L2 nearly does.
        self.largest = float(slopes.max(initial=1e-9)) / max(l1_ratio, 0.02)

    def move(self, start: Array) -> None:
        """Have the next search start elsewhere."""
        point = self.likelihood.at(start, not self.likelihood.rows.outline)
        guess = self.point.hessian if point.hessian is None else point.hessian
        self.here, self.point = start, point._replace(hessian=guess)

    def at(self, penalty: float, tolerance: float = PRECISE) -> Array:
        """The coefficients at a penalty."""
        if len(self.here):
            objective = replace(
                self.likelihood.objective(),
                ridge=penalty * (1 - self.l1_ratio) * self.scales**2,
                lasso=penalty * self.l1_ratio * self.scales,
                confirmed=False,
            )
            with between_passes(len(self.likelihood.rows.tiles.data.parts)):
                found = minimise(objective, self.here, self.point, tolerance)
            self.here, self.point = found.evaluated, found.point
            return self.likelihood.unpacked(found.coefficients)
        return self.likelihood.unpacked(self.here)
