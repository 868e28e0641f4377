"""Least squares on many subsets of the rows, as algebra on their summaries."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from leastwise.data.dataset import Batch, Dataset
from leastwise.data.design import Design
from leastwise.data.encoding import combine, tile_rows
from leastwise.data.selection import tiles
from leastwise.data.subsets import Subsets
from leastwise.data.table import Array, Block
from leastwise.solvers.cholesky import solve_each
from leastwise.solvers.least_squares import Solution, solve
from leastwise.summaries.products import Products
from leastwise.summaries.subsets import Stack, subset_products

#: Past this amplification of rounding, the columns are rotated before they are summarised.
_ROTATE = 1e6


class Solved(NamedTuple):
    """A subset's coefficients on the shifted scale, its mean squared error, and its design."""

    coefficients: Array
    error: float
    design: Design
    #: The solution on all rows.
    whole: Solution


def solve_subsets(data: Dataset, subsets: Subsets) -> Iterator[Solved]:
    """Solve each subset in float64, on columns whose rank was decided on all rows."""
    masks = subsets.masks
    stacks = subset_products(
        data, Subsets(subsets.cell_of, np.vstack([np.ones_like(masks[0]), masks]))
    )
    first = next(stacks)
    whole = solve(data, Products(first.matrices[0], data.shift))
    rotation = _rotation(data, whole)
    if rotation is None:
        stacks = chain([Stack(*(part[1:] for part in first))], stacks)  # type: ignore[arg-type]
    else:
        stacks = subset_products(data, subsets, rotation)
    size, targets = whole.coefficients.shape
    kept = np.flatnonzero(whole.kept)
    if rotation is None:
        chosen = np.concatenate([kept, size + np.arange(targets)])
    else:
        chosen = np.arange(0 if data.design.intercept else 1, rotation.shape[1])
    every_row = (mask.all() for mask in masks)
    for matrices, rows, designs in (stack for stack in stacks if stack.designs):
        weights = matrices[:, 0, 0]
        if len(chosen) < matrices.shape[1]:
            matrices = matrices[:, chosen[:, None], chosen]
        found, squares = solve_each(matrices, len(kept), rows)
        if rotation is None:
            coefficients = np.zeros((len(found), size, targets))
            coefficients[:, kept] = found
        else:
            coefficients = whole.coefficients + rotation[:size, chosen[: len(kept)]] @ found
        for at, error in enumerate((squares.mean(axis=1) / weights).tolist()):
            best = whole.coefficients if next(every_row) else coefficients[at]
            yield Solved(best, error, designs[at], whole)


def _rotation(data: Dataset, whole: Solution) -> Array | None:
    """What turns Z into its ones, orthonormal columns and residuals, if its summaries cancel."""
    size, targets = whole.coefficients.shape
    totals = whole.products.matrix.diagonal()[size:]
    cancels = whole.amplification > _ROTATE or (totals > _ROTATE * whole.residual_squares).any()
    # Rotating would spread a large category's codes into dense columns.
    if not cancels or data.design.coded:
        return None
    columns = whole.root[:, 1:][:, whole.kept[1:]]
    rotation = np.zeros((size + targets, 1 + columns.shape[1] + targets))
    rotation[0, 0] = 1
    rotation[:size, 1:] = np.hstack([columns, -whole.coefficients])
    rotation[size:, -targets:] = np.eye(targets)
    return rotation


def variances(design: Design, block: Block, shift: Array, root: Array) -> Array:
    """`z' (root root') z` for each row: the variance of its fitted value."""
    out = np.empty(block.rows)
    for span, tile in tiles(block, tile_rows(len(root))):
        rotated = combine(design, tile, shift[: design.width], root[1:])
        rotated += root[0]
        out[span] = np.einsum("ij,ij->i", rotated, rotated)
    return out


def leverages(batch: Batch, shift: Array, root: Array) -> Array:
    """The diagonal of the hat matrix: how much of each row's fitted value is its own target."""
    found = variances(batch.design, batch.block, shift, root)
    return found if batch.weights is None else found * batch.weights
