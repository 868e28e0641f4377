"""A table, wherever it lies, is typed columns and a list of parts that can each be read alone."""

import re
import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from leastwise.errors import unknown

Array: TypeAlias = NDArray[Any]
Kind: TypeAlias = Literal["number", "boolean", "text", "date"]

#: A part that is asked for this and a name in its table's `stored` gives that column as in Arrow.
AS_STORED = "\0"
FLOAT64_ROUNDING = 2.0**-53
#: Each dtype costs a compilation, so kernels take only the common ones.
KERNEL_DTYPES = (np.dtype(np.float64), np.dtype(np.float32), np.dtype(np.int64))


class Column(NamedTuple):
    """How a column is stored. `rounding` is the relative rounding error of its values."""

    kind: Kind
    rounding: float = FLOAT64_ROUNDING


class Labels(NamedTuple):
    """Text as codes into a list of distinct levels, not all of which need occur. -1 is missing."""

    codes: Array
    levels: Sequence[str]


Values: TypeAlias = Array | Labels


@dataclass(frozen=True)
class Block:
    """Consecutive rows of some columns, in memory. Its arrays may be the user's: never write.

    A text column is `Labels`. Any other is a 1-D array of some real dtype with NaN for missing:
    booleans are 0 and 1, and dates are seconds since 1970. Where columns lie side by side in one
    2-D array, `side_by_side` returns a view of those named, to save gathering them.
    """

    start: int
    rows: int
    values: Mapping[str, Values]
    side_by_side: Callable[[Sequence[str]], Array | None] = lambda names: None
    #: The least and greatest values of any run of columns that a pass has found on its way.
    extremes: dict[tuple[str, ...], Array] = field(default_factory=dict, init=False)
    #: What `side_by_side` has answered, for the selections of this block.
    views: dict[tuple[str, ...], Array | None] = field(default_factory=dict, init=False)

    def numbers(self, name: str) -> Array:
        """A column that is not text."""
        values = self.values[name]
        assert not isinstance(values, Labels), f"{name} is text"
        return values

    def labels(self, name: str) -> Labels:
        """Any column as labels. Numbers are spelt by `spell`, and listed in rising order."""
        values = self.values[name]
        if isinstance(values, Labels):
            return values
        low, high = (float(values.min()), float(values.max())) if len(values) > 512 else (0, 1e9)
        if high - low < 256 and max(-low, high) < 2**52:  # which NaN is not
            codes = values.astype(np.intp)
            if values.dtype.kind != "f" or (codes == values).all():
                return Labels(codes - int(low), list(map(str, range(int(low), int(high) + 1))))
        distinct, codes = np.unique(values, return_inverse=True)
        if len(distinct) and distinct[-1] != distinct[-1]:
            codes[codes == len(distinct) - 1] = -1
            distinct = distinct[:-1]
        return Labels(codes, [spell(value) for value in distinct])


def read_only(array: Array) -> Array:
    """A read-only view. Numba would compile a kernel again for a writable array."""
    view = array.view()
    view.flags.writeable = False
    return view


def spell(value: Any) -> str:
    """A number as the name of a level, the same in every dtype.

    >>> spell(np.float32(0.1)), spell(3.0), spell(np.int8(3)), spell(True)
    ('0.1', '3', '3', '1')
    """
    return str(int(value)) if float(value).is_integer() else str(value)


class Part(Protocol):
    """A run of rows that can be read again and again, from any thread."""

    @property
    def start(self) -> int: ...

    @property
    def rows(self) -> int: ...

    def read(self, names: Sequence[str]) -> Block:
        """The part's rows, with at least the named columns."""
        ...


@dataclass(frozen=True)
class Table:
    """An opened table. It has at least one part, and its parts cover the rows in order.

    `name` is what messages call it, `notes` say how it was read, and `locate` words the place of a
    row (counted from 0) for a message, such as "cars.csv, line 12". `sources` are the files that
    it came from, which no output may replace. `stored` has the Arrow types of exact copies.
    """

    name: str
    columns: Mapping[str, Column]
    parts: Sequence[Part]
    notes: tuple[str, ...] = ()
    locate: Callable[[int], str] = lambda row: f"row {row}"
    sources: tuple[str, ...] = ()
    stored: Mapping[str, Any] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        return self.parts[-1].start + self.parts[-1].rows

    def find(self, name: str) -> str:
        """The column of this name, but for case and word breaks, or an error with the nearest."""
        if (found := spelling_among(self.columns, name)) not in self.columns:
            raise unknown("column", name, self.columns, self.name)
        return found

    def column(self, name: str) -> Column:
        return self.columns[self.find(name)]


def spelling_among(names: Collection[str], name: str) -> str:
    """The one name that differs only in case and word breaks, or else the name as it is."""
    if name in names:
        return name
    wanted = _unbroken(name)
    alike = [other for other in names if _unbroken(other) == wanted]
    return alike[0] if len(alike) == 1 else name


def _unbroken(name: str) -> str:
    return "".join(folded(name).replace("_", " ").split())


def folded(text: str) -> str:
    """Text without the differences of letter case, width and spacing."""
    return " ".join(usual_width(text).split()).casefold()


def usual_width(text: str) -> str:
    """Text without the full-width and half-width forms that East Asian keyboards type."""
    if text.isascii():
        return text
    # Normalising all of it would also turn 10² into 102.
    return re.sub("[\uff01-\uffee]+", lambda run: unicodedata.normalize("NFKC", run[0]), text)


def spans(rows: int, columns: int) -> list[slice]:
    """Cut rows in memory into equal parts, of between a quarter of a million and 2 million values.

    The cut depends on the shape alone, never on the machine, so that results are reproducible.
    """
    if rows <= 2**12:
        return [slice(0, rows)]
    values = min(2**21, max(2**18, rows * columns // 7))
    count = -(-rows // max(2**12, min(2**17, values // max(columns, 1))))
    count = count + count % 2 if count > 1 else 1
    return [slice(rows * i // count, rows * (i + 1) // count) for i in range(count)]
