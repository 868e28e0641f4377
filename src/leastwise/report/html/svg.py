"""A chart laid out in pixels, for the page's template.

matplotlib would take longer to load and to draw a page's plots than a small diagnosis takes in all.
"""

import math
from typing import Any

import numpy as np

from leastwise.report.charts.marks import Area, Axis, Chart, Dots, Line, Mark, shortened, wide
from leastwise.report.charts.scales import limits, ticks

WIDTH, _HEIGHT, _LETTER, _TOP, _RIGHT = 420, 232, 6.7, 6, 14


def _length(label: str) -> float:
    """About how many pixels a label's longest line takes."""
    return max(_LETTER * wide(line) for line in label.split("\n"))


def _placed(values: Any, axis: Axis, ends: tuple[float, float], size: float) -> Any:
    """Pixels from the axis's first end. What cannot be placed is NaN."""
    with np.errstate(all="ignore"):
        values, (start, end) = (
            np.log(x) if axis.log else np.array(x, float) for x in (values, ends)
        )
        placed = (values - start) / (end - start) * size
    return np.where(np.isfinite(placed), placed.clip(-1e5, 1e5), np.nan)


def laid_out(chart: Chart) -> dict[str, Any]:
    """The frame, the ticks and the marks. Marks are placed within the frame, with y downward."""
    x_ends, y_ends = limits(chart, "x"), limits(chart, "y")
    down = ticks(chart.y, y_ends, 7)
    left = max((_length(label) + 10 for _, label in down), default=0) + 22 * bool(chart.y.label)
    width, height = WIDTH - left - _RIGHT, float(_HEIGHT)
    if chart.y.names and not chart.x.names:
        height = (30 if any("\n" in label for _, label in down) else 23) * len(down) + 8
    if chart.even:
        shape = (y_ends[1] - y_ends[0]) / (x_ends[1] - x_ends[0])
        width, height = width / max(shape, 1), width * min(shape, 1)
    for most in (7, 5, 3, 2):
        across = ticks(chart.x, x_ends, most)
        longest = max((_length(label) for _, label in across), default=0)
        if not (crowded := (longest + 10) * len(across) > width + 20):
            break
    turned = crowded and bool(chart.x.names)
    if turned:
        across = [(at, shortened(name, 16)) for at, name in enumerate(chart.x.names)]
    lines = max((label.count("\n") + 1 for _, label in across), default=0)
    below = 0.7 * min(longest, 16 * _LETTER) + 16 if turned else 14 * lines + 6

    def x(values: Any) -> Any:
        return _placed(values, chart.x, x_ends, width)

    def y(values: Any) -> Any:
        return height - _placed(values, chart.y, y_ends, height)

    return {
        "size": (WIDTH, math.ceil(_TOP + height + below + 22 * bool(chart.x.label))),
        "frame": (round(left), _TOP, round(width), round(height)),
        "across": [(round(float(x(at)), 1), label.split("\n")) for at, label in across],
        "down": [(round(float(y(at)), 1), label.split("\n")) for at, label in down],
        "turned": turned,
        "labels": (shortened(chart.x.label, 48), shortened(chart.y.label, 36)),
        "marks": [(type(m).__name__, m, _shape(m, x(m.x), y(m.y))) for m in chart.marks],
    }


def _shape(mark: Mark, x: Any, y: Any) -> Any:
    """The centres of dots, the path of a line or an area, or the place of words."""
    x, y = x.round(1), y.round(1)
    if isinstance(mark, Dots):
        return np.column_stack([x, y])[np.isfinite(x + y)].tolist()
    if isinstance(mark, Line):
        return _path(x, y)
    if isinstance(mark, Area):
        known = np.isfinite(x + y)
        each = (_path(a[kept], b[kept]) for a, b, kept in zip(x, y, known, strict=True))
        return "".join(f"{path}Z" for path in each if path)
    return float(x), float(y)


def _path(x: Any, y: Any) -> str:
    known = np.isfinite(x + y)
    moves = np.where(np.append(False, known)[:-1], "L", "M")
    steps = zip(*(each[known].tolist() for each in (moves, x, y)), strict=True)
    return "".join(f"{move}{across:g} {down:g}" for move, across, down in steps)
