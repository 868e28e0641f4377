"""The middle of the sandwich covariance: the variance of the sum of the rows' scores.

A row's score is its columns times its weight and residual. Each function here returns one matrix
for each target, in the coordinates of a `Basis`, where the classical one would be σ² I.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from leastwise.data.dataset import Batch, Dataset
from leastwise.data.folds import Groups
from leastwise.data.subsets import PerRow
from leastwise.data.table import Array
from leastwise.engine.loop import merge
from leastwise.engine.places import place_of
from leastwise.solvers.basis import DECISIVE, Basis, Measured, Tile, crossed, scaled

#: One pass holds at most this many sums of scores: 128 MB. More clusters take more passes.
_BUDGET = 2**24
#: Up to this many rows, the leverages that HC3 finds are kept for the measures of influence.
_KEPT = 2**21
_DOING = "Weighing residuals"


def independent(data: Dataset, basis: Basis) -> tuple[Array, ...]:
    """The sum of the squared scores."""

    def summary_of(tile: Tile) -> tuple[Array, ...]:
        return _squared(tile, tile.residuals.T * np.sqrt(tile.precisions))

    middles = data.summarise(lambda b: _merged(map(summary_of, basis.tiles(b))), _DOING)
    return _turned(basis, middles)


def corrected(
    data: Dataset, basis: Basis, variances: Array
) -> tuple[tuple[Array, ...], int, list[Measured]]:
    """The same with each residual divided by 1 - leverage, which is HC3.

    A row of leverage 1 says nothing of its own variance, and is given the common one. The number
    of such rows is returned too, and what was measured of each batch, unless the rows are many.
    """
    keep = data.rows * basis.targets <= _KEPT and not place_of(data.parts[0])

    def of_tile(tile: Tile) -> tuple[tuple[Array, ...], int, list[Measured]]:
        residuals, leverages, precisions = found = basis.measured(tile)
        sizes = residuals.T * (np.sqrt(precisions) / (1 - np.minimum(leverages, DECISIVE)))
        alone = np.flatnonzero(leverages > DECISIVE)
        sizes[:, alone] = np.sqrt(variances)[:, None]
        return _squared(tile, sizes), len(alone), [found] * keep

    def of_batch(batch: Batch) -> tuple[tuple[Array, ...], int, list[Measured]]:
        middles, alone, found = _merged(map(of_tile, basis.tiles(batch)))
        return middles, alone, [Measured.joined(found)] if keep else []

    middles, alone, found = data.summarise(of_batch, _DOING)
    return _turned(basis, middles), alone, found


def _squared(tile: Tile, sizes: Array) -> tuple[Array, ...]:
    """For each target, the rows' cross-products with the variances `sizes`², at weight 1."""
    if (weights := tile.batch.weights) is not None:
        sizes = sizes * np.sqrt(weights)
    return tuple(crossed(rows := scaled(tile.columns, size), rows) for size in sizes)


def in_order(data: Dataset, basis: Basis, lags: int) -> tuple[Array, ...]:
    """Newey and West's estimate, for rows that are already in the order of time."""

    def summary_of(tile: Tile) -> tuple[_Stretch, ...]:
        return tuple(_Stretch.of(scores, lags) for scores in _scores(tile))

    stretches = data.summarise(lambda b: _merged(map(summary_of, basis.tiles(b))), _DOING)
    return _turned(basis, (stretch.middle for stretch in stretches))


