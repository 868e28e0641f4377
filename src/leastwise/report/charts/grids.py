"""Charts of classes, and of a map's cells."""

from collections.abc import Iterator
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from leastwise.errors import counted
from leastwise.report.charts.marks import (
    INK,
    WHITE,
    Area,
    Axis,
    Chart,
    Dots,
    Line,
    Mark,
    Words,
    guide,
    shortened,
    strokes,
)
from leastwise.report.text.layout import number
from leastwise.report.text.score import count, percent
from leastwise.results.score import Score

if TYPE_CHECKING:
    from leastwise.results.maps import Map

_MOST_CLASSES, _MOST_CELLS, _SHADES = 12, 60, 16
_SHARE = (-0.03, 1.03)
_SQUARE = np.array([[-1, 1, 1, -1], [-1, -1, 1, 1]]) / 2
_HEXAGON = np.array([f(np.arange(6) * np.pi / 3) for f in (np.sin, np.cos)]) / 3**0.5


def class_charts(score: Score) -> Iterator[Chart]:
    yield _confusion(score)
    if score.calibration:
        yield _calibration(score)
    if score.roc is not None and np.isfinite(score.roc).all():
        yield _roc(score)


def _called(name: str) -> str:
    """A class in a sentence, where a bare number would be taken for a count."""
    return "class " * name[:1].isdigit() + shortened(name, 60)


def _shaded(x: Any, y: Any, shares: Any, corners: Any) -> list[Mark]:
    """A cell at each point, darker for a larger share. Cells of one shade are one mark."""
    levels = np.ceil(np.nan_to_num(shares) * _SHADES)
    return [
        Area(
            x[levels == level][:, None] + corners[0],
            y[levels == level][:, None] + corners[1],
            opacity=0.04 + 0.92 * level / _SHADES,
        )
        for level in np.unique(levels)
    ]


def _confusion(score: Score) -> Chart:
    every, names = np.asarray(score.confusion, float), score.classes
    kept = np.sort(np.argsort(-every.sum(axis=1), kind="stable")[:_MOST_CLASSES])
    counts = every[np.ix_(kept, kept)]
    shares = counts / np.maximum(every.sum(axis=1)[kept, None], 1e-300)
    down, across = np.indices(counts.shape)
    marks = _shaded(across, down, shares, 0.96 * _SQUARE)
    marks += [
        Words(j, i, count(counts[i, j]), WHITE if shares[i, j] > 0.65 else INK)
        for i, j in product(range(len(kept)), repeat=2)
        if (counts[i, j] or len(kept) < 6) and len(count(counts[i, j])) * len(kept) <= 44
    ]
    wrong = every - np.diag(every.diagonal())
    actual, taken = np.unravel_index(wrong.argmax(), wrong.shape)
    sentence = "Every row is given its own class."
    if wrong.any():
        sentence = (
            f"The commonest mistake is to take {_called(names[actual])} for "
            f"{_called(names[taken])}, in {percent(wrong.max() / every[actual].sum())} of its "
            "rows. Darker cells hold more of their actual class."
        )
    sentence += f" The {len(kept)} largest classes are drawn." * (len(kept) < len(every))
    shown = [names[at] for at in kept]
    axes = Axis("predicted", names=shown), Axis("actual", names=shown)
    return Chart("confusion", "Actual and predicted classes", sentence, *axes, marks)


def _calibration(score: Score) -> Chart:
    bins, two = score.calibration, len(score.classes) == 2
    stated, seen, low, high = np.array(
        [[b.predicted, b.observed.value, b.observed.low, b.observed.high] for b in bins]
    ).T
    event = _called(score.classes[1]) if two else "the predicted class"
    off = [b for b in bins if b.predicted < b.observed.low or b.predicted > b.observed.high]
    sentence = "Probabilities that mean what they say lie on the dashed line. "
    if off[1:] or (off and len(bins) < 5):
        worst = max(off, key=lambda b: b.share * abs(b.predicted - b.observed.value))
        sentence += (
            f"{len(off)} of {counted(len(bins), 'interval')} {'miss' if off[1:] else 'misses'} it: "
            f"where the model says {percent(worst.predicted)}, {event} comes "
            f"{percent(worst.observed.value)} of the time."
        )
    else:
        sentence += (
            "One 95% interval misses it, as chance allows."
            if off
            else "Every 95% interval reaches it."
        )
    return Chart(
        "calibration",
        "Calibration",
        sentence,
        Axis(f"stated probability of {event}", _SHARE, percent=True),
        Axis("how often it came", _SHARE, percent=True),
        [guide([0, 1], [0, 1]), strokes(stated, low, stated, high, width=1.2), Dots(stated, seen)],
    )


def _roc(score: Score) -> Chart:
    cut, event = score.thresholds["chosen"], _called(score.classes[1])
    alarms, caught = cut.false_positive_rate, 1 - cut.false_negative_rate
    sentence = (
        f"The area under the curve is {number(score.metrics['auc'].value, 3)}, where guessing "
        f"gives 0.5. At the ring, the model finds {percent(caught)} of {event}, and wrongly flags "
        f"{percent(alarms)} of the rest."
    )
    marks: list[Mark] = [
        guide([0, 1], [0, 1]),
        Line(score.roc[:, 0], score.roc[:, 1]),
        Dots([alarms], [caught], INK, f"threshold {cut.threshold:g}", 6, hollow=True),
    ]
    x, y = (Axis(f"{kind} positive rate", _SHARE, percent=True) for kind in ("false", "true"))
    return Chart("roc", "ROC curve", sentence, x, y, marks)


def map_distances(found: "Map") -> Chart:
    step = -(-max(found.distances.shape) // _MOST_CELLS)
    distances, points = found.distances[::step, ::step], found.points[::step, ::step]
    low, high = found.distances.min(), found.distances.max()
    corners = _HEXAGON if found.grid == "hexagonal" and step == 1 else _SQUARE * step
    shares = (distances - low) / ((high - low) or 1)
    sentence = (
        f"Darker cells lie farther from their neighbours, from {number(low, 3)} to "
        f"{number(high, 3)}. Pale basins are clusters of like rows, and dark ridges divide them."
    )
    sentence += f" One cell in {step} x {step} is drawn." * (step > 1)
    marks = _shaded(points[..., 1], -points[..., 0], shares, corners)
    bare = Axis(bare=True)
    return Chart("distances", "Distances between cells", sentence, bare, bare, marks, even=True)
