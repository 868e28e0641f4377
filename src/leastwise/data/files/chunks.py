"""Parse chunks of any format once, on all cores, and keep their columns as a table.

Each chunk is stored as its own cells suggest. When all have been seen and the columns are settled,
only a chunk that guessed otherwise is parsed again.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from leastwise.data import arrow
from leastwise.data.arrays import columns_block
from leastwise.data.arrow import Arrow
from leastwise.data.cells.settling import Ruling, settle
from leastwise.data.cells.survey import KIND_OF, STYLES, STYLES_OF, Evidence, Survey, Typed, encode
from leastwise.data.files.shelf import Shelf
from leastwise.data.files.spreadsheets import counts_days, ends_in_totals
from leastwise.data.options import Options
from leastwise.data.table import Array, Block, Column, Labels, Table, Values
from leastwise.engine import progress
from leastwise.engine.places import Place
from leastwise.engine.threads import map_in_order
from leastwise.errors import LeastwiseError, unknown

MEMORY_BUDGET = 2**27


class Cells(NamedTuple):
    """Columns of Arrow text, or `Typed`. `locate` words the place of one of these rows."""

    rows: int
    columns: Mapping[str, Arrow | Typed]
    locate: Callable[[int], str]


class Chunk(Protocol):
    @property
    def size(self) -> int: ...

    def cells(self, as_text: Collection[str]) -> Cells:
        """Parse the chunk. The columns named must come as text."""
        ...


@dataclass
class Findings:
    """What the files show besides their cells. A nameless column is dropped if it is empty."""

    notes: list[str] = field(default_factory=list)
    nameless: set[str] = field(default_factory=set)
    semicolons: bool = False

    def named(self, names: Sequence[str]) -> list[str]:
        """A header with a name, such as "column 3", for each column that has none."""
        made = {j: f"column {j + 1}" for j, name in enumerate(names) if not name}
        made = {j: name + " (nameless)" * (name in names) for j, name in made.items()}
        self.nameless.update(made.values())
        return [name or made[j] for j, name in enumerate(names)]


def from_arrow(array: Arrow, as_text: bool) -> Arrow | Typed | None:
    """An Arrow column of any type as `Cells` holds it, or None for lists and the like."""
    column = arrow.column_of(array.type)
    if column is None or column.kind == "text" or as_text:
        return column and array
    return Typed(arrow.numbers_of(array).astype(float, copy=False), STYLES_OF[column.kind])


@dataclass(frozen=True)
class _Stored:
    """A part: one matrix with a row for each column that is not text, then three arrays a text."""

    start: int
    rows: int
    fetch: Callable[[], Sequence[Array]]
    numbers: Mapping[str, int]
    texts: Mapping[str, int]
    known: Collection[str] = ()  # the table's columns, of which JSON records may lack some
    place: Place | None = None

    def read(self, names: Sequence[str]) -> Block:
        matrix, *texts = self.fetch()
        values: dict[str, Values] = {}
        for name in names:
            if name in self.texts:
                codes, offsets, data = texts[self.texts[name] : self.texts[name] + 3]
                values[name] = Labels(
                    codes[: self.rows], arrow.from_bytes(offsets, data).to_pylist()
                )
            elif name in self.numbers:
                values[name] = matrix[self.numbers[name], : self.rows]
            elif name in self.known:
                values[name] = np.full(self.rows, np.nan)
            else:
                raise unknown("column", name, self.known)
        return columns_block(self.start, self.rows, values)


class Parsed(NamedTuple):
    chunk: Chunk
    stored: _Stored
    locate: Callable[[int], str]
    holds_for: Mapping[str, Collection[str]]  # the styles that would have given the same values


Parser = Callable[
    [Iterable[Chunk], Mapping[str, str] | None], Iterator[tuple[Parsed, dict[str, Evidence]]]
]


def parser_here(options: Options) -> Parser:
    """Parse on this machine's cores, and keep the columns on a shelf."""
    put = Shelf(MEMORY_BUDGET).put
    return lambda chunks, styles: map_in_order(lambda c: parse(c, options, put, styles), chunks)


