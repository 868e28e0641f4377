"""Two habits of spreadsheets that show only in a whole table's numbers."""

import re
from collections.abc import Sequence

import numpy as np

from leastwise.data.table import Array, Part
from leastwise.engine.loop import summarise

_DATE_NAME = re.compile(r"^day$|(?<![a-z])(?<!to.)(date|datum)$|^date[^a-z]", re.IGNORECASE)


def counts_days(name: str, parts: Sequence[Part]) -> bool:
    """Whether a column is named as a date, and holds only the day numbers of 1970 to 2079."""
    if not _DATE_NAME.search(name):
        return False

    def tally(part: Part) -> tuple[int, int]:
        days = part.read([name]).numbers(name)
        days = days[days == days]
        return len(days), int(np.count_nonzero((days >= 25569) & (days < 2**16) & (days % 1 == 0)))

    filled, fitting = summarise(parts, tally)
    return 0 < filled == fitting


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

    @np.errstate(all="ignore")
    def totals(part: Part) -> Array:
        some = part.read(outsized)
        return np.array([np.nansum(some.numbers(name)) for name in outsized])

    sums = summarise(parts, totals)
    doubled = [2 * last[name] for name in outsized]
    return bool(np.isclose(sums, doubled, rtol=1e-5, atol=0).sum() >= 2)
