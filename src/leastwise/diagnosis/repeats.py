"""Rows that are copies of others, told from those that agree by chance, and folds for them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from operator import iadd
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from leastwise.data.dataset import Batch, Dataset
from leastwise.data.folds import Folds, Groups, grouped, keys, remembered
from leastwise.data.selection import positions, select
from leastwise.data.subsets import PerRow
from leastwise.data.table import Array, Block
from leastwise.diagnosis.excerpt import excerpt
from leastwise.validation.losses import Units
from leastwise.validation.plan import Plan

_WHAT = "repeated rows"
#: Fewer copies than this share of the rows change no figure that matters.
_MATERIAL = 0.02
#: Of a larger table, a sample of the distinct rows is examined, each with all its copies.
_MOST_ROWS, _MOST_VALUES = 50_000, 500_000
_GLANCE, _BUCKETS = 1_000, 4_096


class Repeats(NamedTuple):
    """How many rows repeat an earlier one, whether that is `estimated`, and one such pair."""

    rows: int
    estimated: bool
    pair: tuple[int, int]


_known: WeakKeyDictionary[Dataset, Repeats | None] = WeakKeyDictionary()


def repeats(data: Dataset) -> Repeats | None:
    """The copies among the rows, where they are many, and many more than chance would make."""
    if data not in _known:
        _known[data] = _count(data) if data.design.columns else None
    return _known[data]


def folds_for_repeats(data: Dataset, plan: Plan) -> Plan | None:
    """Shuffled folds made anew, so that no row is validated by a model that saw its copy."""
    if plan.at_random != "rows" or not _enough(data, count := plan.rounds[0].count):
        return None
    key = remembered(data)(_row_key(_names(data)))
    if data.rows > _MOST_ROWS:
        units = Units(lambda batch: (key(batch) % _BUCKETS).astype(np.intp), _BUCKETS)
    else:
        groups = Groups.of(data, key)
        units = Units.among(groups)
    rounds = (_folds(data, key, count, stream) for stream in range(len(plan.rounds)))
    return replace(plan, rounds=tuple(rounds), units=units)


def depth_of_copies(data: Dataset, stream: int) -> PerRow | None:
    """A random place from 0 to 1 that each row shares with its copies, if there are copies."""
    return _folds(data, _row_key(_names(data)), 2, stream).depth if _enough(data, 10) else None


def _enough(data: Dataset, distinct: int) -> bool:
    """Whether there are copies, and this many distinct rows to split."""
    found = repeats(data)
    return found is not None and data.rows - found.rows >= distinct


def _folds(data: Dataset, key: PerRow, count: int, stream: int) -> Folds:
    seed = data.problem.seed
    if data.rows > _MOST_ROWS:
        return _scattered(key, count, seed, stream)
    return replace(grouped(Groups.of(data, key), _WHAT, count, seed, stream), at_random="copies")


def _scattered(key: PerRow, count: int, seed: int, stream: int) -> Folds:
    """Folds that follow from a row's values alone, so that no list of the groups is held."""
    salt = np.random.default_rng([seed, stream]).integers(2**63, dtype=np.uint64)

    def place(batch: Batch) -> Array:
        places: Array = (_mixed(key(batch) + salt) >> 11) * (count / 2**53)
        return places

    return Folds(
        f"{count} folds that keep {_WHAT} together",
        lambda batch: np.minimum(place(batch).astype(np.intp), count - 1),
        lambda batch: place(batch) % 1,
        ~np.eye(count, dtype=bool),
        "copies",
    )


def _names(data: Dataset) -> list[str]:
    """The predictors, then the targets."""
    return [*data.design.columns, *data.design.target_columns]


def _mixed(bits: Array) -> Array:
    for shift, odd in ((32, 0x9E3779B97F4A7C15), (29, 0xD6E8FEB86659FD93)):
        bits = (bits ^ (bits >> shift)) * np.uint64(odd)
    return np.asarray(bits ^ (bits >> 32))


def _hashes(block: Block, names: Sequence[str]) -> Iterator[Array]:
    """A hash of each cell, column by column. Their sum is a row's hash."""
    odd = _mixed(np.arange(1, len(names) + 1, dtype=np.uint64)) | 1
    for name, factor in zip(names, odd, strict=True):
        cells = np.add(keys(block, name), 0.0, dtype=float)  # which makes -0 into 0
        cells[cells != cells] = np.nan
        bits = cells.view(np.uint64)
        # A round number differs from others in its high bits alone, which a product would lose.
        bits ^= bits >> 37
        bits *= factor
        yield bits


