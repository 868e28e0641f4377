"""Cross-products of a batch's columns: the summary behind every linear model.

The matrix is `Z' W Z`, where Z holds a column of ones, then the design's columns, then the targets,
the last two less a shift. Batches share the shift, so summaries merge by addition.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from leastwise.data import doubled
from leastwise.data.dataset import Batch, Dataset
from leastwise.data.design import Design
from leastwise.data.doubled import Doubled, Sliced
from leastwise.data.encoding import (
    in_place,
    indicators,
    shifted,
    shifted_precisely,
    tile_rows,
)
from leastwise.data.selection import by_code
from leastwise.data.table import Array, Block
from leastwise.errors import LeastwiseError
from leastwise.summaries import swept

#: At this many columns one summary is 512 MB.
MAX_COLUMNS = 8_000
_SPARSE_TILE = 2**16


class Products(NamedTuple):
    """The matrix, and the sum of the logarithms of the weights, which a likelihood needs."""

    matrix: Array
    shift: Array
    log_weights: float = 0.0

    def merge(self, other: "Products") -> "Products":
        return Products(
            self.matrix + other.matrix, self.shift, self.log_weights + other.log_weights
        )


def refuse_too_wide(design: Design) -> None:
    if design.width > MAX_COLUMNS:
        raise LeastwiseError(
            f"This model has {design.width:,} columns, and the limit for least squares is "
            f"{MAX_COLUMNS:,}. Choose fewer with --use or --drop, or use --model ridge or lasso."
        )


def products_plan(data: Dataset) -> Callable[[Batch], Products]:
    """The function that summarises each of a dataset's batches."""
    refuse_too_wide(data.design)
    shift, log_weights = data.shift, log_weights_plan(data)
    return lambda batch: Products(cross_products(batch, shift), shift, log_weights(batch))


def log_weights_plan(data: Dataset) -> Callable[[Batch], float]:
    weights, counts = data.problem.roles.get("weights"), data.problem.roles.get("counts")

    def summary_of(batch: Batch) -> float:
        logs = np.log(batch.block.numbers(weights), dtype=float) if weights else None
        if logs is not None and counts:
            logs *= batch.block.numbers(counts)
        return 0.0 if logs is None else float(logs.sum())

    return summary_of


def augmented(batch: Batch, shift: Array) -> Array:
    """The batch's rows of Z, without the columns of large categories."""
    design = batch.design
    targets = len(shift) - design.width
    dense = shift[design.dense] if design.coded else shift[: design.width]
    z = shifted(design, batch.block, dense, before=1, after=targets)
    z[:, 0] = 1
    if targets:
        np.subtract(batch.target.reshape(-1, targets), shift[-targets:], out=z[:, -targets:])
    return z


def augmented_precisely(batch: Batch, shift: Array) -> Doubled:
    """`augmented`, in double-double."""
    design = batch.design
    parts = (
        doubled.exactly(np.ones(batch.rows)),
        shifted_precisely(design, batch.block, shift[design.dense]),
        doubled.two_sum(batch.target.reshape(batch.rows, -1), -shift[design.width :]),
    )
    return Doubled(*map(np.column_stack, zip(*parts, strict=True)))


def cross_products(batch: Batch, shift: Array) -> Array:
    """The matrix for one batch."""
    design = batch.design
    as_they_lie = design.width > 128 and not batch.scope.weights and not swept.suits(batch)
    view = as_they_lie and not shift[: design.width].any() and in_place(design, batch.block)
    if isinstance(view, np.ndarray):
        return _bordered(view, batch, shift[design.width :])
    matrix: Array = cell_products(batch, shift)[0]
    return matrix


def cell_products(
    batch: Batch,
    shift: Array,
    cells: Array | None = None,
    count: int = 1,
    rotation: Array | None = None,
) -> Array:
    """The matrix for each of `count` cells of rows; with a rotation, that of `Z @ rotation`.

    A row in the cell -1 is in none. With no `cells`, all rows are in one.
    """
    if rotation is None and swept.suits(batch):
        return swept.products(batch, shift, cells, count)
    if cells is None:
        return _run_products(batch, [batch.rows], shift, rotation)
    members = by_code(cells, count)
    lengths = [len(rows) for rows in members]
    if max(lengths) < batch.rows:
        batch = _in_order(batch, np.concatenate(members))
    return _run_products(batch, lengths, shift, rotation)


def _in_order(batch: Batch, order: Array) -> Batch:
    """Some rows. Columns that lie end to end are gathered in one call, not one for each tile."""
    taken, plain = batch.take(order), batch.design.plain
    view = in_place(batch.design, batch.block)
    if view is None or view.strides[0] != 8 or view.shape[1] < 8:
        return taken
    matrix, values = view.T.take(order, axis=1).T, MappingProxyType(taken.block.values)
    block = Block(batch.block.start, taken.rows, values, lambda n: matrix if n == plain else None)
    return Batch(block, batch.design, batch.scope)


