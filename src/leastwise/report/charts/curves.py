"""Charts of an error against rows, a setting or epochs, and of the paths of coefficients."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from leastwise.errors import counted, listing
from leastwise.report.charts.marks import (
    BLUE,
    FAINT,
    INK,
    ORANGE,
    PALETTE,
    Axis,
    Chart,
    Dots,
    Line,
    Mark,
    band,
    guide,
    shortened,
)
from leastwise.report.charts.scales import spanning
from leastwise.report.text import history as history_text
from leastwise.report.text import tuning as tuning_text
from leastwise.report.text.curve import setting
from leastwise.report.text.layout import number
from leastwise.report.text.score import TITLES
from leastwise.results.history import History, Path
from leastwise.results.tuning import Tuning
from leastwise.results.validation import Curve

_MOST_EPOCHS = 400


def prose(sections: Iterable[list[str]]) -> str:
    """The sentences with which a text view opens. Its tables are indented."""
    return " ".join(line for line in next(iter(sections)) if not line.startswith(" "))


def _is_wide(values: Any, times: float) -> bool:
    """Whether values call for a logarithmic axis."""
    finite = np.asarray(values, float)[np.isfinite(values)]
    return bool(finite.size and finite.min() > 0 and finite.max() > times * finite.min())


def _setting(curve: Curve) -> tuple[list[float], Axis]:
    at = [point.at for point in curve.points]
    log, whole = _is_wide(at, 40), all(float(x).is_integer() for x in at)
    label = "training rows" if curve.against == "rows" else curve.against.replace("_", " ")
    return at, Axis(label, log=log, whole=whole)


def error_curve(curve: Curve) -> Chart:
    """A learning or complexity curve, with the bands of both errors."""
    at, axis = _setting(curve)
    train, cv = (
        np.array([[e.value, e.low, e.high] for e in (getattr(p, side) for p in curve.points)]).T
        for side in ("train", "cv")
    )
    marks: list[Mark] = [band(at, train[1], train[2], ORANGE), band(at, cv[1], cv[2])]
    for values, colour, label in ((train[0], ORANGE, "training"), (cv[0], BLUE, "validation")):
        marks.append(Line(at, values, colour, label))
        marks += [Dots(at, values, colour, radius=2.4)] * (len(at) <= 25)
    if curve.best is not None:
        label = "chosen" if isinstance(curve, Tuning) else "best"
        marks.append(Dots([at[curve.best]], [cv[0, curve.best]], INK, label, 6, hollow=True))
    metric, values = TITLES.get(curve.metric, curve.metric), np.append(train[0], cv[0])
    log = _is_wide(values, 30)
    # One wild interval must not flatten the curves.
    top = 2 * np.max(values[np.isfinite(values)], initial=0)
    ends = np.concatenate([values, np.minimum(cv[2], top), [] if log else [*cv[1], *train[1]]])
    y = Axis(metric, spanning(ends, log), log)
    if curve.against == "rows":
        return Chart("learning", "Learning curve", _learning(curve, metric), axis, y, marks)
    title = f"Error against {axis.label}"
    return Chart("complexity", title, _complexity(curve, metric), axis, y, marks)


def _learning(curve: Curve, metric: str) -> str:
    first, last = curve.points[0], curve.points[-1]
    sentence = (
        f"From {first.at:,.0f} to {counted(last.at, 'row')}, the validation {metric} goes from "
        f"{number(first.cv.value, 3)} to {number(last.cv.value, 3)}."
        if len(curve.points) > 1
        else f"With {counted(last.at, 'row')}, the validation {metric} is {number(last.cv.value)}."
    )
    if not 0 < last.cv.value < math.inf:
        return sentence
    gap = 1 - last.train.value / last.cv.value
    if gap < 0.03:
        return f"{sentence} The training error is about as high, so more rows would change little."
    return f"{sentence} The training error ends {gap:.0%} lower, a gap that more rows narrow."


def _complexity(curve: Curve, metric: str) -> str:
    if curve.best is None:
        return f"Training and validation {metric} on {curve.folds}."
    best, name = curve.points[curve.best], curve.against.replace("_", " ")
    if isinstance(curve, Tuning):
        return f"The ring is at {setting(best.at, digits=2)}. {prose(tuning_text.render(curve))}"
    low, high = sorted((curve.points[0], curve.points[-1]), key=lambda point: point.at)
    others = [
        f"{number(end.cv.value, 3)} at {setting(end.at, digits=2)}"
        for end in (low, high)
        if end is not best
    ]
    against = f", against {listing(others)}" if others else ""
    return (
        f"The best {name} tried is {setting(best.at, digits=2)}, with a validation {metric} of "
        f"{number(best.cv.value, 3)}{against}."
    )


def coefficient_paths(curve: Curve, paths: Mapping[str, Any]) -> Chart:
    """Each standardised coefficient along the penalties, or the steps of a selection."""
    (at, axis), chosen = _setting(curve), curve.best or 0
    ranked = sorted(paths, key=lambda term: -abs(paths[term][chosen]))
    named = [term for term in ranked[: len(PALETTE)] if paths[term][chosen]]
    ends = spanning([0, *np.ravel(list(paths.values()))])
    marks = [
        guide([at[chosen]] * 2, ends),
        *(Line(at, paths[term], FAINT, width=1) for term in ranked[len(named) :]),
        *(Line(at, paths[term], c, term) for term, c in zip(named, PALETTE, strict=False)),
    ]
    largest = listing(shortened(term, 60) for term in named[:3])
    found = f"the largest in size {'are' if named[1:] else 'is'} {largest}"
    sentence = (
        f"Each line is one term. At the dashed line, which marks the choice of "
        f"{setting(at[chosen], digits=2)}, {found if named else 'all are zero'}."
    )
    y = Axis("standardised coefficient", ends)
    return Chart("paths", "Paths of the coefficients", sentence, axis, y, marks)


def training_history(history: History) -> Chart:
    early = np.geomspace(1, history.epochs, _MOST_EPOCHS // 2)
    even = np.linspace(1, history.epochs, _MOST_EPOCHS // 2)
    epochs = np.unique(np.concatenate([early, even, [max(history.best_epoch, 1)]]).round())
    series = (history.training, ORANGE, "training"), (history.validation, BLUE, "validation")
    lines = [
        Line(epochs, np.take(values, epochs.astype(int) - 1), colour, label)
        for values, colour, label in series
        if values
    ]
    kept = (history.validation or history.training)[history.best_epoch - 1]
    ring = Dots([history.best_epoch], [kept], INK, "weights kept", 6, hollow=True)
    x = Axis("epoch", whole=True)
    log = _is_wide(np.concatenate([line.y for line in lines]), 20)
    y = Axis(f"{history.loss.replace('_', '-')} loss", log=log)
    return Chart(
        "history", "Training history", prose(history_text.render(history)), x, y, [*lines, ring]
    )


def descent_path(path: Path) -> Chart:
    """The steps of an intercept and a slope, on ellipses of equal MSE around the exact answer."""
    step = -(-len(path.slopes) // _MOST_EPOCHS)
    x, y = (np.append(each[::step], each[-1]) for each in (path.intercepts, path.slopes))
    (_, mean), (_, square) = path.quadratic
    spread = math.sqrt(max(square - mean * mean, 1e-16 * square)) or 1.0
    turn, reach = np.linspace(0, 2 * np.pi, 121), math.sqrt(max(path.mse) - path.least_mse)
    rings = [
        Line(
            path.exact[0] + radius * (np.cos(turn) - mean / spread * np.sin(turn)),
            path.exact[1] + radius * np.sin(turn) / spread,
            FAINT,
            width=1,
        )
        for radius in reach * np.array([0.1, 0.25, 0.5, 0.75, 1])
    ]
    marks: list[Mark] = [
        *rings,
        Line(x, y, ORANGE, "descent"),
        Dots(x, y, ORANGE, radius=2),
        Dots(x[:1], y[:1], INK, "start", 3.5),
        Dots([path.exact[0]], [path.exact[1]], BLUE, "least squares", 6, hollow=True),
    ]
    sentence = (
        f"Each ring joins lines of equal MSE. In {counted(len(path.mse) - 1, 'epoch')} it went "
        f"from {number(path.mse[0])} to {number(path.mse[-1])}, and the least possible is "
        f"{number(path.least_mse)}."
    )
    axes = Axis("intercept"), Axis(f"slope of {path.column}")
    return Chart("descent", "The path of the descent", sentence, *axes, marks)