def _row_key(names: Sequence[str]) -> PerRow:
    return lambda batch: _mixed(reduce(iadd, _hashes(batch.block, names)))


def _pairs(hashes: Array, copies: Array | None = None) -> float:
    """How many pairs of rows agree, where each hash stands for some `copies`."""
    sizes = np.bincount(np.unique(hashes, return_inverse=True)[1], copies)
    return float(sizes @ (sizes - 1.0)) / 2


def _agreement(hashes: Array, copies: Array | None = None) -> float:
    """The chance that two rows agree."""
    rows = len(hashes) if copies is None else float(copies.sum())
    return _pairs(hashes, copies) / max(rows * (rows - 1) / 2, 1)


def _telling(data: Dataset, names: list[str]) -> list[str]:
    """The most varied columns: enough of them that rows which agree in these are likely copies."""
    cells = _hashes(excerpt(data, _GLANCE).block, names)
    chances = np.array([max(_agreement(column), 1 / _GLANCE) for column in cells])
    order = np.argsort(chances, kind="stable")
    return [names[at] for at in order[: 1 + np.count_nonzero(np.cumprod(chances[order]) > 2e-9)]]


def _count(data: Dataset) -> Repeats | None:
    names = _names(data)
    share = min(1, max(5_000, min(_MOST_ROWS, _MOST_VALUES // len(names))) / data.rows)
    sieve = _row_key(_telling(data, names)) if share < 1 else None

    def distinct(batch: Batch) -> tuple[list[Array], ...]:
        block = batch.block
        if sieve:
            block = select(block, np.flatnonzero(sieve(batch) < share * 2**64))
        cells = np.array(list(_hashes(block, names)))
        hashes = cells.sum(axis=0)
        _, first, copies = np.unique(hashes, return_index=True, return_counts=True)
        last = np.argsort(hashes, kind="stable")[np.cumsum(copies) - 1]
        return [cells.T[first]], [copies], [positions(block)[first]], [positions(block)[last]]

    cells, copies, firsts, lasts = map(np.concatenate, data.summarise(distinct, "Checking"))
    _, first, codes = np.unique(cells.sum(axis=1), return_index=True, return_inverse=True)
    cells, copies = cells[first], np.bincount(codes, copies)
    extra = copies.sum() - len(copies)
    if extra < max(3, _MATERIAL * copies.sum()):
        return None
    pairs = float(copies @ (copies - 1)) / 2
    # The repeats of a lone predictor would excuse themselves, so it must have few values.
    gridded = len(data.design.columns) > 1 or _few_values(data, len(copies))
    if pairs < 3 * _by_chance(cells, copies, len(data.design.columns) * gridded, share) + 3:
        return None
    earliest = int(np.argmin(np.where(copies > 1, firsts[first], np.inf)))
    pair = int(firsts[first][earliest]), int(lasts[codes == earliest].max())
    return Repeats(round(extra / copies.sum() * data.rows), share < 1, pair)


def _few_values(data: Dataset, distinct: int) -> bool:
    """Whether the lone predictor is a category or fills much of a scale, as if chosen from few."""
    (name,) = data.design.columns
    if not 12 <= distinct < 50 or name not in data.design.ranges:
        return distinct < 50
    values = np.unique(data.design.values(excerpt(data, _GLANCE).block, name).astype(float))
    return bool(len(values) < 2 or np.ptp(values) < 3 * len(values) * np.diff(values).min())


def _by_chance(cells: Array, copies: Array, predictors: int, share: float) -> float:
    """The pairs of equal rows to expect if none was copied, given distinct rows by columns.

    Where rows agree by chance, many more agree in all columns but one, however the columns depend
    on each other. Only where the predictors fix the target can that fail, and then it is enough
    that they have few values between them. They are the first `predictors` columns, if any.
    """
    whole, equal, rows = cells.sum(axis=1), float(copies @ (copies - 1)) / 2, copies.sum()
    near = 0.0
    for column in cells.T:
        if 0 < (chance := _agreement(column)) < 1:
            near += (_pairs(whole - column, copies) - equal) * chance / (1 - chance)
    inputs = cells[:, :predictors]
    if predictors and _pairs(inputs.sum(axis=1), copies) < 1.5 * equal:
        chances = [_agreement(column, copies) for column in inputs.T]
        near = max(near, rows * (rows - 1) / 2 * float(np.prod(chances)))
    # A sample keeps a pair of equal rows with its share, and any other pair with the square of it.
    return near / share
