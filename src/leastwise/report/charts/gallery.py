"""Which charts each result has, in the groups in which the page shows them."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from leastwise.errors import counted
from leastwise.report.charts import curves, grids, ranked, residuals
from leastwise.report.charts.marks import Chart, shortened
from leastwise.report.text import decomposition
from leastwise.report.text.diagnosis import LOSS_NAMES
from leastwise.report.text.layout import number
from leastwise.report.text.score import TITLES
from leastwise.results.base import Estimate, Result
from leastwise.results.diagnosis import Decomposition, Diagnosis
from leastwise.results.fit import FitReport
from leastwise.results.images import ImageComparison
from leastwise.results.patterns import Patterns
from leastwise.results.score import Comparison, Score
from leastwise.results.validation import Errors


class Group(NamedTuple):
    title: str
    charts: list[Chart | None]
    notes: tuple[str, ...] = ()


def gallery(result: Any, read: bool = True) -> dict[str, Group]:
    """A result's groups of charts, some of which may be None. A fit's rows may be `read` again."""
    if isinstance(result, Diagnosis):
        return _diagnosis(result, read)
    if isinstance(result, FitReport):
        return _fit(result, "On the training rows", _patterns(result, None, read))
    if isinstance(result, Score):
        return {"rows": _score(result)}
    return {"own": Group("", list(_own(result)))}


def _patterns(fit: FitReport, scatter: Any, read: bool) -> Patterns:
    from leastwise.diagnosis.patterns import of_rows
    from leastwise.models.fitted import Fit

    return of_rows(fit, scatter, read) if isinstance(fit, Fit) else Patterns()


def _diagnosis(found: Diagnosis, read: bool) -> dict[str, Group]:
    both = found.learning_curve, found.complexity_curve
    groups = _fit(found.fit, "On held-out rows", _patterns(found.fit, found.scatter, read))
    if found.complexity_curve:
        # The model's own choice of penalty would be the same curve again.
        groups["training"].charts[:] = [
            chart for chart in groups["training"].charts if chart and chart.name != "complexity"
        ]
    return {
        "tried": Group("What to try" if found.advice else "What was tried", [_trials(found)]),
        "curves": Group("Curves", [curves.error_curve(curve) for curve in both if curve]),
        **groups,
    }


def _trials(found: Diagnosis) -> Chart | None:
    if not found.tried:
        return None
    helped = sum(trial.helps for trial in found.tried)
    sentence = (
        f"Of {counted(len(found.tried), 'change')}, {helped or 'none'} clearly "
        f"{'lower' if helped > 1 else 'lowers'} the error. Left of the dashed line is a gain, and "
        "the intervals allow for the number tried."
    )
    label = f"change in {'RMSE' if found.metric == 'mse' else LOSS_NAMES[found.metric]}"
    rows = sorted(((t.action, t.change) for t in found.tried), key=lambda row: row[1].value)
    return ranked.intervals("tried", "Tried on the same folds", sentence, label, rows, 0)


def _fit(fit: FitReport, title: str, patterns: Patterns) -> dict[str, Group]:
    training: list[Chart | None] = [
        chart for each in fit.details.values() if isinstance(each, Result) for chart in _own(each)
    ]
    if "curve" in fit.details and fit.details.get("path"):
        training.append(curves.coefficient_paths(fit.details["curve"], fit.details["path"]))
    return {
        "rows": Group(title, list(_rows(patterns)), patterns.notes),
        "model": Group("The model", [ranked.coefficients(fit, patterns.spreads)]),
        "training": Group("Training", training),
    }


def _rows(patterns: Patterns) -> Iterator[Chart]:
    if patterns.residuals:
        yield from residuals.residual_charts(patterns.residuals)
    if patterns.leverage:
        yield residuals.influence(patterns.leverage)
    if patterns.score:
        yield from grids.class_charts(patterns.score)


def _score(score: Score) -> Group:
    patterns, notes = Patterns(score=score), []
    if score.kind == "numbers":
        from leastwise.diagnosis.residuals import describe

        name = score.names["actual"]
        patterns = Patterns(describe("value" if name == "actual" else name, *score.sample.T))
        if len(score.sample) < score.rows["used"]:
            notes = [f"These plots come from a sample of {len(score.sample):,} predictions."]
    charts = [*_rows(patterns), ranked.groups(score) if score.groups else None]
    return Group("The predictions", charts, tuple(notes))


def _own(result: Any) -> Iterator[Chart | None]:
    """The charts of a result that holds all that they need."""
    match result.view:
        case "curve" | "tuning":
            yield curves.error_curve(result)
        case "history":
            yield curves.training_history(result)
        case "path":
            yield curves.descent_path(result)
        case "map":
            yield grids.map_distances(result)
        case "importance":
            yield ranked.importance(result.shares)
        case "unusual" if result.rows:
            sentence = (
                f"The worst, {shortened(result.places[0], 80)}, is most unusual in "
                f"{shortened(result.columns[0], 60)}."
            )
            errors = dict(zip(result.places, result.errors, strict=True))
            yield ranked.bars("unusual", "The most unusual rows", sentence, "error", errors)
        case "errors":
            yield _errors(result)
        case "comparison":
            yield _comparison(result)
        case "decomposition":
            yield _decomposition(result)
        case "fits":
            yield _fits(result)
        case "images":
            yield _images(result)


def _errors(errors: Errors) -> Chart:
    metric = next(name for name in ("rmse", "log_loss", "error_rate") if name in errors.cv)
    sides = {"training": errors.train, "cross-validated": errors.cv, "test": errors.test}
    rows = [(name, found[metric]) for name, found in sides.items() if found]
    label, baseline = TITLES[metric], errors.baseline[metric].value
    sentence = (
        f"On {errors.folds} the {label} is {number(errors.cv[metric].value, 3)}. The dashed line "
        f"is that of a rule with no model, {number(baseline, 3)}."
    )
    return ranked.intervals("errors", "Errors", sentence, label, rows, baseline)


def _comparison(found: Comparison) -> Chart:
    rows = [(name, metrics[found.metric]) for name, metrics in found.models.items()]
    sentence = (
        f"{shortened(rows[0][0], 60)} has the least error. Intervals that overlap can still differ "
        "clearly row by row."
    )
    return ranked.intervals("models", "Each model's error", sentence, TITLES[found.metric], rows)


def _decomposition(parts: Decomposition) -> Chart:
    sizes = decomposition.named(parts)
    sentence = f"The largest part of {number(parts.error)} is {max(sizes, key=sizes.__getitem__)}."
    return ranked.bars("parts", "Expected squared error", sentence, "squared error", sizes)


def _fits(found: Any) -> Chart | None:
    """Of the groups' fits, the first term's coefficient."""
    each = [(group, c) for group, fit in found.items() for c in fit.coefficients]
    each = [(group, c) for group, c in each if c.term != "intercept" and math.isfinite(c.estimate)]
    if not each:
        return None
    term = each[0][1].term
    rows = [(group, Estimate(c.estimate, c.low, c.high)) for group, c in each if c.term == term]
    rows.sort(key=lambda row: -row[1].value)
    low, high = (f"{number(e.value, 3)} for {shortened(g, 40)}" for g, e in (rows[-1], rows[0]))
    sentence = f"The coefficient of {shortened(term, 60)} runs from {low} to {high}."
    title = f"Fits by {shortened(found.by, 40)}"
    return ranked.intervals("groups", title, sentence, f"coefficient of {term}", rows, 0)


def _images(found: ImageComparison) -> Chart:
    each = {pair.name: pair.overall for pair in found.images} if found.images[1:] else None
    errors = {name: x.mse for name, x in (each or found.channels).items()}
    errors = dict(sorted(errors.items(), key=lambda item: -item[1]))
    worst = next(iter(errors))
    sentence = f"The largest MSE is {number(errors[worst])}, in {shortened(worst, 60)}."
    return ranked.bars(
        "images", f"Error by {'image' if each else 'channel'}", sentence, "MSE", errors
    )
