"""Standardised data with more columns than rows, held as rows: those are then the smaller."""

from functools import cached_property

import numpy as np

from leastwise.data.dataset import Batch, Dataset
from leastwise.data.design import Design
from leastwise.data.encoding import shifted
from leastwise.data.folds import Folds
from leastwise.data.table import Array
from leastwise.errors import LeastwiseError
from leastwise.solvers.least_squares import refuse_extremes
from leastwise.solvers.standardised import Path, Standard, factors_of, reciprocal, scales_of
from leastwise.summaries.products import MAX_COLUMNS

#: The most values of wide data that are held: 2 GB.
MAX_VALUES = 2**28


def _mean_squares(values: Array, shares: Array) -> Array:
    if shares.min() == shares.max():  # twice as fast
        return np.asarray(np.einsum("ij,ij->j", values, values) * shares[0])
    return np.asarray(np.einsum("i,ij,ij->j", shares, values, values))


class Rows:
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
            squares = np.concatenate([_mean_squares(x, shares) for x in both])
        refuse_extremes(data, np.sqrt(np.append(1, squares)))
        self.means = np.concatenate([shares @ x for x in both]) * design.intercept
        self.scales = scales_of(squares, self.means)
        # The shift has all but centred them. What is left is taken out of each product.
        self.columns *= reciprocal(self.scales[:width])
        self.targets *= reciprocal(self.scales[width:])
        self.scaled, self.factors = data.form.scaled, factors_of(self.scales, data.form.scaled)
        self._kernel: Array | None = None

    def kernel(self) -> Array:
        """The products of the rows with one another, in the units that a penalty acts on."""
        if len(self.columns) > MAX_COLUMNS:
            raise LeastwiseError(
                f"Ridge takes over {MAX_COLUMNS:,} rows or over {MAX_COLUMNS:,} columns, but not "
                "both. Choose fewer columns with --use or --drop, or use --model lasso."
            )
        if self._kernel is None:
            rows = self.columns
            rows = rows if self.scaled else rows / self.factors[: rows.shape[1]]
            self._kernel = rows @ rows.T
        return self._kernel


class Wide(Standard):
    """Some of the rows. They keep the scales of all, so that one copy of the data serves."""

    def __init__(self, design: Design, rows: Rows, trains: Array, held: Array) -> None:
        self.design, self.rows, self.means, self.scales = design, rows, rows.means, rows.scales
        self.scaled, self.factors = rows.scaled, rows.factors
        self.held_weight, self.validates = float(rows.weights @ held), not trains.all()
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
        squares = _mean_squares(columns, self.shares)
        return scales_of(squares, self.shares @ columns * self.design.intercept) ** 2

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
        basis = (self.rows.kernel() if path.dual else self.rows.columns).take(path.columns, axis=1)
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
        slopes /= self.factors[columns] ** 2
        return Path(columns, slopes.reshape(count, targets, -1).swapaxes(1, 2))
