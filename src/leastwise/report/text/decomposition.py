"""A bias-variance decomposition as text."""

import math
from collections.abc import Iterator

from leastwise.report.text.layout import number, section, table
from leastwise.results.diagnosis import Decomposition


def render(parts: Decomposition) -> Iterator[list[str]]:
    joined = math.isnan(parts.noise)
    figures = {"squared bias and noise" if joined else "squared bias": parts.bias}
    figures |= {"variance": parts.variance} | ({} if joined else {"noise": parts.noise})
    rows = [(name, number(x), f"{x / (parts.error or 1):.0%}") for name, x in figures.items()]
    yield [f"Expected squared error {number(parts.error)}, from {parts.resamples} resamples"]
    yield table(rows, "<>>")
    yield section("Notes", parts.notes)
