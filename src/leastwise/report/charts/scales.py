"""The span of an axis, and its ticks."""

import math
import textwrap

import numpy as np

from leastwise.report.charts.marks import Axis, Chart, Line, shortened, wide
from leastwise.report.text.layout import plain

#: The letters on each line of a name.
_NAME = 25


def limits(chart: Chart, side: str) -> tuple[float, float]:
    """The ends of the axis "x" or "y": left and right, or bottom and top."""
    axis: Axis = getattr(chart, side)
    if axis.names:
        ends = -0.5, len(axis.names) - 0.5
        return ends if side == "x" else ends[::-1]
    if axis.limits:
        return axis.limits
    marks = (mark for mark in chart.marks if not (isinstance(mark, Line) and mark.guide))
    return spanning(np.concatenate([np.ravel(getattr(mark, side)) for mark in marks]), axis.log)


def spanning(values: object, log: bool = False) -> tuple[float, float]:
    """Limits that hold the values which can be drawn, with a margin."""
    with np.errstate(all="ignore"):
        placed = np.log10(np.asarray(values, float)) if log else np.asarray(values, float)
    placed = placed[np.abs(placed) < 1e300]
    low, high = (float(placed.min()), float(placed.max())) if placed.size else (0.0, 1.0)
    flat = high - low <= 1e-13 * abs(high)
    margin = (0.5 if log else 0.1 * abs(high) or 1.0) if flat else 0.05 * (high - low)
    low, high = low - margin, high + margin
    return (10 ** max(low, -300), 10 ** min(high, 300)) if log else (low, high)


def ticks(axis: Axis, ends: tuple[float, float], most: int) -> list[tuple[float, str]]:
    """At most `most` round values between the ends, with their labels.

    >>> [label for _, label in ticks(Axis(), (-0.1, 1.2), 4)]
    ['0.0', '0.5', '1.0']
    >>> [label for _, label in ticks(Axis(log=True), (2e-5, 300), 4)]
    ['1e-4', '0.01', '1', '100']
    """
    if axis.names or axis.bare:
        return [(at, _folded(name)) for at, name in enumerate(axis.names)]
    low, high = sorted(ends)
    if axis.log and high > 10 * low:
        first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
        choices = [((1, 2, 5), 1), ((1, 3), 1), *(((1,), step) for step in range(1, 600))]
        for digits, step in choices:
            powers = range(first - first % step, last + 1, step)
            values = [x for p in powers for d in digits if low <= (x := float(f"{d}e{p}")) <= high]
            if len(values) <= most:
                return [(x, _labels([x], x)[0]) for x in values]
    power = 10.0 ** math.floor(math.log10((high - low) / most))
    for size in (power * factor for factor in (1, 2, 5, 10, 20)):
        size = max(size, 1) if axis.whole else size
        values = [at * size for at in range(math.ceil(low / size), math.floor(high / size) + 1)]
        if len(values) <= most:
            break
    if axis.percent:
        return [(x, f"{round(100 * x, 9):g}%") for x in values]
    return list(zip(values, _labels(values, size), strict=True))


def _folded(name: str) -> str:
    """A name on one or two short lines."""
    name = plain(name)
    room = max(1, _NAME * len(name) // max(wide(name), 1))
    first, *rest = textwrap.wrap(name[: 3 * _NAME], room) or [""]
    return f"{first}\n{shortened(name[len(first) :].strip(), _NAME)}" if rest else first


def _labels(values: list[float], step: float) -> list[str]:
    """Just enough digits to tell values one step apart."""
    last, largest = math.floor(math.log10(step * 1.5)), max(map(abs, values), default=0)
    if not largest or 1e-3 <= largest < 1e7:
        return [f"{x:,.{max(0, -last)}f}" for x in values]
    digits = max(0, math.floor(math.log10(largest * 1.000001)) - last)
    parts = (f"{x:.{digits}e}".split("e") for x in values)
    return [f"{head}e{int(power)}" if float(head) else "0" for head, power in parts]
