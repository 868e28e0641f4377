"""All that validation knows about a model."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar, Protocol

import numpy as np

from leastwise.data.dataset import Dataset, Form
from leastwise.data.design import Design
from leastwise.data.subsets import PerRow, Subsets, subset
from leastwise.data.table import Array, Block
from leastwise.engine import progress
from leastwise.engine.threads import map_in_order, serial_blas

#: Predicts a block with each of several predictors: one more leading axis than `predict` has.
Joint = Callable[[Block], Array]
#: Fits to so few values, in so few seconds, are spent in Python, where threads slow each other.
_FEW_VALUES, _BRIEF = 10_000, 0.1


class Predictor(Protocol):
    """A trained model.

    Two members are optional. `training_error` is the mean loss on the training rows, where it is
    known without a pass. The static method `jointly(predictors)` returns a `Joint` where predicting
    with all of them at once costs little more than with one, and None otherwise.
    """

    @property
    def design(self) -> Design: ...

    def predict(self, block: Block) -> Array:
        """A value for each row; a column for each of several targets; or class probabilities.

        The rows are complete, but may hold levels that the design has not seen.
        """
        ...


class Learner(ABC):
    """What trains a predictor. Only `train` is needed: the rest are chances to be faster."""

    #: False where `predict` gives a class's probability as 0 or 1, so that log loss means nothing.
    probabilistic: ClassVar[bool] = True

    @property
    def fits_quantile(self) -> bool:
        """Whether it aims at a quantile of the target, and not at its mean."""
        return False

    @property
    def form(self) -> Form:
        return Form()

    @abstractmethod
    def train(self, data: Dataset) -> Predictor:
        """Learn from these rows, and from nothing else."""

    def train_each(self, data: Dataset, subsets: Subsets) -> Sequence[Predictor]:
        """What `train` would give on each subset of the rows."""
        return self.refit_each(data, subsets, lambda rows, _: self.train(rows))

    def refit_each(
        self, data: Dataset, subsets: Subsets, train: Callable[[Dataset, str], Predictor]
    ) -> Sequence[Predictor]:
        """Train on each subset, on all cores. `train` also gets words for the subset."""
        whole = np.array([mask.all() for mask in subsets.masks])
        folds = np.cumsum(~whole)

        def one(index: int) -> Predictor:
            if whole[index]:
                return train(data, "on all rows")
            return train(subset(data, subsets.member(index)), f"for fold {folds[index]}")

        def each(indices: Iterator[int]) -> Iterator[Predictor]:
            for index in indices if data.rows * (1 + data.design.width) < _FEW_VALUES else ():
                start = time.perf_counter()
                yield one(index)
                if time.perf_counter() - start > _BRIEF:
                    break
            yield from map_in_order(one, indices)

        predictors = []
        with progress.task("Refitting", len(subsets.masks), "fits") as advance, serial_blas():
            for predictor in each(iter(range(len(subsets.masks)))):
                predictors.append(predictor)
                advance(1)
        return predictors

    def leave_one_out(self, data: Dataset) -> tuple[Predictor, PerRow] | None:
        """The model of all rows, and each row's prediction from the others, without refitting."""
        return None


def joint(predictors: Sequence[Predictor]) -> Joint | None:
    """A cheap way to predict with all of these at once, if there is one."""
    kind = type(predictors[0])
    alike = hasattr(kind, "jointly") and all(type(predictor) is kind for predictor in predictors)
    return kind.jointly(predictors) if alike else None  # type: ignore[attr-defined]


def each_of(predictors: Sequence[Predictor]) -> Joint:
    """Predict with all of these, at once where that is cheap."""
    return joint(predictors) or (lambda block: np.stack([p.predict(block) for p in predictors]))
