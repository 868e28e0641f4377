"""How nearly a few columns determine a target, and whether that is too good to be true."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from leastwise.data.table import Array

#: The share of the target's variance below which what is left is rounding.
EXACT = 1e-12
#: By the size of a set: what it may leave if it makes useful columns useless, and if it does not.
_SUSPICIOUS = {1: (0.02, 1e-3), 2: (0.005, 1e-4), 3: (0.002, 1e-4)}


class Giveaway(NamedTuple):
    """Some columns, and the share of the target's variation that they leave."""

    names: tuple[str, ...]
    unexplained: float


def by_classes(values: Array, classes: Array) -> float:
    """How often neighbours in a column differ in class, as a share of what chance would give.

    Integers are a category's codes, whose only neighbours are rows of the same level.
    """
    counts, rows = np.bincount(classes), len(classes)
    # Ties must not stay in the table's order, which may be by class.
    order = np.lexsort((np.random.default_rng(0).permutation(rows), values))
    changed, tied = np.diff(classes[order]) != 0, np.diff(values[order]) == 0
    if values.dtype.kind == "f":
        pairs, needed = rows - 1, np.count_nonzero(counts) - 1
        changes = max(np.count_nonzero(changed) - needed, np.count_nonzero(changed & tied))
    else:
        pairs, changes = int(tied.sum()), np.count_nonzero(changed & tied)
    expected = pairs * (1 - np.sum((counts / rows) ** 2))
    return float(changes / expected) if expected >= 9 else 1.0


def by_levels(codes: Array, actual: Array) -> float:
    """The variance within a category's levels, as a share of the whole."""
    _, codes, counts = np.unique(codes, return_inverse=True, return_counts=True)
    centred, freedom = actual - actual.mean(), len(actual) - len(counts)
    within = centred - (np.bincount(codes, centred) / counts)[codes]
    return float(within @ within / freedom / centred.var(ddof=1)) if freedom >= 8 else 1.0


def by_sum(
    columns: Mapping[str, Array], actual: Array, others: int, most: int = 6
) -> Giveaway | None:
    """The smallest set whose weighted sum gives the target away. `others` counts columns unseen.

    A close fit alone is no leak. It takes an exact one, or one that leaves the rest of the columns
    with nothing to add: far closer than measurements are, or close although they too could predict.
    """
    if not columns:
        return None
    names, x, y = list(columns), _unit(np.array(list(columns.values()))), _unit(actual)
    rows, most = len(y), min(most, len(y) - 8)
    roomy = len(x) + 10 <= rows and len(x) <= 500
    products = x @ x.T if roomy else None
    sets = list(_forward(x, y, most))
    if products is not None and len(sets) > 1:
        # Two columns may give the target by their difference, though neither is like it.
        inverse = np.linalg.inv(products + 1e-13 * np.eye(len(x)))
        needed = np.argsort(-((inverse @ (x @ y)) ** 2) / inverse.diagonal()).tolist()
        sets += [needed[:size] for size in range(2, min(most, len(x)) + 1)]
    fits = [(chosen, _residuals(x[chosen], y)) for chosen in sets]
    fits.sort(key=lambda fit: (fit[1] @ fit[1] > EXACT, len(fit[0]), fit[1] @ fit[1]))
    for chosen, residuals in fits:
        size, squares = len(chosen), float(residuals @ residuals)
        left = squares * (rows - 1) / (rows - 1 - size)
        found = Giveaway(tuple(names[at] for at in sorted(chosen)), left)
        if left <= EXACT:
            return found
        displacing, alone = _SUSPICIOUS.get(size, (0, 0))
        # One wild row, or one lucky column of thousands, can make any fit look close.
        typical = np.median(np.abs(residuals - np.median(residuals))) ** 2
        if (
            left > displacing
            or size == len(x) + others
            or typical > 3 * displacing * np.median(np.abs(y - np.median(y))) ** 2
            or (rows - size - 1) / 2 * math.log(1 / left) < size * math.log(len(x)) + 10
        ):
            continue
        if products is None:
            if left <= alone:
                return found
            continue
        rest = np.delete(np.arange(len(x)), chosen)
        idle = _left(products, x @ y, np.arange(len(x)), rows) > 0.3 * left
        displaced = _left(products, x @ y, rest, rows) < min(0.9, 1 - 15 / rows)
        if idle and (left <= alone or displaced):
            return found
    return None


def _unit(values: Array) -> Array:
    """Centred, and of length 1 along the last axis."""
    centred = values - values.mean(axis=-1, keepdims=True)
    centred /= np.abs(centred).max(axis=-1, keepdims=True)
    unit: Array = centred / np.linalg.norm(centred, axis=-1, keepdims=True)
    return unit


def _forward(x: Array, y: Array, most: int) -> Iterator[list[int]]:
    """Ever larger sets, each with the column that then explains most."""
    chosen: list[int] = []
    basis, lengths = np.empty((0, len(y))), np.ones(len(x))
    for _ in range(min(most, len(x))):
        gains = np.where(lengths > 1e-10, (x @ y) ** 2 / np.maximum(lengths, 1e-10), 0)
        if not gains.max() > 1e-20:
            return
        chosen = [*chosen, int(gains.argmax())]
        yield chosen
        direction = x[chosen[-1]] - (basis @ x[chosen[-1]]) @ basis
        direction /= np.linalg.norm(direction)
        basis, y = np.vstack([basis, direction]), y - (direction @ y) * direction
        lengths -= (x @ direction) ** 2


def _residuals(x: Array, y: Array) -> Array:
    residuals: Array = y - np.linalg.lstsq(x @ x.T, x @ y)[0] @ x
    return residuals


def _left(products: Array, alike: Array, chosen: Array, rows: int) -> float:
    """The share of the variance that some columns leave, allowing for their number."""
    slopes = np.linalg.solve(
        products[np.ix_(chosen, chosen)] + 1e-13 * np.eye(len(chosen)), alike[chosen]
    )
    return float(1 - slopes @ alike[chosen]) * (rows - 1) / (rows - 1 - len(chosen))
