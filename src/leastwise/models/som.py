"""The self-organising map."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from leastwise.data.dataset import Batch, Dataset
from leastwise.data.design import Design
from leastwise.data.encoding import encode, tile_rows
from leastwise.data.scaling import common, scaling
from leastwise.data.selection import tiles
from leastwise.data.table import Array, Block
from leastwise.errors import LeastwiseError, real_number, unknown, whole_number
from leastwise.models.base import Model
from leastwise.models.fitted import Fit
from leastwise.models.stopping import streaming
from leastwise.results.maps import Map
from leastwise.solvers.kohonen import Schedule, nearest, train_batch, train_online
from leastwise.solvers.lattice import Lattice

GRIDS = ("square", "hexagonal")
_LONGEST_SIDE, _MOST_VALUES = 1_000, 2**25
#: By default: the epochs of batch training, and the online updates for each cell.
_EPOCHS, _UPDATES = 30, 100


@dataclass(frozen=True, eq=False)
class Prototypes:
    """Cells by standardised columns. Its prediction is a row's cell, numbered row by row."""

    design: Design
    centre: Array
    scale: Array
    prototypes: Array
    across: int

    def place(self, block: Block, count: int = 1) -> tuple[Array, Array]:
        """Each row's nearest cells (`count` by rows), and its distance to the first."""
        cells, distances = np.empty((count, block.rows), np.intp), np.empty(block.rows)
        for span, tile in tiles(block, tile_rows(self.design.width)):
            rows = (encode(self.design, tile) - self.centre) / self.scale
            cells[:, span] = nearest(rows, self.prototypes, count)
            rows -= self.prototypes[cells[0, span]]
            distances[span] = np.sqrt(np.einsum("ij,ij->i", rows, rows))
        return cells, distances

    def predict(self, block: Block) -> Array:
        return self.outputs(block)["cell"]

    def outputs(self, block: Block) -> dict[str, Array]:
        (cells,), distances = self.place(block)
        row, column = np.divmod(cells, self.across)
        found = {"cell": cells, "cell_row": row, "cell_column": column, "distance": distances}
        return {name: values.astype(float) for name, values in found.items()}


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class MapFit(Fit):
    """A fitted map. An incomplete row gets NaN from each method."""

    def _outputs(self, data: Any, *names: str) -> Array:
        predictor = self.predictor
        assert isinstance(predictor, Prototypes)

        def chosen(block: Block) -> Array:
            found = predictor.outputs(block)
            return np.column_stack([found[name] for name in names])

        return self.apply(data, chosen)

    def cells(self, data: Any) -> Array:
        """Each row's cell, as its row and column on the grid, counted from 0."""
        return self._outputs(data, "cell_row", "cell_column")

    def distance(self, data: Any) -> Array:
        """Each row's distance from its cell's prototype, over the scaled columns."""
        return self._outputs(data, "distance")[:, 0]


