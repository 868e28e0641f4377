"""Which rows train and which validate: shuffled, by group, forward in time, or as the user says."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from hashlib import blake2b
from typing import Any, Literal

import numpy as np

from leastwise.data.dataset import Batch, Dataset
from leastwise.data.selection import positions
from leastwise.data.shuffle import Shuffle
from leastwise.data.subsets import PerRow, Subsets
from leastwise.data.table import Array, Block, Labels
from leastwise.errors import LeastwiseError, counted

#: Cut points in time come from about this many evenly spaced rows.
_TIME_ROWS = 200_000


@dataclass(frozen=True)
class Folds:
    """Rows fall into cells. Fold i trains on the cells `trains[i]`, and validates cell `i`.

    Cells beyond the last fold only train. `depth` gives each row a random place between 0 and 1,
    evenly spread in every cell, so that the rows below any depth are a fair sample. `at_random`
    says what was dealt to the folds where the user set no structure: single rows, or each row
    with its copies.
    """

    description: str
    cell_of: PerRow
    depth: PerRow
    trains: Array
    at_random: Literal["rows", "copies"] | None = None

    @property
    def count(self) -> int:
        return len(self.trains)

    @property
    def training(self) -> Subsets:
        return Subsets(self.cell_of, self.trains)


def _others(count: int) -> Array:
    return ~np.eye(count, dtype=bool)


def refuse_too_few(folds: int, available: int, noun: str, plural: str = "") -> None:
    if folds < 2:
        raise LeastwiseError(f"Validation needs at least 2 folds, not {folds}.")
    if folds > available:
        raise LeastwiseError(
            f"There are {folds:,} folds but only {counted(available, noun, plural)}. "
            + (f"Use --folds {available} or fewer." if available > 1 else "Add more.")
        )


class _Remembered:
    def __init__(self, function: PerRow, lasting: bool) -> None:
        self.function, self.lasting = function, lasting
        self.known: dict[Any, Array] = {}

    def __call__(self, batch: Batch) -> Array:
        # Some rows of a part have no `earlier` to tell them by.
        part = batch.block.start, batch.rows, *batch.earlier
        known, key = (self.known, part) if self.lasting and batch.earlier else (batch.known, self)
        if key not in known:
            known[key] = self.function(batch)
        return known[key]

    def __reduce__(self) -> tuple[Any, ...]:
        return _Remembered, (self.function, self.lasting)


def remembered(data: Dataset) -> Callable[[PerRow], PerRow]:
    """Decorate a function of a dataset's batches to run once for each, or of many, once a pass."""
    return partial(_Remembered, lasting=data.rows <= 2**21)


class Places:
    """Each row's place in a shuffle of its class, with the classes end to end."""

    def __init__(self, data: Dataset, seed: int, stream: int = 0) -> None:
        self.counts = counts = data.strata.sum(axis=0)
        self.starts = starts = np.cumsum(counts) - counts
        streams = range(stream * len(counts), (stream + 1) * len(counts))
        shuffles = [Shuffle(n, seed, at) for n, at in zip(counts.tolist(), streams, strict=True)]

        def place(batch: Batch) -> Array:
            places = np.empty(batch.rows, np.intp)
            for (rows, ranks), shuffle, start in zip(batch.ranks(), shuffles, starts, strict=True):
                places[rows] = shuffle(ranks) + start
            return places

        self.of = remembered(data)(place)

    def depth(self, batch: Batch) -> Array:
        code = batch.target if len(self.counts) > 1 else 0
        depths: Array = (self.of(batch) - (self.starts[code] - 0.5)) / self.counts[code]
        return depths


def shuffled(data: Dataset, count: int, seed: int, stream: int = 0) -> Folds:
    """Folds whose sizes differ by at most one row, in all and in each class."""
    refuse_too_few(count, data.rows, "row")
    places = Places(data, seed, stream)

    @remembered(data)
    def cell_of(batch: Batch) -> Array:
        place = places.of(batch)
        cells: Array = place - place // count * count  # much faster than %
        return cells

    kind = "stratified" if data.design.classes else "shuffled"
    return Folds(f"{count} {kind} folds", cell_of, places.depth, _others(count), "rows")


