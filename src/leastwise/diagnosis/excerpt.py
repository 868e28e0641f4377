"""A few rows from all over a dataset, without a pass over it."""

import numpy as np

from leastwise.data.dataset import Batch, Dataset, UsedPart
from leastwise.data.selection import joined, select
from leastwise.data.table import Array, Block, Values
from leastwise.engine.loop import each


def evenly(count: int, most: int) -> Array:
    """At most so many positions below `count`, evenly spaced."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def some_parts(data: Dataset, most: int = 4) -> list[UsedPart]:
    return [data.parts[at] for at in evenly(len(data.parts), most)]


def excerpt(data: Dataset, most: int) -> Batch:
    """About `most` rows or fewer, which have lost their positions unless they are all the rows."""
    parts = some_parts(data, 4 if data.rows > most else len(data.parts))
    design, scope = data.design, data.scope
    if len(parts) == 1 and data.rows <= most:
        return parts[0].batch(design, scope)
    # Even steps could keep time with a cycle in the rows.
    random, share = np.random.default_rng(0), min(1, most / sum(part.rows for part in parts))
    chosen = {p.earlier: random.choice(p.rows, round(share * p.rows), replace=False) for p in parts}

    def drawn(part: UsedPart) -> list[Values]:
        block = select(part.batch(design, scope).block, np.sort(chosen[part.earlier]))
        return [block.values[name] for name in scope.columns]

    pieces = zip(*each(parts, drawn, "Sampling"), strict=True)
    values = dict(zip(scope.columns, map(joined, pieces), strict=True))
    return Batch(Block(0, sum(map(len, chosen.values())), values), design, scope)
