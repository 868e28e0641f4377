"""What every estimator shares: scikit-learn's rules for input, and the way to our models."""

import math
import warnings
from dataclasses import dataclass, field, fields
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Self, TypeVar, dataclass_transform

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from leastwise.data.arrays import matrix_table, number_column, sparse_table
from leastwise.data.preparing import prepare
from leastwise.data.problem import Problem
from leastwise.data.selection import widened
from leastwise.data.table import Array, Column, Labels, Table, Values
from leastwise.errors import LeastwiseError, counted, real_number
from leastwise.models.base import Model
from leastwise.models.fitted import Fit

Kind = TypeVar("Kind", bound=type)
_INPUT: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}


@dataclass_transform(kw_only_default=True, eq_default=False)
def estimator(kind: Kind) -> Kind:
    """Make a class's fields its parameters, which `__init__` only stores."""
    return dataclass(kind, repr=False, eq=False, kw_only=True)  # type: ignore[return-value]


def only(default: Any, *others: Any) -> Any:
    """A parameter of scikit-learn's of which we support only these values."""
    return field(default=default, metadata={"supported": (default, *others)})


class Rows(NamedTuple):
    """Checked input. Classes are held as their numbers. `weight` is the sum of the weights."""

    x: Any
    y: Any
    weights: Array | None
    weight: float
    problem: Problem

    @property
    def used(self) -> Array:
        return np.ones(self.x.shape[0], bool) if self.weights is None else self.weights > 0

    @property
    def trivial(self) -> bool:
        if self.size < 2 or self.y is None:
            return self.size < 2
        y = self.y if self.weights is None else self.y[self.used]
        return not (y != y[0]).any(axis=0).all()

    @property
    def size(self) -> int:
        """How many rows are used."""
        return int(self.x.shape[0] if self.weights is None else np.count_nonzero(self.weights))


