"""A map's distances between cells, as a picture in text."""

from collections.abc import Iterator

import numpy as np

from leastwise.report.text.layout import WIDTH, number, paragraph
from leastwise.results.maps import Map

_SHADES = "·░▒▓█"


def render(found: Map) -> Iterator[list[str]]:
    (rows, columns), low, high = found.distances.shape, found.distances.min(), found.distances.max()
    step = -(-max(rows, columns) // (WIDTH // 2 - 2))
    shares = (found.distances[::step, ::step] - low) / ((high - low) or 1)
    levels = np.minimum(shares * len(_SHADES), len(_SHADES) - 1).astype(int)
    offset = found.grid == "hexagonal" and step == 1
    yield [
        *paragraph(
            f"Distance to neighbouring cells, from {_SHADES[0]} {number(low, 3)} to {_SHADES[-1]} "
            f"{number(high, 3)}. Ridges divide clusters. {np.count_nonzero(found.counts):,} of the "
            f"{rows} x {columns} cells have rows."
            + f" One cell in {step} x {step} is drawn."
            * (step > 1)
        ),
        *(
            " " * (2 + offset * (at % 2)) + "".join(_SHADES[level] * 2 for level in row)
            for at, row in enumerate(levels)
        ),
    ]
