"""Turn a block's rows into a design's columns."""

from collections.abc import Callable, Iterator
from functools import cache, reduce
from typing import Any

import numpy as np

from leastwise.data import doubled
from leastwise.data.design import Design, Placed
from leastwise.data.doubled import Doubled
from leastwise.data.selection import tiles
from leastwise.data.splines import spline_basis
from leastwise.data.table import Array, Block
from leastwise.data.terms import Factor


def tile_rows(width: int) -> int:
    """How many rows to encode at a time: few enough to stay in the cache, enough for BLAS."""
    return max(1024, 2**18 // max(width, 1))


def encode(design: Design, block: Block) -> Array:
    """All of the design's columns, with no intercept. It may be a view of the user's array."""
    view = design.plain and block.side_by_side(design.plain)
    if isinstance(view, np.ndarray):
        return view
    out = np.empty((block.rows, design.width), order="F")
    for span, values in _terms(design, block, design.placed):
        out[:, span] = values
    return out


def term_columns(design: Design, block: Block) -> list[Array]:
    """Each term's columns apart, in their own dtypes. Some may be views of the user's."""
    return [values for _, values in _terms(design, block, design.placed)]


def in_place(design: Design, block: Block) -> Array | None:
    """The design's columns, if they already lie in one array that BLAS can read."""
    view = block.side_by_side(design.plain) if design.plain else None
    return view if view is not None and view.dtype == float and 8 in view.strides else None


def shifted(design: Design, block: Block, shift: Array, before: int = 0, after: int = 0) -> Array:
    """The dense columns less `shift`, in a new array with room for more columns on either side."""
    view = design.plain and block.side_by_side(design.plain)
    shape = block.rows, before + len(shift) + after
    if isinstance(view, np.ndarray):
        out = np.empty(shape, order="F" if view.strides[0] < view.strides[1] else "C")
        np.subtract(view, shift, out=out[:, before : before + len(shift)])
        return out
    out = np.empty(shape, order="F")
    if design.plain:
        for at, name in enumerate(design.plain):
            np.subtract(block.numbers(name), shift[at], out=out[:, before + at])
        return out
    inner = out[:, before:]
    for span, values in _terms(design, block, _dense_terms(design)):
        np.subtract(values, shift[span], out=inner[:, span])
    return out


def shifted_precisely(design: Design, block: Block, shift: Array) -> Doubled:
    """The dense columns less `shift`, with powers and products formed in double-double."""
    if design.plain:
        return doubled.two_sum(np.asarray(encode(design, block), float), -shift)
    out = doubled.exactly(np.empty((block.rows, len(shift)), order="F"))
    for span, values in _terms(design, block, _dense_terms(design), precise=True):
        out.put(np.s_[:, span], values)
    return doubled.add(out, Doubled(-shift, 0.0))


def indicators(design: Design, block: Block) -> Any:
    """The large categories' columns, side by side, as a sparse matrix of ones."""
    from scipy import sparse

    rows, columns, start = [], [], 0
    for (factor,), span, (omitted,) in design.coded:
        codes = design.codes(block, str(factor.of))
        held = np.flatnonzero((codes >= 0) & (codes != omitted))
        codes = codes[held]
        rows.append(held)
        columns.append(start + (codes if omitted is None else codes - (codes > omitted)))
        start += span.stop - span.start
    at = np.concatenate(rows), np.concatenate(columns)
    return sparse.csr_array((np.ones(len(at[0])), at), shape=(block.rows, start))


def combine(design: Design, block: Block, shift: Array, coefficients: Array) -> Array:
    """`(columns - shift) @ coefficients`, for a vector or a matrix of coefficients."""
    view = in_place(design, block) if design.near_zero else None
    if view is not None:
        direct: Array = (coefficients.T @ view.T).T
        direct -= shift @ coefficients
        return direct
    out = np.empty((block.rows, *coefficients.shape[1:]), order="F")
    dense = design.dense if design.coded else slice(None)
    dense_shift, dense_coefficients = shift[dense], coefficients[dense]
    for span, tile in tiles(block, tile_rows(len(dense_shift))):
        np.matmul(shifted(design, tile, dense_shift), dense_coefficients, out=out[span])
    for (factor,), span, (omitted,) in design.coded:
        effects = coefficients[span]
        if omitted is not None:
            effects = np.insert(effects, omitted, 0, axis=0)
        average = _shares(design, factor) @ effects
        out += np.concatenate([effects, average[None]])[design.codes(block, str(factor.of))]
    return out


def _dense_terms(design: Design) -> list[Placed]:
    return [p for p in design.placed if p not in design.coded] if design.coded else design.placed


def _terms(
    design: Design, block: Block, terms: list[Placed], precise: bool = False
) -> Iterator[tuple[slice, Any]]:
    """Each term's columns, and where they go among those of the terms given."""
    times: Callable[[Any, Any], Any] = _precise_products if precise else _products

    @cache
    def powers(factor: Factor, omitted: int | None, centred: bool) -> list[Any]:
        values = _factor(design, block, factor, omitted)
        if centred and factor.kind == "number":
            values = values - np.float64(design.centres[factor.of])
        return [doubled.exactly(values) if precise else values]

    # Recursion here would be a cycle, and keep the block in memory until the next collection.
    def columns(factor: Factor, omitted: int | None, centred: bool) -> Any:
        power = factor.size if factor.kind == "number" else 1
        known = powers(factor._replace(size=1) if power > 1 else factor, omitted, centred)
        while len(known) < power:
            known.append(times(known[-1], known[0]))
        return known[power - 1]

    start = 0
    for term, span, omitted in terms:
        centred = bool(design.centres) and (len(term) > 1 or term[0].size > 1)
        stop = start + span.stop - span.start
        factors = [columns(*pair, centred) for pair in zip(term, omitted, strict=True)]
        yield slice(start, stop), reduce(times, factors)
        start = stop


def _factor(design: Design, block: Block, factor: Factor, omitted: int | None) -> Array:
    if factor.kind == "number":
        return design.values(block, factor.of)[:, None]
    if factor.kind == "spline":
        return spline_basis(design.values(block, factor.of), design.knots[factor])
    if factor.kind == "missing":
        flags: Array = np.isnan(block.numbers(str(factor.of)))[:, None]
        return flags
    shares, codes = _shares(design, factor), design.codes(block, str(factor.of))
    levels = np.array([at for at in range(len(shares)) if at != omitted], int)
    dummies: Array = (levels[:, None] == codes).T
    if codes.min(initial=0) < 0:
        # A level that no training row had stands at the levels' average.
        return np.where(codes[:, None] < 0, shares[levels], dummies)
    return dummies


def _shares(design: Design, factor: Factor) -> Array:
    counts = np.array(design.levels[str(factor.of)].counts, float)
    shares: Array = counts / counts.sum()
    return shares


def _products(a: Array, b: Array) -> Array:
    """Each column of `a` times each of `b`."""
    products = np.multiply(a.T[:, None], b.T[None], dtype=float)
    flat: Array = products.reshape(a.shape[1] * b.shape[1], len(a)).T
    return flat


def _precise_products(a: Doubled, b: Doubled) -> Doubled:
    products = doubled.multiply(a.at(np.s_[:, :, None]), b.at(np.s_[:, None]))
    return Doubled(*(part.reshape(len(part), -1) for part in products))