class Front(BaseEstimator):  # type: ignore[misc]
    """A subclass turns its parameters into a model, and the fit into its attributes."""

    result_: Fit
    _several_targets: ClassVar[bool] = False

    def _model(self, rows: Rows) -> Model:
        raise NotImplementedError

    def _keep(self, rows: Rows) -> None:
        """Set the fitted attributes from `result_`."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to n rows. A row's `sample_weight` multiplies its loss."""
        self._refuse_unsupported()
        rows = self._rows(X, y, sample_weight)
        self.result_ = self._fitted(rows)
        self._keep(rows)
        if fault := self._unfinished():
            warnings.warn(f"{type(self).__name__} {fault}", ConvergenceWarning, stacklevel=2)
        return self

    def _fitted(self, rows: Rows) -> Fit:
        model = self._model(rows)
        # A search meets folds that our own functions refuse: a constant target, or a single row.
        if rows.trivial:
            return model.fit(prepare(rows.problem, model.form))
        return model.fit_problem(rows.problem)

    def _unfinished(self) -> str:
        """What kept the fit from its minimum, if anything did."""
        return ""

    def _refuse_unsupported(self) -> None:
        for parameter in fields(self):
            value, supported = getattr(self, parameter.name), parameter.metadata.get("supported")
            if (
                supported
                and value is not supported[0]
                and (np.ndim(value) or value not in supported)
            ):
                raise LeastwiseError(
                    f"leastwise's {type(self).__name__} does not support {parameter.name}="
                    f"{value!r}. Use {' or '.join(map(repr, supported))}, or scikit-learn's own."
                )

    def _number(self, name: str, most: float = 1e300, zero: bool = True) -> float:
        real_number(name, getattr(self, name), most=most, zero=zero)
        return float(getattr(self, name))

    def _rows(self, X: Any, y: Any, sample_weight: Any) -> Rows:
        name = y.name if isinstance(getattr(y, "name", None), str) else "y"
        own: dict[str, tuple[Column, Values]] = {}
        tags = self.__sklearn_tags__()
        if not tags.target_tags.required:
            x, y = validate_data(self, X, **_INPUT), None
        elif _is_sound(y, 1, "iub") and _is_sound(X, 2) and len(X) == len(y):
            x, self.n_features_in_ = X, X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
        else:
            x, y = validate_data(self, X, y, multi_output=self._several_targets, **_INPUT)
        table, weights = self._as_table(x), _weights(sample_weight, x.shape[0])
        classes = None

        def add(name: str, column: Column, values: Values) -> str:
            while name in table.columns or name in own:
                name += "_"
            own[name] = column, values
            return name

        if tags.estimator_type == "classifier":
            y, weights = self._classes(y, weights)
            classes = tuple(map(str, self.classes_))
            add(name, Column("text"), Labels(y, classes))
        elif y is not None:
            if issparse(y) or y.dtype not in _INPUT["dtype"]:
                y = check_array(y, ensure_2d=False, dtype=_INPUT["dtype"], input_name="y")
            each = y.reshape(len(y), -1).T
            for at, values in enumerate(each):
                add(f"y{at}" if len(each) > 1 else name, number_column(y.dtype), values)
        targets = tuple(own)
        roles = {} if weights is None else {"weights": add("weights", Column("number"), weights)}
        # Named columns are never left out, so each keeps its coefficient.
        whole, named = widened(table, own) if own else table, tuple(table.columns)
        problem = Problem(whole, targets, (), named, roles, seed=self._seed(), classes=classes)
        return Rows(x, y, weights, x.shape[0] if weights is None else weights.sum(), problem)

    def _classes(self, y: Array, weights: Array | None) -> tuple[Array, Array | None]:
        """Each row's class number, and its weight times its class's."""
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise LeastwiseError(f"y has only one class, {self.classes_[0]}. It needs two or more.")
        totals, wanted = np.bincount(codes, weights), getattr(self, "class_weight", None)
        if wanted is not None and totals.all():
            if wanted == "balanced":
                factors = totals.mean() / totals
            else:
                factors = compute_class_weight(wanted, classes=self.classes_, y=y)
            totals, weights = totals * factors, factors[codes] * (1 if weights is None else weights)
        if not totals.all():
            raise LeastwiseError(
                f"The class {self.classes_[totals.argmin()]} has no weight. Leave out its rows."
            )
        return codes, weights

    def _seed(self) -> int:
        given = getattr(self, "random_state", 0)
        if isinstance(given, Integral) and int(given) >= 0:
            return int(given)
        return int(check_random_state(given).randint(2**31 - 1))

    def _as_table(self, x: Any) -> Table:
        names = list(getattr(self, "feature_names_in_", ()))
        named = names if len(set(names)) == x.shape[1] else None
        return sparse_table(x, named) if issparse(x) else matrix_table(x, named, "X")

    def _checked(self, X: Any) -> Any:
        """New rows, which must match those that were fitted."""
        own = vars(self)
        nameless = "result_" in own and "feature_names_in_" not in own
        if nameless and _is_sound(X, 2) and X.shape[1] == self.n_features_in_:
            return X
        check_is_fitted(self, "result_")
        return validate_data(self, X, reset=False, **_INPUT)

    def _table(self, X: Any) -> Table:
        return self._as_table(self._checked(X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.multi_output = self._several_targets
        return tags


class LinearRegressor(RegressorMixin, Front):  # type: ignore[misc]
    """Predicts `X @ coef_.T + intercept_`."""

    def _keep(self, rows: Rows) -> None:
        found: Any = self.result_.predictor
        self.coef_ = found.slopes.T.copy()
        self.intercept_ = np.reshape(found.intercept, rows.y.shape[1:])[()]

    def predict(self, X: Any) -> Array:
        found: Array = self._checked(X) @ self.coef_.T + self.intercept_
        return found


class LinearClassifier(ClassifierMixin, Front):  # type: ignore[misc]
    """Predicts the class of highest score. Two classes have one score, that of the second."""

    def _keep(self, rows: Rows) -> None:
        found: Any = self.result_.predictor
        self.coef_, self.intercept_ = (
            found.slopes.T.copy(),
            found.offset - found.shift @ found.slopes,
        )

    def decision_function(self, X: Any) -> Array:
        scores: Array = self._checked(X) @ self.coef_.T + self.intercept_
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> Array:
        scores = self.decision_function(X)
        best = (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)
        found: Array = self.classes_[best]
        return found


@np.errstate(all="ignore")
def _is_sound(values: Any, dimensions: int, kinds: str = "") -> bool:
    """Whether an array would pass scikit-learn's checks, which take longer than a small fit."""
    if type(values) is not np.ndarray or values.ndim != dimensions or not values.size:
        return False
    if values.dtype not in _INPUT["dtype"]:
        return values.dtype.kind in kinds
    return math.isfinite(values.sum())


def _weights(given: Any, rows: int) -> Array | None:
    if given is None:
        return None
    given = np.full(rows, given) if np.isscalar(given) else given
    weights: Array = check_array(given, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (rows,):
        raise LeastwiseError(
            f"sample_weight has the shape {weights.shape}, but X has {counted(rows, 'row')}."
        )
    if weights.min() < 0 or not weights.any():
        raise LeastwiseError("sample_weight must be zero or more, and not all weights can be zero.")
    return weights
