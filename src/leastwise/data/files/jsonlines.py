"""JSON Lines, and a JSON array of records. The fields of nested objects are named a.b."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from leastwise.data import arrow
from leastwise.data.cells.survey import Typed, tidy
from leastwise.data.files.chunks import Cells, from_arrow
from leastwise.data.files.layout import MOST_COLUMNS
from leastwise.data.files.text import Piece, Text, last_line_end
from leastwise.errors import LeastwiseError

DEEPEST = 32

_BETWEEN = re.compile(r"(?:[\s,\[\]]+|(?://|```)[^\r\n]*)*+")


@dataclass(frozen=True)
class JsonChunk:
    piece: Piece

    @property
    def size(self) -> int:
        return self.piece.size

    def cells(self, as_text: Collection[str]) -> Cells:
        data, piece = self.piece.data(), self.piece
        columns = None if as_text else _by_arrow(data, piece.lines)
        if columns is None:
            return self._by_python(data.decode(), as_text)
        lines = range(piece.line, piece.line + piece.lines)
        return Cells(piece.lines, columns, partial(_place, piece.name, lines))

    def _by_python(self, text: str, as_text: Collection[str]) -> Cells:
        fields: dict[str, dict[int, Any]] = {}
        lines: list[int] = []
        for line, record in self._records(text):
            for name, value in record:
                fields.setdefault(name, {})[len(lines)] = value
            lines.append(line)
            if len(fields) > MOST_COLUMNS or len(fields) * len(lines) > 2**26:
                raise LeastwiseError(
                    f"{self.piece.name}, line {line}: the records have {len(fields):,} different "
                    "fields so far, which is too many for a table."
                )
        columns: dict[str, Any] = {}
        for name, values in fields.items():
            cells = [values.get(row) for row in range(len(lines))]
            if name not in as_text and set(map(type, cells)) <= {float, type(None)}:
                columns[tidy(name)] = Typed(np.array(cells, float))
            else:
                columns[tidy(name)] = arrow.from_strings([_spelt(cell) for cell in cells])
        return Cells(len(lines), columns, partial(_place, self.piece.name, np.array(lines)))

    def _records(self, text: str) -> Iterator[tuple[int, list[tuple[str, Any]]]]:
        decoder = json.JSONDecoder(object_pairs_hook=tuple, parse_int=_integer)
        at, line = 0, self.piece.line
        while (between := _BETWEEN.match(text, at)) and between.end() < len(text):
            start = between.end()
            line += _breaks(text, at, start)
            try:
                record, at = decoder.raw_decode(text, start)
                if not isinstance(record, tuple):
                    raise ValueError('a record must be an object, such as {"x": 1}')
                flat = list(_flatten(record))
                if len(dict(flat)) < len(flat):
                    repeated = Counter(name for name, _ in flat).most_common(1)[0][0]
                    raise ValueError(f"the field {repeated!r} is given twice")
            except json.JSONDecodeError as error:
                end = len(text[: error.pos].rstrip())
                place = f"{self.piece.name}, line {line + _breaks(text, start, end)}"
                raise LeastwiseError(f"{place} is not valid JSON: {error.msg}.") from None
            except (ValueError, RecursionError) as error:
                deep = isinstance(error, RecursionError)
                reason = f"the record is nested over {DEEPEST} deep" if deep else error
                raise LeastwiseError(f"{self.piece.name}, line {line}: {reason}.") from None
            yield line, flat
            line += _breaks(text, start, at)


def _by_arrow(data: bytes, lines: int) -> dict[str, Any] | None:
    """The columns of flat, like records, one to a line. PyArrow is not safe with others.

    Deep nesting overflows its stack, ever new fields fill memory, and long identifiers are rounded.
    """
    if b"[" in data or data.count(b"{") != lines or re.search(rb":\s*[0-9]{17}", data[:4096]):
        return None
    fields = set(re.findall(rb'"([^"]*)"\s*:', data[: 2**16]))
    if len(fields) * lines > 4 * data.count(b":"):
        return None
    options = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
    try:
        table = pyarrow.json.read_json(pa.BufferReader(data), options)
    except pa.ArrowInvalid:
        return None
    columns = {tidy(name): from_arrow(table[name], False) for name in table.column_names}
    return columns if (len(table), len(columns)) == (lines, table.num_columns) else None


def _place(name: str, lines: Any, row: int) -> str:
    return f"{name}, line {lines[row]}"


def _breaks(text: str, start: int, end: int) -> int:
    return text.count("\n", start, end) or text.count("\r", start, end)


def _integer(digits: str) -> float | str:
    return float(digits) if len(digits) <= 16 else digits


def _flatten(pairs: Any, prefix: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    if depth > DEEPEST:
        raise RecursionError
    for name, value in pairs:
        if isinstance(value, tuple):
            yield from _flatten(value, f"{prefix}{name}.", depth + 1)
        else:
            yield prefix + name, value


def _spelt(value: Any) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


def _last_record_end(data: bytes, limit: int) -> int:
    """The end of the last record before `limit`: records may take several lines, or share one."""
    opening = re.search(rb'(?:(?:\A|[\r\n])([ \t]*))?(\{\s*"[^"]*")', data)
    if not opening:
        return last_line_end(data, limit)
    indent, start = opening.groups(b"")
    end = max(data.rfind(gap + indent + b"{", 0, limit) for gap in (b"\n", b"\r")) + 1
    return end or max(data.rfind(gap + start, 0, limit) for gap in (b"},", b"}, ")) + 1


def open_json(text: Text) -> Iterator[JsonChunk]:
    return map(JsonChunk, text.pieces(_last_record_end))
