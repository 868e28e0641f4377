"""Read some cells of a column in every style at once, and keep the evidence for each."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from leastwise.data import arrow
from leastwise.data.arrow import Arrow
from leastwise.data.cells.dates import ORDERS, date_shaped, dates_from
from leastwise.data.cells.numbers import MARKS, number_shaped
from leastwise.data.cells.shapes import by_shape, numbers_from
from leastwise.data.options import Options
from leastwise.data.table import Array, Kind, Labels, Values

#: The ways to read a column, besides "text".
STYLES = (*MARKS, *ORDERS, "boolean")
STYLES_OF: dict[Kind, Sequence[str]] = {"number": MARKS, "date": ORDERS, "boolean": ("boolean",)}
KIND_OF: dict[str, Kind] = {style: kind for kind in STYLES_OF for style in STYLES_OF[kind]}
#: Missing in any column.
MISSING = (
    *("", "NA", "N/A", "n/a", "NaN", "nan", "NaT", "NULL", "null", "<NA>", "\\N", "?"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"),
)
#: In any letter case, missing among numbers, dates and booleans. Among labels they are labels.
PLACEHOLDERS = (
    *("na", "n/a", "n.a.", "#na", "nan", "-nan", "null", "(null)", "none", "nil", "missing"),
    *("unknown", "-", "--", "---", "\u2013", "\u2014", ".", "..", "...", "\u2026", "#nv", "#wert!"),
)
MOST_LABELS = 20_000
_MOST_UNITS = 20  # with more, the cells are addresses or the like

_BOOLEANS = {"true": 1.0, "false": 0.0}
_INFINITIES = {
    sign + word: float(sign + "inf") for sign in ("", "+", "-") for word in ("inf", "infinity")
}
_WORDS = (*PLACEHOLDERS, *_BOOLEANS, *_INFINITIES)
_WORD_SET, _MISSING_SET = arrow.from_strings(_WORDS), arrow.from_strings(MISSING)


class Cell(NamedTuple):
    row: int
    text: str


@dataclass
class Evidence:
    """What is known of a column. `counts` and `first` are keyed by what was seen:

    "filled" (neither missing nor a placeholder), "label" (not missing), "long" (a whole number too
    long for a float), ("read", style or kind), ("unread", style), ("unit", unit), and ("either",
    style) for a cell such as 1,234 or 01/02/2024, which the style's rival reads otherwise.
    """

    counts: Counter[object] = field(default_factory=Counter)
    first: dict[object, Cell] = field(default_factory=dict)
    labels: Counter[str] | None = field(default_factory=Counter)

    def absorb(self, later: "Evidence", start: int) -> None:
        """Add the evidence of the rows from `start` on."""
        self.counts.update(later.counts)
        for key, cell in later.first.items():
            if key not in self.first:
                self.first[key] = Cell(start + cell.row, cell.text)
        if self.labels is None or later.labels is None or len(self.labels) > MOST_LABELS:
            self.labels = None
        else:
            self.labels.update(later.labels)


class Typed(NamedTuple):
    """Cells that need no reading, and the styles that agree with them."""

    values: Array
    styles: Sequence[str] = MARKS

    @property
    def evidence(self) -> Evidence:
        missing = np.isnan(self.values)
        filled = len(missing) - int(np.count_nonzero(missing))
        if not filled:
            return Evidence()
        row = int(missing.argmin())
        keys = [("read" if style in self.styles else "unread", style) for style in STYLES]
        seen = ["filled", "label", ("unit", ""), ("read", KIND_OF[self.styles[0]]), *keys]
        cell = Cell(row, str(self.values[row]))
        return Evidence(Counter(dict.fromkeys(seen, filled)), dict.fromkeys(seen, cell))

    def read(self, style: str) -> Array:
        return self.values


def encode(cells: Arrow, missing: Sequence[str] | None = None) -> tuple[Array, Arrow]:
    """Cells as codes and tidy, distinct levels. Without `missing`, the usual spellings are."""
    cells, pc = arrow.whole(cells), arrow.compute()
    if fresh := not pa.types.is_dictionary(cells.type):
        cells = cells.cast(pa.large_string()).dictionary_encode()
    written = cells.dictionary.cast(pa.large_string())
    levels = pc.utf8_trim(written, " \t\r\n\0\xa0\u200b\ufeff\u3000")
    data = arrow.to_bytes(levels)[1]
    spaces = data == 32
    if ((data < 32) | (data > 127)).any() or (spaces[1:] & spaces[:-1]).any():
        levels = arrow.from_strings([tidy(level or "") for level in levels.to_pylist()])
    absent = _MISSING_SET if missing is None else arrow.from_strings(missing)
    kept = ~arrow.to_numpy(pc.is_in(levels, absent)) & arrow.to_numpy(levels.is_valid())
    distinct = levels.filter(arrow.from_numpy(kept))
    codes = np.arange(len(distinct))
    if not (fresh and levels.equals(written)):
        again = distinct.dictionary_encode()
        codes, distinct = arrow.to_numpy(again.indices), again.dictionary
    recoded = np.full(len(levels) + 1, -1, np.int32)
    recoded[:-1][kept] = codes
    return recoded.take(arrow.to_numpy(cells.indices.cast(pa.int32()), -1)), distinct


def tidy(text: str) -> str:
    """Text with single spaces, and with accents in their usual encoding."""
    return " ".join(unicodedata.normalize("NFC", text).strip("\0\u200b\ufeff").split())


def labels_of(cells: Arrow, options: Options) -> Labels:
    """Cells that are known to be labels: only the empty ones and the user's codes are missing."""
    codes, levels = encode(cells, ("", *options.na))
    return Labels(codes, levels.to_pylist())


