"""A learning or complexity curve as text."""

from collections.abc import Iterator

from leastwise.report.text.layout import interval, number, paragraph, section, table
from leastwise.results.validation import Curve


def setting(at: float, against: str = "", digits: int = 3) -> str:
    """A point's place on a curve. A fold's mean number of rows is rounded."""
    return f"{at:,.0f}" if against == "rows" or float(at).is_integer() else number(at, digits)


def render(curve: Curve) -> Iterator[list[str]]:
    metric = "MSE" if curve.metric == "mse" else curve.metric.replace("_", " ").capitalize()
    yield paragraph(f"{metric} against {curve.against}, on {curve.folds}")
    rows = [
        [
            setting(point.at, curve.against),
            number(point.train.value),
            number(point.cv.value),
            interval(point.cv),
            "best" if at == curve.best else "",
        ]
        for at, point in enumerate(curve.points)
        if at % -(-len(curve.points) // 25) == 0 or at in (curve.best, len(curve.points) - 1)
    ]
    yield table([[curve.against, "training", "validation", "95% interval", ""], *rows], ">>><<")
    yield section("Notes", curve.notes)
