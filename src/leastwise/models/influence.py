"""How much each row bears on a least-squares fit."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from leastwise.data.dataset import Batch, Dataset, UsedPart
from leastwise.data.selection import positions
from leastwise.data.table import Array
from leastwise.engine.loop import each
from leastwise.solvers.basis import DECISIVE, Basis, Measured
from leastwise.solvers.least_squares import Solution


class Influence(NamedTuple):
    """One value for each row; with several targets, a column for each, but for the leverage.

    With e the residual, w the weight, h the leverage, s the residual SD and p the coefficients:
    `standardised` is e √w / (s √(1 - h)), `studentised` is the same with s found without the row,
    and `cooks_distance` is standardised² h / (p (1 - h)).
    """

    residual: Array
    leverage: Array
    standardised: Array
    studentised: Array
    cooks_distance: Array


def influence_of(data: Dataset, solution: Solution) -> Callable[[Batch], Influence]:
    """The function that gives the influence of a batch's rows."""
    basis, rank = Basis(data.design, solution), solution.rank
    freedom = data.survey.counted - rank
    variances = solution.residual_squares / freedom
    known = dict(zip((part.earlier for part in data.parts), solution.measured, strict=False))

    def of_batch(batch: Batch) -> Influence:
        residuals, leverages, precisions = known.get(tuple(batch.earlier)) or Measured.joined(
            map(basis.measured, basis.tiles(batch))
        )
        rest = np.where(leverages > DECISIVE, np.nan, 1 - leverages)[:, None]
        with np.errstate(divide="ignore", invalid="ignore"):
            standardised = residuals * np.sqrt(precisions[:, None] / (rest * variances))
            squares = standardised**2
            left = np.maximum(freedom - squares, 0) / (freedom - 1 or np.nan)
            cooks = squares * (leverages[:, None] / (rank * rest))
            figures = residuals, standardised, standardised / np.sqrt(left), cooks
        residuals, *others = (x[:, 0] if len(variances) == 1 else x for x in figures)
        return Influence(residuals, np.minimum(leverages, 1), *others)

    return of_batch


def stream(data: Dataset, solution: Solution) -> Iterator[Influence]:
    """The influence of every row read, a run at a time. A row that was not used has NaN."""
    of_batch, design, scope = influence_of(data, solution), data.design, data.scope
    parts = data.parts

    def one(part: UsedPart) -> tuple[Array, Influence]:
        batch = part.batch(design, scope)
        return positions(batch.block), of_batch(batch)

    cuts = [0, *(used.part.start for used in parts[1:]), data.problem.table.rows]
    for (rows, found), (start, end) in zip(each(parts, one), pairwise(cuts), strict=True):
        if len(rows) < end - start:
            whole = Influence(*(np.full((end - start, *x.shape[1:]), np.nan) for x in found))
            for column, values in zip(whole, found, strict=True):
                column[rows - start] = values
            found = whole
        yield found


def columns(runs: Iterable[Influence], targets: Sequence[str]) -> Iterator[dict[str, Array]]:
    """The same as named columns, after each row's number, which counts from 0."""
    start = 0
    for found in runs:
        named = {"row": np.arange(start, start := start + len(found.leverage))}
        for name, values in found._asdict().items():
            names = [name] if values.ndim == 1 else [f"{name}_{target}" for target in targets]
            named.update(zip(names, np.atleast_2d(values.T), strict=True))
        yield named
