"""Quotes and separators: where records end, and a slow, forgiving reader that knows its line."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from leastwise.data.files.text import last_line_end
from leastwise.errors import LeastwiseError

_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|\Z)")
_QUOTED = r'"((?:[^"]++|"")*+)("?)'


class Row(NamedTuple):
    line: int
    cells: list[str]


def records(text: str, separator: str, name: str, line: int = 1) -> Iterator[Row]:
    """The rows that are not empty. A separator of " " stands for any run of spaces and tabs."""
    gap = r" \t" if separator == " " else re.escape(separator)
    field = re.compile(rf" *(?:{_QUOTED})?([^{gap}\r\n]*)([{gap}]?)")
    at = 0
    while at < len(text):
        whole = _LINE.match(text, at)
        assert whole
        first = line
        if '"' not in whole[1]:
            cells = whole[1].split(None if separator == " " else separator)
        else:
            cells, more = [], separator
            while more:
                found = field.match(text, at)
                assert found
                quoted, closed, rest, more = found.groups()
                breaks = len(re.findall(r"\r\n?|\n", quoted)) if quoted else 0
                if quoted is not None and (not closed or (breaks and rest.strip())):
                    raise LeastwiseError(
                        f"{name}, line {line}: a quote is opened and not closed. Close it, or "
                        'write a quote that belongs to the text as "" inside quotes.'
                    )
                if quoted is not None or rest or separator != " ":
                    cells.append((quoted or "").replace('""', '"') + rest)
                at, line = found.end(), line + breaks
            whole = _LINE.match(text, at)
            assert whole
        at, line = whole.end(), line + 1
        if "".join(cells).replace("\x1a", "").replace("\0", "").strip():
            yield Row(first, cells)


def well_quoted(data: bytes, separator: str, end: int) -> bool:
    """Whether every quote before `end` opens a field, closes one or is doubled, and all close."""
    text = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(text[:end] == 34)
    if len(quotes) % 2:
        return False
    before, after = quotes[::2] - 1, quotes[1::2] + 1
    edge = np.zeros(256, bool)
    edge[list(f'{separator}\r\n"'.encode())] = True
    return bool(
        edge[text[before[before >= 0]]].all() and edge[text[after[after < len(text)]]].all()
    )


def last_record_end(separator: str, data: bytes, limit: int) -> int:
    """The last line end before `limit` that is outside quotes, or 0."""
    end = last_line_end(data, limit)
    if data.find(b'"', 0, end) < 0 or well_quoted(data, separator, end):
        return end
    gap = re.escape(separator)
    field = rf'(?: *+"(?:[^"]++|"")*+"|(?! *+"))[^{gap}\r\n]*+'
    found = re.compile(rf"(?:{field}(?:{gap}{field})*+(?:\r\n?|\n))*+".encode()).match(data, 0, end)
    return found.end() if found else 0
