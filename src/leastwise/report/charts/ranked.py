"""Charts with a line for each of some named things: terms, trials, models, groups."""

from collections.abc import Mapping, Sequence

import numpy as np

from leastwise.errors import listing
from leastwise.report.charts.marks import (
    BLUE,
    GREY,
    Axis,
    Chart,
    Dots,
    Mark,
    guide,
    shortened,
    strokes,
)
from leastwise.report.charts.scales import spanning
from leastwise.report.text.layout import number
from leastwise.report.text.score import TITLES, cells
from leastwise.results.base import Estimate
from leastwise.results.fit import FitReport
from leastwise.results.score import Score

MOST = 20
Named = Sequence[tuple[str, Estimate]]


def intervals(
    name: str, title: str, sentence: str, label: str, rows: Named, mark: float | None = None
) -> Chart:
    """Estimates with their intervals. Those that reach the dashed `mark` are grey."""
    sentence += f" The first {MOST} of {len(rows):,} are drawn." * (len(rows) > MOST)
    rows = rows[:MOST]
    value, low, high = figures = np.array([[e.value, e.low, e.high] for _, e in rows]).T
    at, marks = np.arange(len(rows)), list[Mark]()
    reach = np.zeros(len(rows), bool) if mark is None else (low <= mark) & (mark <= high)
    if mark is not None:
        marks.append(guide([mark, mark], [-0.5, len(rows) - 0.5]))
    for some, colour in ((reach, GREY), (~reach, BLUE)):
        marks.append(strokes(low[some], at[some], high[some], at[some], colour))
        marks.append(Dots(value[some], at[some], colour, radius=3.4))
    # A wild interval runs off the edge, so that it cannot flatten the rest.
    widths, held = (
        (high - low)[np.isfinite(high - low)],
        np.append(value, [] if mark is None else mark),
    )
    room = 3 * np.median(widths) if widths.size else 0
    first, last = spanning(held)
    x = Axis(label, spanning([*held, *figures.clip(first - room, last + room).ravel()]))
    return Chart(name, title, sentence, x, Axis(names=[name for name, _ in rows]), marks)


def bars(
    name: str,
    title: str,
    sentence: str,
    label: str,
    sizes: Mapping[str, float],
    share: bool = False,
) -> Chart:
    sentence += f" The first {MOST} of {len(sizes):,} are drawn." * (len(sizes) > MOST)
    names = list(sizes)[:MOST]
    values, at = [sizes[name] for name in names], np.arange(len(names))
    x = Axis(label, (0, spanning([0, *values])[1]), percent=share)
    return Chart(
        name, title, sentence, x, Axis(names=names), [strokes(0, at, values, at, width=12)]
    )


def coefficients(fit: FitReport, spreads: Mapping[str, float]) -> Chart | None:
    """Each term's coefficient, for one SD of the term where `spreads` gives that."""
    terms = [c for c in fit.coefficients if c.term != "intercept" and abs(c.estimate) > 0]
    scaled = all(c.term in spreads for c in terms)
    several = len({getattr(c, "outcome", "") for c in terms}) > 1
    rows = [
        (
            f"{getattr(c, 'outcome', '')}: {c.term}" if several else c.term,
            Estimate(
                *(x * (spreads[c.term] if scaled else 1) for x in (c.estimate, c.low, c.high))
            ),
        )
        for c in terms
    ]
    if not rows:
        return None
    rows.sort(key=lambda row: -abs(row[1].value))
    sentence = "Each is in its own term's units, so their sizes cannot be compared."
    if scaled:
        (first, largest), *_ = rows
        term, change = shortened(first, 60), number(largest.value, 3)
        sentence = (
            f"With the others held still, one SD of {term} goes with the largest change, {change}."
            if rows[1:]
            else f"One SD of {term} goes with a change of {change}."
        )
    # An exact fit's intervals have no width, and exclude zero by rounding alone.
    if tested := [e for _, e in rows if e.low < e.high]:
        clear = sum(e.low > 0 or e.high < 0 for e in tested)
        sentence += (
            f" The 95% interval excludes zero for {clear or 'none'} of {len(tested):,} terms."
            if tested[1:]
            else f" Its 95% interval {'excludes' if clear else 'includes'} zero."
        )
    label = "coefficient" + " for one SD of the term" * scaled
    return intervals("coefficients", "Coefficients", sentence, label, rows, 0)


def importance(shares: Mapping[str, float]) -> Chart | None:
    if not (used := {name: share for name, share in shares.items() if share > 0}):
        return None
    top = listing(f"{shortened(name, 60)} ({used[name]:.0%})" for name in list(used)[:2])
    sentence = f"The trees gained most from {top}."
    label = "share of the gain in training"
    return bars("importance", "What the trees use", sentence, label, used, share=True)


def groups(score: Score) -> Chart:
    metric = next(name for name in ("rmse", "log_loss", "error_rate") if name in score.metrics)
    rows, overall = [(g.group, g.metrics[metric]) for g in score.groups], score.metrics[metric]
    worse = [shortened(name, 60) for name, found in rows if found.low > overall.value]
    sentence = f"The dashed line is the overall {TITLES[metric]}, {cells(metric, overall)[0]}. " + (
        f"The interval lies wholly above it for {listing(worse, most=4)}."
        if worse
        else "No group's interval lies wholly above it."
    )
    by = shortened(score.names["by"], 40)
    title = f"Error by {'group' if by == 'by' else by}"
    return intervals("groups", title, sentence, TITLES[metric], rows, overall.value)
