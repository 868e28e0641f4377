"""Multilayer perceptrons."""

from dataclasses import field
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier

from leastwise.data.table import Array
from leastwise.errors import whole_number
from leastwise.models.base import Model
from leastwise.models.network import Network
from leastwise.sklearn.front import Front, Rows, estimator, only
from leastwise.solvers.descent import Descent


@estimator
class _Multilayer(Front):
    hidden_layer_sizes: Any = field(default=(100,), kw_only=False)
    activation: str = field(default="relu", kw_only=False)
    solver: str = only("adam", "sgd")
    alpha: float = 1e-4
    batch_size: int | str = "auto"
    learning_rate: str = only("constant")
    learning_rate_init: float = 1e-3
    power_t: float = 0.5
    max_iter: int = 200
    shuffle: bool = only(True)
    random_state: Any = None
    tol: float = 1e-4
    verbose: bool = False
    warm_start: bool = only(False)
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    early_stopping: bool = False
    validation_fraction: float = 0.1
    beta_1: float = 0.9
    beta_2: float = only(0.999)
    epsilon: float = only(1e-8)
    n_iter_no_change: int = 10
    max_fun: int = 15000

    def _model(self, rows: Rows) -> Model:
        batch: Any = 200 if self.batch_size == "auto" else self.batch_size
        whole_number("batch_size", batch)
        whole_number("max_iter", self.max_iter)
        whole_number("n_iter_no_change", self.n_iter_no_change)
        count, adam = int(rows.used.sum()), self.solver == "adam"
        solver = Descent(
            "adam" if adam else "momentum",
            rate=self._number("learning_rate_init", zero=False) / (1 if adam else self._ours(rows)),
            batch=batch,
            epochs=self.max_iter,
            patience=self.n_iter_no_change + 1,
            validation=self.validation_fraction if self.early_stopping else 0,
            momentum=self._number("beta_1" if adam else "momentum", 1),
            tolerance=self._number("tol", 0.49) * (1 if is_classifier(self) else 2),
        )
        # scikit-learn sets the whole of `alpha |W|² / 2` against the summed loss of each batch.
        penalty = self._number("alpha") / (2 * min(1, batch / count) * rows.weight)
        return Network(
            self.hidden_layer_sizes,
            self.activation,
            penalty * self._ours(rows),
            solver=solver,
            scale=False,
        )

    def _ours(self, rows: Rows) -> float:
        """Our loss over scikit-learn's, which halves squared errors and sums them over targets."""
        return 1 if is_classifier(self) else 2 * len(rows.y) / rows.y.size

    def _keep(self, rows: Rows) -> None:
        found: Any = self.result_.predictor
        weights, biases = list(found.layers.weights), list(found.layers.biases)
        weights[0] = weights[0] / found.scale[:, None]
        biases[0] = biases[0] - found.centre @ weights[0]
        weights[-1] = weights[-1] * found.unit
        biases[-1] = biases[-1] * found.unit + found.target_centre
        self.coefs_, self.intercepts_ = weights, biases
        self.n_layers_, self.n_outputs_ = len(weights) + 1, len(biases[-1])
        history, numbers = self.result_.history, not is_classifier(self)
        unit = 1 if self.n_outputs_ == 1 else found.unit[0] ** 2
        self.loss_curve_ = [float(loss * unit / (1 + numbers)) for loss in history.training]
        self.loss_, self.n_iter_ = self.loss_curve_[-1], history.epochs
        several = "softmax" if self.n_outputs_ > 1 else "logistic"
        self.out_activation_ = "identity" if numbers else several

    def _unfinished(self) -> str:
        falling = self.result_.history.stopped == "epochs"
        return "was still improving after max_iter epochs. Raise it." if falling else ""


@estimator
class MLPRegressor(RegressorMixin, _Multilayer):  # type: ignore[misc]
    """A network that minimises each batch's `|y - prediction|² + alpha |W|²`.

    It steps on standardised columns and targets. `alpha` and `coefs_` are in their own units.

    >>> x = np.linspace(-1000, 1000, 400)[:, None]
    >>> MLPRegressor(learning_rate_init=0.01, random_state=0).fit(x, x**2).score(x, x**2) > 0.99
    True
    """

    _several_targets = True

    loss: str = only("squared_error")

    def predict(self, X: Any) -> Array:
        table = self._table(X)
        return self.result_.predict(table)


@estimator
class MLPClassifier(ClassifierMixin, _Multilayer):  # type: ignore[misc]
    """A network that minimises each batch's `Σ log loss + alpha |W|² / 2`.

    It steps on standardised columns. `alpha` and `coefs_` are in their own units.

    >>> x = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> MLPClassifier(learning_rate_init=0.01, random_state=0).fit(x, [0, 1, 1, 0]).predict(x)
    array([0, 1, 1, 0])
    """

    def predict_proba(self, X: Any) -> Array:
        table = self._table(X)
        return self.result_.predict_proba(table)

    def predict_log_proba(self, X: Any) -> Array:
        return np.asarray(np.log(self.predict_proba(X)))

    def predict(self, X: Any) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        found: Array = self.classes_[best]
        return found
