"""Logistic and softmax regression: by maximum likelihood, with a penalty, or by Firth's method."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from leastwise.data.dataset import Dataset
from leastwise.data.subsets import PerRow
from leastwise.data.table import Array
from leastwise.engine.threads import between_passes
from leastwise.errors import LeastwiseError
from leastwise.solvers.cholesky import inverse_root
from leastwise.solvers.least_squares import refuse_extremes, solve
from leastwise.solvers.newton import PRECISE, Minimum, Objective, Point, minimise
from leastwise.summaries.likelihood import binary_sums, census, firth_sums, softmax_sums
from leastwise.summaries.products import MAX_COLUMNS, Products
from leastwise.summaries.tiles import Tiles

#: Past this variance inflation the columns are made orthogonal before each pass.
_AMPLIFICATION = 1e6


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows to fit, with their mean cross-products, and each class's part of their mean.

    Only the classes that are `seen` take part. `weight` is that of all the rows.
    """

    tiles: Tiles
    products: Array
    sums: Array
    seen: Array
    weight: float

    @staticmethod
    def of(data: Dataset, keep: PerRow | None = None) -> "Rows":
        classes, tiles = len(data.design.classes), Tiles(data, data.shift, keep)
        count = (1 + data.design.width) * (classes - 1)
        if count > MAX_COLUMNS:
            raise LeastwiseError(
                f"This model has {count:,} coefficients, and the limit for an exact fit is "
                f"{MAX_COLUMNS:,}. Choose fewer columns with --use or --drop, or train it by "
                "gradient descent with --epochs."
            )
        with np.errstate(over="ignore", invalid="ignore"):
            products, sums = tiles.summarise(partial(census, classes=classes))
        if keep is None:
            refuse_extremes(data, np.append(np.sqrt(products.diagonal()), 1))
        seen, weight = sums[:, 0] > 0, float(products[0, 0])
        if not seen.all():
            tiles = replace(tiles, codes=np.where(seen, np.cumsum(seen) - 1, -1))
        return Rows(tiles, products / weight, sums[seen] / weight, seen, weight)

    @cached_property
    def scales(self) -> Array:
        """Each column's standard deviation, or 0; with no intercept, its root mean square."""
        squares = self.products.diagonal()
        variances = squares - self.tiles.data.design.intercept * self.products[0] ** 2
        return np.sqrt(np.where(variances > 1e-12 * squares, variances, 0))

    @property
    def null_loss(self) -> float:
        """The loss of the classes' shares, or with no intercept of equal chances."""
        shares = self.sums[:, 0]
        if not self.tiles.data.design.intercept:
            return math.log(len(shares))
        return float(-shares @ np.log(shares))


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
        sums_of = (
            binary_sums if len(self.free) == 1 else partial(softmax_sums, reference=self.reference)
        )
        coefficients, weight = self.unpacked(flat), self.rows.weight
        loss, worst, gradient, hessian = self.rows.tiles.summarise(
            lambda tile: sums_of(tile, coefficients, with_hessian)
        )
        hessian = None if hessian is None else self.among_free(hessian) / weight
        return Point(loss / weight, worst.loss, gradient[self.free] / weight, hessian)

    def among_free(self, matrix: Array) -> Array:
        free = self.free.ravel()
        return matrix if free.all() else matrix[free][:, free]

    def reach(self, step: Array) -> float:
        moves = self.unpacked(step)
        return max(0.0, float(np.vdot(moves @ self.rows.products, moves)))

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
        gradient = (chances[:, None] * rows.products[0] - rows.sums)[first:]
        curvature = (np.diag(chances) - np.outer(chances, chances))[first:, first:]
        if hopeful:
            used = self.free.any(axis=0)
            explained = gradient[:, used] @ inverse_root(rows.products[used][:, used])
            curvature = curvature - 0.95 * explained @ explained.T
        hessian = self.among_free(np.kron(curvature, rows.products))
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


class Estimates(NamedTuple):
    """Unpenalised coefficients for the shifted columns, of each class against the first.

    `root @ root.T` is the covariance of their flat form, times the number of rows. It leaves out
    the directions in which the likelihood rises for ever, which are the columns of `endless`.
    """

    coefficients: Array
    kept: Array
    root: Array
    endless: Array
    loss: float


