"""The flags of classifiers and maps."""

from dataclasses import dataclass
from typing import Annotated

from typer import Option


@dataclass(frozen=True)
class ClassifierFlags:
    firth: Annotated[
        bool | None,
        Option("--firth", help="Logistic: Firth's method, for separated or rare classes."),
    ] = None
    trees: Annotated[
        int | None, Option(help="Trees: how many. By default, until held-out rows stop gaining.")
    ] = None
    leaves: Annotated[int | None, Option(help="Trees: the most leaves in each.")] = None
    max_rows: Annotated[
        int | None, Option(help="Trees: sample a larger table down to this many rows.")
    ] = None
