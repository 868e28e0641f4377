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
