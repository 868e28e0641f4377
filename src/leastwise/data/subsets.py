"""Some of a dataset's rows as a dataset of their own, whose design is learnt from them alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from leastwise.data.arrays import columns_table
from leastwise.data.dataset import Batch, Dataset, UsedPart
from leastwise.data.design import Design
from leastwise.data.preparing import prepare
from leastwise.data.problem import Problem
from leastwise.data.selection import joined, select
from leastwise.data.survey import Scope
from leastwise.data.table import Array, Block, Table, Values

PerRow = Callable[[Batch], Array]


class Subsets(NamedTuple):
    """Every row lies in one cell, and each subset is a row of `masks`: the cells that it holds."""

    cell_of: PerRow
    masks: Array

    def member(self, index: int) -> PerRow:
        """The test of whether rows belong to one of the subsets."""
        cell_of, mask = self.cell_of, self.masks[index]
        return lambda batch: mask[cell_of(batch)]


def everything() -> Subsets:
    """The one subset that holds all rows."""
    return Subsets(lambda batch: np.zeros(batch.rows, int), np.ones((1, 1), bool))


@dataclass(frozen=True)
class _Filtered:
    start: int
    rows: int
    part: UsedPart
    design: Design
    scope: Scope
    keep: PerRow

    def read(self, names: Sequence[str]) -> Block:
        batch = self.part.batch(self.design, self.scope, more=names)
        return select(batch.block, np.flatnonzero(self.keep(batch)))


@dataclass(frozen=True)
class _Held:
    start: int
    rows: int
    block: Block

    def read(self, names: Sequence[str]) -> Block:
        return self.block


def on_table(problem: Problem, table: Table) -> Problem:
    """A settled problem, about other rows. No further column is left out."""
    # The other rows need not hold a column that a formula takes away from ".".
    offered = tuple([name for name in problem.offered if name in table.columns])
    named = tuple(dict.fromkeys([*problem.named, *offered]))
    return replace(problem, table=table, offered=offered, named=named)


def subset(data: Dataset, keep: PerRow) -> Dataset:
    """The rows for which `keep` is true. They keep their positions in the table."""
    table = data.problem.table
    if len(table.parts) == 1:
        batch = next(data.batches())
        block = select(batch.block, np.flatnonzero(keep(batch)))
        return prepare(
            on_table(data.problem, replace(table, parts=[_Held(0, block.rows, block)])), data.form
        )
    counts = data.summarise(lambda batch: [int(np.count_nonzero(keep(batch)))], "Reading")
    parts = [
        _Filtered(start, rows, part, data.design, data.scope, keep)
        for start, rows, part in zip(accumulate([0, *counts]), counts, data.parts, strict=False)
    ]
    return prepare(on_table(data.problem, replace(table, parts=parts)), data.form)


def gather(data: Dataset, keep: PerRow, beside: Sequence[PerRow]) -> tuple[Table, list[Array]]:
    """The used columns of some rows, as one block in memory, and some functions of those rows."""
    names = data.scope.columns

    def pieces(batch: Batch) -> tuple[list[Values], ...]:
        block = select(batch.block, rows := np.flatnonzero(keep(batch)))
        columns = [block.values[name] for name in names] + [f(batch)[rows] for f in beside]
        return tuple([values] for values in columns)

    found: list[Any] = list(map(joined, data.summarise(pieces, "Sampling")))
    values, table = dict(zip(names, found, strict=False)), data.problem.table
    held = columns_table(values, {name: table.columns[name] for name in names}, table.name)
    block = Block(0, held.rows, values)
    held = replace(held, parts=[_Held(0, held.rows, block)], sources=table.sources)
    return held, found[len(names) :]
