"""Terms that might explain a model's residuals, screened cheaply from very many."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from leastwise.data.design import Design
from leastwise.data.expressions import Expression
from leastwise.data.table import Array, Block
from leastwise.data.terms import Factor, Term

#: How many of each kind pass the screen.
_CURVES, _PAIRS, _SURFACES, _TRIPLES = 6, 24, 3, 3
#: Triples are screened among at most this many columns, and categories of at most these levels.
_FEW_COLUMNS, _FEW_LEVELS, _CODED_LEVELS = 20, 8, 48
#: A fine surface over two columns takes this many rows.
_MAP_ROWS = 3_000


class Proposal(NamedTuple):
    """Terms that enter together, and how many proposals of their kind were screened."""

    terms: tuple[Term, ...]
    rivals: int


def sources_of(term: Term) -> frozenset[Expression]:
    return frozenset(factor.of for factor in term)


def propose(design: Design, block: Block, residuals: Array) -> Iterator[Proposal]:
    """Curves, categories and products. `residuals` are weighted, with a column for each output."""
    factors = [factor for term in design.terms for factor in term if factor.kind != "missing"]
    coded = {factor.of for factor in factors if factor.kind == "category"}
    numbers = list(dict.fromkeys(factor.of for factor in factors if factor.of not in coded))
    values = np.array([design.values(block, x) for x in numbers], float).reshape(-1, block.rows)
    scaled = _standardised(values)
    curviest = np.argsort(-_curviness(scaled, residuals))
    for at in curviest[:_CURVES]:
        for factor in _curves(numbers[at], np.unique(values[at]), block.rows):
            yield Proposal(((factor,),), len(numbers))

    small = [name for name, levels in design.levels.items() if len(levels.names) <= _FEW_LEVELS]
    atoms, columns = [Factor("spline", source) for source in numbers], [scaled]
    for name in small:
        count = len(design.levels[name].names)
        columns.append(_standardised(design.codes(block, name) == np.arange(count)[:, None]))
        atoms += [Factor("category", name)] * count
    stacked = np.vstack(columns)
    varied = {x for x, row in zip(numbers, values, strict=True) if len(np.unique(row[:2000])) > 3}
    mapped = [at for at in sorted(curviest[:_FEW_COLUMNS]) if numbers[at] in varied]
    patchy = _patchiest([atoms[at] for at in mapped], scaled[mapped], residuals)
    yield from _pairs(design, atoms, stacked, residuals, varied, patchy)
    # A column in a product makes the residuals large where it is, which shortens a long list.
    spread = (scaled * scaled - 1) @ np.sqrt((residuals * residuals).sum(axis=1))
    few = np.sort(np.argsort(-spread)[: min(_FEW_COLUMNS, block.rows // 10)])
    if len(few) >= 2:
        rivals = len(numbers) ** 3 // 6 + 1
        for terms in _triples([numbers[at] for at in few], scaled[few], residuals, varied):
            yield Proposal(terms, rivals)


def _standardised(rows: Array) -> Array:
    """Clipped, so that one far value cannot fill the screen."""
    centred = rows - rows.mean(axis=1, keepdims=True)
    reach = np.abs(centred).max(axis=1, keepdims=True)
    centred /= np.where(reach > 0, reach, 1)
    spread = centred.std(axis=1, keepdims=True)
    scaled: Array = np.clip(centred / np.where(spread > 0, spread, 1), -4, 4)
    return scaled


def _curviness(scaled: Array, residuals: Array) -> Array:
    """How far each column's square, or a coarse or a fine histogram of it, explains residuals."""
    if len(scaled) <= _CURVES:
        return np.zeros(len(scaled))
    squares = _standardised(scaled * scaled)
    scores = ((squares @ residuals) ** 2).sum(axis=1) / scaled.shape[1] - residuals.shape[1]
    for at, column in enumerate(scaled):
        bins = ((column + 4) * 7.99).astype(np.intp)
        fine = np.array([np.bincount(bins, weights, 64) for weights in (None, *residuals.T)])
        for sums in (fine, fine.reshape(-1, 16, 4).sum(axis=2)):
            filled = sums[0] > 0
            excess = (sums[1:, filled] ** 2 / sums[0, filled]).sum() - (
                filled.sum() * residuals.shape[1]
            )
            scores[at] = max(scores[at], 2 * excess / np.sqrt(filled.sum()))
    found: Array = scores
    return found


