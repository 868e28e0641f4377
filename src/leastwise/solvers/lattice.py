"""The cells of a map, numbered row by row, on a square or hexagonal grid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwise.data.table import Array


@dataclass(frozen=True)
class Lattice:
    """Cells lie one unit apart. On a hexagonal grid each odd row is half a unit to the right."""

    rows: int
    columns: int
    hexagonal: bool

    @cached_property
    def steps(self) -> Array:
        """Each cell's row, and its place along it in half units, as two rows."""
        row, column = np.divmod(np.arange(self.rows * self.columns), self.columns)
        return np.array([row, 2 * column + self.hexagonal * (row % 2)])

    @property
    def _units(self) -> Array:
        return np.array([[0.75**0.5 if self.hexagonal else 1], [0.5]])

    @cached_property
    def points(self) -> Array:
        """Each cell's centre: down, then across, as two rows."""
        points: Array = self.steps * self._units
        return points

    def touch(self, first: Array, second: Array) -> Array:
        """Whether cells share a side or, on a square grid, a corner."""
        down, across = (x[first] - x[second] for x in self.points)
        touching: Array = down**2 + across**2 < 2.5
        return touching

    def pairs(self) -> tuple[Array, Array]:
        """Each two cells that touch, once."""
        count = self.rows * self.columns
        gaps = np.array(sorted({1, self.columns - 1, self.columns, self.columns + 1} - {0}))
        first, second = (
            np.arange(count).repeat(len(gaps)),
            (np.arange(count)[:, None] + gaps).ravel(),
        )
        first, second = first[second < count], second[second < count]
        touching = self.touch(first, second)
        return first[touching], second[touching]

    def bells(self, radius: float) -> tuple[Array, Array]:
        """exp(-d² / 2 radius²) is a product: its factor for each step down, and each across."""
        down, across = np.arange(1 - self.rows, self.rows), np.arange(-self.span + 1, self.span)
        first, second = (
            np.exp(-0.5 * (x * unit / radius) ** 2)
            for x, unit in zip((down, across), self._units, strict=True)
        )
        return first, second

    @property
    def span(self) -> int:
        """The half units along a row."""
        return 2 * self.columns

    def blurred(self, values: Array, radius: float) -> Array:
        """For each cell, the sum of all cells' rows of `values`, each weighted by its nearness."""
        down, across = (
            np.lib.stride_tricks.sliding_window_view(bell, (len(bell) + 1) // 2)[::-1].copy()
            for bell in self.bells(radius)
        )
        spread = np.zeros((self.rows, self.span, values.shape[1]))
        spread[*self.steps] = values
        found: Array = np.tensordot(down, across @ spread, 1)[*self.steps]
        return found