def by_key(
    data: Dataset, basis: Basis, key: PerRow, groups: Groups, lags: int
) -> tuple[Array, ...]:
    """The same, once the scores of each key are summed. With no lags, keys are clusters."""
    count, step = len(groups.keys), max(1, _BUDGET // (basis.width * basis.targets))

    def sums_within(start: int) -> Callable[[Batch], Any]:
        distinct = groups.keys[start : start + step]

        def of_tile(tile: Tile) -> tuple[_Sums, ...]:
            codes = np.searchsorted(distinct, key(tile.batch))
            return tuple(_Sums.of(codes, scores) for scores in _scores(tile))

        def of_batch(batch: Batch) -> Any:
            if count > step:
                keys = key(batch)
                batch = batch.take(np.flatnonzero((keys >= distinct[0]) & (keys <= distinct[-1])))
            each = zip(*map(of_tile, basis.tiles(batch)), strict=True)
            return _Targets(tuple(map(_Sums.joined, each))) if batch.rows else None

        return of_batch

    def stretches(start: int) -> tuple[_Stretch, ...]:
        each = data.summarise(sums_within(start), _DOING).each
        return tuple(_Stretch.of(sums.scores, lags) for sums in each)

    return _turned(basis, (x.middle for x in _merged(map(stretches, range(0, count, step)))))


def rises(data: Dataset, key: PerRow) -> bool:
    """Whether each row's key is greater than the last."""

    def ends(batch: Batch) -> list[tuple[Any, Any, bool]]:
        keys = key(batch)
        return [(keys[0], keys[-1], bool((keys[1:] > keys[:-1]).all()))]

    parts = data.summarise(ends, "Reading")
    return all(part[2] for part in parts) and all(a[1] < b[0] for a, b in pairwise(parts))


def _scores(tile: Tile) -> list[Any]:
    weights = tile.batch.weights
    sizes = tile.residuals.T if weights is None else tile.residuals.T * weights
    return [scaled(tile.columns, size) for size in sizes]


def _merged(summaries: Iterable[Any]) -> Any:
    return reduce(merge, summaries)


def _turned(basis: Basis, middles: Iterable[Array]) -> tuple[Array, ...]:
    return tuple(basis.turned(basis.turned(middle).T) for middle in middles)


def _stacked(pieces: list[Any]) -> Any:
    from scipy import sparse

    return np.vstack(pieces) if isinstance(pieces[0], np.ndarray) else sparse.vstack(pieces, "csr")


@dataclass(frozen=True)
class _Sums:
    """Rising codes, and the sum of the scores for each."""

    codes: Array
    scores: Any

    @staticmethod
    def of(codes: Array, scores: Any) -> "_Sums":
        from scipy import sparse

        distinct, at = np.unique(codes, return_inverse=True)
        members = sparse.csc_array((np.ones(len(at)), at, np.arange(len(at) + 1)))
        return _Sums(
            distinct, (members if isinstance(scores, np.ndarray) else members.tocsr()) @ scores
        )

    @staticmethod
    def joined(each: Iterable["_Sums"]) -> "_Sums":
        codes, scores = zip(*((sums.codes, sums.scores) for sums in each), strict=True)
        return _Sums.of(np.concatenate(codes), _stacked(list(scores)))


@dataclass(frozen=True)
class _Targets:
    each: tuple[_Sums, ...]

    def merge(self, other: "_Targets") -> "_Targets":
        return _Targets(tuple(map(_Sums.joined, zip(self.each, other.each, strict=True))))


@dataclass(frozen=True)
class _Stretch:
    """The estimate for a stretch of time alone, and the scores that reach beyond its two ends."""

    middle: Array
    head: Any
    tail: Any
    lags: int

    @staticmethod
    def of(scores: Any, lags: int) -> "_Stretch":
        return _Stretch(_bartlett(scores, lags), _head(scores, lags), _tail(scores, lags), lags)

    def merge(self, later: "_Stretch") -> "_Stretch":
        lags, middle = self.lags, self.middle + later.middle
        if lags:
            middle += _bartlett(_stacked([self.tail, later.head]), lags)
            middle -= _bartlett(self.tail, lags) + _bartlett(later.head, lags)
        head, tail = _stacked([self.head, later.head]), _stacked([self.tail, later.tail])
        return _Stretch(middle, _head(head, lags), _tail(tail, lags), lags)


def _head(scores: Any, lags: int) -> Any:
    return scores[:lags].copy()


def _tail(scores: Any, lags: int) -> Any:
    return scores[max(0, scores.shape[0] - lags) :].copy()


def _bartlett(scores: Any, lags: int) -> Array:
    """The products of all pairs of scores, weighted by 1 - distance / (lags + 1).

    That weight is the share of the windows of lags + 1 rows over one that also hold the other. So
    one product of the windows' sums does the work of one for each lag.
    """
    if not lags:
        return crossed(scores, scores)
    rows = scores.shape[0]
    if isinstance(scores, np.ndarray):
        windows = np.zeros((rows + lags, scores.shape[1]))
        windows[:rows] = scores
        windows[lags + 1 :] -= scores[:-1]
        np.cumsum(windows, axis=0, out=windows)
    else:
        from scipy import sparse

        offsets, shape = range(-lags, 1), (rows + lags, rows)
        windows = sparse.diags_array(np.ones(lags + 1), offsets=offsets, shape=shape) @ scores
    return crossed(windows, windows) / (lags + 1)
