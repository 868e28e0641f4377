"""Excel and OpenDocument workbooks."""

import fnmatch
import io
import logging
import re
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from typing import Any

import fastexcel
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leastwise.data import arrow
from leastwise.data.arrow import Arrow
from leastwise.data.files.chunks import Cells, Findings, from_arrow
from leastwise.data.files.layout import find_layout, footer, sample
from leastwise.data.files.records import Row
from leastwise.data.options import Options, flag
from leastwise.data.table import Array
from leastwise.errors import LeastwiseError, listing, unknown

MOST_CELLS = 10**8

# Without a handler, the reader's warning about each empty column goes to the terminal.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class _Sheet:
    size: int
    name: str
    columns: Mapping[str, Arrow]
    rows: Array

    def cells(self, as_text: Collection[str]) -> Cells:
        columns = {name: from_arrow(cells, name in as_text) for name, cells in self.columns.items()}
        name, rows = self.name, self.rows
        return Cells(len(rows), columns, lambda row: f"{name}, row {rows[row] + 1}")


def open_workbook(
    content: bytes, name: str, options: Options, findings: Findings, notes: list[str]
) -> tuple[Sequence[str], list[_Sheet]]:
    """A sheet's column names, and the sheet as one chunk."""
    _check_extent(content, name)
    try:
        book = fastexcel.read_excel(content)
        sheet, text = _choose(book, name, options.sheet, notes)
        if len(book.sheet_names) > 1:
            name = f"{name}, sheet {sheet!r}"
        filled = np.flatnonzero(_filled(text).any(axis=0))
        layout = find_layout(sample(_rows(text, filled), options.header), options, name, "row")
        body = filled[filled + 1 >= layout.start]
        count, closing = footer(list(_rows(text, body[-40:])), layout)
        body = body[: len(body) - count]
        notes += [*layout.notes, *closing]
        columns = _body(book, sheet, text, body) if len(body) else []
    except fastexcel.FastExcelError as error:
        reason = str(error).split("\n")[0]
        raise LeastwiseError(f"Cannot read {name} as a workbook: {reason}.") from error
    named = dict(zip(findings.named(layout.names), columns, strict=False))
    return list(filter(None, layout.names)), [_Sheet(len(content), name, named, body)]


def _check_extent(content: bytes, name: str) -> None:
    """The reader holds a sheet's whole rectangle, so one far-off cell would end the process."""

    def area(cells: Iterable[tuple[bytes, bytes]]) -> int:
        width = height = 0
        for letters, row in cells:
            width = max(width, reduce(lambda at, letter: 26 * at + letter - 64, letters, 0))
            height = max(height, int(row))
        return width * height

    corner = ""
    # The reader itself reports a damaged file.
    with suppress(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, ValueError):
        archive = zipfile.ZipFile(io.BytesIO(content))
        for member in fnmatch.filter(archive.namelist(), "xl/worksheets/*.xml"):
            with archive.open(member) as file:
                stated = re.findall(rb'<dimension ref="\w+:([A-Z]+)(\d+)', file.read(2**12))
            if area(stated) <= MOST_CELLS:
                continue
            # The stated range includes cells that are only formatted.
            if area(re.findall(rb'<c r="([A-Z]+)(\d+)"[^>/]*>', archive.read(member))) > MOST_CELLS:
                corner = b"".join(stated[0]).decode()
    if corner:
        raise LeastwiseError(
            f"A sheet of {name} reaches to {corner}, and the limit is {MOST_CELLS:,} cells. "
            "Delete any stray cell far from the table, or save the table as CSV."
        )


def _load(book: Any, sheet: str, skip_rows: int = 0, **options: Any) -> list[Arrow]:
    return _columns(book.load_sheet(sheet, header_row=None, skip_rows=skip_rows, **options))


def _columns(loaded: Any) -> list[Arrow]:
    return list(loaded.to_arrow().columns) if loaded.width else []


def _filled(text: Sequence[Arrow]) -> Array:
    lengths = [arrow.to_numpy(pc.binary_length(pc.utf8_trim_whitespace(c)), 0) for c in text]
    return np.array(lengths, bool, ndmin=2)


def _rows(text: Sequence[Arrow], positions: Iterable[int]) -> Iterator[Row]:
    for at in map(int, positions):
        yield Row(at + 1, [column[at].as_py() or "" for column in text])


def _choose(book: Any, name: str, asked: str | None, notes: list[str]) -> tuple[str, list[Arrow]]:
    """The sheet asked for, or the first visible one that holds a table rather than a few notes."""
    names = book.sheet_names
    if asked is not None:
        alike = [sheet for sheet in names if sheet.strip().casefold() == str(asked).casefold()]
        if not alike and str(asked).isdecimal():
            alike = names[int(asked) - 1 : int(asked)]
        if not alike:
            raise unknown("sheet", asked, names, name)
        return alike[0], _load(book, alike[0], dtypes="string")
    loaded = {
        sheet: book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string")
        for sheet in names
    }
    names = [sheet for sheet in names if loaded[sheet].visible == "visible"] or names
    texts = {sheet: _columns(loaded[sheet]) for sheet in names}
    cells = {sheet: int(_filled(text).sum()) for sheet, text in texts.items()}
    largest = max(cells.values())
    sheet = next(
        sheet
        for sheet in names
        if cells[sheet] == largest
        or (len(texts[sheet]) > 1 and cells[sheet] >= min(60, largest / 3))
    )
    if others := [other for other in names if other != sheet and cells[other]]:
        notes.append(
            f"the sheet {sheet!r} is read, and not {listing(map(repr, others), most=3)}; choose "
            f"with {flag('sheet', others[0])}"
        )
    return sheet, texts[sheet]


def _body(book: Any, sheet: str, text: Sequence[Arrow], rows: Array) -> list[Arrow]:
    """Columns that hold only numbers as numbers, and the others as text."""
    first = int(rows[0])
    span = {"skip_rows": first, "n_rows": int(rows[-1]) + 1 - first}
    typed = _load(book, sheet, **span, schema_sample_rows=None)
    columns, exact = [], None
    for j, cells in enumerate(text):
        cells = cells.slice(first, span["n_rows"])
        if pa.types.is_floating(typed[j].type) and typed[j].null_count < len(cells):
            cells = typed[j]
        elif pc.any(pc.match_substring_regex(cells, r"^-?(0|[0-9]+\.[0-9]+)$")).as_py():
            # As text, the reader rounds numbers to nine decimals.
            exact = exact or _load(book, sheet, **span, dtypes="float")
            pairs = zip(cells.to_pylist(), exact[j].to_pylist(), strict=True)
            cells = arrow.from_strings([_unrounded(cell or "", number) for cell, number in pairs])
        columns.append(cells.take(arrow.from_numpy(rows - first)))
    return columns


def _unrounded(cell: str, number: float | None) -> str:
    rounded = number is not None and re.fullmatch(r"-?[0-9.]+", cell) and float(cell) != number
    return repr(number) if rounded else cell
