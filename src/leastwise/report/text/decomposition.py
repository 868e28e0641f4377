"""A bias-variance decomposition as text."""

import math
from collections.abc import Iterator

from leastwise.report.text.layout import number, section, table
from leastwise.results.diagnosis import Decomposition


def named(parts: Decomposition) -> dict[str, float]:
    if math.isnan(parts.noise):
        return {"squared bias and noise": parts.bias, "variance": parts.variance}
    return {"squared bias": parts.bias, "variance": parts.variance, "noise": parts.noise}


def render(parts: Decomposition) -> Iterator[list[str]]:
    rows = [(name, number(x), f"{x / (parts.error or 1):.0%}") for name, x in named(parts).items()]
    yield [f"Expected squared error {number(parts.error)}, from {parts.resamples} resamples"]
    yield table(rows, "<>>")
    yield section("Notes", parts.notes)