def keys(block: Block, name: str) -> Array:
    """A column as numbers that are equal just where its values are, in any block."""
    values = block.values[name]
    if not isinstance(values, Labels):
        return values
    present = np.flatnonzero(np.bincount(values.codes[values.codes >= 0])).tolist()
    digests = (blake2b(values.levels[at].encode(errors="replace"), digest_size=6) for at in present)
    # The last slot serves missing values, whose code is -1.
    table = np.zeros(len(values.levels) + 1, np.int64)
    table[present] = [int.from_bytes(digest.digest()) for digest in digests]
    found: Array = table[values.codes]
    return found


@dataclass(frozen=True)
class Groups:
    """The distinct keys, in order, how many rows of each class each has, and each row's place."""

    keys: Array
    counts: Array
    code_of: PerRow

    @staticmethod
    def of(data: Dataset, key: PerRow) -> "Groups":
        classes = max(1, len(data.design.classes))

        def summary_of(batch: Batch) -> tuple[list[Array], list[Array]]:
            distinct, codes = np.unique(key(batch), return_inverse=True)
            pairs = codes * classes + batch.target if batch.design.classes else codes
            counts = np.bincount(pairs, minlength=len(distinct) * classes)
            return [distinct], [counts.reshape(-1, classes)]

        found, sizes = map(np.concatenate, data.summarise(summary_of, "Reading"))
        distinct, codes = np.unique(found, return_inverse=True)
        counts = np.zeros((len(distinct), classes), int)
        np.add.at(counts, codes, sizes)
        return Groups(distinct, counts, remembered(data)(lambda b: distinct.searchsorted(key(b))))

    @staticmethod
    def by(data: Dataset, name: str) -> "Groups":
        """The rows that share a value of a column."""
        return Groups.of(data, lambda batch: keys(batch.block, name))

    def lookup(self, values: Array) -> PerRow:
        """The function that gives each row its group's value."""
        code_of = self.code_of
        return lambda batch: values[code_of(batch)]


def grouped(groups: Groups, what: str, count: int | None, seed: int, stream: int = 0) -> Folds:
    """Folds as even as whole groups allow. Without a count, each group is a fold."""
    count = count or len(groups.keys)
    refuse_too_few(max(count, 2), len(groups.keys), "group")
    order = np.random.default_rng([seed, stream]).permutation(len(groups.keys))
    sizes, folds = groups.counts.sum(axis=1), np.empty(len(order), int)
    # The largest groups each go where they fit best. The many small ones can simply be dealt.
    large, small = np.split(order[np.argsort(-sizes[order], kind="stable")], [max(2000, count)])
    shares = groups.counts / np.maximum(groups.counts.sum(axis=0), 1)
    loads, pulls = np.zeros((count, shares.shape[1])), shares + 1e-12
    for group in large:
        folds[group] = fold = loads.dot(pulls[group]).argmin()
        loads[fold] += shares[group]
    small = small[np.argsort(groups.counts[small].argmax(axis=1), kind="stable")]
    folds[small] = np.arange(len(small)) % count
    depths = np.empty(len(order))
    for fold in range(count):
        members = order[folds[order] == fold]
        depths[members] = (np.cumsum(sizes[members]) - sizes[members]) / sizes[members].sum()
    cell_of, depth = groups.lookup(folds), groups.lookup(depths)
    return Folds(f"{count} folds that keep {what} together", cell_of, depth, _others(count))


def time_key(data: Dataset, name: str | None) -> PerRow:
    """Each row's time: a column's values, or else its position in the table."""
    if name is None:
        return lambda batch: positions(batch.block)
    if data.problem.table.columns[name].kind == "text":
        raise LeastwiseError(
            f"{name!r} holds text, which has no order in time. Name a column of dates or numbers."
        )
    return lambda batch: batch.block.numbers(name)


