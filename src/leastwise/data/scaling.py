"""The means and scales of a dataset's columns and numeric targets, in one pass."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from leastwise.data.dataset import Batch, Dataset
from leastwise.data.feed import frozen, pieces
from leastwise.data.table import Array
from leastwise.engine.compiled import kernel
from leastwise.errors import LeastwiseError


class Scaling(NamedTuple):
    """`(values - centre) / scale` is standardised. `weight` is the total weight of the rows.

    Without an intercept the centres are 0, and the scales root mean squares. A column that does
    not vary has a scale of 1.
    """

    centre: Array
    scale: Array
    target_centre: Array
    target_scale: Array
    weight: float

    def under_raw(self, penalty: float) -> tuple["Scaling", Array]:
        """Scales for descent under a penalty on raw weights, and that penalty on the scaled ones.

        It grows without bound as a column shrinks, so it counts as variance, and steps stay stable.
        """
        scale = np.sqrt(self.scale**2 + penalty)
        return self._replace(scale=scale), penalty / scale**2


def common(scales: Array) -> Array:
    """One scale for all, under which they keep their relative sizes."""
    return np.full(len(scales), np.sqrt(np.mean(scales**2)))


class Sums(NamedTuple):
    """Weighted sums of the columns and targets less a shift, and of their squares."""

    sums: Array
    weight: float
    shift: Array

    def merge(self, other: "Sums") -> "Sums":
        return Sums(self.sums + other.sums, self.weight + other.weight, self.shift)


def sums_plan(data: Dataset) -> Callable[[Batch], Sums]:
    """The function that summarises each batch, which `prepare_with` can run during its survey."""
    shift, width = data.shift, data.design.width

    def sums_of(batch: Batch) -> Sums:
        sums, weight = np.zeros((2, len(shift))), 0.0
        for piece in pieces(batch):
            weights = frozen(np.ones(piece.rows) if piece.weights is None else piece.weights)
            sums[:, :width] += _sums(frozen(piece.columns), shift[:width], weights)
            if len(shift) > width:
                targets = frozen(piece.target.reshape(piece.rows, -1))
                sums[:, width:] += _sums(targets, shift[width:], weights)
            weight += float(weights.sum())
        return Sums(sums, weight, shift)

    return sums_of


def scaling(data: Dataset, known: Sums | None = None) -> Scaling:
    """Weighted means and standard deviations. They cost a pass, unless the sums are `known`."""
    sums, weight, shift = known or data.summarise(sums_plan(data), "Scaling")
    (mean, square), width = sums / weight, data.design.width
    for at in np.flatnonzero(~((square > 1e-280) & (square < 1e280))):
        name = [*data.design.names, *data.design.target_names][at]
        low, high = data.design.ranges.get(name, (0, 0))
        if square[at] or 0 < high - low < 1e-140:
            raise LeastwiseError(
                f"The values of {name!r} are too {'small' if square[at] < 1 else 'large'} to "
                "square. Change their units."
            )
    mean = mean * data.design.intercept
    variance = square - mean**2
    centre, scale = shift + mean, np.sqrt(np.where(variance > 1e-12 * square, variance, 1.0))
    return Scaling(centre[:width], scale[:width], centre[width:], scale[width:], weight)


@kernel("contract")
def _sums(values: Array, shift: Array, weights: Array) -> Array:
    sums = np.zeros((2, len(shift)))
    for row in range(len(values)):
        weight = weights[row]
        for column in range(len(shift)):
            deviation = values[row, column] - shift[column]
            sums[0, column] += weight * deviation
            sums[1, column] += weight * deviation * deviation
    return sums
