"""A dataset's rows as tiles of a matrix, for solvers that pass over them many times.

Coefficients have a row for each score, and a column for the intercept and each shifted column.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np

from leastwise.data.dataset import Batch, Dataset
from leastwise.data.encoding import in_place, indicators, shifted, tile_rows
from leastwise.data.subsets import PerRow
from leastwise.data.table import Array
from leastwise.engine.loop import merge
from leastwise.summaries.swept import NARROW

Summary = TypeVar("Summary")
#: A table of one part is encoded only once, if it comes to no more values than this: 64 MB.
_HELD = 2**23
_SPARSE_TILE = 2**15
#: With so many scores, kernels earn back the time that they take to load, at any width.
_LARGE = 400_000


class Tile(NamedTuple):
    """Some rows of Z = [1, dense - shift, sparse], with their classes and weights.

    Z is never formed. `order` gives each of its columns' place among the coefficients. A
    `large` job is worth loading kernels for.
    """

    dense: Array
    shift: Array | None
    sparse: Any
    order: Array
    target: Array
    weights: Array | None
    large: bool

    def scores(self, coefficients: Array) -> Array:
        """`coefficients @ Z.T`."""
        ordered, stop = coefficients[:, self.order], 1 + self.dense.shape[1]
        slopes, offset = ordered[:, 1:stop], ordered[:, 0]
        raw: Array = slopes @ self.dense.T
        raw += (offset if self.shift is None else offset - slopes @ self.shift)[:, None]
        if self.sparse is not None:
            raw += (self.sparse @ ordered[:, stop:].T).T
        return raw

    def sums(self, values: Array) -> Array:
        """`values @ Z`, weighted."""
        values = values if self.weights is None else values * self.weights
        totals, dense = values.sum(axis=1, keepdims=True), _product(values, self.dense)
        parts = [totals, dense if self.shift is None else dense - totals * self.shift]
        if self.sparse is not None:
            parts.append((self.sparse.T @ values.T).T)
        found = np.empty((len(values), len(self.order)))
        found[:, self.order] = np.hstack(parts)
        return found

    @property
    def swept(self) -> bool:
        """Whether `products` takes one compiled sweep."""
        return self.large and self.sparse is None and self.dense.shape[1] <= NARROW

    def products(self, curvature: Array | None = None) -> Array:
        """`Z' diag(curvature) Z`, weighted."""
        factors = [x for x in (curvature, self.weights) if x is not None]
        roots = np.sqrt(reduce(np.multiply, factors)) if factors else np.ones(len(self.target))
        if self.swept:
            from leastwise.summaries import gathering, narrow

            shift = np.zeros(self.dense.shape[1]) if self.shift is None else self.shift
            return np.asarray(
                narrow.products(gathering.rows_of([self.dense], shift, None, roots))[0]
            )
        z = self.dense if self.shift is None else self.dense - self.shift
        if factors:
            z = np.multiply(z, roots[:, None], out=None if z is self.dense else z)
        stop, out = 1 + z.shape[1], np.empty((len(self.order), len(self.order)))
        out[0, 0], out[0, 1:stop], out[1:stop, 1:stop] = roots @ roots, _product(roots, z), z.T @ z
        out[1:stop, 0] = out[0, 1:stop]
        if self.sparse is None:
            return out
        ones = self.sparse.multiply(roots[:, None]).tocsr()
        out[stop:, 0], out[stop:, 1:stop] = ones.T @ roots, ones.T @ z
        out[:stop, stop:], out[stop:, stop:] = out[stop:, :stop].T, (ones.T @ ones).toarray()
        back = np.argsort(self.order)
        return out[np.ix_(back, back)]

    def loss(self, values: Array) -> tuple[float, "Worst"]:
        total = values.sum() if self.weights is None else self.weights @ values
        return float(total), Worst(float(values.max(initial=0)))


def _product(left: Array, right: Array) -> Array:
    # With few outputs `@` holds the GIL, but `dot` would copy a view with gaps.
    product: Array = np.dot(left, right) if right.flags.forc else left @ right
    return product


class Worst(NamedTuple):
    """The largest loss of any row."""

    loss: float

    def merge(self, other: "Worst") -> "Worst":
        return max(self, other)


class _Encoder(NamedTuple):
    shift: Array
    keep: PerRow | None
    codes: Array | None
    rotation: Array | None
    large: bool

    def tiles(self, batch: Batch) -> Iterator[Tile]:
        if self.keep is not None:
            batch = batch.take(np.flatnonzero(self.keep(batch)))
        if self.codes is not None:
            batch = batch.take(np.flatnonzero(self.codes[batch.target] >= 0))
        design, target, weights = batch.design, batch.target, batch.weights
        target = target if self.codes is None else self.codes[target]
        places = np.arange(1 + design.width)
        coded = (places[1:][placed.span] for placed in design.coded)
        order = np.concatenate([[0], 1 + design.dense, *coded])
        sparse = design.coded and self.rotation is None
        step = _SPARSE_TILE if sparse else tile_rows(design.width // 4)
        for start in range(0, max(batch.rows, 1), step):
            span = slice(start, start + step)
            block, rest = batch.take(span).block, (target[span], _part(weights, span), self.large)
            view = in_place(design, block) if design.near_zero and self.rotation is None else None
            if view is not None:
                yield Tile(view, self.shift if self.shift.any() else None, None, order, *rest)
                continue
            dense = shifted(design, block, self.shift[design.dense])
            tile = Tile(
                dense, None, indicators(design, block) if design.coded else None, order, *rest
            )
            if self.rotation is not None:
                tile = Tile(tile.scores(self.rotation.T[1:]).T, None, None, places, *rest)
            yield tile


def _part(values: Array | None, span: slice) -> Array | None:
    return None if values is None else values[span]


@dataclass(frozen=True, eq=False)
class Tiles:
    """The rows of a dataset for which `keep` is true.

    `codes` renumbers the classes, and leaves out those at -1. With a `rotation`, whose first column
    keeps the intercept as it is, Z is `Z @ rotation`.
    """

    data: Dataset
    shift: Array
    keep: PerRow | None = None
    codes: Array | None = None
    rotation: Array | None = None

    @property
    def _encoder(self) -> _Encoder:
        data = self.data
        large = data.scope.large or data.rows * (len(data.design.classes) - 1) >= _LARGE
        return _Encoder(self.shift, self.keep, self.codes, self.rotation, large)

    @cached_property
    def _held(self) -> list[Tile] | None:
        data = self.data
        if len(data.parts) > 1 or data.rows * data.design.width > _HELD:
            return None
        return list(self._encoder.tiles(next(data.batches())))

    def summarise(self, summary_of: Callable[[Tile], Summary]) -> Summary:
        """The merged summaries of all tiles, some of which may be empty."""

        def merged(tiles: Iterable[Tile]) -> Any:
            return reduce(merge, map(summary_of, tiles))

        encoder = self._encoder
        found: Summary = (
            self.data.summarise(lambda batch: merged(encoder.tiles(batch)))
            if self._held is None
            else merged(self._held)
        )
        return found
