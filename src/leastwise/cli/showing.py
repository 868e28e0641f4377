"""How a command shows its result."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

from click import echo

from leastwise.cli.flags import Option
from leastwise.errors import LeastwiseError, LeastwiseWarning, unknown
from leastwise.results.base import Result

_FORMATS = ("markdown", "csv", "latex")


@dataclass(frozen=True)
class Showing:
    json: Annotated[bool, Option("--json", help="Print strict JSON instead of text.")] = False
    html: Annotated[
        str | None, Option(metavar="FILE", help="Also write a report, with plots, as one page.")
    ] = None
    format: Annotated[
        str | None, Option(metavar="markdown|csv|latex", help="Print one table instead of text.")
    ] = None
    table: Annotated[
        str | None, Option(metavar="NAME", help="Print this table, such as errors or statistics.")
    ] = None

    def __post_init__(self) -> None:
        if self.format is not None and self.format.lower() not in _FORMATS:
            raise unknown("format", self.format, _FORMATS)
        if self.json and (self.format or self.table):
            raise LeastwiseError("--json prints everything. Leave out --format and --table, or it.")
        self.check()

    def check(self, inputs: Iterable[str] = (), outputs: Iterable[str | None] = ()) -> None:
        """Before the job, refuse a page that would replace one of its inputs or other outputs."""
        if self.html is None:
            return
        from leastwise.report.html.page import check

        check(self.html, inputs)
        own, *others = (os.path.realpath(os.path.expanduser(p)) for p in (self.html, *outputs) if p)
        if own in others:
            raise LeastwiseError(f"{self.html} is named for two outputs. Give each its own file.")

    def show(self, result: Result) -> None:
        # The page comes first, as a reader that stops early ends the command. If it cannot be
        # written, the result of a long job is still printed.
        try:
            if self.html is not None:
                result.to_html(self.html)
        finally:
            echo(self._printed(result))

    def _printed(self, result: Result) -> str:
        import json

        if self.json:
            return json.dumps(result.to_dict(), indent=2, allow_nan=False)
        if not (self.format or self.table):
            return str(result)
        # A table alone would hide that its figures cannot be trusted.
        for finding in getattr(result, "findings", ()):
            if finding.serious:
                warnings.warn(finding.message, LeastwiseWarning, stacklevel=2)
        table = result.table(self.table)
        text = getattr(table, f"to_{self.format.lower()}")() if self.format else table
        return str(text).rstrip("\n")
