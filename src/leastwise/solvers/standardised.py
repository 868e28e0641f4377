"""Columns and targets scaled to unit variance: the form in which paths of models are solved.

Tall data are held as cross-products. Wide data are held as rows: see `wide.py`.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from leastwise.data.dataset import Dataset
from leastwise.data.design import Design
from leastwise.data.table import Array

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
    #: What a penalty multiplies each slope by: 1, or 1 / scale where it acts on raw coefficients.
    factors: Array
    scaled: bool
    held_weight: float
    #: Whether rows are held out, so that a path serves only to compare its models' errors.
    validates: bool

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
        slopes = path.slopes * (reciprocal(self.scales[columns])[:, None] * self.scales[width:])
        offsets = self.means[width:] - self.means[columns] @ slopes
        return np.concatenate([offsets[:, None], slopes], axis=1)


def reciprocal(scales: Array) -> Array:
    found: Array = 1 / np.where(scales > 0, scales, np.inf)
    return found


def factors_of(scales: Array, scaled: bool) -> Array:
    found: Array = np.ones(len(scales)) if scaled else 1 / np.where(scales > 0, scales, 1)
    return found


def scales_of(squares: Array, means: Array) -> Array:
    variances = squares - means * means
    scales: Array = np.sqrt(np.where(variances > _CONSTANT * squares, variances, 0))
    return scales


class Tall(Standard):
    """From the cross-products of the training rows, and of the held-out ones."""

    def __init__(self, data: Dataset, products: Array, held: Array | None = None) -> None:
        self.design = design = data.design
        self.scaled, self._products = data.form.scaled, products
        self._held = products if held is None else held
        self.held_weight, self.validates = self._held[0, 0], held is not None
        moments = products[1:, 1:] / products[0, 0]
        self.means = products[0, 1:] * (design.intercept / products[0, 0])
        self.scales = scales_of(moments.diagonal(), self.means)
        self.factors = factors_of(self.scales, self.scaled)
        #: Whether the rows lie so far from the shift, for their spread, that centring lost digits.
        self.cancels = bool((moments.diagonal() > 1e6 * self.scales**2).any())
        moments -= self.means * self.means[:, None]
        inverse = reciprocal(self.scales)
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