def estimate(rows: Rows, firth: bool = False) -> Estimates:
    """Maximise the likelihood, or with `firth` its product with Jeffreys's prior."""
    kept, rotation = _independent(rows)
    if rotation is not None:
        tiles = replace(rows.tiles, rotation=rotation)
        rows = replace(rows, tiles=tiles, sums=rows.sums @ rotation, products=np.eye(len(kept)))
    scores = len(rows.sums) - 1
    likelihood = Likelihood(rows, np.tile(kept, (scores, 1)))
    objective, (start, point) = likelihood.objective(), likelihood.null(hopeful=not firth)
    if firth:
        objective = replace(objective, at=partial(_firth, likelihood), cost=20, confirmed=False)
        point = objective.at(start, True)
    with between_passes(len(rows.tiles.data.parts)):
        found = minimise(objective, start, point)
    point = likelihood.at(found.coefficients, True) if firth else found.point
    root, endless = _directions(likelihood, found._replace(point=point))
    coefficients, free = likelihood.unpacked(found.coefficients), likelihood.free.ravel()

    def unrotated(directions: Array) -> Array:
        full = np.zeros((scores, len(kept), directions.shape[1]))
        full.reshape(len(free), -1)[free] = directions
        return (full if rotation is None else rotation @ full).reshape(len(free), -1)

    coefficients = coefficients if rotation is None else coefficients @ rotation.T
    return Estimates(coefficients, kept, unrotated(root), unrotated(endless), point.loss)


def _independent(rows: Rows) -> tuple[Array, Array | None]:
    """The columns that least squares would keep, and a rotation if they are nearly dependent."""
    codes = np.flatnonzero(rows.seen)
    crossed, squares = codes @ rows.sums, codes**2 @ rows.sums[:, 0]
    matrix = np.block([[rows.products, crossed[:, None]], [crossed, squares]]) * rows.weight
    solution = solve(rows.tiles.data, Products(matrix, np.append(rows.tiles.shift, 0)))
    if solution.amplification <= _AMPLIFICATION:
        return solution.kept, None
    rotation = solution.root * math.sqrt(rows.weight)
    rotation[0, 0] = 1
    return solution.kept, rotation


def _directions(likelihood: Likelihood, found: Minimum) -> tuple[Array, Array]:
    """A root of the inverse Hessian where the loss is curved, and the flat directions."""
    hessian = found.point.hessian
    assert hessian is not None
    if not found.flat:
        return inverse_root(hessian), np.empty((len(hessian), 0))
    products = np.kron(np.eye(len(likelihood.free)), likelihood.rows.products)
    whitening = inverse_root(likelihood.among_free(products))
    curvatures, axes = np.linalg.eigh(whitening.T @ hessian @ whitening)
    # A direction that rests on one row has all its curvature in that row.
    bound = min(1e-4, found.flat * likelihood.rows.tiles.data.survey.counted)
    flat, axes = curvatures <= max(bound, curvatures[0]), whitening @ axes
    return axes[:, ~flat] / np.sqrt(curvatures[~flat]), axes[:, flat]


def _firth(likelihood: Likelihood, flat: Array, with_hessian: bool) -> Point:
    """The mean loss less half the log determinant of the information, for each counted row."""
    point, rows, free = likelihood.at(flat, True), likelihood.rows, likelihood.free[0]
    assert point.hessian is not None
    root, coefficients = np.zeros((len(free), len(free))), likelihood.unpacked(flat)
    root[np.ix_(free, free)] = inverse_root(point.hessian)
    if not root.diagonal()[free].all():
        return point._replace(loss=math.inf)
    pull = rows.tiles.summarise(lambda tile: firth_sums(tile, coefficients, root))[0, free]
    counted = rows.tiles.data.survey.counted
    return Point(
        point.loss + float(np.log(root.diagonal()[free]).sum()) / counted,
        point.worst,
        point.gradient + pull / rows.weight / counted,
        point.hessian if with_hessian else None,
    )
