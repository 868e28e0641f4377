"""Summaries that pick rows out, and summaries made of others."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from leastwise.data.table import Array
from leastwise.engine.loop import merge


@dataclass(frozen=True)
class Highest:
    """The rows with the highest keys; of equals, the earliest.

    A piece is fields by rows, and its first field is the key.
    """

    pieces: tuple[Array, ...]
    most: int

    @staticmethod
    def of(most: int, keys: Array, *fields: Array) -> "Highest":
        chosen = np.flatnonzero(_highest(keys, most)) if len(keys) > most else slice(None)
        return Highest((np.array([field[chosen] for field in (keys, *fields)], float),), most)

    def merge(self, other: "Highest") -> "Highest":
        both = Highest(self.pieces + other.pieces, self.most)
        # Choosing only now and then keeps the work in proportion to the rows.
        crowded = sum(piece.shape[1] for piece in both.pieces) > 2 * self.most
        return Highest((both.chosen(),), self.most) if crowded else both

    def chosen(self) -> Array:
        """Fields by rows, in the order in which the rows came."""
        pieces, ends = self.pieces, np.cumsum([piece.shape[1] for piece in self.pieces])
        if ends[-1] > self.most:
            marks = np.split(_highest(np.concatenate([x[0] for x in pieces]), self.most), ends)
            both = zip(pieces, marks, strict=False)
            pieces = tuple(x if kept.all() else x.compress(kept, axis=1) for x, kept in both)
        return np.concatenate(pieces, axis=1)


def _highest(keys: Array, most: int) -> Array:
    least = np.partition(keys, -most)[-most]
    chosen: Array = keys > least
    chosen[np.flatnonzero(keys == least)[: most - np.count_nonzero(chosen)]] = True
    return chosen


class First(int):
    """The first row at which something was seen."""

    def merge(self, other: "First") -> "First":
        return min(self, other)


class Keyed(dict[str, Any]):
    """Summaries by name. Either side of a merge may lack a name."""

    def merge(self, other: "Keyed") -> "Keyed":
        both = {name: merge(own, other[name]) for name, own in self.items() if name in other}
        return Keyed(self | other | both)


@dataclass(frozen=True)
class Fieldwise:
    """Base of a dataclass whose every field is a summary or None."""

    def merge(self, other: Self) -> Self:
        theirs = vars(other)
        return replace(self, **{name: merge(own, theirs[name]) for name, own in vars(self).items()})
