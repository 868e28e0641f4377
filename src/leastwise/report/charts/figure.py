"""Charts as a matplotlib figure."""

import textwrap
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from leastwise.errors import LeastwiseError, unknown
from leastwise.report.charts.gallery import gallery
from leastwise.report.charts.marks import GREY, INK, Area, Chart, Dots, Line, Mark, shortened
from leastwise.report.charts.scales import limits, ticks
from leastwise.report.text.layout import plain
from leastwise.results.base import Result

#: Users' names are never read as mathematics or as TeX.
_LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


class _Shown(Figure):
    """A figure that a notebook displays without pyplot, which would keep it alive for ever."""

    def _repr_png_(self) -> bytes:
        from io import BytesIO

        self.savefig(picture := BytesIO(), format="png")
        return picture.getvalue()


def plot(result: Result, names: tuple[str, ...]) -> Figure:
    groups = gallery(result).values()
    charts = {chart.name: chart for group in groups for chart in group.charts if chart}
    if not charts:
        reasons = (note for group in groups for note in group.notes)
        raise LeastwiseError(" ".join(["This result has nothing to plot.", *reasons]))
    for name in set(names) - charts.keys():
        raise unknown("plot", name, charts, "this result")
    chosen = [charts[name] for name in names or charts]
    across = min(len(chosen), 2 if len(chosen) < 5 else 3)
    down = -(-len(chosen) // across)
    height = max(4.6, 1.8 + 0.3 * max(len(chart.y.names) for chart in chosen))
    with rc_context({"text.usetex": False}):
        figure = _Shown(figsize=(5.4 * across, height * down), layout="constrained")
        for at, chart in enumerate(chosen):
            _draw(figure.add_subplot(down, across, at + 1, label=chart.name), chart)
    return figure


def _draw(axes: Axes, chart: Chart) -> None:
    drawn = {mark: _mark(axes, mark) for mark in chart.marks}
    axes.spines[["top", "right"]].set_visible(False)
    for side in "xy":
        axis, own, ends = getattr(chart, side), getattr(axes, f"{side}axis"), limits(chart, side)
        axes.set(**{f"{side}scale": "log" if axis.log else "linear", f"{side}lim": ends})
        own.set_label_text(shortened(axis.label, 50), **_LITERAL)
        if axis.names:
            turned = {"rotation": 40, "ha": "right"} if side == "x" and axis.names[3:] else {}
            own.set_ticks(*zip(*ticks(axis, ends, 0), strict=True), size=9, **turned, **_LITERAL)
        elif axis.percent:
            own.set_major_formatter(PercentFormatter(1))
        elif axis.whole and not axis.log:
            own.set_major_locator(MaxNLocator(6, integer=True))
    if chart.even:
        axes.set_aspect("equal")
        axes.set_axis_off()
    if named := chart.legend:
        # The labels are set afterwards: a legend hides one that starts with an underscore.
        legend = axes.legend([drawn[m] for m in named], ["-"] * len(named), fontsize=8)
        for text, mark in zip(legend.get_texts(), named, strict=True):
            text.set(text=shortened(mark.label, 40), **_LITERAL)
    lines = textwrap.wrap(plain(chart.sentence), 66)
    pad = 10 + 10.5 * len(lines)
    axes.set_title(plain(chart.title), loc="left", weight="bold", color=INK, pad=pad, **_LITERAL)
    above: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points"}
    axes.annotate("\n".join(lines), (0, 1), (0, 7), color=GREY, size=8.5, **above, **_LITERAL)


def _mark(axes: Axes, mark: Mark) -> Any:
    if isinstance(mark, Dots):
        face = "none" if mark.hollow else mark.colour
        style: dict[str, Any] = {"ms": 1.7 * mark.radius, "mfc": face, "mew": 1.2 * mark.hollow}
        return axes.plot(mark.x, mark.y, "o", color=mark.colour, alpha=mark.opacity, **style)[0]
    if isinstance(mark, Line):
        style = {"ls": "--" if mark.guide else "-", "lw": 0.85 * mark.width}
        return axes.plot(mark.x, mark.y, color=mark.colour, solid_capstyle="butt", **style)[0]
    if isinstance(mark, Area):
        # matplotlib 3.10 fails on a polygon with no corners.
        corners: Any = np.stack([mark.x, mark.y], axis=-1) if np.size(mark.x) else []
        shapes = PolyCollection(corners, facecolor=mark.colour, alpha=mark.opacity, linewidth=0)
        return axes.add_collection(shapes, autolim=False)
    centred: dict[str, Any] = {"ha": "center", "va": "center", "size": 9}
    return axes.text(mark.x, mark.y, mark.text, color=mark.colour, **centred, **_LITERAL)
