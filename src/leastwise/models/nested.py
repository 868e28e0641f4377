"""The F test of a least-squares fit against a smaller model within it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from leastwise.data.dataset import Batch, Dataset, Form
from leastwise.data.design import Design
from leastwise.data.preparing import prepare
from leastwise.data.problem import pose
from leastwise.data.table import Array
from leastwise.data.terms import Term, columns_of, term_name
from leastwise.engine.loop import merge
from leastwise.errors import LeastwiseError, listing, unknown
from leastwise.models.covariance import Covariance
from leastwise.results.fit import FTest
from leastwise.solvers.basis import Basis, Tile, crossed, scaled
from leastwise.solvers.least_squares import Solution, solve
from leastwise.summaries.products import products_plan


def f_test(data: Dataset, solution: Solution, covariance: Covariance, smaller: Any) -> FTest:
    """`smaller` is a design, a formula, or the names of what to leave out.

    It is fitted to the larger model's rows, so that the two are comparable.
    """
    if len(data.design.targets) > 1:
        raise LeastwiseError("An F test needs a fit of one target. Fit each in turn.")
    if isinstance(smaller, str) and "~" in smaller and smaller not in data.design.columns:
        smaller = prepare(_posed(data, smaller), Form()).design
    if isinstance(smaller, Design):
        design = _within(data.design, smaller)
    else:
        design = _without(data, [smaller] if isinstance(smaller, str) else smaller)
    less = data.with_design(design)
    lesser = solve(less, less.summarise(products_plan(less)))
    overlap, effects = _overlap(data, solution, design, lesser)
    if (np.vecdot(overlap.T, overlap.T) < 1 - 1e-7).any():
        raise _not_nested("some of its terms are not combinations of this one's")
    rank, kept = overlap.shape[1], solution.kept
    if rank == kept.sum():
        raise LeastwiseError("The two models make the same fit, so there is nothing to test.")
    directions = np.zeros((len(kept), kept.sum() - rank))
    directions[kept] = np.linalg.qr(overlap[kept], mode="complete")[0][:, rank:]
    added = ["intercept"] * (data.design.intercept > design.intercept)
    added += [term_name(term) for term in data.design.terms if term not in design.terms]
    return covariance.test_along(listing(added), directions, effects @ directions, 0)


def _posed(data: Dataset, formula: str) -> Any:
    problem = data.problem
    posed = pose(problem.table, formula, {"missing": "impute" if problem.impute else "drop"})
    return replace(posed, offered=tuple(n for n in posed.offered if n in data.design.columns))


def _not_nested(why: str) -> LeastwiseError:
    return LeastwiseError(
        f"The other model is not nested in this one: {why}. Test the larger model against the "
        "smaller, or compare them by their cross-validated errors."
    )


def _within(design: Design, smaller: Design) -> Design:
    if smaller.targets != design.targets or smaller.classes:
        raise _not_nested("it has another target")
    if lacking := [name for name in smaller.columns if name not in design.columns]:
        raise _not_nested(f"it alone uses {listing(lacking)}")
    return replace(smaller, fills=design.fills, ranges=design.ranges)


def _without(data: Dataset, names: Sequence[str]) -> Design:
    """The design less some terms. A column's name stands for every term that reads it."""
    design = data.design
    known: dict[str, set[Term]] = {term_name(term): {term} for term in design.terms}
    for term in design.terms:
        for column in columns_of([term]):
            known.setdefault(column, set()).add(term)
    dropped: set[Term] = set()
    for name in map(str, names):
        if name not in known:
            try:
                dropped |= known[data.problem.table.find(name)]
            except (LeastwiseError, KeyError):
                raise unknown("term", name, known, "the model") from None
        dropped |= known.get(name, set())
    return replace(design, terms=tuple(term for term in design.terms if term not in dropped))


def _overlap(
    data: Dataset, solution: Solution, design: Design, lesser: Solution
) -> tuple[Array, Array]:
    """The smaller model's orthonormal columns and its residuals, in the larger's coordinates."""
    basis, other = Basis(data.design, solution), Basis(design, lesser)

    def of_tile(tile: Tile) -> tuple[Array, Array]:
        batch = tile.batch
        columns = tile.columns if batch.weights is None else scaled(tile.columns, batch.weights)
        _, theirs, residuals = other.tile(Batch(batch.block, design, batch.scope))
        return crossed(columns, theirs), crossed(columns, residuals)

    sums = data.summarise(lambda batch: reduce(merge, map(of_tile, basis.tiles(batch))), "Testing")
    overlap, effects = map(basis.turned, sums)
    return other.turned(overlap.T).T[:, lesser.kept], effects[:, 0]
