"""What a self-organising map reports."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from leastwise.results.base import Result


@dataclass(frozen=True, repr=False, eq=False)
class Map(Result):
    """A trained map. Each array has the grid's rows and columns as its first two axes.

    `distances` is the mean distance from a cell's prototype to those of its neighbours, and
    `counts` its rows' weight. `points` are the cells' centres, down and across, one unit apart.
    `prototypes` has a last axis of `terms`, in their own units.
    """

    view = "map"

    grid: str
    distances: NDArray[Any]
    counts: NDArray[Any]
    points: NDArray[Any]
    terms: tuple[str, ...]
    prototypes: NDArray[Any]
