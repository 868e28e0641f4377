"""Any object with `fit` and `predict`, such as a scikit-learn pipeline, as a model."""

import copy
import inspect
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from leastwise.data.dataset import Dataset
from leastwise.data.design import MISSING_LEVEL, Design
from leastwise.data.encoding import encode
from leastwise.data.subsets import Subsets
from leastwise.data.table import Array, Block, Labels
from leastwise.errors import LeastwiseError
from leastwise.models.base import Model
from leastwise.validation.protocol import Predictor

#: LightGBM's, whose parameters show no `alpha` unless one was given.
_USUAL_QUANTILE = 0.9


@contextmanager
def _blamed(estimator: Any, doing: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        name = type(estimator).__name__
        raise LeastwiseError(f"{name} failed {doing}: {type(error).__name__}: {error}") from error


@dataclass(frozen=True, eq=False)
class _Trained:
    """`names` are the columns of the frame that the estimator takes; None if it takes an array."""

    design: Design
    estimator: Any
    names: Sequence[str] | None
    where: str

    def inputs(self, block: Block) -> Any:
        if self.names is None:
            return np.array(encode(self.design, block), float)
        return {name: self._column(block, name) for name in self.names}

    def _column(self, block: Block, name: str) -> Array:
        values = block.values[name]
        if isinstance(values, Labels):
            texts: Array = np.array([*values.levels, MISSING_LEVEL], object)[values.codes]
            return texts
        return self.design.values(block, name)

    def joined(self, blocks: Sequence[Block]) -> Any:
        pieces = [self.inputs(block) for block in blocks]
        if self.names is None:
            return np.concatenate(pieces)
        columns = {name: np.concatenate([piece[name] for piece in pieces]) for name in self.names}
        return sys.modules["pandas"].DataFrame(columns)

    def predict(self, block: Block) -> Array:
        classes, targets = len(self.design.classes), len(self.design.targets)
        shape = (block.rows, classes or targets) if classes or targets > 1 else (block.rows,)
        if not block.rows:
            return np.empty(shape)
        with _blamed(self.estimator, f"to predict, after training {self.where}"):
            inputs = self.joined([block])
            if not classes:
                return np.array(self.estimator.predict(inputs), float).reshape(shape)
            chances = np.zeros(shape)
            if hasattr(self.estimator, "predict_proba"):
                seen = np.asarray(getattr(self.estimator, "classes_", np.arange(classes)), int)
                chances[:, seen] = self.estimator.predict_proba(inputs)
            else:
                chances[np.arange(block.rows), np.asarray(self.estimator.predict(inputs), int)] = 1
            return chances


@dataclass(frozen=True, eq=False)
class Foreign(Model):
    """Each fit is of a fresh copy, on rows held in memory. Classes are given as their numbers.

    A pipeline gets a pandas frame of the columns as they stand, if the data have names and pandas
    is in use. Anything else gets an array of numbers, with categories as zeros and ones.
    """

    several_targets = True

    estimator: Any

    @staticmethod
    def of(estimator: Any) -> "Foreign":
        if isinstance(estimator, type):
            raise LeastwiseError(f"Give an instance as the model: {estimator.__name__}().")
        return Foreign(estimator)

    @property
    def name(self) -> str:  # type: ignore[override]
        return type(self.estimator).__name__

    @property
    def predicts(self) -> Any:  # type: ignore[override]
        tags = getattr(self.estimator, "__sklearn_tags__", None)
        with suppress(AttributeError):
            kind = tags().estimator_type if tags else self.estimator._estimator_type
            return {"classifier": "classes", "regressor": "numbers"}.get(kind, "either")
        return "classes" if hasattr(self.estimator, "predict_proba") else "either"

    @property
    def probabilistic(self) -> bool:  # type: ignore[override]
        return hasattr(self.estimator, "predict_proba") or self.predicts != "classes"

    def outer_quantile(self) -> float | None:
        """As the estimators of scikit-learn, LightGBM and XGBoost name it."""
        inner = _innermost(self.estimator)
        with _blamed(inner, "to give its parameters"):
            given = inner.get_params(deep=False) if hasattr(inner, "get_params") else {}
        losses = [str(given[key]) for key in ("loss", "objective", "strategy") if key in given]
        if not any("quantile" in loss for loss in losses or given):
            return None
        named = (given[key] for key in ("quantile", "quantile_alpha", "alpha") if key in given)
        quantile = next(named, _USUAL_QUANTILE if losses else None)
        return quantile if isinstance(quantile, float) and quantile != 0.5 else None

    def train(self, data: Dataset, where: str = "on all rows") -> Predictor:
        cloneable = hasattr(self.estimator, "get_params") and "sklearn.base" in sys.modules
        with _blamed(self.estimator, "to be copied"):
            fresh = (sys.modules["sklearn.base"].clone if cloneable else copy.deepcopy)(
                self.estimator
            )
        trained = _Trained(data.design, fresh, self._names(data), where)
        batches, options = list(data.batches()), {}
        if data.scope.weights:
            options[_weight_option(fresh)] = np.concatenate(
                [np.asarray(b.weights) for b in batches]
            )
        inputs = trained.joined([batch.block for batch in batches])
        with _blamed(fresh, f"to train {where}"):
            fresh.fit(inputs, np.concatenate([batch.target for batch in batches]), **options)
        return trained

    def _names(self, data: Dataset) -> list[str] | None:
        inner = getattr(self.estimator, "estimator", self.estimator)
        named = data.problem.formula is None and data.problem.table.name != "the array"
        as_frame = named and hasattr(inner, "steps") and "pandas" in sys.modules
        return data.design.columns if as_frame else None

    def train_each(self, data: Dataset, subsets: Subsets) -> Sequence[Predictor]:
        return self.refit_each(data, subsets, self.train)


def _innermost(estimator: Any) -> Any:
    """What predicts inside pipelines, searches and other wrappers."""
    if hasattr(estimator, "steps"):
        return _innermost(estimator.steps[-1][1])
    inner = getattr(estimator, "estimator", getattr(estimator, "regressor", None))
    return estimator if inner is None else _innermost(inner)


def _weight_option(estimator: Any) -> str:
    prefix, last = (
        (f"{estimator.steps[-1][0]}__", estimator.steps[-1][1])
        if hasattr(estimator, "steps")
        else ("", estimator)
    )
    parameters = inspect.signature(last.fit).parameters
    if "sample_weight" not in parameters and not any(
        p.kind is p.VAR_KEYWORD for p in parameters.values()
    ):
        raise LeastwiseError(
            f"{type(last).__name__} takes no sample_weight, so it cannot use weights."
        )
    return prefix + "sample_weight"
