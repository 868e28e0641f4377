"""Models with no target. scikit-learn has no counterparts, so their parameters are our own."""

from dataclasses import field, fields
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from leastwise.data.table import Array
from leastwise.errors import LeastwiseError, counted
from leastwise.models import autoencoder, som
from leastwise.models.base import Model
from leastwise.sklearn.front import Front, Rows, estimator
from leastwise.solvers.descent import Descent


class _Transformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Front):  # type: ignore[misc]
    result_: Any

    def _settings(self, kind: Any) -> dict[str, Any]:
        """The parameters that are fields of one of our specifications."""
        return {f.name: vars(self)[f.name] for f in fields(kind) if f.name in vars(self)}

    def score_samples(self, X: Any) -> Array:
        raise NotImplementedError

    def score(self, X: Any, y: Any = None) -> float:
        """The mean of `score_samples`, which a search maximises."""
        return float(self.score_samples(X).mean())


@estimator
class Autoencoder(_Transformer):
    """`leastwise.Autoencoder`, with the settings of its `Descent`. `transform` gives the code.

    >>> rows = [[t, 2 * t + 1, -t] for t in range(20)]
    >>> model = Autoencoder((1,), activation="linear", random_state=0).fit(rows)
    >>> model.inverse_transform(model.transform([[3, 7, -3]])).round(2)
    array([[ 3.,  7., -3.]])
    """

    hidden: Any = field(default=(32, 2, 32), kw_only=False)
    activation: str = "tanh"
    penalty: float = 0.0
    restarts: int = 1
    scale: bool = True
    method: str = "adam"
    rate: float | None = None
    batch: int | None = 128
    epochs: int | None = None
    patience: int | None = None
    random_state: Any = None

    def _model(self, rows: Rows) -> Model:
        solver = Descent(**self._settings(Descent))
        return autoencoder.Autoencoder(solver=solver, **self._settings(autoencoder.Autoencoder))

    def _keep(self, rows: Rows) -> None:
        self._n_features_out = min(self.result_.specification.hidden)
        self.loss_curve_ = list(self.result_.history.training)
        self.n_iter_ = len(self.loss_curve_)

    def transform(self, X: Any) -> Array:
        table = self._table(X)
        return np.asarray(self.result_.encode(table))

    def inverse_transform(self, X: Any) -> Array:
        """The rows that some codes stand for."""
        check_is_fitted(self, "result_")
        found, codes = self.result_.predictor, check_array(X, dtype=float)
        if codes.shape[1] != self._n_features_out:
            wanted = counted(self._n_features_out, "column")
            raise LeastwiseError(f"A code has {wanted}, but X has {codes.shape[1]:,}.")
        values = found.layers.apply(codes, slice(found.depth, None))
        return np.asarray(values * found.scale + found.centre)

    def score_samples(self, X: Any) -> Array:
        """Each row's reconstruction error, negated: the lower, the more unusual."""
        table = self._table(X)
        return -np.asarray(self.result_.reconstruction_error(table))


@estimator
class SelfOrganizingMap(_Transformer):
    """`leastwise.SelfOrganizingMap`. `transform` gives a row's row and column on the grid, and
    `predict` its cell, which indexes `cluster_centers_`.

    >>> SelfOrganizingMap((4, 1)).fit(np.arange(100)[:, None]).predict([[0], [40], [99]])
    array([0, 1, 3])
    """

    shape: Any = field(default=(20, 20), kw_only=False)
    grid: str = "square"
    online: bool = False
    epochs: int | None = None
    radius: float | None = None
    rate: float | None = None
    scale: bool = True
    random_state: Any = None

    def _model(self, rows: Rows) -> Model:
        return som.SelfOrganizingMap(**self._settings(som.SelfOrganizingMap))

    def _keep(self, rows: Rows) -> None:
        self._n_features_out = 2
        self.cluster_centers_ = self.result_.map.prototypes.reshape(-1, rows.x.shape[1])

    def transform(self, X: Any) -> Array:
        table = self._table(X)
        return np.asarray(self.result_.cells(table))

    def predict(self, X: Any) -> Array:
        table = self._table(X)
        return np.asarray(self.result_.predict(table), np.intp)

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        return self.fit(X, y, sample_weight).predict(X)

    def score_samples(self, X: Any) -> Array:
        """Each row's distance from its cell, negated: the lower, the more unusual."""
        table = self._table(X)
        return -np.asarray(self.result_.distance(table))
