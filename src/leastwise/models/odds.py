"""What a logistic fit says: odds ratios, tests, measures of fit, and any separation."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from leastwise.data.dataset import Dataset
from leastwise.data.design import Design
from leastwise.data.table import Array
from leastwise.data.terms import columns_of
from leastwise.errors import listing
from leastwise.models.inference import figures, information, redundancy, term_names
from leastwise.results.classes import Odds
from leastwise.results.fit import Finding
from leastwise.solvers.logistic import Rows
from leastwise.solvers.maximum_likelihood import Estimates


def unshifted(coefficients: Array, shift: Array) -> Array:
    """Scores by terms (by anything), with the intercept for the columns as they stand."""
    found = coefficients.copy()
    found[:, 0] -= np.einsum("j,ij...->i...", shift, coefficients[:, 1:])
    return found


def odds(design: Design, estimates: Array, errors: Array | None = None) -> tuple[Odds, ...]:
    """The table of coefficients, from scores by terms. The scores are those of the last classes."""
    errors = np.full(estimates.shape, np.nan) if errors is None else errors
    names, scores = [*term_names(design)], len(estimates)
    columns = figures(estimates[:, -len(names) :].ravel(), errors[:, -len(names) :].ravel())
    with np.errstate(over="ignore"):
        ratios = np.exp(columns[[0, 4, 5]]).tolist()
    outcomes = [outcome for outcome in design.classes[-scores:] for _ in names]
    return tuple(map(Odds, names * scores, *columns.tolist(), outcomes, *ratios))


def meaning(design: Design, scores: int) -> str:
    """What the coefficients are of."""
    target, classes = design.target_names[0], design.classes
    if scores == len(classes):
        return "Each class has a score, and differences between scores are log odds."
    which = classes[1] if scores == 1 else "each class"
    return f"Estimates are log odds of {target} being {which} rather than {classes[0]}."


def infer(data: Dataset, rows: Rows, found: Estimates, firth: bool) -> dict[str, Any]:
    """The coefficients, statistics, findings and notes of an unpenalised fit."""
    design, shift, counted = data.design, rows.tiles.shift, data.survey.counted
    shape = found.coefficients.shape

    def spread(directions: Array) -> Array:
        moved = unshifted(directions.reshape(*shape, directions.shape[1]), shift)
        return np.asarray(np.linalg.norm(moved, axis=2))

    estimates, errors = unshifted(found.coefficients, shift), spread(found.root) / counted**0.5
    # The endless directions have a mean square of 1, beside which a standard error is large.
    infinite = np.zeros(shape, bool)
    if found.endless.size:
        infinite = spread(found.endless) > 1e-4 * counted**0.5 * errors
    estimates[infinite | ~found.kept] = errors[infinite | ~found.kept] = np.nan
    said: dict[str, Any] = {
        "coefficients": odds(design, estimates, errors),
        "statistics": _statistics(data, rows, found, with_test=not firth),
        "notes": [meaning(design, shape[0]), *_notes(data, found.kept, firth)],
    }
    return said | (_separation(design, infinite, said["notes"]) if found.endless.size else {})


def _statistics(data: Dataset, rows: Rows, found: Estimates, with_test: bool) -> dict[str, float]:
    from scipy.special import chdtrc

    counted, scores = data.survey.counted, len(found.coefficients)
    parameters = scores * int(found.kept.sum())
    gain, freedom = max(0, rows.null_loss - found.loss), parameters - scores * data.design.intercept
    statistics = {"pseudo_r2": gain / rows.null_loss}
    if freedom and with_test:
        ratio = 2 * counted * gain
        statistics |= {"lr_statistic": ratio, "lr_p_value": float(chdtrc(freedom, ratio))}
    return statistics | information(-counted * found.loss, parameters, counted)


def _notes(data: Dataset, kept: Array, firth: bool) -> Iterator[str]:
    yield from redundancy(data.design, kept[1:])
    if firth:
        yield "Firth's method shrinks the estimates. Their intervals and tests are Wald's."
    for role in ("group", "time"):
        if name := data.problem.roles.get(role):
            yield f"The standard errors take the rows as independent, whatever their {name}."
    if "weights" in data.problem.roles:
        yield "Only the weights' ratios matter. For rows that stand for several, use --counts."


def _separation(design: Design, infinite: Array, notes: Sequence[str]) -> dict[str, Any]:
    involved = infinite.sum(axis=0)[1:] > 0
    names = [name for name, x in zip(design.names, involved, strict=True) if x]
    terms = [placed.term for placed in design.placed if involved[placed.span].any()]
    columns = tuple(columns_of(terms))
    way_out = "Firth's method (--firth) or " * (len(design.classes) == 2) + "a penalty"
    one, what = len(columns) == 1, listing(names)
    affected = [name for name, x in zip(design.classes[1:], infinite, strict=False) if x.any()]
    if len(affected) < len(infinite):
        what = f"{what} under {listing(affected)}"
    message = (
        f"Separation: {listing(columns)} {'predicts' if one else 'together predict'} "
        f"{design.target_names[0]} without error in some or all rows, so no finite estimate exists "
        f"for {what}. Use {way_out} (--penalty cv)."
    )
    note = (
        f"No finite estimate exists for {what}, because of separation. Predictions and "
        f"training errors come from a very weak ridge penalty: for estimates use {way_out}."
    )
    return {"findings": (Finding("separation", columns, message),), "notes": [*notes, note]}
