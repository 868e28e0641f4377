"""The model to beat: always predict the mean, or each class's share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leastwise.data.dataset import Batch, Dataset
from leastwise.data.design import Design
from leastwise.data.subsets import PerRow, Subsets, everything
from leastwise.data.table import Array, Block
from leastwise.validation.protocol import Joint, Learner


@dataclass(frozen=True, eq=False)
class Constant:
    design: Design
    value: Array

    def predict(self, block: Block) -> Array:
        return np.broadcast_to(self.value, (block.rows, *self.value.shape))

    @staticmethod
    def jointly(predictors: Sequence["Constant"]) -> Joint:
        values = np.array([predictor.value for predictor in predictors])[:, None]
        return lambda block: np.broadcast_to(values, (len(values), block.rows, *values.shape[2:]))


def outcomes(batch: Batch) -> Array:
    """The actual values, or for classes a row with a 1 at the actual class."""
    classes = len(batch.design.classes)
    return np.eye(classes)[batch.target] if classes else batch.actual


def _totals(data: Dataset, subsets: Subsets) -> tuple[Array, Array]:
    """Each subset's total weight, and its mean outcome."""
    cell_of, count = subsets.cell_of, subsets.masks.shape[1]

    def sums(batch: Batch) -> Array:
        cells, weights = cell_of(batch), batch.weights
        columns = outcomes(batch).reshape(batch.rows, -1).T
        weighted = [weights, *(columns if weights is None else columns * weights)]
        return np.column_stack([np.bincount(cells, values, count) for values in weighted])

    totals = subsets.masks.astype(float) @ data.summarise(sums, "Reading")
    means = totals[:, 1:] / totals[:, :1]
    return totals[:, 0], means[:, 0] if means.shape[1] == 1 else means


class Baseline(Learner):
    """It predicts in the target's own units, so it is never `restored`."""

    def train(self, data: Dataset) -> Constant:
        return self.train_each(data, everything())[0]

    def train_each(self, data: Dataset, subsets: Subsets) -> list[Constant]:
        return [Constant(data.design, np.asarray(mean)) for mean in _totals(data, subsets)[1]]

    def leave_one_out(self, data: Dataset) -> tuple[Constant, PerRow]:
        (total,), (mean,) = _totals(data, everything())

        def predict(batch: Batch) -> Array:
            own = 1 if batch.weights is None else batch.weights
            others: Array = mean - ((outcomes(batch) - mean).T * (own / (total - own))).T
            return np.clip(others, 0, 1) if batch.design.classes else others

        return Constant(data.design, np.asarray(mean)), predict