@dataclass(frozen=True)
class SelfOrganizingMap(Model):
    """Kohonen's map: a grid of prototypes, on which rows that are alike lie near one another.

    Each prototype is drawn to the rows by exp(-d² / 2r²), where d is its distance on the grid from
    the row's cell, and r shrinks to `radius`. Training is by batch, or with `online` row by row,
    from the `rate` given. Columns are standardised; without `scale` they keep their relative sizes.

    >>> import leastwise as lw
    >>> fit = lw.fit(range(100), model=lw.SelfOrganizingMap(shape=(4, 1)))
    >>> fit.cells([0, 40, 99]).tolist()
    [[0.0, 0.0], [1.0, 0.0], [3.0, 0.0]]
    """

    name = "som"
    predicts = "nothing"

    shape: Sequence[int] = (20, 20)
    grid: str = "square"
    online: bool = False
    epochs: int | None = None
    radius: float | None = None
    rate: float | None = None
    scale: bool = True

    def __post_init__(self) -> None:
        if np.ndim(self.shape) != 1 or len(self.shape) != 2:
            raise LeastwiseError(
                f"shape is rows and columns, such as (20, 20), not {self.shape!r}."
            )
        object.__setattr__(self, "shape", tuple(self.shape))
        for side in self.shape:
            whole_number("Each side of shape", side, 1, _LONGEST_SIDE)
        if math.prod(self.shape) < 2:
            raise LeastwiseError("A map needs at least two cells. Enlarge its shape.")
        if self.grid not in GRIDS:
            raise unknown("grid", self.grid, GRIDS)
        if self.epochs is not None:
            whole_number("epochs", self.epochs)
        if self.radius is not None:
            real_number("radius", self.radius, most=_LONGEST_SIDE)
        if self.rate is not None:
            real_number("rate", self.rate, most=1)
            if not self.online:
                raise LeastwiseError("Batch training has no rate. Leave it out, or add --online.")

    @property
    def _lattice(self) -> Lattice:
        return Lattice(self.shape[0], self.shape[1], self.grid == "hexagonal")

    def check(self, data: Dataset) -> None:
        super().check(data)
        if data.design.width == 0:
            raise LeastwiseError("No column varies, so there is nothing to map.")
        if (values := math.prod(self.shape) * data.design.width) > _MOST_VALUES:
            raise LeastwiseError(
                f"This map would hold {values:,} values, and the limit is {_MOST_VALUES:,}. "
                "Choose a smaller --shape, or fewer columns with --use or --drop."
            )

    def train(self, data: Dataset) -> Prototypes:
        scales = scaling(data)
        scales = scales if self.scale else scales._replace(scale=common(scales.scale))
        enough = -(-_UPDATES * math.prod(self.shape) // data.rows) if self.online else _EPOCHS
        # A small map cannot tangle, and a wide neighbourhood would only draw its edges in.
        radius = self.radius or (0.5 if math.prod(self.shape) < 100 else 0.65)
        schedule = Schedule(self._lattice, self.epochs or enough, radius, self.rate or 0.5)
        prototypes = (train_online if self.online else train_batch)(data, scales, schedule)
        return Prototypes(data.design, scales.centre, scales.scale, prototypes, self.shape[1])

    def fit(self, data: Dataset) -> Fit:
        found, lattice, count = self.train(data), self._lattice, math.prod(self.shape)

        def sums(batch: Batch) -> tuple[Array, Array]:
            cells, distances = found.place(batch.block, 2)
            weights = np.ones(batch.rows) if batch.weights is None else batch.weights
            errors = (np.array([distances, ~lattice.touch(*cells)]) * weights).sum(axis=1)
            return np.bincount(cells[0], weights, count), errors

        counts, errors = data.summarise(sums, "Scoring")
        quantisation, topographic = (errors / counts.sum()).tolist()
        picture = Map(
            self.grid,
            _neighbour_distances(lattice, found.prototypes).reshape(self.shape),
            counts.reshape(self.shape),
            lattice.points.T.reshape(*self.shape, 2),
            tuple(data.design.names),
            (found.prototypes * found.scale + found.centre).reshape(*self.shape, -1),
        )
        return self.report(
            data,
            found,
            scoring=False,
            kind=MapFit,
            statistics={"quantisation_error": quantisation, "topographic_error": topographic},
            details={"map": picture},
            notes=[
                "Quantisation error is the mean distance from a row to its cell, over the scaled "
                "columns. Topographic error is the share of rows whose two nearest cells do not "
                "touch.",
                *(streaming(data, "leave out --online") if self.online else ()),
            ],
        )


def _neighbour_distances(lattice: Lattice, prototypes: Array) -> Array:
    first, second = lattice.pairs()
    gaps, both = (
        np.linalg.norm(prototypes[first] - prototypes[second], axis=1),
        np.r_[first, second],
    )
    means: Array = np.bincount(both, np.tile(gaps, 2)) / np.bincount(both)
    return means
