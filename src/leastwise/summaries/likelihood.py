"""The log loss of linear scores, with its derivatives, as sums over a tile of rows."""

from itertools import combinations
from typing import Any

import numpy as np

from leastwise.data.encoding import tile_rows
from leastwise.data.table import Array, read_only
from leastwise.losses import logistic, softmax
from leastwise.summaries.tiles import Tile


def census(tile: Tile, classes: int) -> tuple[Array, Array]:
    """Z' W Z, and each class's weighted sum of the rows of Z."""
    return tile.products(), tile.sums((np.arange(classes)[:, None] == tile.target).astype(float))


def _binary(tile: Tile, coefficients: Array) -> tuple[Array, Array]:
    """The rows' losses, slopes and curvatures, and the gradient."""
    actual = tile.target.astype(float)
    if not tile.large:
        raw = tile.scores(coefficients)[0]
        figures = np.array([logistic.value(actual, raw), *logistic.derivatives(actual, raw)])
        return figures, tile.sums(figures[1:2])
    from leastwise.summaries.likelihood_kernels import binary_rows, binary_sweep

    figures = np.empty((3, len(actual)))
    if not (tile.swept and tile.dense.flags.c_contiguous):
        binary_rows(actual, tile.scores(coefficients)[0], *figures)
        return figures, tile.sums(figures[1:2])
    shift = np.zeros(tile.dense.shape[1]) if tile.shift is None else tile.shift
    weights = np.ones(len(actual)) if tile.weights is None else tile.weights.copy()
    rows = read_only(tile.dense), shift, actual, weights
    return figures, binary_sweep(*rows, coefficients[0], figures)[None]


def binary_sums(tile: Tile, coefficients: Array, with_hessian: bool) -> tuple[Any, ...]:
    """The loss, the worst loss, the gradient and perhaps the Hessian, for one score."""
    (losses, _, curvatures), gradient = _binary(tile, coefficients)
    return *tile.loss(losses), gradient, tile.products(curvatures) if with_hessian else None


def binary_errors(tile: Tile, coefficients: Array) -> Array:
    """The sums of log loss, wrong decisions and Brier score. A slope is chance less actual."""
    (losses, slopes, _), _ = _binary(tile, coefficients)
    wrong = (slopes > 0.5) | (slopes <= -0.5)
    return np.array([tile.loss(values)[0] for values in (losses, wrong, slopes * slopes)])


def softmax_sums(
    tile: Tile, coefficients: Array, with_hessian: bool, reference: bool
) -> tuple[Any, ...]:
    """The same for a score for each class, or with a `reference` each but the first."""
    raw = tile.scores(coefficients)
    raw = np.vstack([np.zeros(raw.shape[1]), raw]) if reference else raw
    chances = raw
    if tile.large:
        from leastwise.summaries.likelihood_kernels import softmax_rows

        losses = softmax_rows(tile.target, raw)
    else:
        losses = softmax.value(tile.target, raw)
        softmax.probabilities(raw, chances)
    hessian = _softmax_hessian(tile, chances, reference) if with_hessian else None
    # One minus the actual class's probability, with all its digits.
    chances[tile.target, np.arange(len(losses))] = np.expm1(-losses)
    return *tile.loss(losses), tile.sums(chances[reference:]), hessian


def _softmax_hessian(tile: Tile, chances: Array, reference: bool) -> Array:
    """Each pair of classes adds its products to two diagonal blocks, so that nothing cancels."""
    count, size = len(chances), len(tile.order)
    blocks = np.zeros((count, size, count, size))
    if tile.sparse is None and count > (6 if tile.swept else 3):
        # All pairs in one product, which BLAS does far faster.
        z = np.ones((size, len(tile.target)))
        z[1:] = (tile.dense if tile.shift is None else tile.dense - tile.shift).T
        z *= 1 if tile.weights is None else np.sqrt(tile.weights)
        flat, step = blocks.reshape(count * size, -1), tile_rows(count * size)
        for at in range(0, z.shape[1], step):
            spread = (chances[:, None, at : at + step] * z[:, at : at + step]).reshape(
                len(flat), -1
            )
            flat -= spread @ spread.T
    else:
        for k, other in combinations(range(count), 2):
            blocks[k, :, other] = blocks[other, :, k] = -tile.products(chances[k] * chances[other])
    for k in range(count):
        blocks[k, :, k] = 0
        blocks[k, :, k] = -blocks[k].sum(axis=1)
    return blocks[reference:, :, reference:].reshape((count - reference) * size, -1)


def firth_sums(tile: Tile, coefficients: Array, root: Array) -> Array:
    """The gradient of minus half the log determinant of the information, `inv(root @ root.T)`."""
    raw = tile.scores(coefficients)[0]
    excess, curvature = logistic.derivatives(0.5, raw)
    groups = (tile.scores(root.T[at : at + 64]) for at in range(0, len(root), 64))
    spread = sum(np.einsum("ij,ij->j", group, group) for group in groups)
    return tile.sums((excess * curvature * spread)[None])
