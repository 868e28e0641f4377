"""Linear regressors whose penalty is given."""

import math
from dataclasses import field
from typing import Any

import numpy as np

from leastwise.errors import whole_number
from leastwise.models import penalised
from leastwise.models.base import Model
from leastwise.models.descended import Descended
from leastwise.models.linear import Linear
from leastwise.sklearn.front import LinearRegressor, Rows, estimator, only
from leastwise.solvers.descent import Descent


@estimator
class _LeastSquares(LinearRegressor):
    _several_targets = True

    fit_intercept: bool = True
    copy_X: bool = True
    positive: bool = only(False)

    def _least_squares(self, rows: Rows) -> Model:
        if rows.size > rows.x.shape[1] + self.fit_intercept:
            return Linear(intercept=self.fit_intercept)
        return penalised.Ridge(0, intercept=self.fit_intercept, scale=False)

    def _keep(self, rows: Rows) -> None:
        super()._keep(rows)
        solution = self.result_.origin and self.result_.origin.solution
        if solution and not solution.kept[1:].all():
            # We give a redundant column no slope. scikit-learn takes the shortest of the solutions.
            redundant, size = 1 + np.flatnonzero(~solution.kept[1:]), len(solution.kept)
            products, shift = solution.products.matrix, solution.products.shift
            flat = solution.root @ (solution.root.T @ products[:size, redundant])
            flat[redundant, np.arange(len(redundant))] = -1
            moves = flat @ np.linalg.lstsq(flat[1:], self.coef_.T)[0]
            self.coef_ -= moves[1:].T
            self.intercept_ -= moves[0] - shift[: size - 1] @ moves[1:]


@estimator
class LinearRegression(_LeastSquares):
    """Least squares: w minimises `|y - Xw - intercept|²`. `result_` has the standard errors.

    >>> model = LinearRegression().fit([[1], [2], [3], [4]], [2, 3, 7, 8])
    >>> model.coef_.round(6), round(model.result_.coefficients[1].std_error, 3)
    (array([2.2]), 0.424)
    """

    tol: float = 1e-6
    n_jobs: int | None = None

    def _model(self, rows: Rows) -> Model:
        return self._least_squares(rows)

    def _keep(self, rows: Rows) -> None:
        super()._keep(rows)
        self.coef_ = self.coef_.reshape(*rows.y.shape[1:], -1)


@estimator
class Ridge(_LeastSquares):
    """Ridge regression: w minimises `|y - Xw - intercept|² + alpha |w|²`.

    >>> Ridge(alpha=2).fit([[-1], [0], [1]], [99, 100, 101]).coef_.round(9)
    array([0.5])
    """

    alpha: float = field(default=1.0, kw_only=False)
    max_iter: int | None = None
    tol: float = 1e-4
    solver: str = only("auto", "cholesky", "svd", "lsqr", "sparse_cg", "sag", "saga")
    random_state: Any = None

    def _model(self, rows: Rows) -> Model:
        if not (alpha := self._number("alpha")):
            return self._least_squares(rows)
        return penalised.Ridge(alpha / rows.weight, intercept=self.fit_intercept, scale=False)

    def _keep(self, rows: Rows) -> None:
        super()._keep(rows)
        self.n_iter_ = 1


@estimator
class Sparsifying(_LeastSquares):
    """The parameters that every L1 penalty has."""

    precompute: Any = False
    max_iter: int = 1000
    tol: float = 1e-4
    random_state: Any = None
    selection: str = only("cyclic", "random")

    def _elastic(self, rows: Rows, alpha: float, l1_ratio: float) -> Model:
        if not alpha:
            return self._least_squares(rows)
        # scikit-learn halves the squared error and the L2 part, but not the L1 part.
        settings: dict[str, Any] = {"intercept": self.fit_intercept, "scale": False}
        if l1_ratio == 1:
            return penalised.Lasso(2 * alpha, **settings)
        return penalised.ElasticNet(
            alpha * (1 + l1_ratio), 2 * l1_ratio / (1 + l1_ratio), **settings
        )

    def _keep(self, rows: Rows) -> None:
        super()._keep(rows)
        self.n_iter_ = 1


