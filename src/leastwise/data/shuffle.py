"""A seeded permutation that any worker can evaluate on its own rows."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from leastwise.data.table import Array

_SMALL = 4096


@dataclass(frozen=True)
class Shuffle:
    """A permutation of `range(count)`.

    >>> sorted(Shuffle(10_001, seed=1)(np.arange(10_001)).tolist()) == list(range(10_001))
    True
    """

    count: int
    seed: int
    stream: int = 0

    def __call__(self, ranks: Array) -> Array:
        tables = _tables(self)
        if self.count <= _SMALL:
            found: Array = tables[0][ranks]
            return found
        found = _feistel(ranks, tables)
        # The square is a little larger than the range: walk on until back inside it.
        while len(outside := np.flatnonzero(found >= self.count)):
            found[outside] = _feistel(found[outside], tables)
        return found


@lru_cache(maxsize=256)
def _tables(shuffle: Shuffle) -> Array:
    random = np.random.default_rng([shuffle.seed, shuffle.stream])
    if shuffle.count <= _SMALL:
        return random.permutation(shuffle.count)[None]
    side = math.isqrt(shuffle.count - 1) + 1
    return random.integers(side, size=(4, side), dtype=np.uint32)


def _feistel(ranks: Array, tables: Array) -> Array:
    """Rounds of a Feistel network on the two digits of a rank, whose base is a table's length."""
    side = tables.shape[1]
    high = ranks // side
    left, right = high.astype(np.uint32), (ranks - high * side).astype(np.uint32)
    for table in tables:
        left += table.take(right)
        # Unsigned subtraction wraps around, so the smaller of the two is the remainder.
        left, right = right, np.minimum(left, left - np.uint32(side))
    found: Array = left.astype(np.intp) * side + right
    return found
