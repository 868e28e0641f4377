"""What a least-squares solution says: standard errors, tests and measures of fit."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from leastwise.data.dataset import Dataset
from leastwise.data.design import Design
from leastwise.data.table import Array
from leastwise.errors import listing
from leastwise.models.spread import Classical
from leastwise.results.fit import Coefficient
from leastwise.solvers.least_squares import Solution


def term_names(design: Design) -> list[str]:
    return ["intercept", *design.names] if design.intercept else design.names


def with_tests(
    names: Sequence[str], estimates: Array, errors: Array, freedom: float = math.inf
) -> tuple[Coefficient, ...]:
    """Coefficients with Student's test and interval; with infinite `freedom`, the normal ones."""
    from scipy.special import stdtr, stdtrit

    statistics = estimates / np.where(errors > 0, errors, np.nan)
    reach = stdtrit(freedom, 0.975) * errors
    p_values = 2 * stdtr(freedom, -np.abs(statistics))
    columns = np.array(
        [estimates, errors, statistics, p_values, estimates - reach, estimates + reach]
    )
    return tuple(map(Coefficient, names, *columns.tolist()))


def information(log_likelihood: float, parameters: int, rows: float) -> dict[str, float]:
    """The log-likelihood, with Akaike's and Schwarz's criteria."""
    return {
        "log_likelihood": log_likelihood,
        "aic": 2 * parameters - 2 * log_likelihood,
        "bic": math.log(rows) * parameters - 2 * log_likelihood,
    }


def infer(data: Dataset, solution: Solution, target: int) -> dict[str, Any]:
    """The coefficients, statistics and notes of one target's fit."""
    design, rows, rank = data.design, data.survey.counted, int(solution.kept.sum())
    freedom, squares = rows - rank, float(solution.residual_squares[target])
    estimates = solution.coefficients[:, target].copy()
    variances = np.einsum("ij,ij->i", solution.root, solution.root)
    estimates[0], variances[0] = solution.intercept[target], solution.intercept_variance
    errors = np.sqrt(variances) * (sd := math.sqrt(squares / freedom))
    estimates[~solution.kept] = errors[~solution.kept] = np.nan
    shown = slice(0 if design.intercept else 1, None)
    statistics = _statistics(data, solution, target, rank)
    if design.width == 1 and design.intercept and solution.kept[1]:
        statistics["correlation"] = math.copysign(math.sqrt(statistics["r2"]), estimates[1])
    return {
        "coefficients": with_tests(term_names(design), estimates[shown], errors[shown], freedom),
        "statistics": statistics,
        "spread": Classical(solution.products.shift, solution.root * sd, sd * sd, freedom),
        "notes": tuple(_notes(design, solution, squares)),
    }


def _has_constant(design: Design) -> bool:
    """Whether the model can fit a constant: by its intercept, or by all levels of a category."""
    return design.intercept or any(
        len(term) == 1 and term[0].kind == "category" for term in design.terms
    )


def _statistics(data: Dataset, solution: Solution, target: int, rank: int) -> dict[str, float]:
    from scipy.special import fdtrc

    matrix, at = solution.products.matrix, 1 + data.design.width + target
    rows, squares = data.survey.counted, float(solution.residual_squares[target])
    constant, freedom = _has_constant(data.design), rows - rank
    total = float(matrix[at, at] - constant * matrix[0, at] * (matrix[0, at] / matrix[0, 0]))
    unexplained = min(squares / total, 1.0) if rank > constant and total > 0 else 1.0
    found = {
        "residual_sd": math.sqrt(squares / freedom),
        "r2": 1 - unexplained,
        "adjusted_r2": 1 - unexplained * (rows - constant) / freedom,
        "degrees_of_freedom": freedom,
    }
    if rank > constant:
        f = (1 / unexplained - 1) * freedom / (rank - constant) if squares else math.nan
        found |= {"f_statistic": f, "f_p_value": float(fdtrc(rank - constant, freedom, f))}
    spread = math.log(2 * math.pi * squares / rows) if squares else math.nan
    return found | information(
        (solution.products.log_weights - rows * (spread + 1)) / 2, rank, rows
    )


def _notes(design: Design, solution: Solution, squares: float) -> Iterator[str]:
    if not solution.kept[1:].all():
        redundant = [
            name for name, kept in zip(design.names, solution.kept[1:], strict=True) if not kept
        ]
        yield (
            f"Redundant, and so not estimated: {listing(redundant, most=20)}. "
            f"Earlier columns determine {'it' if len(redundant) == 1 else 'them'}."
        )
    if squares == 0:
        yield "The fit is exact, to within rounding, so t, p, F and the likelihood are undefined."
    if not _has_constant(design):
        yield "With no intercept, R² and F compare the model with predicting 0, not the mean."
