"""What a least-squares solution says: standard errors, tests and measures of fit."""

import math
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from leastwise.data.dataset import Dataset
from leastwise.data.design import Design
from leastwise.data.table import Array
from leastwise.data.terms import term_name
from leastwise.errors import listing
from leastwise.models.covariance import Covariance
from leastwise.models.robust import Estimated
from leastwise.results.fit import Coefficient, FTest
from leastwise.solvers.cholesky import inverse_root
from leastwise.solvers.least_squares import Solution

_FIGURES = attrgetter(*Coefficient.__match_args__[1:])


def term_names(design: Design) -> list[str]:
    return ["intercept", *design.names] if design.intercept else design.names


def with_tests(
    names: Sequence[str], estimates: Array, errors: Array, freedom: float = math.inf
) -> tuple[Coefficient, ...]:
    """Coefficients with Student's test and interval; with infinite `freedom`, the normal ones."""
    return tuple(map(Coefficient, names, *figures(estimates, errors, freedom).tolist()))


def figures(estimates: Array, errors: Array, freedom: float = math.inf) -> Array:
    """A row for each of the numbers in a `Coefficient`."""
    from scipy.special import stdtr, stdtrit

    statistics = estimates / np.where(errors > 0, errors, np.nan)
    reach = stdtrit(freedom, 0.975) * errors
    p_values = 2 * stdtr(freedom, -np.abs(statistics))
    return np.array([estimates, errors, statistics, p_values, estimates - reach, estimates + reach])


def information(log_likelihood: float, parameters: int, rows: float) -> dict[str, float]:
    """The log-likelihood, with Akaike's and Schwarz's criteria."""
    return {
        "log_likelihood": log_likelihood,
        "aic": 2 * parameters - 2 * log_likelihood,
        "bic": math.log(rows) * parameters - 2 * log_likelihood,
    }


def infer(data: Dataset, solution: Solution, estimated: Estimated, target: int) -> dict[str, Any]:
    """The coefficients, statistics, details and notes of one target's fit."""
    design, covariance, kept = data.design, estimated.covariance, solution.kept
    estimates, rows = solution.coefficients[:, target].copy(), solution.root.copy()
    estimates[0], rows[0] = solution.intercept[target], solution.intercept_root
    if solution.rank < len(kept):
        estimates[~kept] = rows[~kept] = np.nan
    errors, shown = covariance.errors(rows, target), slice(0 if design.intercept else 1, None)
    statistics = _statistics(data, solution, target) | estimated.statistics
    if covariance.middles and "f_statistic" in statistics:
        overall = _overall(design, solution, covariance, target)
        statistics |= {"f_statistic": overall.statistic, "f_p_value": overall.p_value}
    if design.width == 1 and design.intercept and kept[1]:
        statistics["correlation"] = math.copysign(math.sqrt(statistics["r2"]), estimates[1])
    tests = tuple(_whole_terms(design, solution, covariance, target))
    notes = [*estimated.notes, *_notes(design, solution, statistics["residual_sd"])]
    if covariance.middles and np.isnan(errors[kept]).any():
        notes.append(
            "Some standard errors are undefined: the residuals that would measure them cancel, as "
            "they do when the clusters' own means are fitted."
        )
    statistic = [statistics.get("f_statistic", 0), *(test.statistic for test in tests)]
    if statistics["residual_sd"] and any(map(math.isnan, statistic)):
        notes.append(
            "An F test is undefined: these standard errors cannot judge all of its coefficients "
            "at once, as happens with fewer clusters than coefficients."
        )
    return {
        "coefficients": with_tests(
            term_names(design), estimates[shown], errors[shown], covariance.freedom
        ),
        "statistics": statistics,
        "details": {
            "standard_errors": estimated.kind,
            **_scaled(design, solution, estimates[1:], rows[1:], target),
            "f_tests": tests,
        },
        "notes": tuple(notes),
    }


