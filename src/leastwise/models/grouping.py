"""A fit for each group of rows."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from leastwise.data.arrays import take
from leastwise.data.expressions import columns_in
from leastwise.data.preparing import natural_order
from leastwise.data.problem import Problem
from leastwise.data.selection import by_code, joined
from leastwise.data.table import Array, Block, Part, Table, Values, spans, spell
from leastwise.engine import progress
from leastwise.engine.loop import summarise
from leastwise.errors import LeastwiseError, counted, unknown
from leastwise.models.fitted import Fit
from leastwise.results.base import Result

MAX_GROUPS = 20_000
#: A table of up to this many values is read once, and not again for each group.
_HELD = 2**26


@dataclass(frozen=True, repr=False, eq=False)
class Fits(Result):
    """A fit for each value of the column `by`, as `fits[value]`. `failed` says why one has none."""

    view = "fits"

    by: str
    fits: Mapping[str, Fit]
    failed: Mapping[str, str]
    notes: tuple[str, ...] = ()

    def __getitem__(self, value: object) -> Fit:
        name = spell(value) if isinstance(value, int | float | np.number) else str(value)
        if name in self.failed:
            raise LeastwiseError(f"There is no fit for {self.by} {name}. {self.failed[name]}")
        if name not in self.fits:
            raise unknown(self.by, name, self.fits)
        return self.fits[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.fits)

    def __len__(self) -> int:
        return len(self.fits)

    def items(self) -> Iterator[tuple[str, Fit]]:
        return iter(self.fits.items())


def fit_each(problem: Problem, fit: Callable[[Problem], Fit]) -> Fits:
    """Fit the rows of each value of the "by" role, as if they were a table of their own."""
    roles = dict(problem.roles)
    by, table = roles.pop("by"), _held(problem)
    groups = _groups(table, by)
    fits, failed = {}, {}
    with progress.task("Fitting", len(groups), "fits") as advance:
        for name in sorted(groups, key=natural_order):
            try:
                fits[name] = fit(replace(problem, table=_rows(table, groups[name]), roles=roles))
            except LeastwiseError as error:
                failed[name] = str(error)
            advance(1)
    if not fits:
        why = "".join(f"For {name}: {reason}" for name, reason in list(failed.items())[:1])
        raise LeastwiseError(f"No value of {by!r} could be fitted. {why or 'It is empty.'}")
    notes = [f"On reading: {note}." for note in table.notes]
    if lacking := table.rows - sum(len(rows) for each in groups.values() for _, rows in each):
        notes.insert(0, f"{counted(lacking, 'row')} with no {by} went into no fit.")
    return Fits(by, fits, failed, tuple(notes))


@dataclass(frozen=True)
class _Taken:
    """Some rows of a part, or of columns that are already read."""

    start: int
    rows: int
    source: Part | Mapping[str, Values]
    at: Array | slice

    def read(self, names: Sequence[str]) -> Block:
        values = self.source if isinstance(self.source, Mapping) else self.source.read(names).values
        return Block(self.start, self.rows, {name: take(values[name], self.at) for name in names})


def _held(problem: Problem) -> Table:
    table = problem.table
    offered = (name for name in problem.offered if table.columns[name].kind != "date")
    targets = (name for target in problem.targets for name in columns_in(target))
    names = list(dict.fromkeys([*offered, *problem.named, *targets, *problem.roles.values()]))
    if table.rows * len(names) > _HELD:
        return table

    def pieces(part: Part) -> tuple[list[Values], ...]:
        values = part.read(names).values
        return tuple([values[name]] for name in names)

    values = dict(zip(names, map(joined, summarise(table.parts, pieces)), strict=True))
    return replace(table, parts=[_Taken(0, table.rows, values, slice(None))])


def _groups(table: Table, by: str) -> dict[str, list[tuple[Part, Array]]]:
    """For each value, the parts that hold it, and where."""
    groups = defaultdict(list)
    for part in table.parts:
        codes, levels = part.read([by]).labels(by)
        for level, rows in zip(levels, by_code(codes, len(levels)), strict=True):
            if len(rows):
                groups[_date(level) if table.columns[by].kind == "date" else level].append(
                    (part, rows)
                )
        if len(groups) > MAX_GROUPS:
            raise LeastwiseError(
                f"{by!r} has over {MAX_GROUPS:,} distinct values, the limit for --by. "
                "Choose a column that many rows share."
            )
    return groups


def _date(seconds: str) -> str:
    moment = np.datetime64(round(float(seconds) * 1000), "ms")
    return str(np.datetime_as_string(moment, "auto"))


def _rows(table: Table, group: list[tuple[Part, Array]]) -> Table:
    cuts = [(p, rows[span]) for p, rows in group for span in spans(len(rows), len(table.columns))]
    starts = accumulate((len(rows) for _, rows in cuts), initial=0)
    parts = [
        _Taken(start, len(rows), p, rows) for start, (p, rows) in zip(starts, cuts, strict=False)
    ]

    def locate(row: int) -> str:
        return table.locate(int(np.concatenate([p.start + rows for p, rows in group])[row]))

    return replace(table, parts=parts, locate=locate, notes=())
