"""CSV and its kin: settle the dialect from the first rows, then parse the file piece by piece."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice

import numpy as np
import pyarrow as pa
from pyarrow import csv

from leastwise.data import arrow
from leastwise.data.arrow import Arrow
from leastwise.data.cells.numbers import MARKS
from leastwise.data.cells.survey import Typed
from leastwise.data.files import text as pieces
from leastwise.data.files.chunks import Cells, Findings
from leastwise.data.files.dialect import Dialect, dialect_of, separator_of
from leastwise.data.files.layout import find_layout, footer, sample
from leastwise.data.files.records import Row, last_record_end, records, well_quoted
from leastwise.data.files.text import LINE_END, TAIL_BYTES, Piece, Text, last_line_end
from leastwise.data.options import Options
from leastwise.data.table import Array
from leastwise.errors import LeastwiseError, counted


@dataclass(frozen=True, eq=False)
class DelimitedChunk:
    piece: Piece
    dialect: Dialect

    @property
    def size(self) -> int:
        return self.piece.size

    def cells(self, as_text: Collection[str]) -> Cells:
        """Parse by the fastest means that the piece allows."""
        data, dialect = self.piece.data(), self.dialect
        plain = {name for name in dialect.plain if name not in as_text}
        columns = None
        if dialect.separator != " ":
            quoted = b'"' in data
            if not quoted or well_quoted(data, dialect.separator, len(data)):
                columns = self._by_arrow(data, plain, quoted) if plain else None
                columns = columns or self._by_arrow(data, (), quoted)
        columns = columns or self._by_python(data)
        rows = len(columns[dialect.names[0]])
        for name in plain:
            columns[name] = _as_numbers(columns[name], dialect)
        return Cells(rows, columns, partial(self._locate, rows))

    def _by_arrow(
        self, data: bytes, plain: Collection[str], quoted: bool
    ) -> dict[str, Arrow] | None:
        dialect = self.dialect
        names = [*dialect.names, *(f"\0{i}" for i in range(len(dialect.names), dialect.fields))]
        names = names[: dialect.fields]
        # Blocks that fit the cache convert a fifth faster. A longer row fails, and is tried again.
        small = plain and not quoted and len(names) <= 256
        block = 2**19 if small else len(data) + 1
        try:
            table = csv.read_csv(
                pa.BufferReader(data),
                csv.ReadOptions(column_names=names, use_threads=False, block_size=block),
                csv.ParseOptions(
                    delimiter=dialect.separator,
                    quote_char='"' if quoted else False,
                    newlines_in_values=quoted,
                ),
                csv.ConvertOptions(
                    column_types={
                        n: pa.float64() if n in plain else pa.large_string() for n in names
                    },
                    null_values=dialect.missing,
                    decimal_point=dialect.mark,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns = dict(zip(names, map(arrow.whole, table.columns), strict=True))
        if not all(_blank(columns.pop(name)).all() for name in names[dialect.named :]):
            return None
        empty = np.ones(len(table), bool)
        for name in sorted(columns, key=lambda name: name not in plain):
            empty &= _blank(columns[name])
            if not empty.any():
                return columns
        # Among numbers, a row of missing values cannot be told from an empty row.
        kept = arrow.from_numpy(~empty)
        return None if plain else {name: column.filter(kept) for name, column in columns.items()}

    def _by_python(self, data: bytes) -> dict[str, Arrow]:
        names = self.dialect.names[: min(self.dialect.named, self.dialect.fields)]
        cells = [row.cells[: len(names)] for row in self._rows(data)]
        columns = zip(*cells, strict=True) if cells else [()] * len(names)
        return {name: arrow.from_strings(c) for name, c in zip(names, columns, strict=True)}

    def _rows(self, data: bytes) -> Iterator[Row]:
        piece, dialect = self.piece, self.dialect
        least = min(dialect.named, dialect.fields)
        for row in records(data.decode(), dialect.separator, piece.name, piece.line):
            if len(row.cells) >= least and not "".join(row.cells[least:]).strip():
                yield row
            elif not row.cells[0].startswith("# "):
                raise _ragged(piece.name, row, dialect.named, dialect.separator)

    def _locate(self, rows: int, row: int) -> str:
        piece = self.piece
        line = piece.line + row if rows == piece.lines else _lines_of(self)[row]
        return f"{piece.name}, line {line}"


@lru_cache(maxsize=2)
def _lines_of(chunk: DelimitedChunk) -> list[int]:
    return [row.line for row in chunk._rows(chunk.piece.data())]


def _blank(column: Arrow) -> Array:
    if pa.types.is_floating(column.type):
        return np.asarray(np.isnan(arrow.to_numpy(column)))
    pc = arrow.compute()
    return np.logical_not(arrow.to_numpy(pc.binary_length(pc.ascii_trim_whitespace(column))))


def _cast(cells: Arrow, missing: Sequence[str]) -> Arrow | None:
    absent = arrow.to_numpy(arrow.compute().is_in(cells, arrow.from_strings(missing)))
    with suppress(pa.ArrowInvalid):
        return cells.take(arrow.from_numpy(np.arange(len(cells)), absent)).cast(pa.float64())
    return None


def _as_numbers(column: Arrow, dialect: Dialect) -> Arrow | Typed:
    """A column of bare numbers as `Typed`. Any other is left for a survey."""
    numbers = column
    if not pa.types.is_floating(column.type):
        # A failed cast is slow, but a survey is slower.
        numbers = _cast(column, dialect.missing) if dialect.mark == "." else None
    if numbers is None:
        return column
    values = arrow.to_numpy(numbers)
    with np.errstate(invalid="ignore"):
        fractional = any((abs(some - np.trunc(some)) > 0).any() for some in (values[:64], values))
    return Typed(values, (dialect.mark,) if fractional else MARKS)


def _ragged(name: str, row: Row, named: int, separator: str) -> LeastwiseError:
    advice = "Add the missing ones, even if empty"
    if len(row.cells) > named:
        advice = f"Put quotes around any value that holds a {separator!r}"
    return LeastwiseError(
        f"{name}, line {row.line} has {counted(len(row.cells), 'field')}, but the header has "
        f"{named:,}. {advice}. If the header or the separator was mistaken, give --header or "
        "--separator."
    )


def _head_rows(head: str, separator: str, text: Text) -> Iterator[Row]:
    rows = records(head, separator, text.name, text.line)
    yield from islice(rows, 1)
    # The head may end inside quotes. A real fault is met again when its piece is parsed.
    with suppress(LeastwiseError):
        yield from rows


def open_delimited(
    text: Text, options: Options, findings: Findings
) -> tuple[Sequence[str], Iterator[DelimitedChunk]]:
    """A file's column names, and its chunks."""
    head = text.head(2**20)
    declared = re.match(r'"?sep=([ -~\t])"?[,;]*(\r\n?|\n)', head, re.IGNORECASE)
    if declared:
        head = head[declared.end() :]
        text.skip_to(2)
    separator = options.separator or (declared[1] if declared else separator_of(head))
    layout = find_layout(
        sample(_head_rows(head, separator, text), options.header), options, text.name
    )
    if not layout.header and layout.above and options.header is None:
        title = layout.above[-1]
        if (
            title.line + 1 == layout.start
            and 1 < len(title.cells) < len(layout.names)
            and title.cells[0][:1] != "#"
        ):
            raise _ragged(text.name, layout.body[0], len(title.cells), separator)
    dialect = dialect_of(layout, findings.named(layout.names), separator, options)
    findings.semicolons |= separator == ";"
    text.notes += layout.notes
    text.skip_to(layout.start)

    def table_end(data: bytes, encoding: str) -> int:
        start = last_line_end(data, max(0, len(data) - TAIL_BYTES))
        starts = [start, *(end.end() for end in LINE_END.finditer(data, start))]
        tail: list[Row] = []
        for line, (at, end) in enumerate(zip(starts, [*starts[1:], len(data)], strict=True)):
            with suppress(LeastwiseError):
                tail += records(data[at:end].decode(encoding, "replace"), separator, "", line)
        count, notes = footer(tail[-40:], layout)
        end = starts[tail[-count].line] if count else len(data)
        if data.count(b'"', end) % 2:  # the last lines are the end of a quoted value
            return len(data)
        text.notes += notes
        return end

    # A piece of a wide table still needs enough rows to be worth a summary.
    size = min(max(pieces.PIECE_BYTES, len(dialect.names) * pieces.PIECE_BYTES >> 9), 2**25)
    found = text.pieces(partial(last_record_end, separator), table_end, size)
    return [name for name in layout.names if name], (DelimitedChunk(p, dialect) for p in found)
