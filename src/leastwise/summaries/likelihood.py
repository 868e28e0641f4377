"""The log loss of linear scores, with its derivatives, as sums over a tile of rows."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from leastwise.data.encoding import tile_rows
from leastwise.data.table import Array
from leastwise.losses import logistic
from leastwise.summaries.tiles import Panel, Tile

#: A chance is never further below the likeliest, in log odds. Subnormal numbers are slow.
NEGLIGIBLE = -150.0


class Worst(NamedTuple):
    """The largest loss of any row."""

    loss: float

    def merge(self, other: "Worst") -> "Worst":
        return max(self, other)


def errors(tile: Tile | Panel, coefficients: Array, classes: int) -> Array:
    """The sums of `CLASS_METRICS`."""
    if isinstance(tile, Panel):
        return np.asarray(_swept(tile, coefficients, classes, False)[0])
    raw, actual = _scores(tile, coefficients, classes), tile.target
    wrong = raw.argmax(axis=0) != actual
    losses, slopes, _ = _of_scores(actual, raw, False)
    brier = np.einsum("ij,ij->j", slopes, slopes) / (1 if classes > 2 else 2)
    return np.array([_total(tile, values) for values in (losses, wrong, brier)])


def sums(tile: Tile | Panel, coefficients: Array, classes: int, curved: bool) -> tuple[Any, ...]:
    """The loss, the worst loss, the gradient and, if `curved`, the `pairs`.

    There is a score for each class, or for each but the first. The pairs are `Z' diag(p q) Z`, for
    the chances p and q of each two classes.
    """
    if isinstance(tile, Panel):
        totals, worst, gradient, pairs = _swept(tile, coefficients, classes, curved)
        return totals[0], Worst(worst), gradient, pairs
    losses, slopes, chances = _of_scores(tile.target, _scores(tile, coefficients, classes), curved)
    return (
        _total(tile, losses),
        Worst(float(losses.max(initial=0))),
        tile.sums(slopes[classes - len(coefficients) :]),
        None if chances is None else _pairs(tile, chances),
    )


def _swept(*job: Any) -> tuple[Any, ...]:
    from leastwise.summaries.likelihood_kernels import sweep

    return sweep(*job)


def _total(tile: Tile, values: Array) -> float:
    return float(values.sum() if tile.weights is None else tile.weights @ values)


def _scores(tile: Tile, coefficients: Array, classes: int) -> Array:
    raw = np.zeros((classes, len(tile.target)))
    raw[classes - len(coefficients) :] = tile.scores(coefficients)
    return raw


def _of_scores(actual: Array, raw: Array, with_chances: bool) -> tuple[Array, Array, Array | None]:
    """The rows' losses, their slopes in the place of the scores, and perhaps their chances."""
    flat, at = raw.reshape(-1), actual * len(actual) + np.arange(len(actual))
    raw -= raw.max(axis=0)
    behind = flat[at]
    np.exp(np.maximum(raw, NEGLIGIBLE, out=raw), out=raw)
    total = raw.sum(axis=0)
    chances = raw / total if with_chances else None
    # The actual class's share is kept apart, so that one minus its chance has all its digits.
    own, flat[at] = flat[at], 0
    rest = raw.sum(axis=0)
    flat[at] = -rest
    raw /= total
    return np.log1p(rest + (own - 1)) - behind, raw, chances


def _pairs(tile: Tile, chances: Array) -> Array:
    count, size = len(chances), len(tile.order)
    if tile.sparse is not None or count <= 3:
        return np.array([tile.products(p * q) for p, q in combinations(chances, 2)])
    # All pairs in one product, which BLAS does far faster.
    z = np.ones((size, len(tile.target)))
    z[1:] = tile.centred().T
    z *= 1 if tile.weights is None else np.sqrt(tile.weights)
    flat, step = np.zeros((count * size,) * 2), tile_rows(count * size)
    for at in range(0, z.shape[1], step):
        spread = (chances[:, None, at : at + step] * z[:, at : at + step]).reshape(len(flat), -1)
        flat += spread @ spread.T
    first, second = np.triu_indices(count, 1)
    return flat.reshape(count, size, count, size)[first, :, second]


def hessian_of(pairs: Array, classes: int, scores: int) -> Array:
    """The Hessian for the last `scores`. Each pair adds to two diagonal blocks: none cancels."""
    if scores == 1:
        return np.asarray(pairs[0])
    size, (first, second) = pairs.shape[1], np.triu_indices(classes, 1)
    blocks, every = np.zeros((classes, size, classes, size)), np.arange(classes)
    blocks[first, :, second] = blocks[second, :, first] = -pairs
    blocks[every, :, every] = -blocks.sum(axis=2)
    return blocks[-scores:, :, -scores:].reshape(scores * size, -1)


def outline(tile: Tile, classes: int) -> tuple[Array, Array]:
    """The diagonal of `Z' W Z`, and each class's weighted sum of the rows of Z."""
    sums, z = tile.sums(1.0 * (np.arange(classes)[:, None] == tile.target)), tile.centred()
    # A one is its own square.
    squares, weighted = sums.sum(axis=0), z if tile.weights is None else z * tile.weights[:, None]
    squares[tile.order[1 : 1 + z.shape[1]]] = np.einsum("ij,ij->j", weighted, z)
    return squares, sums


def firth_sums(tile: Tile, coefficients: Array, root: Array) -> Array:
    """The gradient of minus half the log determinant of the information, `inv(root @ root.T)`."""
    raw = tile.scores(coefficients)[0]
    excess, curvature = logistic.derivatives(0.5, raw)
    groups = (tile.scores(root.T[at : at + 64]) for at in range(0, len(root), 64))
    spread = sum(np.einsum("ij,ij->j", group, group) for group in groups)
    return tile.sums((excess * curvature * spread)[None])
