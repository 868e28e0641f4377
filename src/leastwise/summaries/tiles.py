"""A dataset's rows as tiles of a matrix, for solvers that pass over them many times.

Coefficients have a row for each score, and a column for the intercept and each shifted column.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np

from leastwise.data.dataset import Batch, Dataset
from leastwise.data.design import Design
from leastwise.data.encoding import in_place, indicators, shifted, tile_rows
from leastwise.data.feed import BUDGET
from leastwise.data.subsets import PerRow
from leastwise.data.table import Array, Table
from leastwise.engine.loop import merge, summarise
from leastwise.engine.places import place_of
from leastwise.summaries.swept import pieces_of

Summary = TypeVar("Summary")
_SPARSE_TILE = 2**15
#: A sweep is for up to so many columns and classes. Beyond them BLAS is as fast.
NARROW, _FEW = 128, 64
#: From so many products in a pass, in memory and in files, the sweep is worth loading.
_LARGE = 2**18, 2**23


def sweeps(design: Design, table: Table) -> bool:
    """Whether a job is one for the sweep. Size alone decides, so a repeated call rounds alike."""
    scores = len(design.classes) - 1
    large = table.rows * (1 + design.width) * scores >= _LARGE[bool(table.sources)]
    return large and 0 < design.width <= NARROW and scores < _FEW and not design.coded


class Panel(NamedTuple):
    """Some rows of Z = [1, pieces - shift] as they lie, with their classes and weights."""

    pieces: list[Array]
    positions: Array | None
    shift: Array
    target: Array
    weights: Array | None


class Tile(NamedTuple):
    """Some rows of Z = [1, dense - shift, sparse], with their classes and weights.

    Z is never formed. `order` gives each of its columns' place among the coefficients.
    """

    dense: Array
    shift: Array | None
    sparse: Any
    order: Array
    target: Array
    weights: Array | None

    def centred(self) -> Array:
        return self.dense if self.shift is None else self.dense - self.shift

    def scores(self, coefficients: Array) -> Array:
        """`coefficients @ Z.T`."""
        ordered = coefficients if self.sparse is None else coefficients[:, self.order]
        stop = 1 + self.dense.shape[1]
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
        if self.sparse is None:
            return np.concatenate(parts, axis=1)
        found = np.empty((len(values), len(self.order)))
        found[:, self.order] = np.hstack([*parts, (self.sparse.T @ values.T).T])
        return found

    def products(self, curvature: Array) -> Array:
        """`Z' diag(curvature) Z`, weighted."""
        roots, z = (
            np.sqrt(curvature * (1 if self.weights is None else self.weights)),
            self.centred(),
        )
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


def _product(left: Array, right: Array) -> Array:
    # With few outputs `@` holds the GIL, but `dot` would copy a view with gaps.
    product: Array = np.dot(left, right) if right.flags.forc else left @ right
    return product


class _Encoder(NamedTuple):
    shift: Array
    keep: PerRow | None
    codes: Array | None
    rotation: Array | None
    swept: bool

    def tiles(self, batch: Batch) -> Iterator[Any]:
        if self.keep is not None:
            batch = batch.take(np.flatnonzero(self.keep(batch)))
        if self.codes is not None:
            batch = batch.take(np.flatnonzero(self.codes[batch.target] >= 0))
        target, weights = batch.target, batch.weights
        target = target if self.codes is None else self.codes[target]

        def rest(span: slice) -> tuple[Array, Array | None]:
            return target[span], None if weights is None else weights[span]

        if not self.swept or not batch.rows:
            return self._matrices(batch, rest)
        from leastwise.summaries.gathering import readable

        each = pieces_of(batch, False)
        return (Panel(readable(x), at, self.shift, *rest(span)) for span, x, at in each)

    def _matrices(self, batch: Batch, rest: Callable[[slice], Any]) -> Iterator[Tile]:
        design, places = batch.design, np.arange(1 + batch.design.width)
        coded = (places[1:][placed.span] for placed in design.coded)
        order = np.concatenate([[0], 1 + design.dense, *coded])
        sparse = design.coded and self.rotation is None
        step = _SPARSE_TILE if sparse else tile_rows(design.width // 4)
        for start in range(0, max(batch.rows, 1), step):
            span = slice(start, start + step)
            block = batch.take(span).block
            view = in_place(design, block) if design.near_zero and self.rotation is None else None
            if view is not None:
                yield Tile(view, self.shift if self.shift.any() else None, None, order, *rest(span))
                continue
            ones = indicators(design, block) if design.coded else None
            dense = shifted(design, block, self.shift[design.dense])
            tile = Tile(dense, None, ones, order, *rest(span))
            if self.rotation is not None:
                tile = Tile(tile.scores(self.rotation.T[1:]).T, None, None, places, *rest(span))
            yield tile


class _Held(NamedTuple):
    rows: int
    tiles: list[Any]


@dataclass(frozen=True, eq=False)
class Tiles:
    """The rows of a dataset for which `keep` is true. They are encoded once, if they are not many.

    `codes` renumbers the classes, and leaves out those at -1. With a `rotation`, whose first column
    keeps the intercept as it is, Z is `Z @ rotation`. Unless they are to be `matrices`, the tiles
    of a large job are panels.
    """

    data: Dataset
    shift: Array
    keep: PerRow | None = None
    codes: Array | None = None
    rotation: Array | None = None
    matrices: bool = False

    @property
    def _encoder(self) -> _Encoder:
        data, plain = self.data, self.rotation is None and not self.matrices
        swept = plain and sweeps(data.design, data.problem.table)
        return _Encoder(self.shift, self.keep, self.codes, self.rotation, swept)

    @cached_property
    def _held(self) -> list[_Held] | None:
        data, encoder = self.data, self._encoder
        # Several subsets are as a rule held at once.
        budget = BUDGET // (4 if self.keep else 2)
        if place_of(data.parts[0]) or data.rows * (data.design.width + 2) > budget:
            return None
        return data.summarise(lambda batch: [_Held(batch.rows, list(encoder.tiles(batch)))])

    def summarise(self, summary_of: Callable[[Any], Summary]) -> Summary:
        """The merged summaries of all tiles, some of which may be empty."""

        def merged(tiles: Iterable[Any]) -> Summary:
            found: Summary = reduce(merge, map(summary_of, tiles))
            return found

        encoder = self._encoder
        if self._held is None:
            return self.data.summarise(lambda batch: merged(encoder.tiles(batch)))
        return summarise(self._held, lambda held: merged(held.tiles), "Fitting")
