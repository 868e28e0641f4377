"""Split regular delimited text and read its bare numbers in one compiled pass.

It is four times as fast as Arrow's reader, and gives the same bits. What it cannot be sure of, it
leaves as text, or leaves alone.
"""

from typing import Any, NamedTuple

import numpy as np

from leastwise.data import arrow, doubled
from leastwise.data.arrow import Arrow
from leastwise.data.doubled import Doubled
from leastwise.data.table import Array
from leastwise.engine.compiled import kernel, worth_compiling
from leastwise.engine.threads import thread_count

_FEED, _RETURN, _SPACE, _QUOTE, _PLUS, _COMMA, _MINUS, _POINT, _ZERO, _E = b'\n\r "+,-.0e'
#: The powers of ten that a float holds exactly.
_TENS = np.array([float(10**power) for power in range(23)])
_ONE, _TEN = np.uint64(1), np.uint64(10)


def pays(size: int) -> bool:
    """Whether a file of so many bytes is worth the kernel."""
    return size > 2**20 and worth_compiling(size * 4e-9 / thread_count())


class Fields(NamedTuple):
    """`values` is columns by rows. For a cell that is left as text, it holds its place in `texts`.

    Such cells are all those of the other columns, and in the plain ones those at the flat positions
    `unread`, which have a decimal point whatever the mark was.
    """

    values: Array
    rows: int
    texts: Arrow
    unread: Array

    def text_at(self, places: Array) -> Arrow:
        return self.texts.take(arrow.from_numpy(places.astype(np.int64)))


def split(data: bytes, lines: int, separator: str, mark: str, plain: Array) -> Fields | None:
    """The fields of whole lines; None if a row is ragged or blank, or has a stray quote."""
    source = np.frombuffer(data if data.endswith((b"\n", b"\r")) else data + b"\n", np.uint8)
    # Of these, only the pages that are written take memory.
    values, text = np.empty((len(plain), lines)), np.empty(len(source), np.uint8)
    offsets, unread = np.empty(values.size + 1, np.int64), np.empty(values.size, np.int64)
    marks = ord(separator), ord(mark)
    rows, cells, odd = _split(source, *marks, plain, values, text, offsets, unread)
    if rows < 0:
        return None
    return Fields(values, rows, arrow.from_bytes(offsets[: cells + 1], text), unread[:odd])


def _digits(data: Array, at: Any, whole: Any) -> tuple[Any, Any]:
    """Append a run of digits to a whole number. Unsigned positions spare a test for wrapping."""
    digit = np.uint64(data[at]) - np.uint64(_ZERO)
    while digit < _TEN:
        whole, at = whole * _TEN + digit, at + _ONE
        digit = np.uint64(data[at]) - np.uint64(_ZERO)
    return at, whole


def _scaled(whole: Any, power: int) -> Any:
    """The float nearest to `whole` times 10 to a power, or NaN where that is in doubt."""
    if abs(power) >= len(_TENS):
        return np.nan
    ten = _TENS[abs(power)]
    if whole <= np.uint64(2**53):  # both are exact, so there is one rounding (Clinger)
        exact = np.float64(np.int64(whole))
        return exact / ten if power < 0 else exact * ten
    high = np.float64(whole)
    low, near = np.float64(np.int64(whole - np.uint64(high))), high / ten
    product = doubled.multiply(Doubled(near, 0.0), Doubled(ten, 0.0))
    rest = (((high - product.high) - product.low) + low) / ten
    sure = power <= 0 and near + rest * (1 + 1e-9) == near + rest * (1 - 1e-9)
    return near + rest if sure else np.nan


def _number(data: Array, start: Any, mark: int) -> tuple[Any, Any]:
    """Where the number that starts a cell ends, and its value, or NaN."""
    negative = data[start] == _MINUS
    first = start + np.uint64(negative)
    at, whole = _digits(data, first, np.uint64(0))
    count, power = np.int64(at - first), 0
    if data[at] == mark:
        first = at + _ONE
        at, whole = _digits(data, first, whole)
        power = -int(np.int64(at - first))
    count -= power
    if data[at] | 32 == _E:
        sign = data[at + _ONE]
        first = at + _ONE + np.uint64(sign == _MINUS or sign == _PLUS)  # noqa: SIM109
        at, exponent = _digits(data, first, np.uint64(0))
        power += int(np.int64(exponent)) * (-1 if sign == _MINUS else 1)
        count *= 0 < np.int64(at - first) < 4
    return at, _scaled(whole, power) * (1.0 - 2.0 * negative) if 0 < count < 20 else np.nan


def _ends(byte: int, separator: int) -> bool:
    return (byte == separator) | (byte == _FEED) | (byte == _RETURN)


def _copy(data: Array, at: Any, separator: int, text: Array, used: Any) -> tuple[Any, Any]:
    """Append a cell to `text`, less its quotes. Return where both then stand."""
    if data[at] != _QUOTE:
        while not _ends(data[at], separator) and data[at] != _QUOTE:
            text[used], used, at = data[at], used + _ONE, at + _ONE
        return at, used
    inside = at + _ONE
    while inside < np.uint64(len(data)):
        if data[inside] == _QUOTE:
            inside += _ONE
            if data[inside] != _QUOTE:
                return inside, used
        text[used], used, inside = data[inside], used + _ONE, inside + _ONE
    return at, used


@kernel(allocates=False)
def _split(
    data: Array,
    separator: int,
    mark: int,
    plain: Array,
    values: Array,
    text: Array,
    offsets: Array,
    unread: Array,
) -> tuple[int, int, int]:
    """How many rows, cells of text and unread numbers there are. `data` ends with a line end."""
    at, used = np.uint64(0), np.uint64(0)
    rows = cells = odd = offsets[0] = 0
    while at < np.uint64(len(data)):
        if data[at] == _FEED or data[at] == _RETURN:
            at += _ONE
            continue
        if rows == values.shape[1]:
            return -1, 0, 0
        filled = False
        for column in range(len(plain)):
            end, value = _number(data, at, mark) if plain[column] else (at, np.nan)
            if value == value and _ends(data[end], separator):
                filled = True
            elif not (plain[column] and _ends(data[at], separator)):
                end, used = _copy(data, at, separator, text, used)
                for place in range(offsets[cells], np.int64(used)):
                    filled |= text[place] > _SPACE
                    if plain[column] and mark == _COMMA and text[place] | 2 == _POINT:
                        text[place] ^= 2  # swaps a comma and a point
                unread[odd] = column * values.shape[1] + rows
                value, cells, odd = np.float64(cells), cells + 1, odd + plain[column]
                offsets[cells] = used
            last = column == len(plain) - 1
            if not _ends(data[end], separator) or last == (data[end] == separator):
                return -1, 0, 0
            values[column, rows], at = value, end + _ONE
        if not filled:
            return -1, 0, 0
        rows += 1
    return rows, cells, odd
