"""How the standardised columns correlate, which decides how fast descent can go."""

from typing import NamedTuple

import numpy as np

from leastwise.data.dataset import Batch, Dataset
from leastwise.data.feed import Feed, Window, frozen, window_of
from leastwise.data.scaling import Scaling
from leastwise.data.table import Array
from leastwise.solvers.least_squares import solve
from leastwise.summaries.products import products_plan

#: Wider designs are only standardised: turning a row would cost far more than a step on it.
MAX_TURNED = 1024
#: Columns whose correlations have a smaller ratio of eigenvalues are left as they are.
_MILD = 6.0


class Conditioning(NamedTuple):
    """`standardised @ whitener` has uncorrelated columns of unit variance, counting a penalty.

    It is None where the design is too wide to tell. `largest` and `smallest` are eigenvalues of the
    correlations. `kept` is false for a column that earlier ones determine.
    """

    whitener: Array | None
    largest: float
    smallest: float
    kept: Array
    severe: bool = False


def conditioning(feed: Feed, scales: Scaling, ridge: Array) -> Conditioning:
    """From a sample where that shows only mild correlations, and else from a pass over all rows.

    `ridge` is what a penalty adds to each column's variance.
    """
    data, width = feed.data, feed.data.design.width
    kept = np.ones(width, bool)
    if not width:
        return Conditioning(np.empty((0, 0)), 1.0, 1.0, kept)
    sample = feed.sample(min(max(2048, 32 * width), 2**23 // width))
    rows = (sample.columns - scales.centre) / scales.scale
    weights = sample.weights if len(sample.weights) else np.ones(len(rows))
    rows *= np.sqrt(weights / weights.sum())[:, None]
    if width > MAX_TURNED:
        return Conditioning(None, _largest(rows), 0.0, kept)
    values, vectors = np.linalg.eigh(rows.T @ rows)
    largest = max(1.0, float(values[-1]))
    if largest <= _MILD * values[0]:
        whitener = vectors / np.sqrt(values + ridge @ vectors**2)
        return Conditioning(whitener, largest, float(values[0]), kept)
    whitener, kept = _exactly(data, scales, ridge)
    return Conditioning(whitener, largest, 0.0, kept, severe=True)


def _exactly(data: Dataset, scales: Scaling, ridge: Array) -> tuple[Array, Array]:
    products = data.summarise(products_plan(data), "Scaling")
    width = data.design.width
    if not ridge.any():
        # Least squares has the one rule for what is redundant, and a root that survives rounding.
        solution = solve(data, products)
        kept = solution.kept[1:]
        return solution.root[1:, 1:][:, kept] * scales.scale[:, None] * scales.weight**0.5, kept
    offsets = scales.centre - products.shift[:width]
    moments = products.matrix[1 : 1 + width, 1 : 1 + width] / scales.weight
    correlations = (moments - np.outer(offsets, offsets)) / np.outer(scales.scale, scales.scale)
    values, vectors = np.linalg.eigh(correlations + np.diag(ridge))
    whitener = vectors / np.sqrt(np.maximum(values, 1e-13 * max(1.0, values[-1])))
    if np.ptp(ridge):
        # A step applies the penalty weight by weight, so it must be diagonal in these axes too.
        whitener = whitener @ np.linalg.eigh((whitener.T * ridge) @ whitener)[1]
    return whitener, np.ones(width, bool)


def _largest(rows: Array) -> float:
    """The largest eigenvalue of `rows.T @ rows`, by power iteration."""
    vector: Array = np.random.default_rng(0).standard_normal(len(rows.T))
    size = 1.0
    for _ in range(20):
        vector = rows.T @ (rows @ (vector / size))
        size = float(np.linalg.norm(vector)) or 1.0
    return max(1.0, size)


def turned(centre: Array, matrix: Array, batch: Batch) -> Window:
    """A batch whose columns are `(columns - centre) @ matrix`."""
    window = window_of(batch)
    return window._replace(columns=frozen((window.columns - centre) @ matrix))
