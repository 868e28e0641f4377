"""The flags of classifiers, trees and maps."""

from dataclasses import dataclass
from typing import Annotated, Any

from leastwise.cli.flags import Option
from leastwise.errors import LeastwiseError


def _shape(text: str) -> tuple[int, ...]:
    words = text.lower().replace(",", " ").replace("x", " ").split()
    if len(words) != 2 or not all(word.isdecimal() for word in words):
        raise LeastwiseError(f"--shape takes rows and columns, such as 20x20, not {text!r}.")
    return tuple(map(int, words))


def _panel(title: str) -> Any:
    return lambda help, *names, **more: Option(*names, help=help, section=title, **more)


_classes, _trees, _map = map(_panel, ("Classifiers", "Trees", "Self-organising maps"))


@dataclass(frozen=True)
class ClassifierFlags:
    kind: Annotated[
        str | None,
        _classes("What trees or a network take the target for.", metavar="numbers|classes"),
    ] = None
    firth: Annotated[
        bool | None, _classes("Use Firth's method, for separated or rare classes.", "--firth")
    ] = None
    averaged: Annotated[bool | None, _classes("Whether a perceptron averages its weights.")] = None
    trees: Annotated[
        int | None, _trees("How many. By default, until held-out rows stop gaining.")
    ] = None
    leaves: Annotated[int | None, _trees("The most leaves in a tree.")] = None
    max_rows: Annotated[int | None, _trees("Sample a larger table down to this.")] = None
    shape: Annotated[
        Any, _map("The cells, such as 20x20.", parser=_shape, metavar="ROWSxCOLUMNS")
    ] = None
    grid: Annotated[str | None, _map("square or hexagonal.", metavar="NAME")] = None
    online: Annotated[bool | None, _map("Train row by row, not by batch.", "--online")] = None
    radius: Annotated[float | None, _map("The neighbourhood's final radius, in cells.")] = None
