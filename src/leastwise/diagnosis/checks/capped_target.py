"""A target that piles up at its greatest or least value."""

import math
from collections.abc import Iterator

import numpy as np

from leastwise.data.table import spell
from leastwise.diagnosis.checks import sentinel
from leastwise.diagnosis.checks.evidence import Evidence
from leastwise.diagnosis.checks.wording import share
from leastwise.results.fit import Finding

#: A target with fewer values is a scale, whose ends may well be its commonest values.
_FEWEST_VALUES = 12


def check(evidence: Evidence) -> Iterator[Finding]:
    data = evidence.data
    for name in () if data.design.classes else data.design.target_columns:
        values, counts = np.unique(evidence.sample.batch.block.numbers(name), return_counts=True)
        if len(values) < _FEWEST_VALUES:
            continue
        for inward, end, limit in ((-1, "greatest", "cap"), (1, "least", "floor")):
            ordered, value = counts[::inward], values[::inward][0]
            # Not just the next value, for people favour round numbers.
            pile, nearby = int(ordered[0]), int(ordered[1:11].max())
            piled = pile >= max(5, 0.01 * counts.sum(), 3 * nearby)
            if not piled or pile - nearby < 1.9 * math.sqrt(pile + nearby) * min(nearby, 2):
                continue
            if any(c.name == name and c.value == value for c in sentinel.codes(data)):
                continue
            yield Finding(
                "capped_target",
                (name,),
                f"{share(pile / counts.sum())} of the rows have {name} at exactly {spell(value)}, "
                f"its {end} value, which looks like a {limit}. If the true values lie beyond it, "
                "slopes are too flat and errors there too small: get them, or trust no prediction "
                f"near the {limit}.",
            )
