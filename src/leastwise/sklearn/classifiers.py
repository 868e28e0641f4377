"""Linear classifiers."""

import math
from dataclasses import field, replace
from typing import Any

import numpy as np

from leastwise.data.table import Array
from leastwise.errors import whole_number
from leastwise.models import perceptron
from leastwise.models.base import Model
from leastwise.models.logistic import Logistic
from leastwise.models.scores import chances_of
from leastwise.sklearn.front import LinearClassifier, Rows, estimator, only

_PENALTIES = ("deprecated", "l2", "l1", "elasticnet", None)


@estimator
class LogisticRegression(LinearClassifier):
    """Logistic or softmax regression: it minimises `C Σ log loss + r Σ|w| + (1 - r) |w|² / 2`.

    r is `l1_ratio`, unless `penalty` names another. With an infinite `C` or a `penalty` of None,
    nothing is penalised, and `result_` has the standard errors.

    >>> model = LogisticRegression(penalty=None).fit([[0]] * 4 + [[1]] * 4, list("aaababbb"))
    >>> model.predict_proba([[1]]).round(6), round(model.result_.coefficients[1].odds_ratio, 6)
    (array([[0.25, 0.75]]), 9.0)
    """

    penalty: str | None = field(
        default="deprecated", kw_only=False, metadata={"supported": _PENALTIES}
    )
    C: float = 1.0
    l1_ratio: float | None = 0.0
    dual: bool = only(False)
    tol: float = 1e-4
    fit_intercept: bool = True
    intercept_scaling: float = only(1)
    class_weight: Any = None
    random_state: Any = None
    # liblinear penalises the intercept, and so solves another problem.
    solver: str = only("lbfgs", "newton-cg", "newton-cholesky", "sag", "saga")
    max_iter: int = 100
    verbose: int = 0
    warm_start: bool = False
    n_jobs: int | None = None

    def _model(self, rows: Rows) -> Model:
        strength = 1 / (self._number("C", math.inf, zero=False) * rows.weight)
        if self.penalty is None or not strength:
            return Logistic(intercept=self.fit_intercept)
        ratio = float(self.penalty == "l1")
        if self.penalty in ("deprecated", "elasticnet") and self.l1_ratio is not None:
            ratio = self._number("l1_ratio", 1)
        return Logistic(
            intercept=self.fit_intercept,
            penalty=strength * (1 + ratio) / 2,
            l1_ratio=2 * ratio / (1 + ratio),
            scale=False,
        )

    def _keep(self, rows: Rows) -> None:
        super()._keep(rows)
        if len(self.classes_) > 2:
            # Only differences between scores matter, and scikit-learn's sum to zero.
            if len(self.coef_) < len(self.classes_):
                self.coef_ = np.insert(self.coef_, 0, 0, axis=0)
                self.coef_ -= self.coef_.mean(axis=0)
                self.intercept_ = np.append(0, self.intercept_)
            self.intercept_ -= self.intercept_.mean()
        self.n_iter_ = np.ones(1, int)

    def _unfinished(self) -> str:
        separated = any(finding.check == "separation" for finding in self.result_.findings)
        return "has no minimum, as the classes are separated. Give a finite C." if separated else ""

    def predict_proba(self, X: Any) -> Array:
        scores = self.decision_function(X)
        return chances_of(scores.reshape(len(scores), -1), np.zeros(len(self.classes_)))

    def predict_log_proba(self, X: Any) -> Array:
        return np.asarray(np.log(self.predict_proba(X)))


@estimator
class Perceptron(LinearClassifier):
    """`leastwise.Perceptron`: an averaged perceptron on standardised columns, with one run for all
    classes. `coef_` is in the columns' own units.

    >>> Perceptron().fit([[10], [11], [12], [13]], [0, 0, 1, 1]).predict([[11], [12]])
    array([0, 1])
    """

    penalty: str | None = only(None)
    alpha: float = 1e-4
    l1_ratio: float = 0.15
    fit_intercept: bool = True
    max_iter: int = 1000
    tol: float | None = 1e-3
    shuffle: bool = only(True)
    verbose: int = 0
    eta0: float = 1.0
    n_jobs: int | None = None
    random_state: Any = 0
    early_stopping: bool = only(False)
    validation_fraction: float = 0.1
    n_iter_no_change: int = 5
    class_weight: Any = None
    warm_start: bool = only(False)

    def _model(self, rows: Rows) -> Model:
        whole_number("max_iter", self.max_iter)
        model = perceptron.Perceptron(intercept=self.fit_intercept, epochs=self.max_iter)
        if self.tol is None:
            return model
        whole_number("n_iter_no_change", self.n_iter_no_change)
        epochs = min(self.max_iter, perceptron.usual_epochs(len(rows.y)))
        return replace(model, epochs=epochs, patience=self.n_iter_no_change)

    def _keep(self, rows: Rows) -> None:
        super()._keep(rows)
        # From zero, the rate only scales the weights.
        rate = self._number("eta0", zero=False)
        self.coef_, self.intercept_ = rate * self.coef_, rate * self.intercept_
        self.n_iter_ = self.result_.history.epochs
