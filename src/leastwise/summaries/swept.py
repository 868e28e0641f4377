"""A large batch's products by the compiled sweep, which is loaded only when one comes."""

from collections.abc import Iterator

import numpy as np

from leastwise.data.dataset import Batch
from leastwise.data.encoding import term_columns, tile_rows
from leastwise.data.selection import origin
from leastwise.data.table import Array

#: Up to this many columns the sweep beats BLAS.
NARROW = 512


def suits(batch: Batch) -> bool:
    return batch.scope.large and 0 < batch.design.width <= NARROW and not batch.design.coded


@np.errstate(over="ignore", invalid="ignore")
def products(
    batch: Batch,
    shift: Array,
    cells: Array | None = None,
    count: int = 1,
    remainders: Array | None = None,
) -> Array:
    """Each cell's cross-products. The block keeps any extremes that were found on the way."""
    from leastwise.summaries import gathering, narrow

    design, weights = batch.design, batch.weights
    roots, totals = None if weights is None else np.sqrt(weights), None
    for span, pieces, positions in pieces_of(batch, len(shift) > design.width):
        pieces = gathering.readable(pieces)
        own = _part(roots, span), _part(cells, span)
        rows = gathering.rows_of(pieces, shift, positions, *own, count)
        found = narrow.products(rows, remainders)
        totals = found if totals is None else totals + found
    assert totals is not None
    if design.plain and span == slice(None) and (cells is None or cells.min() >= 0):
        ends = rows.extremes()
        ends[:, np.isnan(totals.diagonal(axis1=1, axis2=2).sum(axis=0)[1:])] = np.nan
        batch.block.extremes[tuple(design.plain)] = ends[:, : design.width]
        if len(shift) > design.width:
            batch.block.extremes[tuple(design.target_columns)] = ends[:, design.width :]
    return totals


def _part(values: Array | None, span: slice) -> Array | None:
    return None if values is None else values[span]


def pieces_of(batch: Batch, targets: bool) -> Iterator[tuple[slice, list[Array], Array | None]]:
    """Spans of the batch, each with its columns and, unless it has all their rows, its positions.

    Plain columns are left where they lie. Others are encoded, a span at a time.
    """
    design = batch.design
    if design.plain and not (targets and any(type(each) is tuple for each in design.targets)):
        source, rows = origin(batch.block)
        view = source.side_by_side(design.plain)
        pieces = [*map(source.numbers, design.plain)] if view is None else [view]
        pieces += map(source.numbers, design.target_columns if targets else ())
        if isinstance(rows, slice):
            yield slice(None), [piece[rows] for piece in pieces], None
        else:
            yield slice(None), pieces, rows
        return
    step = 8 * tile_rows(design.width)
    for start in range(0, batch.rows, step):
        tile = batch.take(span := slice(start, start + step))
        yield span, [*term_columns(design, tile.block), *([tile.target] if targets else [])], None