@np.errstate(over="ignore", invalid="ignore")
def _run_products(
    batch: Batch, lengths: Sequence[int], shift: Array, rotation: Array | None
) -> Array:
    """The matrix for each run of consecutive rows, by BLAS."""
    design = batch.design
    size = 1 + len(shift) if rotation is None else rotation.shape[1]
    totals = np.zeros((len(lengths), size, size))
    # Each tile's product is mirrored and added, which for very many columns needs rows to repay it.
    step = _SPARSE_TILE if design.coded else max(tile_rows(size), min(2 * size, 4096))
    ends, run = [*accumulate(lengths)], 0
    for start in range(0, batch.rows, step):
        tile = batch.take(slice(start, start + step))
        z = augmented(tile, shift)
        if rotation is not None:
            z = z @ rotation
        ones = indicators(design, tile.block) if design.coded else None
        if (weights := tile.weights) is not None:
            z *= (roots := np.sqrt(weights)[:, None])
            ones = None if ones is None else ones.multiply(roots).tocsr()
        top = 0
        while top < tile.rows:
            while ends[run] <= start + top:
                run += 1
            rows = slice(top, top := min(ends[run] - start, tile.rows))
            dense = z[rows]
            if ones is not None:
                coded = ones[rows]
                _add_blocks(totals[run], design, dense.T @ dense, coded.T @ dense, coded.T @ coded)
            elif size * size < 500 and dense.flags.forc:  # where `@` would hold the GIL
                totals[run] += np.dot(dense.T, dense)
            elif start + rows.start == ends[run] - lengths[run]:
                np.matmul(dense.T, dense, out=totals[run])
            else:
                totals[run] += dense.T @ dense
    return totals


@np.errstate(over="ignore", invalid="ignore")
def _bordered(columns: Array, batch: Batch, shift: Array) -> Array:
    """The matrix where the columns need no shift, so that BLAS reads them with no copy."""
    rows, width = columns.shape
    border = np.ones((1 + len(shift), rows))
    if len(shift):
        np.subtract(batch.target.reshape(rows, -1).T, shift[:, None], out=border[1:])
    matrix = np.zeros((width + len(border),) * 2)
    edges, middle = [0, *range(1 + width, len(matrix))], slice(1, 1 + width)
    step = -(-rows // -(-rows // (2 * tile_rows(width))))
    for start in range(0, rows, step):
        tile = columns[start : start + step]
        matrix[middle, middle] += tile.T @ tile
        for edge, vector in zip(edges, border[:, start : start + step], strict=True):
            # With so few outputs, `@` would hold the GIL. `dot` copies what is not contiguous.
            matrix[edge, middle] += np.dot(vector, tile) if tile.flags.forc else vector @ tile
    matrix[middle, edges] = matrix[edges, middle].T
    matrix[np.ix_(edges, edges)] = np.vecdot(border[:, None], border)
    return matrix


def precise_cross_products(batch: Batch, shift: Array) -> Doubled:
    """The matrix for one batch, in double-double."""
    design = batch.design
    step = _SPARSE_TILE if design.coded else max(tile_rows(len(shift) * 8), 4 * len(shift))
    total: Any = None
    for start in range(0, batch.rows, step):
        tile = batch.take(slice(start, start + step))
        z = augmented_precisely(tile, shift)
        if tile.weights is not None:
            z = doubled.multiply(z, Doubled(np.sqrt(tile.weights)[:, None], 0.0))
        cut = doubled.sliced(z)
        products = doubled.cross(cut, cut)
        if design.coded:
            # An indicator times a row's weight is cut exactly as the column of ones is.
            ones = indicators(design, tile.block)
            sparse = Sliced(*([ones.multiply(x[:, :1]).tocsr() for x in half] for half in cut))
            blocks = products, doubled.cross(sparse, cut), doubled.cross(sparse, sparse)
            products = Doubled(*np.zeros((2, 1 + len(shift), 1 + len(shift))))
            for matrix, *halves in zip(products, *blocks, strict=True):
                _add_blocks(matrix, design, *halves)
        total = products if total is None else doubled.add(total, products)
    whole: Doubled = total
    return whole


def _places(design: Design, size: int) -> tuple[Array, Array]:
    """Which columns of Z are dense, and which belong to large categories."""
    coded = np.zeros(size, bool)
    for placed in design.coded:
        coded[1:][placed.span] = True
    return np.flatnonzero(~coded), np.flatnonzero(coded)


def _add_blocks(matrix: Array, design: Design, dense: Array, mixed: Array, sparse: Any) -> None:
    """Add the products of dense columns, of coded with dense, and of coded, each in its place."""
    from scipy.sparse import coo_array

    held, coded = _places(design, len(matrix))
    matrix[np.ix_(held, held)] += dense
    matrix[np.ix_(coded, held)] += mixed
    matrix[np.ix_(held, coded)] += mixed.T
    entries = coo_array(sparse)
    matrix[coded[entries.row], coded[entries.col]] += entries.data


def remainder_products(batch: Batch, shift: Array, replaced: Array, combinations: Array) -> Array:
    """The matrix's columns `replaced`, once those of Z have become `Z @ combinations`.

    Each combination is its own column, less some of the earlier ones.
    """
    if swept.suits(batch):
        remainders = np.zeros((len(combinations),) * 2)
        remainders[:, replaced] = combinations
        found: Array = swept.products(batch, shift, remainders=np.triu(remainders, 1))[0][
            :, replaced
        ]
        return found
    design, (held, coded) = batch.design, _places(batch.design, len(combinations))
    mixed, own = np.zeros(combinations.shape), np.zeros((combinations.shape[1],) * 2)
    step = _SPARSE_TILE if design.coded else tile_rows(len(held))
    for start in range(0, batch.rows, step):
        tile = batch.take(slice(start, start + step))
        z, weights = augmented(tile, shift), tile.weights
        values = z @ combinations[held]
        if design.coded:
            values += (ones := indicators(design, tile.block)) @ combinations[coded]
        weighted = values if weights is None else values * weights[:, None]
        own += np.dot(values.T, weighted)
        mixed[held] += np.dot(z.T, weighted)
        if design.coded:
            mixed[coded] += ones.T @ weighted
    mixed[replaced] = own
    return mixed