class Survey:
    """Cells of text. Each distinct one is read once."""

    def __init__(self, cells: Arrow, options: Options) -> None:
        self.codes, self.levels = encode(cells, (*MISSING, *options.na) if options.na else None)
        size = len(self.levels)
        self._readings = {style: np.full(size + 1, np.nan) for style in STYLES}
        self._counts = np.bincount(self.codes + 1, minlength=size + 1)[1:]
        self.evidence = Evidence(labels=None)
        if size <= MOST_LABELS:
            labels = zip(self.levels.to_pylist(), self._counts.tolist(), strict=True)
            self.evidence.labels = Counter(dict(labels))
        filled = self._read_words()
        self._read_shapes()
        self._saw("label", np.ones(size, bool))
        self._saw("filled", filled)
        if np.isnan(list(self._readings.values())).all():
            counts, first = self.evidence.counts, self.evidence.first
            for style in STYLES if counts["filled"] else ():
                counts["unread", style], first["unread", style] = counts["filled"], first["filled"]
        else:
            self._weigh(filled)

    def _weigh(self, filled: Array) -> None:
        readings = {style: values[:-1] for style, values in self._readings.items()}
        for style, values in readings.items():
            self._saw(("read", style), values == values)
            self._saw(("unread", style), filled & (values != values))
        for kind, styles in STYLES_OF.items():
            self._saw(("read", kind), ~np.all([np.isnan(readings[s]) for s in styles], axis=0))
        self._saw(("either", "."), abs(readings["."]) < abs(readings[","]))
        self._saw(("either", ","), abs(readings[","]) < abs(readings["."]))
        self._saw(("either", "dmy"), abs(readings["dmy"] - readings["mdy"]) > 0)

    def read(self, style: str) -> Array:
        """The cells in any style but text, with NaN for those that it cannot read."""
        values: Array = self._readings[style].take(self.codes)
        return values

    def values(self, style: str) -> Values:
        return Labels(self.codes, self.levels.to_pylist()) if style == "text" else self.read(style)

    def _read_words(self) -> Array:
        pc = arrow.compute()
        words = arrow.to_numpy(pc.index_in(pc.ascii_lower(self.levels), _WORD_SET), -1)
        for level in np.flatnonzero(words >= len(PLACEHOLDERS)):
            word = _WORDS[words[level]]
            for style in ("boolean",) if word in _BOOLEANS else MARKS:
                self._readings[style][level] = (_BOOLEANS | _INFINITIES)[word]
        filled: Array = (words < 0) | (words >= len(PLACEHOLDERS))
        return filled

    def _read_shapes(self) -> None:
        groups: dict[object, Array] = defaultdict(lambda: np.zeros(len(self.levels), bool))
        for shape, levels, digits in by_shape(self.levels):
            if found := date_shaped(shape):
                for order, dates in dates_from(found, digits).items():
                    self._readings[order][levels] = dates
            elif (number := number_shaped(shape)) and len(groups) < _MOST_UNITS:
                read = {plain: numbers_from(plain, digits) for plain in {*number.plain.values()}}
                for mark, plain in number.plain.items():
                    self._readings[mark][levels] = read[plain]
                # Zero is the same in any unit, and is often written bare.
                groups["unit", number.unit][levels] = read[plain] != 0
                if len(shape) > 16 and shape.isdigit():
                    groups["long"][levels] = True
        for key, members in groups.items():
            self._saw(key, members)

    def _saw(self, key: object, levels: Array) -> None:
        if levels.any() and (count := int(self._counts.dot(levels))):
            marks = np.append(levels, False)
            early = marks.take(self.codes[:256])
            row = int((early if early.any() else marks.take(self.codes)).argmax())
            self.evidence.counts[key] = count
            self.evidence.first[key] = Cell(row, self.levels[self.codes[row]].as_py())