def _patchiest(atoms: Sequence[Factor], scaled: Array, residuals: Array) -> list[Term]:
    """The pair on whose grid the residuals differ most, beyond what each column explains alone.

    Latitude and longitude can matter greatly together, while their plain product shows nothing.
    """
    if len(atoms) < 2 or len(residuals) < _MAP_ROWS:
        return []

    def excess(cells: Array) -> float:
        counts, *sums = (np.bincount(cells, weights) for weights in (None, *residuals.T))
        explained = (np.square(sums) / np.maximum(counts, 1)).sum()
        return float(explained - np.count_nonzero(counts) * len(sums))

    bins = (scaled * 1.6 + 3).clip(0, 5).astype(np.intp)
    alone = list(map(excess, bins))
    pairs = combinations(range(len(atoms)), 2)
    scores = {(i, j): excess(6 * bins[i] + bins[j]) - alone[i] - alone[j] for i, j in pairs}
    best = max(scores, key=scores.__getitem__)
    return [tuple(atoms[at] for at in best)] if scores[best] > 0.01 * len(residuals) else []


def _curves(source: Expression, distinct: Array, rows: int) -> Iterator[Factor]:
    whole = isinstance(source, str) and bool((distinct % 1 == 0).all())
    is_code = whole and 3 <= len(distinct) <= min(_CODED_LEVELS, rows / 8)
    if is_code:
        yield Factor("category", source)
    for size in (2, 4, 8, 16):
        if size + is_code < len(distinct) and (size == 2 or size <= rows / 10):
            yield Factor("spline", source, size)


def _pairs(
    design: Design,
    atoms: Sequence[Factor],
    columns: Array,
    residuals: Array,
    varied: set[Expression],
    patchy: Sequence[Term],
) -> Iterator[Proposal]:
    squares = columns * columns
    scores = sum(((columns * residual) @ columns.T) ** 2 for residual in residuals.T)
    scores = np.triu(scores / (squares @ squares.T + 1e-9), 1)
    best = zip(
        *np.unravel_index(np.argsort(-scores, axis=None)[: 8 * _PAIRS], scores.shape), strict=True
    )
    pairs = list(
        dict.fromkeys((atoms[i], atoms[j]) for i, j in best if i < j and atoms[i] != atoms[j])
    )
    rivals = len(set(atoms)) ** 2 // 2
    yield from (Proposal((pair,), rivals) for pair in pairs[:_PAIRS])
    # Where a product helps, the pair may hold more than a product.
    present = [term for term in design.terms if len(term) == 2]
    for pair in [*present[-_SURFACES:], *pairs[:_SURFACES], *patchy]:
        for size in (3, 6) if columns.shape[1] >= _MAP_ROWS else (3,) * (columns.shape[1] >= 200):
            if surface := _surface(pair, size, varied):
                yield Proposal(surface, rivals)


def _surface(pair: Term, size: int, varied: set[Expression]) -> tuple[Term, ...]:
    """A pair with its numbers as curves, and those curves alone."""
    bent = tuple(
        Factor("spline", f.of, size) if f.of in varied and f.kind != "category" else f for f in pair
    )
    curves = [(factor,) for factor in bent if factor.size == size]
    return (*curves, bent) if curves and len(sources_of(pair)) == 2 else ()


def _triples(
    numbers: Sequence[Expression], scaled: Array, residuals: Array, varied: set[Expression]
) -> Iterator[tuple[Term, ...]]:
    """Products of three columns, or of one with another's square, with all that they imply."""
    scaled, residuals, count = scaled[:, :8000], residuals[:8000], len(numbers)
    scores, squares = np.zeros((count,) * 3), scaled * scaled
    for at, column in enumerate(scaled):
        later = slice(at, None)
        for residual in residuals.T:
            scores[at, later, later] += (
                (scaled[later] * (column * residual)) @ scaled[later].T
            ) ** 2
        scores[at, later, later] /= (squares[later] * squares[at]) @ squares[later].T + 1e-9
        scores[at] = np.triu(scores[at])
        scores[at, at, at] = 0
    for flat in np.argsort(-scores, axis=None)[:_TRIPLES]:
        times = Counter(numbers[at] for at in np.unravel_index(flat, scores.shape))
        factors = [Factor("spline", x, 2 if n > 1 and x in varied else 1) for x, n in times.items()]
        parts = (term for size in (1, 2, 3) for term in combinations(factors, size))
        if terms := tuple(term for term in parts if len(term) > 1 or term[0].size > 1):
            yield terms
