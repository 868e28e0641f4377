"""A few rows from all over a dataset, without a pass over it."""

import numpy as np

from leastwise.data.dataset import Batch, Dataset, UsedPart
from leastwise.data.selection import joined, select
from leastwise.data.table import Array, Block


def evenly(count: int, most: int) -> Array:
    """At most so many positions below `count`, evenly spaced."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def some_parts(data: Dataset, most: int = 4) -> list[UsedPart]:
    return [data.parts[at] for at in evenly(len(data.parts), most)]


def excerpt(data: Dataset, most: int) -> Batch:
    """About `most` rows or fewer, which have lost their positions unless they are all the rows."""
    parts = some_parts(data, 4 if data.rows > most else len(data.parts))
    batches = [part.batch(data.design, data.scope) for part in parts]
    if len(batches) == 1 and data.rows <= most:
        return batches[0]
    # Even steps could keep time with a cycle in the rows.
    random, share = np.random.default_rng(0), min(1, most / sum(part.rows for part in parts))
    chosen = (random.choice(b.rows, round(share * b.rows), replace=False) for b in batches)
    blocks = [select(b.block, np.sort(rows)) for b, rows in zip(batches, chosen, strict=True)]
    values = {name: joined([b.values[name] for b in blocks]) for name in data.scope.columns}
    return Batch(Block(0, sum(block.rows for block in blocks), values), data.design, data.scope)
