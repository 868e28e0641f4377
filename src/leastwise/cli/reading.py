"""The files and reading flags of every command that takes a table."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    from leastwise.data.table import Table

Files = Annotated[
    list[str],
    Argument(metavar="FILE...", help="The table: files, a folder, or - for standard input."),
]


@dataclass(frozen=True)
class Reading:
    na: Annotated[
        list[str] | None, Option(metavar="CODE", help="Another code for a missing value.")
    ] = None

    def open(self, files: list[str]) -> "Table":
        from leastwise.data.opening import read

        return read(files, na=self.na or ())