def together(data: Dataset, solution: Solution, each: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """What `infer` said of several targets, as one fit whose errors are pooled."""
    design, said = data.design, list(zip(data.design.target_names, each, strict=True))
    total = sum(_total(design, solution, target) for target in range(len(each)))
    variances = [one["statistics"]["residual_sd"] ** 2 for one in each]
    shared = [note for note in each[0]["notes"] if all(note in one["notes"] for one in each)]
    own = [f"{y}: {note}" for y, one in said for note in one["notes"] if note not in shared]
    return {
        "coefficients": tuple(
            Coefficient(f"{y}: {c.term}", *_FIGURES(c))
            for y, one in said
            for c in one["coefficients"]
        ),
        "statistics": {
            "residual_sd": math.sqrt(sum(variances) / len(each)),
            "r2": max(0.0, 1 - float(solution.residual_squares.sum()) / total),
            "degrees_of_freedom": each[0]["statistics"]["degrees_of_freedom"],
        },
        "notes": (*shared, *own),
    }


def _scaled(
    design: Design, solution: Solution, slopes: Array, rows: Array, target: int
) -> dict[str, dict[str, float]]:
    """Standardised slopes and variance inflation. Without an intercept, nothing is centred."""
    matrix, width = solution.products.matrix, design.width
    squares = matrix.diagonal()[1:]
    if design.intercept:
        squares = np.abs(squares - matrix[0, 1:] * (matrix[0, 1:] / matrix[0, 0]))
    own, total = squares[:width], squares[width + target] or math.nan
    figures = {
        "standardised": slopes * np.sqrt(own) / math.sqrt(total),
        "variance_inflation": np.vecdot(rows, rows) * own,
    }
    return {key: dict(zip(design.names, x.tolist(), strict=True)) for key, x in figures.items()}


def _overall(design: Design, solution: Solution, covariance: Covariance, target: int) -> FTest:
    """The test of everything but a constant, which may lie in the levels of a category."""
    places = np.flatnonzero(solution.kept)
    if design.intercept or not _has_constant(design):
        places = places[places > 0]
        return covariance.test_of("", places, solution.coefficients[places, target], target)
    size, root = len(solution.kept), solution.root[:, places]
    ones, effects = (root.T @ solution.products.matrix[:size, [0, size + target]]).T
    others = np.linalg.qr(ones[:, None], mode="complete")[0][:, 1:]
    return covariance.test_along("", np.eye(size)[:, places] @ others, effects @ others, target)


def _whole_terms(
    design: Design, solution: Solution, covariance: Covariance, target: int
) -> Iterator[FTest]:
    """A test for each term of several columns, such as a category or a spline.

    A term that is part of a product has none: it would depend on the choice of reference level.
    """
    for term, span, _ in design.placed if design.plain is None else ():
        if span.stop - span.start < 2 or any(set(term) < set(other) for other in design.terms):
            continue
        places = 1 + span.start + np.flatnonzero(solution.kept[1:][span])
        slopes = solution.coefficients[places, target]
        if len(places) > 200 and not covariance.middles and solution.amplification < 1e6:
            effects = np.full(len(places), math.sqrt(_lost(solution, places, slopes) / len(places)))
            yield covariance.test_along(term_name(term), effects, effects, target)
        elif len(places):
            yield covariance.test_of(term_name(term), places, slopes, target)


def _lost(solution: Solution, places: Array, slopes: Array) -> float:
    """The sum of squares lost without some columns. For very many, this spares factoring them."""
    matrix, others = solution.products.matrix, np.setdiff1d(np.flatnonzero(solution.kept), places)
    combination = np.zeros(len(matrix))
    combination[places] = slopes
    against = matrix @ combination
    shared = against[others] @ inverse_root(matrix[np.ix_(others, others)])
    return max(float(combination @ against - shared @ shared), 0.0)


def _has_constant(design: Design) -> bool:
    """Whether the model can fit a constant: by its intercept, or by all levels of a category."""
    return design.intercept or any(
        len(term) == 1 and term[0].kind == "category" for term in design.terms
    )


def _total(design: Design, solution: Solution, target: int) -> float:
    """The sum of squares that R² is a share of."""
    entry, at = solution.products.matrix.item, 1 + design.width + target
    mean = entry(0, at) / entry(0, 0) if _has_constant(design) else 0
    return float(entry(at, at) - entry(0, at) * mean)


def _statistics(data: Dataset, solution: Solution, target: int) -> dict[str, float]:
    from scipy.special import fdtrc

    rows, squares = data.survey.counted, float(solution.residual_squares[target])
    rank = solution.rank
    constant, freedom = _has_constant(data.design), rows - rank
    total = _total(data.design, solution, target)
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


def redundancy(design: Design, kept: Array) -> Iterator[str]:
    """The note that names the design's columns that were not kept, if there are any."""
    if names := [design.names[at] for at in np.flatnonzero(~kept)]:
        yield (
            f"Redundant, and so not estimated: {listing(names, most=20)}. "
            f"Earlier columns determine {'it' if len(names) == 1 else 'them'}."
        )


def _notes(design: Design, solution: Solution, sd: float) -> Iterator[str]:
    if solution.rank < design.intercept + design.width:
        yield from redundancy(design, solution.kept[1:])
    if sd == 0:
        yield "The fit is exact, to within rounding, so t, p, F and the likelihood are undefined."
    if not _has_constant(design):
        yield "With no intercept, R² and F compare the model with predicting 0, not the mean."
