"""Least squares."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from leastwise.data.dataset import Batch, Dataset, Form
from leastwise.data.folds import remembered
from leastwise.data.preparing import prepare_with
from leastwise.data.problem import Problem
from leastwise.data.selection import positions
from leastwise.data.subsets import PerRow, Subsets
from leastwise.data.table import Array
from leastwise.data.terms import MAX_DEGREE
from leastwise.errors import LeastwiseError, counted, whole_number
from leastwise.models.affine import Affine
from leastwise.models.base import Model
from leastwise.models.fitted import Fit
from leastwise.models.inference import infer, together
from leastwise.models.robust import StandardErrors
from leastwise.results.fit import FitReport
from leastwise.solvers.least_squares import Solution, solve
from leastwise.solvers.subsets import Solved, leverages, solve_subsets
from leastwise.summaries.products import products_plan
from leastwise.validation.protocol import Predictor

_CLASSICAL = StandardErrors()


@dataclass(frozen=True)
class Linear(Model):
    """Least squares: the coefficients b that minimise the sum of w (y - b0 - x b)².

    `degree` adds the powers and products of the numeric columns up to that degree.

    >>> import leastwise as lw
    >>> fit = lw.fit([1, 2, 3, 4], [2, 5, 10, 17], model=lw.Linear(degree=2))
    >>> [(c.term, round(c.estimate, 9) + 0) for c in fit.coefficients]
    [('intercept', 1.0), ('x0', 0.0), ('x0^2', 1.0)]
    """

    name = "linear"
    several_targets = True

    degree: int = 1
    intercept: bool = True
    loss: str = "squared"
    solver: Any = None
    quantile: float = 0.5
    delta: float | None = None

    def __post_init__(self) -> None:
        whole_number("degree", self.degree, 1, MAX_DEGREE)

    @property
    def form(self) -> Form:
        return Form(self.degree, self.intercept)

    @property
    def descends(self) -> bool:
        return self.solver is not None or self.loss != "squared"

    def check(self, data: Dataset) -> None:
        super().check(data)
        _require_rows(data)

    def fit_problem(self, problem: Problem, errors: StandardErrors = _CLASSICAL) -> Fit:
        data, products = prepare_with(problem, self.form, products_plan, self.check)
        with data.between_passes():
            return self.fit_solved(data, solve(data, products), errors)

    def fit(self, data: Dataset, errors: StandardErrors = _CLASSICAL) -> Fit:
        return self.fit_solved(data, _solved(data), errors)

    def fit_solved(
        self, data: Dataset, solution: Solution, errors: StandardErrors = _CLASSICAL
    ) -> Fit:
        estimated, names = errors.estimate(data, solution), data.design.target_names
        each = [infer(data, solution, estimated, target) for target in range(len(names))]
        fit = self.report(
            data,
            _affine(data, solution),
            scoring=False,
            solution=replace(solution, measured=rows) if (rows := estimated.measured) else solution,
            spread=estimated.covariance,
            **(each[0] if len(each) == 1 else together(data, solution, each)),
        )
        if len(each) == 1:
            return fit
        reports = {
            name: FitReport(self.name, name, fit.rows, fit.columns, **said)
            for name, said in zip(names, each, strict=True)
        }
        return replace(fit, details={"targets": reports})

    def train(self, data: Dataset) -> Predictor:
        return _affine(data, _solved(data))

    def train_each(self, data: Dataset, subsets: Subsets) -> Sequence[Predictor]:
        if data.design.learnt:
            return super().train_each(data, subsets)
        return [_of_subset(data, each) for each in solve_subsets(data, subsets)]

    def fit_each(self, data: Dataset, subsets: Subsets) -> tuple[Fit, Sequence[Predictor]]:
        """`fit` and `train_each` in one pass, for a design that learns nothing from rows."""
        solved = list(solve_subsets(data, subsets))
        return self.fit_solved(data, solved[0].whole), [_of_subset(data, each) for each in solved]

    def leave_one_out(self, data: Dataset) -> tuple[Predictor, PerRow] | None:
        """Without its own row, a residual e becomes e / (1 - leverage)."""
        if data.design.learnt:
            return None
        solution = _solved(data)
        whole, shift, root = _affine(data, solution), data.shift, solution.root

        leverage_of = remembered(data)(lambda batch: leverages(batch, shift, root))

        def decisive(batch: Batch) -> list[int]:
            found: list[int] = positions(batch.block)[leverage_of(batch) > 1 - 1e-6].tolist()
            return found

        # The formula fails for a row that alone decides a coefficient: those few are refitted.
        alone = np.array(data.summarise(decisive, "Validating"), int)

        def cell_of(batch: Batch) -> Array:
            at = positions(batch.block)
            return np.where(np.isin(at, alone), np.searchsorted(alone, at), len(alone))

        masks = ~np.eye(len(alone), len(alone) + 1, dtype=bool)
        refits = self.train_each(data, Subsets(cell_of, masks)) if len(alone) else []

        def predict(batch: Batch) -> Array:
            residuals, cells = batch.target - whole.predict(batch.block), cell_of(batch)
            rest = np.maximum(1 - leverage_of(batch), 1e-6)
            predicted: Array = batch.target - (residuals.T / rest).T
            for row in np.flatnonzero(cells < len(alone)):
                predicted[row] = refits[cells[row]].predict(batch.take(np.array([row])).block)[0]
            return predicted

        return whole, predict


def _solved(data: Dataset) -> Solution:
    with data.between_passes():
        return solve(data, data.summarise(products_plan(data)))


def _affine(data: Dataset, solution: Solution) -> Affine:
    return Affine.of(data.design, solution.products.shift, solution.coefficients)


def _of_subset(data: Dataset, solved: Solved) -> Affine:
    return Affine.of(solved.design, data.shift, solved.coefficients, solved.error)


def _require_rows(data: Dataset) -> None:
    design = data.design
    terms = design.width + design.intercept
    if terms == 0:
        raise LeastwiseError("The model has no terms. Keep the intercept, or add a column.")
    if data.rows < terms or data.survey.counted <= terms:
        raise LeastwiseError(
            f"There are too few rows: least squares needs more rows than its "
            f"{counted(terms, 'coefficient')}, and {data.rows:,} can be used. Add rows, choose "
            "fewer columns with --use or --drop, or use --model ridge or --model lasso."
        )
