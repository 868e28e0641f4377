"""Training and validation error along a range of sizes or of models."""

from collections.abc import Sequence

import numpy as np

from leastwise.data.dataset import Batch, Dataset
from leastwise.data.folds import Folds, remembered
from leastwise.data.subsets import Subsets
from leastwise.data.table import Array
from leastwise.errors import LeastwiseError
from leastwise.losses import squared
from leastwise.measure.intervals import mean_losses
from leastwise.results.base import Estimate
from leastwise.results.validation import Curve, Point
from leastwise.validation.held_out import router
from leastwise.validation.losses import Tally, Units, metric_names, moments, row_losses, tally
from leastwise.validation.plan import Plan
from leastwise.validation.protocol import Learner, Predictor
from leastwise.validation.training import train_each, training_means

#: Shares are met to within one part in this many. Its many divisors make round shares exact.
_GRID = 3600


def curve_metric(model: Learner, data: Dataset) -> str:
    return metric_names(data.design)[0] if model.probabilistic else "error_rate"


def _loss(batch: Batch, predicted: Array, metric: str) -> Array:
    at = metric_names(batch.design).index(metric)
    losses: Array = row_losses(batch, predicted, first_only=at == 0)[at]
    return losses


def validation_errors(
    data: Dataset,
    folds: Folds,
    per_fold: Sequence[Sequence[Predictor]],
    metric: str,
    units: Units | None,
) -> list[Estimate]:
    """The pooled error of each variant of a model, given each fold's predictors, in one pass."""
    predict = router(folds, per_fold)

    def summary_of(batch: Batch) -> Tally:
        values, held = predict(batch)
        if metric == "mse" and values.ndim == 2:
            return tally(batch, squared.value(batch.actual, values), units, held)
        return tally(batch, np.array([_loss(batch, one, metric) for one in values]), units, held)

    return mean_losses(moments(data.summarise(summary_of, "Validating")))


def training_errors(
    data: Dataset, predictors: Sequence[Predictor], subsets: Subsets, metric: str
) -> Array:
    """Each predictor's error on the subset that it was trained on."""
    known = np.array([getattr(predictor, "training_error", np.nan) for predictor in predictors])
    if not np.isnan(known).any():
        return known
    return training_means(data, predictors, subsets, lambda b, values: _loss(b, values, metric))


def learning(
    model: Learner,
    data: Dataset,
    plan: Plan,
    sizes: int | Sequence[float],
    full: Sequence[Predictor] = (),
) -> Curve:
    """Errors when each fold trains on a growing sample of its training rows.

    Where the last size is 1, `full` may give each fold's predictor for it.
    """
    if not plan.rounds or len(plan.rounds) > 1:
        raise LeastwiseError("A learning curve needs one round of folds, fewer than the rows.")
    (folds,) = plan.rounds
    shares = np.arange(1, sizes + 1) / max(sizes, 1) if isinstance(sizes, int) else np.unique(sizes)
    if not 0 < len(shares) <= 100 or not (shares[0] > 0 and shares[-1] <= 1):
        raise LeastwiseError(
            "sizes must be a count from 1 to 100, or shares of the rows above 0 and up to 1."
        )
    cell_of, depth, cells, bands = folds.cell_of, folds.depth, folds.trains.shape[1], len(shares)
    steps = np.searchsorted(shares, (np.arange(_GRID) + 0.5) / _GRID)

    @remembered(data)
    def band_and_cell(batch: Batch) -> Array:
        found: Array = steps[(depth(batch) * _GRID).astype(np.intp)] * cells + cell_of(batch)
        return found

    def counts(batch: Batch) -> Array:
        where, size = band_and_cell(batch), (bands + 1) * cells
        return np.array([np.bincount(where, x, size) for x in (None, batch.weights)], float)

    masks = np.kron(np.tri(bands, bands + 1, dtype=bool), folds.trains)
    rows, weights = (masks @ data.summarise(counts, "Reading").T).T.reshape(2, bands, -1)
    # A size is passed over if it is no larger than the last, or leaves a fold with too little.
    grows = np.diff(rows.sum(axis=1), prepend=0) > 0
    kept = np.flatnonzero(grows & (rows.min(axis=1) >= max(2, len(data.design.classes))))
    if not len(kept):
        raise LeastwiseError("There are too few rows for a learning curve. Add rows.")
    subsets = Subsets(
        band_and_cell, masks.reshape(bands, folds.count, -1)[kept].reshape(-1, masks.shape[1])
    )
    untrained = Subsets(band_and_cell, subsets.masks[: len(subsets.masks) - len(full)])
    predictors = [*(train_each(model, data, untrained) if len(untrained.masks) else ()), *full]
    metric = curve_metric(model, data)
    per_fold = [predictors[fold :: folds.count] for fold in range(folds.count)]
    train = training_errors(data, predictors, subsets, metric).reshape(len(kept), -1)
    points = zip(
        rows[kept].mean(axis=1).tolist(),
        map(Estimate, np.average(train, axis=1, weights=weights[kept]).tolist()),
        validation_errors(data, folds, per_fold, metric, plan.units),
        strict=True,
    )
    return Curve("rows", metric, tuple(Point(*point) for point in points), plan.description)
