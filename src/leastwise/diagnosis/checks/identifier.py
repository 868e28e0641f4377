"""A number that labels rows, and is used as if it measured something."""

import re
from collections.abc import Iterator

import numpy as np

from leastwise.diagnosis.checks.evidence import Evidence
from leastwise.diagnosis.checks.wording import leave_out, option
from leastwise.results.fit import Finding

_NAME = re.compile(r"(?i:(^|[\W_])(id|uid|key|rowid|serial)$|^unnamed|^index$)|[a-z](Id|ID)$")
_FEWEST_VALUES = 20


def check(evidence: Evidence) -> Iterator[Finding]:
    data = evidence.data
    for name in evidence.numbers:
        (low, high), named = data.design.ranges[name], bool(_NAME.search(name))
        whole = low.is_integer() and high.is_integer() and high - low + 1 >= _FEWEST_VALUES
        # The only predictor, or a run of years, is there on purpose.
        meant = len(data.design.columns) == 1 or 1500 <= low < high <= 2200
        dense = data.rows <= high - low + 1 <= 1.25 * evidence.fit.rows.read
        if not whole or not (named or (dense and not meant)):
            continue
        values = evidence.sample.batch.block.numbers(name)
        distinct = np.unique(values := values[values == values])
        if (distinct % 1 > 0).any() or len(distinct) < _FEWEST_VALUES:
            continue
        if len(distinct) == len(values):
            seen = (
                f"{name} looks like a row's label: each has its own, from {low:.0f} to {high:.0f}"
            )
            remedy = f"or, if it is the order in time, give it as {option('time', name)}"
        elif named:
            seen = (
                f"{name} looks like a label, with {len(distinct):,} values, but is read as a size"
            )
            remedy = f"or keep rows that share it in one fold with {option('group', name)}"
        else:
            continue
        message = f"{seen}. What a model learns from it will not hold for new ones: "
        yield Finding("identifier", (name,), f"{message}{leave_out(data, [name])}, {remedy}.")
