"""Charts of numeric predictions and their residuals."""

import math
from collections.abc import Iterator

import numpy as np

from leastwise.errors import counted
from leastwise.report.charts.marks import (
    ORANGE,
    Axis,
    Chart,
    Dots,
    Line,
    Mark,
    band,
    cloud,
    guide,
    shortened,
)
from leastwise.report.charts.scales import spanning
from leastwise.report.text.layout import number
from leastwise.results.patterns import Leverage, Quantiles, Residuals, Trend


def residual_charts(found: Residuals) -> Iterator[Chart]:
    yield _against_actual(found)
    if found.quantiles:
        yield _residuals(found)
        yield _quantiles(found.quantiles, found.rows)


def _against_actual(found: Residuals) -> Chart:
    ends = spanning([found.actual, found.predicted])
    sentence = (
        "Perfect predictions would lie on the dashed line. "
        f"{'Nine in ten' if found.rows > 10 else 'All'} are within {number(found.within, 3)} of it."
        if found.quantiles or found.within
        else "Every prediction lies on the dashed line, to within rounding."
    )
    return Chart(
        "predicted",
        "Predicted against actual",
        sentence,
        Axis(f"predicted {found.target}", ends),
        Axis(f"actual {found.target}"),
        [cloud(found.predicted, found.actual), guide(ends, ends)],
    )


def _residuals(found: Residuals) -> Chart:
    ends, trend = spanning(found.predicted), found.trend
    marks: list[Mark] = [cloud(found.predicted, found.residuals), guide(ends, [0, 0])]
    sentence = "There are too few rows, or too few distinct predictions, to judge a pattern."
    if trend:
        mean = Line(trend.at, trend.mean, ORANGE, "mean residual, with its 95% interval")
        marks += [band(trend.at, trend.low, trend.high, ORANGE), mean]
        sentence = f"{_drift(trend)} {_spread(trend)}"
    x = Axis(f"predicted {found.target}", ends)
    y = Axis("actual minus predicted", spanning(np.append(found.residuals, 0)))
    return Chart("residuals", "Residuals", sentence, x, y, marks)


def _drift(trend: Trend) -> str:
    if not trend.share:
        return "The mean residual shows no clear drift from zero."
    at = np.abs(trend.mean).argmax()
    return (
        f"The mean residual strays from zero, which is {trend.share:.0%} of the squared error. "
        f"Near {number(trend.at[at], 3)}, predictions run {number(abs(trend.mean[at]), 2)} too "
        f"{'low' if trend.mean[at] > 0 else 'high'}."
    )


def _spread(trend: Trend) -> str:
    if not trend.unequal:
        return "The spread is not clearly different at the two ends."
    wide, narrow = ("high", "low") if trend.spread > 1 else ("low", "high")
    if not 0.01 < trend.spread < 100:
        return f"There is almost no spread at {narrow} predictions."
    times = number(max(trend.spread, 1 / trend.spread), 2)
    return f"The spread is {times} times as wide at {wide} predictions as at {narrow} ones."


def _quantiles(found: Quantiles, rows: int) -> Chart:
    shape = {
        "normal": "The residuals keep close to the line, as normal errors would.",
        "heavy": "The ends leave the line: large errors are unusually common.",
        "right": "The points curve upward: the largest errors are predictions that are too low.",
        "left": "The points curve downward: the largest errors are predictions that are too high.",
        "other": "The points leave the line, so the errors do not follow a normal law.",
    }[found.shape]
    expected = f"{found.expected:,.{int(found.expected < 10)}f}"
    far = (
        f" Of {rows:,} residuals, {found.far or 'none'} {'lie' if found.far > 1 else 'lies'} "
        f"beyond 3 SD, where normal errors would give {expected}."
    )
    too_few = f"Normal errors would keep close to the line, but {rows} are too few to tell."
    ends = spanning(found.normal)
    return Chart(
        "quantiles",
        "Normal quantiles",
        shape + far * (rows >= 50) if rows >= 20 or found.shape != "normal" else too_few,
        Axis("quantile of a normal law", ends),
        Axis("residual, in SDs"),
        [guide(ends, ends), Dots(found.normal, found.observed, radius=2.4, opacity=0.7)],
    )


def influence(found: Leverage) -> Chart:
    x, y, (along, bound) = found.leverage, found.standardised, found.boundary
    marks: list[Mark] = [
        cloud(x, y),
        Dots(x[:1], y[:1], ORANGE, "most influential", 6, hollow=True),
    ]
    if bound.min() < np.abs(y).max():
        sides = [*along, math.nan, *along], [*bound, math.nan, *-bound]
        marks.append(guide(*sides, f"Cook's distance {found.limit}"))
    many = counted(found.beyond, "row exceeds", "rows exceed") if found.beyond else "None exceeds"
    among = "In the fit to all rows"
    if found.alone:
        some = counted(found.alone, "row alone decides", "rows each decide")
        among = f"{some} a coefficient, and cannot be drawn. Among the others"
    sentence = (
        f"{among}, the largest Cook's distance is {number(found.largest, 2)}, at "
        f"{shortened(found.place, 80)}. {many} {found.limit}, the usual mark for concern."
    )
    axes = Axis("leverage", spanning(np.append(x, 0))), Axis("standardised residual")
    return Chart("influence", "Influence of each row", sentence, *axes, marks)
