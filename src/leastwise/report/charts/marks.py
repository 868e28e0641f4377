"""What a chart is made of. Coordinates are in the data's own units."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from unicodedata import east_asian_width

import numpy as np

from leastwise.report.text.layout import plain

INK, GREY, FAINT, WHITE = "#1f2933", "#6b7683", "#c3cad2", "#ffffff"
BLUE, ORANGE = "#22619e", "#cf6a1d"
#: For several named series. These stay distinct with the common kinds of colour blindness.
PALETTE = (BLUE, ORANGE, "#2a9477", "#b0568f", "#5cb0e0", "#8a7a1f")


@dataclass(frozen=True, eq=False)
class Dots:
    x: Any
    y: Any
    colour: str = BLUE
    label: str = ""
    radius: float = 3.0
    opacity: float = 1.0
    hollow: bool = False


@dataclass(frozen=True, eq=False)
class Line:
    """It breaks at each NaN. A `guide` is dashed, and does not stretch the axes."""

    x: Any
    y: Any
    colour: str = BLUE
    label: str = ""
    width: float = 1.8
    guide: bool = False


@dataclass(frozen=True, eq=False)
class Area:
    """Filled polygons, one in each row of `x` and `y`."""

    x: Any
    y: Any
    colour: str = BLUE
    opacity: float = 0.15


@dataclass(frozen=True, eq=False)
class Words:
    x: float
    y: float
    text: str
    colour: str = INK


Mark = Dots | Line | Area | Words


@dataclass(frozen=True)
class Axis:
    """With `names`, it has a place for each at 0, 1, 2 and so on: from the left, or from the top.

    Without `limits` it spans the marks. A `bare` axis is not drawn.
    """

    label: str = ""
    limits: tuple[float, float] | None = None
    log: bool = False
    whole: bool = False
    percent: bool = False
    names: Sequence[str] = ()
    bare: bool = False


@dataclass(frozen=True, eq=False)
class Chart:
    """A plot, with a sentence on what it shows. In an `even` one, both axes have the same unit."""

    name: str
    title: str
    sentence: str
    x: Axis
    y: Axis
    marks: Sequence[Mark]
    even: bool = False

    @property
    def legend(self) -> list[Dots | Line]:
        return [mark for mark in self.marks if isinstance(mark, Dots | Line) and mark.label]


def band(x: Any, low: Any, high: Any, colour: str = BLUE) -> Area:
    """The area between two curves, where both are defined."""
    x, low, high = np.array([x, low, high], float)[:, np.isfinite(np.add(low, high))]
    return Area([np.append(x, x[::-1])], [np.append(low, high[::-1])], colour)


def strokes(x0: Any, y0: Any, x1: Any, y1: Any, colour: str = BLUE, width: float = 1.8) -> Line:
    """Separate straight strokes, such as intervals or bars."""
    x0, y0, x1, y1, gap = np.broadcast_arrays(x0, y0, x1, y1, np.nan)
    x, y = (np.column_stack([start, end, gap]).ravel() for start, end in ((x0, x1), (y0, y1)))
    return Line(x, y, colour, width=width)


def guide(x: Any, y: Any, label: str = "") -> Line:
    return Line(x, y, GREY, label, 1.0, guide=True)


def cloud(x: Any, y: Any) -> Dots:
    """Rows as dots, smaller and fainter as they grow many."""
    many = min(1.0, len(x) / 1500) ** 0.5
    return Dots(x, y, radius=3.3 - 1.5 * many, opacity=0.8 - 0.5 * many)


def shortened(text: str, most: int) -> str:
    """Plain text, cut in the middle: long names often differ only at their ends.

    >>> shortened("temperature at the inlet", 12)
    'temper…inlet'
    """
    text = plain(text)
    most = most * len(text) // max(wide(text), 1)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def wide(text: str) -> int:
    """The width of text in Latin letters. A Chinese character takes about two."""
    return len(text) + sum(east_asian_width(letter) in "WF" for letter in text)
