"""Columns and targets scaled to unit variance: the form in which paths of models are solved.

Tall data are held as cross-products. Wide data are held as rows, which are then the smaller.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from leastwise.data.dataset import Batch, Dataset
from leastwise.data.design import Design
from leastwise.data.encoding import shifted
from leastwise.data.folds import Folds
from leastwise.data.subsets import Subsets, subset
from leastwise.data.table import Array
from leastwise.errors import LeastwiseError
from leastwise.solvers.least_squares import _refuse_extremes
from leastwise.summaries.products import MAX_COLUMNS, products_plan
from leastwise.summaries.subsets import subset_products

#: The most values of wide data that are held: 2 GB.
MAX_VALUES = 2**28
#: A variance below this share of the mean square is the rounding of a constant.
_CONSTANT = 1e-12


class Path(NamedTuple):
    """Standardised slopes, as models by `columns` by targets. Other columns' slopes are zero.

    In a `dual` path the "columns" are rows, and a model's slopes are that combination of them.
    """

    columns: Array
    slopes: Array
    dual: bool = False

    def only(self, at: int) -> "Path":
        return self._replace(slopes=self.slopes[[at]])


class Standard(ABC):
    """Some training rows, and any that are held out from them.

    `means` (less the dataset's shift) and `scales` run over the columns, then the targets. A
    constant has the scale 0. Without an intercept nothing is centred, so a scale is a root mean
    square. `correlations` is columns by targets, and G is the columns' own correlation matrix.
    """

    design: Design
    means: Array
    scales: Array
    correlations: Array
    held_weight: float

    @property
    @abstractmethod
    def variances(self) -> Array:
        """The diagonal of G."""

    @abstractmethod
    def gram(self, columns: Array) -> Array:
        """`G[columns, columns]`."""

    @abstractmethod
    def times(self, columns: Array, slopes: Array) -> Array:
        """`G[:, columns] @ slopes`."""

    @abstractmethod
    def errors(self, path: Path, held: bool = False) -> Array:
        """Each model's mean squared error, on the training or the held-out rows."""

    def primal(self, path: Path, columns: Array | None = None) -> Path:
        """A dual path as slopes, of all columns or of some. Any other path as it is."""
        return path

    def coefficients(self, path: Path) -> Array:
        """In the data's units, on the shifted scale: models by (1 + path's columns) by targets."""
        width, columns = self.design.width, path.columns
        slopes = path.slopes * (_reciprocal(self.scales[columns])[:, None] * self.scales[width:])
        offsets = self.means[width:] - self.means[columns] @ slopes
        return np.concatenate([offsets[:, None], slopes], axis=1)


def _reciprocal(scales: Array) -> Array:
    found: Array = 1 / np.where(scales > 0, scales, np.inf)
    return found


def _scales(squares: Array, means: Array) -> Array:
    variances = squares - means * means
    scales: Array = np.sqrt(np.where(variances > _CONSTANT * squares, variances, 0))
    return scales


class Tall(Standard):
    """From the cross-products of the training rows, and of the held-out ones."""

    def __init__(self, design: Design, products: Array, held: Array | None = None) -> None:
        self.design, self._products = design, products
        self._held = products if held is None else held
        self.held_weight = self._held[0, 0]
        moments = products[1:, 1:] / products[0, 0]
        self.means = products[0, 1:] * (design.intercept / products[0, 0])
        self.scales = _scales(moments.diagonal(), self.means)
        #: Whether the rows lie so far from the shift, for their spread, that centring lost digits.
        self.cancels = bool((moments.diagonal() > 1e6 * self.scales**2).any())
        moments -= self.means * self.means[:, None]
        inverse = _reciprocal(self.scales)
        moments *= inverse
        moments *= inverse[:, None]
        self.matrix: Array = moments[: design.width, : design.width]
        self.correlations = moments[: design.width, design.width :]

    @property
    def variances(self) -> Array:
        return self.matrix.diagonal()

    def gram(self, columns: Array) -> Array:
        return self.matrix.take(columns, axis=0).take(columns, axis=1)

    def times(self, columns: Array, slopes: Array) -> Array:
        found: Array = self.matrix[columns].T @ slopes
        return found

    def errors(self, path: Path, held: bool = False) -> Array:
        products = self._held if held else self._products
        count, _, targets = path.slopes.shape
        # Each of these combinations of Z's columns is one model's residual for one target.
        residuals = np.zeros((count, targets, len(products)))
        residuals[:, :, np.append(0, 1 + path.columns)] = self.coefficients(path).swapaxes(1, 2)
        residuals[:, :, -targets:] = -np.eye(targets)
        flat = residuals.reshape(-1, len(products))
        squares = ((flat @ products) * flat).reshape(count, -1).sum(axis=1)
        found: Array = np.maximum(squares, 0) / (targets * products[0, 0])
        return found


class _Rows:
    """All rows of a wide dataset, standardised, with each one's weight and cell."""

    def __init__(self, data: Dataset, folds: Folds | None) -> None:
        design, shift = data.design, data.shift
        width, cell_of = design.width, folds.cell_of if folds else None
        if data.rows * width > MAX_VALUES:
            raise LeastwiseError(
                f"This model has {data.rows:,} rows of {width:,} columns. One so wide is held in "
                f"memory, and the limit is {MAX_VALUES:,} values. Choose fewer columns with --use "
                "or --drop."
            )

        def pieces(batch: Batch) -> tuple[list[Array], ...]:
            if design.coded:
                columns = batch.columns - shift[:width]
            else:
                columns = shifted(design, batch.block, shift[:width])
            return (
                [columns],
                [batch.target.reshape(batch.rows, -1) - shift[width:]],
                [np.ones(batch.rows) if batch.weights is None else batch.weights],
                [cell_of(batch) if cell_of else np.zeros(batch.rows, int)],
            )

        self.columns, self.targets, self.weights, self.cells = (
            each[0] if len(each) == 1 else np.concatenate(each) for each in data.summarise(pieces)
        )
        shares, both = self.weights / self.weights.sum(), (self.columns, self.targets)
        with np.errstate(over="ignore", invalid="ignore"):
            squares = np.concatenate([np.einsum("i,ij,ij->j", shares, x, x) for x in both])
        _refuse_extremes(data, np.sqrt(np.append(1, squares)))
        self.means = np.concatenate([shares @ x for x in both]) * design.intercept
        self.scales = _scales(squares, self.means)
        # The shift has all but centred them. What is left is taken out of each product.
        self.columns *= _reciprocal(self.scales[:width])
        self.targets *= _reciprocal(self.scales[width:])

    @cached_property
    def kernel(self) -> Array:
        found: Array = self.columns @ self.columns.T
        return found


class Wide(Standard):
    """Some of the rows. They keep the scales of all, so that one copy of the data serves."""

    def __init__(self, design: Design, rows: _Rows, trains: Array, held: Array) -> None:
        self.design, self.rows, self.means, self.scales = design, rows, rows.means, rows.scales
        self.held_weight = float(rows.weights @ held)
        self.shares = rows.weights * trains / (rows.weights @ trains)
        self._held = rows.weights * held / self.held_weight

    def centred(self, values: Array) -> Array:
        return values - self.shares @ values if self.design.intercept else values

    def _against(self, values: Array) -> Array:
        """Each column's covariance with each column of `values`."""
        found: Array = ((self.centred(values).T * self.shares) @ self.rows.columns).T
        return found

    @cached_property
    def correlations(self) -> Array:  # type: ignore[override]
        return self._against(self.rows.targets)

    @cached_property
    def variances(self) -> Array:
        columns = self.rows.columns
        squares = np.einsum("i,ij,ij->j", self.shares, columns, columns)
        return _scales(squares, self.shares @ columns * self.design.intercept) ** 2

    def gram(self, columns: Array) -> Array:
        trains = self.shares > 0
        values = self.centred(self.rows.columns.take(columns, axis=1))[trains]
        values *= np.sqrt(self.shares[trains])[:, None]
        found: Array = values.T @ values
        return found

    def times(self, columns: Array, slopes: Array) -> Array:
        return self._against(self.rows.columns.take(columns, axis=1) @ slopes)

    def errors(self, path: Path, held: bool = False) -> Array:
        count, size, targets = path.slopes.shape
        basis = (self.rows.kernel if path.dual else self.rows.columns).take(path.columns, axis=1)
        fitted = basis @ path.slopes.swapaxes(0, 1).reshape(size, count * targets)
        residuals = self.centred(np.tile(self.rows.targets, count) - fitted)
        squares = ((self._held if held else self.shares) @ residuals**2).reshape(count, targets)
        found: Array = squares @ self.scales[-targets:] ** 2 / targets
        return found

    def primal(self, path: Path, columns: Array | None = None) -> Path:
        if not path.dual:
            return path
        count, _, targets = path.slopes.shape
        multipliers = np.zeros((count, targets, len(self.shares)))
        multipliers[:, :, path.columns] = path.slopes.swapaxes(1, 2)
        values = self.rows.columns if columns is None else self.rows.columns[:, columns]
        slopes = multipliers.reshape(count * targets, -1) @ values
        columns = np.arange(self.design.width) if columns is None else columns
        return Path(columns, slopes.reshape(count, targets, -1).swapaxes(1, 2))


def is_wide(data: Dataset) -> bool:
    return data.design.width > min(max(data.rows, 100), MAX_COLUMNS)


def standardised(data: Dataset, folds: Folds | None = None) -> Iterator[Standard]:
    """All rows, and then each fold's training and held-out rows."""
    design = data.design
    if is_wide(data):
        rows, every = _Rows(data, folds), np.ones(data.rows, bool)
        yield Wide(design, rows, every, every)
        for fold, trains in enumerate(folds.trains if folds else ()):
            yield Wide(design, rows, trains[rows.cells], rows.cells == fold)
        return
    if folds is None:
        matrices = iter([data.summarise(products_plan(data)).matrix])
    else:
        pairs = zip(
            folds.trains, np.eye(len(folds.trains.T), dtype=bool)[: folds.count], strict=True
        )
        masks = np.array([np.ones_like(folds.trains[0]), *chain(*pairs)])
        stacks = subset_products(data, Subsets(folds.cell_of, masks))
        matrices = chain.from_iterable(stack.matrices for stack in stacks)
    whole = next(matrices)
    _refuse_extremes(data, np.sqrt(whole.diagonal()))
    yield Tall(design, whole)
    for training in matrices:
        yield Tall(design, training, next(matrices))


#: Gives a subset of the rows, and the dataset whose design and shift it has. It may take a pass.
Pending = Callable[[], tuple[Dataset, Standard]]


def standardised_each(data: Dataset, subsets: Subsets) -> Iterator[Pending]:
    """Each subset as it would be on its own: from the cells' summaries, where those show it."""

    def alone(index: int, products: Array | None = None) -> tuple[Dataset, Standard]:
        if products is not None and 1e-280 < products.diagonal().min() <= products.max() < 1e280:
            standard = Tall(data.design, products)
            if not standard.cancels:
                return data, standard
        rows = data if subsets.masks[index].all() else subset(data, subsets.member(index))
        return rows, next(standardised(rows))

    if data.design.learnt or is_wide(data):
        return (partial(alone, index) for index in range(len(subsets.masks)))
    stacks = subset_products(data, subsets)
    each = chain.from_iterable(zip(s.matrices, s.designs, strict=True) for s in stacks)
    # Rows that lack a level may have another reference level, which changes what is penalised.
    return (
        partial(alone, index, products if design is data.design else None)
        for index, (products, design) in enumerate(each)
    )
