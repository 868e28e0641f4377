"""Logistic and softmax regression with no penalty, or by Firth's method."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from leastwise.data.subsets import PerRow
from leastwise.data.table import Array
from leastwise.engine.threads import between_passes
from leastwise.solvers.cholesky import inverse_root
from leastwise.solvers.least_squares import solve
from leastwise.solvers.logistic import Likelihood, Rows
from leastwise.solvers.newton import Minimum, Point, minimise
from leastwise.summaries.likelihood import firth_sums
from leastwise.summaries.products import Products

#: Past this variance inflation the columns are made orthogonal before each pass.
_AMPLIFICATION = 1e6
#: From a good start, a search that needs more steps than this is likely to have no end.
_WARM_STEPS = 16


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


class Exact:
    """The maximum of the likelihood, or with `firth` of its product with Jeffreys's prior."""

    def __init__(self, rows: Rows, firth: bool = False) -> None:
        self.kept, self.rotation = _independent(rows)
        if firth:
            rows = replace(rows, tiles=replace(rows.tiles, matrices=True))
        if (rotation := self.rotation) is not None:
            tiles = replace(rows.tiles, rotation=rotation)
            rows = replace(
                rows, tiles=tiles, sums=rows.sums @ rotation, products=np.eye(len(rotation))
            )
        self.likelihood = likelihood = Likelihood(
            rows, self.kept[None].repeat(len(rows.sums) - 1, 0)
        )
        objective, (start, point) = likelihood.objective(), likelihood.null(hopeful=not firth)
        if firth:
            objective = replace(objective, at=partial(_firth, likelihood), cost=20, confirmed=False)
            point = objective.at(start, True)
        with between_passes(len(rows.tiles.data.parts)):
            self.found = minimise(objective, start, point)
        if firth:
            self.found = self.found._replace(point=likelihood.at(self.found.coefficients, True))
        self.coefficients = self._unrotated(self.found.coefficients)

    def _unrotated(self, flat: Array) -> Array:
        coefficients = self.likelihood.unpacked(flat)
        return coefficients if self.rotation is None else coefficients @ self.rotation.T

    def estimates(self) -> Estimates:
        free, rotation = self.likelihood.free, self.rotation

        def unrotated(directions: Array) -> Array:
            full = np.zeros((*free.shape, directions.shape[1]))
            full[free] = directions
            return (full if rotation is None else rotation @ full).reshape(free.size, -1)

        root, endless = map(unrotated, _directions(self.likelihood, self.found))
        return Estimates(self.coefficients, self.kept, root, endless, self.found.point.loss)

    def among(self, keep: PerRow) -> Array | None:
        """The coefficients for some of the rows, found sooner by starting from those for all.

        They are None unless the maximum is unique, as only then can the start leave no trace.
        """
        likelihood = replace(self.likelihood, rows=self.likelihood.rows.among(keep))
        objective, start = likelihood.objective(), self.found.coefficients
        point = objective.at(start, objective.cost <= 1)
        if point.hessian is None:
            point = point._replace(hessian=self.found.point.hessian)
        with between_passes(len(likelihood.rows.tiles.data.parts)):
            found = minimise(objective, start, point, steps=_WARM_STEPS)
        return None if found.flat else self._unrotated(found.coefficients)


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