@estimator
class Lasso(Sparsifying):
    """The lasso: w minimises `|y - Xw - intercept|² / 2n + alpha Σ|w|`.

    >>> Lasso(alpha=0.5).fit([[-1, 0], [1, 0], [-1, 1], [1, 1]], [0, 4, 1, 5]).coef_.round(9)
    array([1.5, 0. ])
    """

    alpha: float = field(default=1.0, kw_only=False)
    warm_start: bool = False

    def _model(self, rows: Rows) -> Model:
        return self._elastic(rows, self._number("alpha"), 1)


@estimator
class ElasticNet(Lasso):
    """The lasso, with the penalty `alpha (l1_ratio Σ|w| + (1 - l1_ratio) |w|² / 2)`.

    >>> ElasticNet(alpha=1).fit([[-1], [1]], [0, 4]).coef_.round(9)
    array([1.])
    """

    l1_ratio: float = 0.5

    def _model(self, rows: Rows) -> Model:
        return self._elastic(rows, self._number("alpha"), self._number("l1_ratio", 1))


@estimator
class SGDRegressor(LinearRegressor):
    """Stochastic descent on the mean `loss` plus `alpha |w|² / 2`. The squared error is halved.

    The rate comes from the data, unless `learning_rate` is "constant": then it is `eta0`, for
    standardised columns.

    >>> model = SGDRegressor(penalty=None, random_state=0).fit([[1e3], [2e3], [3e3]], [1, 2, 3])
    >>> model.coef_.round(6)
    array([0.001])
    """

    loss: str = field(
        default="squared_error", kw_only=False, metadata={"supported": ("squared_error", "huber")}
    )
    penalty: str | None = only("l2", None)
    alpha: float = 1e-4
    l1_ratio: float = 0.15
    fit_intercept: bool = True
    max_iter: int = 1000
    tol: float | None = 1e-3
    shuffle: bool = only(True)
    verbose: int = 0
    epsilon: float = 0.1
    random_state: Any = None
    learning_rate: str = only("invscaling", "constant", "optimal", "adaptive")
    eta0: float = 0.01
    power_t: float = only(0.25)
    early_stopping: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: int = 5
    warm_start: bool = only(False)
    average: bool = only(False)

    def _model(self, rows: Rows) -> Model:
        whole_number("max_iter", self.max_iter)
        huber, constant = self.loss == "huber", self.learning_rate == "constant"
        # Our squared loss is not halved, and our Huber loss is.
        half, small = 0.5 if huber else 1.0, math.prod(rows.x.shape) <= 2**14 and not huber
        solver = Descent(
            "plain" if constant else "adam",
            rate=self._number("eta0", zero=False) / (2 * half) if constant else None,
            # On a small table an epoch costs the same either way, and full batches need fewer.
            batch=1 if constant else None if small and not self.early_stopping else 128,
            epochs=self.max_iter,
            patience=self.n_iter_no_change if self.early_stopping else None,
            validation=self.validation_fraction if self.early_stopping else None,
            tolerance=0 if self.tol is None else min(self._number("tol"), 1e-4),
        )
        ridge = penalised.Ridge(
            half * self._number("alpha") if self.penalty else 0,
            intercept=self.fit_intercept,
            scale=False,
            solver=solver,
            loss="huber" if huber else "squared",
            delta=self._number("epsilon", zero=False) if huber else None,
        )
        return Descended(ridge)

    def _keep(self, rows: Rows) -> None:
        super()._keep(rows)
        self.intercept_, self.n_iter_ = np.atleast_1d(self.intercept_), self.result_.history.epochs

    def _unfinished(self) -> str:
        short = self.result_.findings and self.tol is not None
        return "did not converge. Raise max_iter." if short else ""