def times(data: Dataset, key: PerRow) -> Array:
    """The sorted times of all rows, or of an even sample of very many."""
    step = -(-data.rows // _TIME_ROWS)
    pieces = data.summarise(lambda b: [key(b)[-sum(b.earlier) % step :: step].copy()], "Reading")
    return np.sort(np.concatenate(pieces))


def forward(data: Dataset, key: PerRow, count: int, seed: int) -> Folds:
    """Cut time into `count` + 1 spans. Each but the first is predicted from those before it."""
    ordered = times(data, key)
    distinct = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    refuse_too_few(count, len(distinct) - 1, "time after the first", "times after the first")
    steps = np.arange(1, count + 1)
    at = np.searchsorted(distinct, ordered[steps * len(ordered) // (count + 1)])
    # Rows of one time stay together, and no span may be empty.
    cuts = distinct[
        np.maximum.accumulate(np.clip(at - steps, 0, len(distinct) - 1 - count)) + steps
    ]
    trains = np.tri(count, count + 1, -1, dtype=bool)
    trains[:, -1] = True

    @remembered(data)
    def cell_of(batch: Batch) -> Array:
        cells: Array = np.roll(np.arange(count + 1), 1)[cuts.searchsorted(key(batch), "right")]
        return cells

    return Folds(f"{count} folds forward in time", cell_of, Places(data, seed).depth, trains)


def numbered(data: Dataset, name: str, seed: int) -> Folds:
    """The user's own folds: one for each distinct value of a column."""
    groups = Groups.by(data, name)
    count = len(groups.keys)
    refuse_too_few(count, data.rows, "row")
    return Folds(f"your {count} folds", groups.code_of, Places(data, seed).depth, _others(count))


def from_splitter(data: Dataset, split: Callable[..., Any], seed: int) -> list[Folds]:
    """The splits that a scikit-learn splitter makes of the used rows.

    Splits that validate the same row again begin another round, as repeated folds do.
    """
    group = data.problem.roles.get("group")
    pieces = data.summarise(
        lambda b: ([b.target], [keys(b.block, group) if group else np.empty(0)]), "Reading"
    )
    target, groups = map(np.concatenate, pieces)
    rounds: list[list[tuple[Array, Array]]] = [[]]
    seen = np.zeros(data.rows, bool)
    try:
        splits = list(split(np.empty((data.rows, 1)), target, groups if group else None))
    except ValueError as error:
        raise LeastwiseError(f"The splitter could not split these rows: {error}") from error
    for train, validate in splits:
        if np.isin(validate, train, kind="table").any() or not len(train):
            raise LeastwiseError("Each split must train on some rows, and validate on others.")
        if seen[validate].any():
            rounds.append([])
            seen[:] = False
        seen[validate] = True
        rounds[-1].append((train, validate))
    return [folds for splits in rounds for folds in _round(data, splits, Places(data, seed).depth)]


def _round(data: Dataset, splits: list[tuple[Array, Array]], depth: PerRow) -> list[Folds]:
    """One `Folds` where the splits train on whole cells, and otherwise one for each split."""
    count = len(splits)
    cells = np.full(data.rows, count + 1)
    for train, _ in splits:
        cells[train] = count
    for fold, (_, validate) in enumerate(splits):
        cells[validate] = fold
    held = np.array([np.bincount(cells[train], minlength=count + 2) for train, _ in splits])
    if count > 1 and ((held > 0) & (held != np.bincount(cells, minlength=count + 2))).any():
        return [folds for split in splits for folds in _round(data, [split], depth)]

    def cell_of(batch: Batch) -> Array:
        return cells[sum(batch.earlier) :][: batch.rows]

    return [Folds("the splitter's folds", cell_of, depth, held > 0)]
