"""How a command shows its result."""

from dataclasses import dataclass
from typing import Annotated

from typer import Option, echo

from leastwise.results.base import Result


@dataclass(frozen=True)
class Showing:
    json: Annotated[bool, Option("--json", help="Print strict JSON instead of text.")] = False

    def show(self, result: Result) -> None:
        import json

        echo(json.dumps(result.to_dict(), indent=2, allow_nan=False) if self.json else str(result))
