"""What a page is made of. All of it is plain text, which the template escapes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from leastwise.report.charts.marks import Chart

Tone = Literal["good", "poor", "plain"]


class Figure(NamedTuple):
    """A headline number, with a few words under it."""

    label: str
    value: str
    remarks: Sequence[str] = ()
    main: bool = False


class Share(NamedTuple):
    """One part of a bar that shows what an error is made of."""

    size: float
    heading: str
    meaning: str
    remark: str = ""


class Step(NamedTuple):
    action: str
    gain: str
    command: str


class Grid(NamedTuple):
    """A table of finished cells. `right` says of each column whether it holds numbers."""

    caption: str
    head: Sequence[str]
    rows: Sequence[Sequence[str]]
    right: Sequence[bool]
    remark: str = ""


@dataclass(frozen=True)
class Section:
    """Its parts appear in this order. A section with none is left out."""

    title: str
    sentences: Sequence[str] = ()
    shares: Sequence[Share] = ()
    steps: Sequence[Step] = ()
    points: Sequence[tuple[str, str]] = ()
    charts: Sequence[Chart] = ()
    pairs: Sequence[tuple[str, str]] = ()
    grids: Sequence[Grid] = ()
    texts: Sequence[str] = ()

    def __bool__(self) -> bool:
        return any(part for name, part in vars(self).items() if name != "title")


@dataclass(frozen=True)
class Page:
    """The `warnings` stand above the verdict, which is a `label` and an `answer`."""

    kind: str
    title: str
    lead: str = ""
    warnings: Sequence[str] = ()
    warning_title: str = ""
    label: str = ""
    tone: Tone = "plain"
    answer: str = ""
    figures: Sequence[Sequence[Figure]] = ()
    sections: Sequence[Section] = ()
