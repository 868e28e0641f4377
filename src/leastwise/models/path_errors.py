"""The validation errors of many linear models at once, with no prediction leaving the cache."""

from collections.abc import Sequence

import numpy as np

from leastwise.data.dataset import Batch, Dataset
from leastwise.data.folds import Folds
from leastwise.data.selection import by_code
from leastwise.data.table import Array
from leastwise.measure.intervals import mean_losses
from leastwise.models.affine import Affine
from leastwise.results.base import Estimate
from leastwise.summaries.moments import Moments
from leastwise.validation.curves import validation_errors
from leastwise.validation.losses import Units

#: How many squared errors are formed at a time.
_TILE = 2**16


def path_errors(
    data: Dataset, folds: Folds, per_fold: Sequence[Sequence[Affine]], units: Units | None
) -> list[Estimate]:
    """What `validation_errors` gives, twice as fast for unweighted rows of plain numbers."""
    design = data.design
    plain = design.plain and len(design.targets) == 1 and not data.scope.weights and units is None
    found = _moments(data, folds, per_fold) if plain else None
    return mean_losses(found) if found else validation_errors(data, folds, per_fold, "mse", units)


def _moments(data: Dataset, folds: Folds, per_fold: Sequence[Sequence[Affine]]) -> Moments | None:
    shift = data.shift[: data.design.width] * (not data.design.near_zero)
    slopes = np.array([[model.slopes for model in models] for models in per_fold])
    offsets = np.array([[m.offset + (shift - m.shift) @ m.slopes for m in ms] for ms in per_fold])
    cell_of, (count, variants) = folds.cell_of, offsets.shape
    step = max(256, _TILE // variants)

    @np.errstate(all="ignore")
    def power_sums(batch: Batch) -> Array:
        members = by_code(cell_of(batch), count)
        order, view = np.concatenate(members), batch.columns
        # One gather along the array's own grain is several times faster than one for each fold.
        columns = view.take(order, 0).T if view.flags.c_contiguous else view.T.take(order, 1)
        columns = columns - shift[:, None] if shift.any() else columns
        actual, sums, start = batch.actual.take(order), np.zeros((4, variants)), 0
        for fold, stop in enumerate(np.cumsum([len(rows) for rows in members]).tolist()):
            for top in range(start, stop, step):
                rows = slice(top, min(top + step, stop))
                losses = slopes[fold] @ columns[:, rows]
                losses += offsets[fold, :, None]
                losses -= actual[rows]
                losses *= losses
                squares = losses * losses
                sums[1:] += losses.sum(axis=1), squares.sum(axis=1), np.vecdot(squares, losses)
            start = stop
        sums[0] = len(order)
        return sums

    sums = data.summarise(power_sums, "Validating")
    rows, powers = sums[0, 0], sums[[0, 1, 2, 0, 1, 2, 3]]
    moments, sound = Moments.from_sums(int(rows), rows, sums[1], powers)
    return moments if sound else None
