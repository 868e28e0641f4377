"""What the user can say about a table, to settle what the table itself leaves open."""

import shlex
from collections.abc import Collection
from dataclasses import dataclass, replace

from leastwise.data.table import spelling_among
from leastwise.errors import LeastwiseError


@dataclass(frozen=True)
class Options:
    """The keyword arguments of `read`."""

    na: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    copied: tuple[str, ...] = ()
    decimal: str | None = None
    dates: str | None = None
    separator: str | None = None
    header: int | None = None
    sheet: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise LeastwiseError(f"The decimal mark is '.' or ',', not {self.decimal!r}.")
        if self.dates not in (None, "dmy", "mdy"):
            raise LeastwiseError(f"The order of dates is 'dmy' or 'mdy', not {self.dates!r}.")
        if self.header is not None and self.header < 0:
            raise LeastwiseError("The header is a line number, or 0 where there is none.")
        mark = self.separator
        if mark is not None and (len(mark.encode()) != 1 or mark in '"\r\n\0'):
            raise LeastwiseError(f"The separator is one ASCII character or 'tab', not {mark!r}.")

    def among(self, names: Collection[str]) -> "Options":
        """The options, with the columns in `text` spelt as a table's own names are."""
        if not self.text:
            return self
        return replace(self, text=tuple(spelling_among(names, name) for name in self.text))

    def copying(self, names: Collection[str]) -> "Options":
        """For a file of text: `among`, with any columns in `copied` read as text too."""
        copied = (spelling_among(names, name) for name in self.copied)
        return replace(self, text=(*self.among(names).text, *(x for x in copied if x in names)))

    def missing_numbers(self) -> tuple[float, ...]:
        """The codes that are numbers. They match by value, however a cell spells them."""
        if not self.na:
            return ()
        from leastwise.data.cells.numbers import number_in

        numbers = (number_in(code, self.decimal or ".") for code in self.na)
        return tuple(number for number in numbers if number is not None)


def flag(name: str, value: object) -> str:
    """An option as a message suggests it, for the command and for Python.

    >>> flag("na", "no data")
    "--na 'no data' (na='no data' in lw.read)"
    """
    return f"--{name} {shlex.quote(str(value))} ({name}={value!r} in lw.read)"
