"""The path of a slope and an intercept as text."""

from collections.abc import Iterator

from leastwise.report.text.history import landmarks
from leastwise.report.text.layout import number, table
from leastwise.results.history import Path


def render(path: Path) -> Iterator[list[str]]:
    points = list(zip(path.intercepts, path.slopes, path.mse, strict=True))
    rows = [
        ["after epoch", "intercept", path.column, "MSE"],
        ["start", *map(number, points[0])],
        *([f"{at:,}", *map(number, points[at])] for at in sorted(landmarks(len(points) - 1))),
        ["least squares", *map(number, (*path.exact, path.least_mse))],
    ]
    yield ["The path that it took", *table(rows, ">>>>")]
