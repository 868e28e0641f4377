"""The files and reading flags of every command that takes a table."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Any

from leastwise.cli.flags import Argument, Option

if TYPE_CHECKING:
    from leastwise.data.table import Table

Files = Annotated[
    list[str],
    Argument(metavar="FILE...", help="The table: files, a folder, or - for standard input."),
]


def _flag(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help)


@dataclass(frozen=True)
class Reading:
    na: Annotated[list[str] | None, _flag("CODE", "Another code for a missing value.")] = None
    text: Annotated[list[str] | None, _flag("COLUMN", "Read a column as labels.")] = None
    decimal: Annotated[str | None, _flag(".|,", "The decimal mark.")] = None
    dates: Annotated[str | None, _flag("dmy|mdy", "The order in dates like 01/02/2024.")] = None
    separator: Annotated[str | None, _flag("CHAR", "What separates fields, or tab, or space.")] = (
        None
    )
    header: Annotated[int | None, _flag("LINE", "The line of column names; 0 for none.")] = None
    sheet: Annotated[str | None, _flag("NAME", "The sheet of a workbook.")] = None
    encoding: Annotated[str | None, _flag("NAME", "Unless UTF-8, UTF-16 or cp1252.")] = None
    cluster: Annotated[
        str | None, _flag("ADDRESS", "Run on this Dask scheduler's workers, or start some: local.")
    ] = None

    def options(self) -> dict[str, Any]:
        """The keywords of `read`."""
        options = asdict(self)
        return {"client": options.pop("cluster"), **options}

    def open(self, files: list[str]) -> "Table":
        from leastwise.data.opening import read

        return read(files, **self.options())
