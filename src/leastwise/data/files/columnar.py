"""Typed columns in runs of rows, as Parquet files and Dask partitions hold them, as one table."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
import pyarrow as pa

from leastwise.data import arrow
from leastwise.data.arrow import Arrow
from leastwise.data.cells.settling import Ruling, settle
from leastwise.data.cells.survey import Evidence, Survey, labels_of
from leastwise.data.files.chunks import locator
from leastwise.data.options import Options
from leastwise.data.table import AS_STORED, Block, Column, Table, Values
from leastwise.engine.loop import each
from leastwise.engine.places import Place
from leastwise.errors import LeastwiseError

PART_VALUES = 2**21
#: A column that is labels in this many rows is labels, and the rest are not examined.
SAMPLE_ROWS = 2**18


class Run(Protocol):
    """Some rows. `folders` names the columns that come from a file's path."""

    @property
    def rows(self) -> int: ...

    @property
    def folders(self) -> Collection[str]: ...

    @property
    def place(self) -> Place | None: ...

    def types(self) -> Mapping[str, Arrow]: ...

    def columns(self, names: Sequence[str]) -> Mapping[str, Arrow]: ...

    def locate(self, row: int) -> str: ...


def rows_per_run(columns: int) -> int:
    return max(2**10, min(2**17, PART_VALUES // max(1, columns)))


@dataclass(frozen=True)
class _Part:
    start: int
    rows: int
    run: Run
    styles: Mapping[str, str]  # for columns stored as text; "labels" are taken as they are written
    options: Options

    @property
    def place(self) -> Place | None:
        return self.run.place

    def read(self, names: Sequence[str]) -> Block:
        values: dict[str, Values] = {}
        found = self.run.columns(list(dict.fromkeys(x.removeprefix(AS_STORED) for x in names)))
        for name in dict.fromkeys(names):
            cells, style = found[name.removeprefix(AS_STORED)], self.styles.get(name)
            if name.startswith(AS_STORED):
                values[name] = arrow.whole(cells)
            elif style is None:
                values[name] = arrow.numbers_of(cells)
            elif style == "labels":
                values[name] = labels_of(cells, self.options)
            else:
                values[name] = Survey(cells, self.options).values(style)
        return Block(self.start, self.rows, values)


def columnar_table(
    files: Sequence[Sequence[Run]], name: str, options: Options
) -> tuple[Table, dict[str, Ruling]] | None:
    """Files with the same names as one table, or None if they differ in a column's kind."""
    stored: dict[str, set[Column | None]] = defaultdict(set)
    styles = dict.fromkeys(options.text, "labels")
    for runs in files:
        for column, kind in runs[0].types().items():
            stored[column] |= set() if pa.types.is_null(kind) else {arrow.column_of(kind)}
            if pa.types.is_dictionary(kind):
                styles[column] = "labels"
    columns, notes = {}, []
    for column, found in stored.items():
        if None in found:
            notes.append(f"{column} is left out: it holds neither numbers, dates nor text")
        elif len({one.kind for one in found if one}) > 1:
            return None
        else:
            coarsest = max(filter(None, found), default=Column("number"))
            columns[column] = Column("text") if column in styles else coarsest
    runs = [run for runs in files for run in runs if run.rows]
    if not runs or not columns:
        raise LeastwiseError(f"{name} has no rows of numbers, dates or text.")
    starts = np.cumsum([0, *(run.rows for run in runs)]).tolist()
    unread = [c for c in columns if columns[c].kind == "text" and c not in styles]
    rulings = _examine(runs, starts, unread, options)
    columns |= {column: Column(ruling.kind) for column, ruling in rulings.items()}
    styles |= {column: ruling.style for column, ruling in rulings.items()}
    parts = [
        _Part(at, run.rows, run, styles, options) for at, run in zip(starts, runs, strict=False)
    ]
    locate = locator(starts, [run.locate for run in runs])
    return Table(name, columns, parts, tuple(notes), locate, stored=_stored_types(files)), rulings


def _stored_types(files: Sequence[Sequence[Run]]) -> dict[str, Arrow]:
    """For each column that the files hold, the type that covers all of theirs, if one does."""
    types, common = [runs[0].types() for runs in files], {}
    for name in types[0].keys() - {name for runs in files for name in runs[0].folders}:
        schemas = [pa.schema([(name, kind)]) for kind in {own[name] for own in types}]
        with suppress(pa.ArrowException):
            common[name] = pa.unify_schemas(schemas, promote_options="permissive").types[0]
    return common


def _examine(
    runs: Sequence[Run], starts: Sequence[int], names: list[str], options: Options
) -> dict[str, Ruling]:
    """Settle the columns stored as text, reading on only in those that are not plainly labels."""
    evidence = {name: Evidence() for name in names}

    def survey(names: Sequence[str], run: Run) -> dict[str, Evidence]:
        return {name: Survey(cells, options).evidence for name, cells in run.columns(names).items()}

    early = sum(start < SAMPLE_ROWS for start in starts[:-1])
    for some in (slice(early), slice(early, None)):
        found = each(runs[some], partial(survey, names)) if names and runs[some] else ()
        for start, seen in zip(starts[some], found, strict=False):
            for name in seen:
                evidence[name].absorb(seen[name], start)
        rulings = settle(evidence, options)
        names = [name for name in names if rulings[name].style != "text" or name in runs[0].folders]
    return rulings
