"""Many summaries as one, whose every figure has a last axis with an entry for each name."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple

import numpy as np

from leastwise.data.table import Array


def plain(figures: Any) -> Any:
    """One summary's figure as a float, and a stack's as they are."""
    return figures if getattr(figures, "ndim", 0) else float(figures)


class Stack(NamedTuple):
    """`summary` is made of dataclasses whose methods allow for the extra axis."""

    names: Sequence[str]
    summary: Any

    @staticmethod
    def of(summaries: Mapping[str, Any]) -> "Stack":
        stacked = _combined(lambda each: np.moveaxis(np.array(each), 0, -1), [*summaries.values()])
        return Stack(list(summaries), stacked)

    def only(self, names: Sequence[str]) -> "Stack":
        if names == self.names:
            return self
        at = np.array([*map({name: at for at, name in enumerate(self.names)}.get, names)], int)
        return Stack(names, _combined(lambda one: one[0].take(at, -1), [self.summary]))

    def merge(self, other: "Stack") -> "Stack":
        common = {*self.names} & {*other.names}
        names = [name for name in self.names if name in common]
        pieces = [Stack(names, self.only(names).summary.merge(other.only(names).summary))]
        pieces += [side.only([x for x in side.names if x not in common]) for side in (self, other)]
        summary = _combined(lambda each: np.concatenate(each, -1), [x.summary for x in pieces])
        return Stack([name for piece in pieces for name in piece.names], summary)


def _combined(function: Callable[[list[Any]], Array], summaries: list[Any]) -> Any:
    """A summary whose each figure is a function of that figure in some others."""
    first = summaries[0]
    if not is_dataclass(first):
        return function(summaries) if isinstance(first, int | float | np.ndarray) else first
    found = {f.name: [getattr(x, f.name) for x in summaries] for f in fields(first)}
    return type(first)(**{name: _combined(function, each) for name, each in found.items()})  # type: ignore[misc]
