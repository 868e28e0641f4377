"""Linear regressors that choose their penalty, on scikit-learn's folds and by its rules."""

from dataclasses import field, replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GridSearchCV, check_cv

from leastwise.data.dataset import Dataset
from leastwise.data.folds import from_splitter
from leastwise.data.preparing import prepare
from leastwise.data.table import Array
from leastwise.errors import LeastwiseError, whole_number
from leastwise.models import penalised
from leastwise.models.base import Model
from leastwise.models.fitted import Fit
from leastwise.sklearn.front import LinearRegressor, Rows, estimator, only
from leastwise.sklearn.regressors import Ridge, Sparsifying
from leastwise.solvers.lasso import null_penalty
from leastwise.solvers.ridge import leave_one_out
from leastwise.solvers.standardised import Standard
from leastwise.solvers.standardising import standardised


def _alphas(given: Any) -> Array:
    alphas = np.atleast_1d(np.array(given, float))
    if alphas.ndim > 1 or not alphas.size or not (np.isfinite(alphas) & (alphas >= 0)).all():
        raise LeastwiseError(f"alphas must be numbers of 0 or more, not {given!r}.")
    return alphas


@estimator
class RidgeCV(LinearRegressor):
    """`Ridge` at the best of `alphas`: by the leave-one-out squared error, or by `scoring` on `cv`.

    >>> RidgeCV().fit([[1], [2], [3], [4]], [2, 3, 7, 8]).alpha_
    0.1
    """

    _several_targets = True

    alphas: Any = field(default=(0.1, 1.0, 10.0), kw_only=False)
    fit_intercept: bool = True
    scoring: Any = None
    cv: Any = None
    gcv_mode: str | None = only(None, "auto", "svd", "eigen")
    store_cv_results: bool = only(False)
    alpha_per_target: bool = only(False)

    def _fitted(self, rows: Rows) -> Fit:
        alphas = _alphas(self.alphas)
        model = penalised.Ridge(intercept=self.fit_intercept, scale=False)
        data, whole = model.standardise(rows.problem, lambda _: None)
        if self.cv is None:
            scores = -self._left_out(rows, data, whole, alphas)
        else:
            ridge = Ridge(fit_intercept=self.fit_intercept)
            search = GridSearchCV(
                ridge, {"alpha": alphas}, scoring=self.scoring, cv=self.cv, refit=False
            )
            weights = {} if rows.weights is None else {"sample_weight": rows.weights}
            scores = search.fit(rows.x, rows.y, **weights).cv_results_["mean_test_score"]
        best = int(np.nan_to_num(scores, nan=-np.inf).argmax())
        self.alpha_, self.best_score_ = float(alphas[best]), float(scores[best])
        return replace(model, penalty=self.alpha_ / rows.weight).fit(data, whole)

    def _left_out(self, rows: Rows, data: Dataset, whole: Standard, alphas: Array) -> Array:
        if self.scoring not in (None, "neg_mean_squared_error"):
            raise LeastwiseError(
                f"Leaving one out supports only the squared error, not scoring={self.scoring!r}. "
                "Give a cv too, such as 5."
            )
        if rows.size < 2 or not alphas.all():
            raise LeastwiseError("Leaving one out needs over 1 sample, and alphas above 0.")
        errors = leave_one_out(data, whole, alphas / rows.weight)
        return np.asarray(errors.mean(axis=1) * rows.weight / len(rows.y))


@estimator
class LassoCV(Sparsifying):
    """`Lasso` at the alpha whose squared error, averaged over the folds of `cv`, is least.

    `alphas` is a list, or how many to try from the least that drops every column to `eps` of that.

    >>> x = np.arange(20.0)[:, None]
    >>> model = LassoCV(alphas=[100, 0.1]).fit(x, 2 * x[:, 0])
    >>> model.alpha_, model.mse_path_.shape
    (0.1, (2, 5))
    """

    _several_targets = False

    eps: float = 1e-3
    alphas: Any = 100
    precompute: Any = "auto"
    cv: Any = None
    verbose: int = False
    n_jobs: int | None = None

    def _model(self, rows: Rows) -> Model:
        model = penalised.Lasso(intercept=self.fit_intercept, scale=False)
        data, used = prepare(rows.problem, model.form), rows.used
        # Rows of no weight are dealt into the folds, but are not in the dataset.
        places = np.cumsum(used) - 1
        splits = [
            [places[side[used[side]]] for side in map(np.arange(len(used)).__getitem__, split)]
            for split in check_cv(self.cv).split(rows.x, rows.y)
        ]
        errors: list[Array] = []
        for folds in from_splitter(data, lambda *_: splits, 0):
            each = standardised(data, folds)
            self.alphas_ = self._grid(null_penalty(next(each), 1) / 2)
            errors += [fold.errors(model.path(fold, 2 * self.alphas_), held=True) for fold in each]
        self.mse_path_ = np.transpose(errors)
        self.alpha_ = float(self.alphas_[np.nanmean(self.mse_path_, axis=1).argmin()])
        return self._elastic(rows, self.alpha_, 1)

    def _grid(self, largest: float) -> Array:
        count = 100 if self.alphas is None else self.alphas
        if not isinstance(count, Integral):
            return np.sort(_alphas(count))[::-1]
        whole_number("alphas", count)
        return np.geomspace(1, self._number("eps", 1, zero=False), int(count)) * (largest or 1e-15)
