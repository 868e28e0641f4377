"""Train a model so that it predicts in the target's own units, even when it learns log(y)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from leastwise.data.dataset import Batch, Dataset, is_transformed
from leastwise.data.design import Design
from leastwise.data.expressions import solved
from leastwise.data.subsets import Subsets, everything
from leastwise.data.table import Array, Block
from leastwise.validation.protocol import Learner, Predictor, each_of

#: For each logarithm, the natural logarithm of its base.
_BASES = {"log": 1.0, "log1p": 1.0, "log2": math.log(2), "log10": math.log(10)}


@dataclass(frozen=True, eq=False)
class Restored:
    """Undoes the target's transformation, and corrects the result towards the mean.

    Undoing a logarithm gives too little on average, by the mean of exp(residual): that is Duan's
    smearing factor. Undoing a square root gives too little by the mean squared residual.
    """

    inner: Predictor
    smear: float

    @property
    def design(self) -> Design:
        return self.inner.design

    def predict(self, block: Block) -> Array:
        return self.restore(self.inner.predict(block))

    def restore(self, raw: Array) -> Array:
        operation = _outermost(self.design)
        if operation in _BASES:
            raw = raw + math.log(self.smear) / _BASES[operation]
        elif operation == "sqrt":
            raw = np.sqrt(np.maximum(raw, 0) ** 2 + self.smear)
        return untransformed(self.design, raw)


def untransformed(design: Design, values: Array) -> Array:
    """Values on the scale that the model learns, in the target's own units."""
    found = solved(design.targets[0], values) if is_transformed(design) else None
    return values if found is None else found


def _outermost(design: Design) -> str:
    target = design.targets[0]
    return target[0] if isinstance(target, tuple) else ""


def restored(
    model: Learner, data: Dataset, predictors: Sequence[Predictor], subsets: Subsets | None = None
) -> Sequence[Predictor]:
    """Predictors, each trained on its subset or else on all rows, in the target's own units."""
    if not is_transformed(data.design):
        return predictors
    base = _BASES.get(_outermost(data.design))
    if model.fits_quantile:
        # A quantile of log(y) is the logarithm of that quantile of y, and needs no correction.
        return [Restored(predictor, 0.0 if base is None else 1.0) for predictor in predictors]

    def smear(batch: Batch, predicted: Array) -> Array:
        residuals: Array = batch.target - predicted
        return residuals**2 if base is None else np.exp(base * residuals)

    smears = training_means(data, predictors, subsets or everything(), smear)
    return [Restored(*pair) for pair in zip(predictors, smears.tolist(), strict=True)]


def train_each(model: Learner, data: Dataset, subsets: Subsets) -> Sequence[Predictor]:
    """One predictor for each subset, in the target's own units."""
    return restored(model, data, model.train_each(data, subsets), subsets)


def training_means(
    data: Dataset,
    predictors: Sequence[Predictor],
    subsets: Subsets,
    value: Callable[[Batch, Array], Array],
) -> Array:
    """For each predictor, the mean over its subset of `value(batch, its predictions)`."""
    groups = [each_of(predictors[at : at + 16]) for at in range(0, len(predictors), 16)]

    def sums(batch: Batch) -> Array:
        cells, weights = subsets.cell_of(batch), batch.weights
        predictions = (predicted for group in groups for predicted in group(batch.block))
        out = np.empty((2, len(subsets.masks)))
        for at, (mask, predicted) in enumerate(zip(subsets.masks, predictions, strict=True)):
            held = mask[cells]
            with np.errstate(all="ignore"):
                values = value(batch, predicted)[held]
            shares = np.ones(len(values)) if weights is None else weights[held]
            out[:, at] = shares @ values, shares.sum()
        return out

    totals, weights = data.summarise(sums, "Scoring")
    means: Array = totals / weights
    return means