def parse(
    chunk: Chunk,
    options: Options,
    put: Callable[[Sequence[Array]], Callable[[], Sequence[Array]]],
    styles: Mapping[str, str] | None,
) -> tuple[Parsed, dict[str, Evidence]]:
    """Store a chunk in the styles given, or else in those that it suggests."""
    as_text = {*options.text, *(name for name, style in (styles or {}).items() if style == "text")}
    rows, cells, locate = chunk.cells(as_text)
    cells = {name: pa.nulls(rows) for name in as_text if name in (styles or ())} | dict(cells)
    read = {
        name: column if isinstance(column, Typed) else Survey(column, options)
        for name, column in cells.items()
        if name not in options.text
    }
    evidence = {name: read[name].evidence if name in read else Evidence() for name in cells}
    if styles is None:
        styles = {name: ruling.style for name, ruling in settle(evidence, options).items()}
    numbers = [name for name in read if styles[name] != "text"]
    arrays, texts = [np.empty((len(numbers), rows))], {}
    for i, name in enumerate(numbers):
        arrays[0][i] = read[name].read(styles[name])
    for name in [name for name in cells if name not in read or styles[name] == "text"]:
        survey = read.get(name)
        if isinstance(survey, Survey):
            codes, levels = survey.codes, survey.levels
        else:
            codes, levels = encode(cells[name], ("", *options.na))
        texts[name] = len(arrays) - 1
        arrays += [codes, *arrow.to_bytes(levels)]
    holds_for = {name: _alike(evidence[name], styles[name]) for name in numbers}
    stored = _Stored(0, rows, put(arrays), {name: i for i, name in enumerate(numbers)}, texts)
    return Parsed(chunk, stored, locate, holds_for | dict.fromkeys(texts, ("text",))), evidence


def _alike(evidence: Evidence, style: str) -> Collection[str]:
    counts = evidence.counts
    if not counts["filled"]:
        return STYLES
    family = STYLES_OF[KIND_OF[style]]
    differ = any(counts["either", rival] or counts["unread", rival] for rival in family)
    return (style,) if differ else family


def tabulate(
    chunks: Iterable[Chunk],
    parser: Parser,
    name: str,
    size: int | None,
    options: Options,
    findings: Findings,
) -> tuple[Table, dict[str, Ruling]]:
    """One table from at least one chunk, and the rulings that are still to be applied to it."""
    parsed, starts = list[Parsed](), [0]
    evidence: dict[str, Evidence] = defaultdict(Evidence)
    with progress.task(f"Reading {name}", size, "bytes") as advance:
        for one, found in parser(chunks, None):
            for column, seen in found.items():
                evidence[column].absorb(seen, starts[-1])
            if one.stored.rows:
                parsed.append(one)
                starts.append(starts[-1] + one.stored.rows)
            advance(one.chunk.size)
    if not parsed:
        raise LeastwiseError(f"{name} has column names but no rows.")
    rulings = settle(evidence, options, findings.semicolons)
    rulings |= {column: Ruling("text") for column in options.text if column in rulings}
    styles = {column: ruling.style for column, ruling in rulings.items()}
    sound = {column: style for column, style in styles.items() if not rulings[column].fault}
    astray = [
        at
        for at, one in enumerate(parsed)
        if any(style not in one.holds_for.get(column, STYLES) for column, style in sound.items())
    ]
    again = parser([parsed[at].chunk for at in astray], styles)
    for at, (one, _) in zip(astray, again, strict=True):
        parsed[at] = one
    parts = [
        replace(one.stored, start=start, known=styles)
        for start, one in zip(starts, parsed, strict=False)
    ]
    locate = locator(starts, [one.locate for one in parsed])
    numbers = [column for column in sound if rulings[column].kind == "number"]
    if ends_in_totals(numbers, parts):
        findings.notes.append(f"{locate(starts[-1] - 1)} is left out: it holds the columns' totals")
        parts[-1] = replace(parts[-1], rows=parts[-1].rows - 1)
        parts = [part for part in parts if part.rows]
    for column in numbers:
        if counts_days(column, parts):
            note = f"{column} is read as dates, which a spreadsheet has written as counts of days"
            rulings[column] = Ruling(styles[column], note=note, serial=True)
    columns = {
        column: Column(ruling.kind)
        for column, ruling in rulings.items()
        if column not in findings.nameless
        or evidence[column].counts["label"]
        or column in options.text
    }
    return Table(name, columns, parts, tuple(findings.notes), locate), rulings


def locator(starts: Sequence[int], places: Sequence[Callable[[int], str]]) -> Callable[[int], str]:
    """The place of any row, from where each run of rows starts and how it words its own."""

    def locate(row: int) -> str:
        run = min(bisect_right(starts, row), len(places)) - 1
        return places[run](int(row) - starts[run])

    return locate
