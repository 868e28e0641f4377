"""Least squares from cross-products, paying for more precision only when they show the need."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from leastwise.data import doubled
from leastwise.data.dataset import Dataset
from leastwise.data.doubled import Doubled
from leastwise.data.expressions import Expression, columns_in
from leastwise.data.table import FLOAT64_ROUNDING, Array
from leastwise.errors import LeastwiseError
from leastwise.solvers.cholesky import eliminate, inverse_root
from leastwise.summaries.products import Products, precise_cross_products, remainder_products

#: How far rounding may be amplified before float64 is given up: about 11 digits remain. Where the
#: job is so small that precision is nearly free, about 13 must.
_AMPLIFICATION, _SMALL_AMPLIFICATION, _SMALL_JOB = 1e5, 1e3, 4e6
#: The rounding of an input, and that of the arithmetic on its shifted values, in units of each.
_INPUT_MARGIN, _ARITHMETIC_MARGIN = 4, 64


@dataclass(frozen=True)
class Solution:
    """Rows and columns run over the intercept, then the design's columns, on the shifted scale.

    `coefficients` has a column for each target, and zeros where `kept` is false. The unscaled
    covariance is `root @ root.T`. `intercept` and its row of the root, `intercept_root`, undo the
    shift. `amplification` is how far float64 rounding grows in the kept columns' cross-products.
    Where that took double-double, `precise` turns Z into orthonormal columns and residuals.
    """

    products: Products
    coefficients: Array
    kept: Array
    root: Array
    residual_squares: Array
    intercept: Array
    intercept_root: Array
    amplification: float
    precise: Doubled | None = None
    #: Each batch's residuals, leverages and weights, where a later pass has found and kept them.
    measured: Sequence[tuple[Array, ...]] = ()

    @property
    def rank(self) -> int:
        return int(np.count_nonzero(self.kept))


def solve(data: Dataset, products: Products) -> Solution:
    """The least-squares solution, with further passes over the data if the summary cancels."""
    design, matrix, shift = data.design, products.matrix, products.shift
    size = 1 + design.width
    squares = matrix.diagonal()
    refuse_extremes(data, np.sqrt(squares))
    small = data.rows * len(matrix) ** 2 <= _SMALL_JOB
    limit = _SMALL_AMPLIFICATION if small else _AMPLIFICATION
    doubts = _tolerance(data, products) ** 2

    first = 0 if design.intercept else 1
    root = _root(matrix[:size, :size], first)
    squared, kept = root * root, root.diagonal() != 0
    amplification = _amplification(squared, squares[:size])
    resolved = np.count_nonzero(kept & (doubts[:size] @ squared < 1)) == size - first
    if not resolved or amplification > limit:
        return (None if small else _refined(data, products, root, doubts)) or solve_precisely(
            data, products
        )

    rotated = root.T @ matrix[:size, size:]
    coefficients = root @ rotated
    residual_squares = squares[size:] - np.vecdot(rotated.T, rotated.T)
    solution = _solution(products, coefficients, root, residual_squares, amplification)
    cancelling = squares[size:] + squares[:size] @ coefficients**2
    if small:
        intercept_terms = np.abs(shift[: size - 1]) @ np.abs(coefficients[1:])
        lost = design.intercept and _exceeds(intercept_terms, limit, np.abs(solution.intercept))
        if lost or _exceeds(cancelling, limit**2, residual_squares):
            return solve_precisely(data, products)
    if _exceeds(cancelling, limit, residual_squares):
        return _refined(data, products, root, doubts) or solve_precisely(data, products)
    return solution


def _root(matrix: Array, first: int) -> Array:
    """The inverse root of the columns from the `first`, with zeros for any before it."""
    root = inverse_root(matrix[first:, first:])
    return np.pad(root, (first, 0)) if first else root


def _solution(
    products: Products, coefficients: Array, root: Array, squares: Array, amplification: float
) -> Solution:
    unshift, shift = np.empty(len(root)), products.shift
    unshift[0], unshift[1:] = 1, -shift[: len(root) - 1]
    intercept, kept = unshift @ coefficients + shift[len(root) - 1 :], root.diagonal() != 0
    return Solution(
        products, coefficients, kept, root, squares, intercept, unshift @ root, amplification
    )


def _refined(data: Dataset, products: Products, root: Array, doubts: Array) -> Solution | None:
    """The solution from one more pass in float64, or None where that leaves too few digits.

    Each target, and each column that earlier ones nearly determine, is replaced by what they leave
    of it. Formed row by row, those remainders lose half as many digits as cross-products do.
    """
    matrix, size, first = products.matrix.copy(), len(root), 0 if data.design.intercept else 1
    squares, unresolved = matrix.diagonal()[:size].copy(), root.diagonal() == 0
    doubtful = unresolved | (squares @ (root * root) > _AMPLIFICATION / 100)
    doubtful[:first] = False
    replaced = np.concatenate([np.flatnonzero(doubtful), np.arange(size, len(matrix))])
    earlier = np.arange(size)[:, None] < replaced
    remainders = np.zeros((len(matrix), len(replaced)))
    remainders[:size] = -root @ (earlier * (root.T @ matrix[:size, replaced]))
    remainders[replaced, np.arange(len(replaced))] = 1

    shift = products.shift
    mixed = data.summarise(
        lambda batch: remainder_products(batch, shift, replaced, remainders), "Refining"
    )
    matrix[:, replaced], matrix[replaced] = mixed, mixed.T
    # What float64 could not resolve must prove redundant, and all else well conditioned by now.
    inner = _root(matrix[:size, :size] * np.outer(~unresolved, ~unresolved), first)
    rotated = inner.T @ matrix[:size, replaced]
    left = matrix.diagonal()[replaced] - (rotated * rotated).sum(axis=0)
    real = left > doubts @ remainders**2
    count = int(doubtful.sum())
    sound = (
        np.array_equal(inner.diagonal() == 0, unresolved)
        and not real[:count][unresolved[doubtful]].any()
    )
    if not sound or _amplification(inner * inner, matrix.diagonal()[:size]) > _AMPLIFICATION:
        return None
    remainders[replaced, np.arange(len(replaced))] = 0
    root = inner + remainders[:size, :count] @ inner[doubtful]
    amplification = _amplification(squared := root * root, squares)
    if amplification > _AMPLIFICATION**2 or (doubts[:size] @ squared >= 1).any():
        return None
    coefficients = root @ rotated[:, count:] - remainders[:size, count:]
    return _solution(products, coefficients, root, np.where(real, left, 0)[count:], amplification)


def solve_precisely(data: Dataset, products: Products, matrix: Doubled | None = None) -> Solution:
    """The solution from double-double cross-products, which also decide the rank."""
    design, shift = data.design, products.shift
    size = 1 + design.width
    if matrix is None:
        matrix = data.summarise(lambda batch: precise_cross_products(batch, shift), "Refining")
    if not design.intercept:
        matrix.put(0, Doubled(0, 0))
        matrix.put(np.s_[:, 0], Doubled(0, 0))
    tolerance = _tolerance(data, products)
    rows, remainders, real = eliminate(matrix, size, tolerance)
    lone = (p for p in design.placed if len(p.term) == 1 and p.term[0].size == 1)
    redundant = {p.term[0].of for p in lone if not real[1:][p.span].any()}
    if redundant and ((coarser := _tolerance(data, products, redundant)) > tolerance).any():
        rows, remainders, real = eliminate(matrix, size, coarser)
    unshift = doubled.exactly(np.concatenate([[1], -shift])[:, None])
    columns = Doubled(rows.high.T, rows.low.T)
    unshifted = doubled.dot(columns, unshift).high[:, 0]
    root = rows.high[:size, :size].T
    return Solution(
        products,
        coefficients=0 - rows.high[size:, :size].T,
        kept=real[:size],
        root=root,
        residual_squares=np.where(real, remainders, 0)[size:],
        intercept=0 - unshifted[size:],
        intercept_root=unshifted[:size],
        amplification=_amplification(root * root, matrix.high.diagonal()[:size]),
        precise=columns,
    )


def _exceeds(terms: Array, limit: float, totals: Array) -> bool:
    """Whether, for any target, a total is the small difference of far larger terms."""
    return any(a > limit * b for a, b in zip(terms.tolist(), totals.tolist(), strict=True))


def _amplification(squared_root: Array, squares: Array) -> float:
    """The largest variance inflation, or cancellation in a pivot."""
    inflation, cancellation = squared_root.sum(axis=1) * squares, squares @ squared_root
    return float(max(inflation.tolist() + cancellation.tolist()))


def _tolerance(data: Dataset, products: Products, redundant: Collection[Expression] = ()) -> Array:
    """The norm of the rounding in each column of Z.

    A power or product is formed from its inputs as they are, so coarse inputs add no doubt to it,
    unless one of them is itself `redundant`.
    """
    design, matrix, columns = data.design, products.matrix, data.problem.table.columns
    rounding: Any = FLOAT64_ROUNDING
    if max([columns[name].rounding for name in data.scope.numbers], default=0) > rounding:
        rounding = np.full(len(matrix), FLOAT64_ROUNDING)

        def coarsest(sources: Iterable[Expression]) -> float:
            names = (name for source in sources for name in columns_in(source))
            return max((columns[name].rounding for name in names), default=FLOAT64_ROUNDING)

        if design.plain:
            rounding[1 : 1 + design.width] = [columns[name].rounding for name in design.plain]
        for term, span, _ in () if design.plain else design.placed:
            numbers = [factor for factor in term if factor.kind == "number"]
            if sum(f.size for f in numbers) == 1 or any(f.of in redundant for f in numbers):
                rounding[1:][span] = coarsest(factor.of for factor in numbers)
        rounding[1 + design.width :] = [coarsest([target]) for target in design.targets]
    norms = np.sqrt(matrix.diagonal())
    unshifted = norms.copy()
    unshifted[1:] += norms[0] * np.abs(products.shift)
    tolerance: Array = _INPUT_MARGIN * rounding * unshifted
    return tolerance + _ARITHMETIC_MARGIN * FLOAT64_ROUNDING * norms


def refuse_extremes(data: Dataset, norms: Array) -> None:
    if all(1e-140 < norm < 1e140 for norm in norms.tolist()):
        return
    design = data.design
    names = ["the weights", *design.names, *design.target_names]
    for name, norm in zip(names, norms.tolist(), strict=True):
        low, high = design.ranges.get(name, (0, 0))
        if not norm < 1e140 or 0 < norm <= 1e-140 or (norm == 0 and low < high):
            raise LeastwiseError(
                f"The values of {name!r} are too {'small' if norm < 1 else 'large'} to square: "
                "they must lie between about 1e-135 and 1e135 in size. Change their units."
            )
