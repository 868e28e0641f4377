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
    shift, width, plain = data.shift, data.design.width, data.design.plain

    def sums_of(batch: Batch) -> Sums:
        found, weight = np.array([[0], [0], [np.inf], [-np.inf]]).repeat(len(shift), axis=1), 0.0
        for piece in pieces(batch):
            weights = frozen(np.ones(piece.rows) if piece.weights is None else piece.weights)
            _add(frozen(piece.columns), shift, weights, found, 0)
            if len(shift) > width:
                _add(frozen(piece.target.reshape(piece.rows, -1)), shift, weights, found, width)
            weight += float(weights.sum())
        if plain:
            # The survey need not look for the extremes again.
            batch.block.extremes[tuple(plain)] = np.where(np.isnan(found[1]), np.nan, found[2:])[
                :, :width
            ]
        return Sums(found[:2], weight, shift)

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


@kernel("contract", allocates=False)
def _add(values: Array, shift: Array, weights: Array, found: Array, first: int) -> None:
    """Add to the sums, the squares, the least and the greatest values, from a `first` column."""
    sums, squares, low, high = (
        found[0, first:],
        found[1, first:],
        found[2, first:],
        found[3, first:],
    )
    middle = shift[first:]
    for row in range(0, len(values), 2):
        # Two rows at once halve the stores. A last, odd row is taken twice, once with no weight.
        other = min(row + 1, len(values) - 1)
        u, v = weights[row], weights[other] * (other - row)
        for j in range(values.shape[1]):
            a, b = values[row, j], values[other, j]
            low[j], high[j] = min(low[j], min(a, b)), max(high[j], max(a, b))
            a, b = a - middle[j], b - middle[j]
            sums[j] += u * a + v * b
            squares[j] += u * a * a + v * b * b
