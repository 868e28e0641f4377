"""Two habits of spreadsheets that show only in a whole table's numbers."""

import re
from collections.abc import Sequence

import numpy as np

from leastwise.data.table import Part

_DATE_NAME = re.compile(r"^day$|(?<![a-z])(?<!to.)(date|datum)$|^date[^a-z]", re.IGNORECASE)


def counts_days(name: str, parts: Sequence[Part]) -> bool:
    """Whether a column is named as a date, and holds only the day numbers of 1970 to 2079."""
    if not _DATE_NAME.search(name):
        return False
    columns = (part.read([name]).numbers(name) for part in parts)
    days = (column[column == column] for column in columns)
    fits = [((d >= 25569) & (d < 2**16) & (d % 1 == 0)).all() for d in days if len(d)]
    return bool(fits) and all(fits)


@np.errstate(all="ignore")
def ends_in_totals(numbers: Sequence[str], parts: Sequence[Part]) -> bool:
    """Whether in two columns or more the last row is the sum of four or more above it."""
    if parts[-1].start + parts[-1].rows < 5:
        return False
    block = parts[-1].read(numbers)
    last = {name: block.numbers(name)[-1] for name in numbers}
    # Nearly every table is cleared here, without a pass over it.
    outsized = [n for n in numbers if (abs(block.numbers(n)[:-1]) >= abs(last[n])).sum() == 0]
    outsized = [name for name in outsized if np.isfinite(last[name]) and last[name]]
    if len(outsized) < 2:
        return False
    blocks = (part.read(outsized) for part in parts)
    sums = np.sum([[np.nansum(block.numbers(n)) for n in outsized] for block in blocks], axis=0)
    doubled = [2 * last[name] for name in outsized]
    return bool(np.isclose(sums, doubled, rtol=1e-5, atol=0).sum() >= 2)
