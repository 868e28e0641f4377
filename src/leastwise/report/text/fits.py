"""A fit for each group as text."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from leastwise.errors import counted
from leastwise.report.text import fit
from leastwise.report.text.layout import paragraph, section

#: More groups than this are cut short on the screen. The JSON has them all.
_MOST = 100


def render(fits: Any) -> Iterator[list[str]]:
    failed = f", and none for {len(fits.failed):,}" if fits.failed else ""
    yield paragraph(f"A fit for {counted(len(fits), 'value')} of {fits.by}{failed}")
    yield section("No fit", (f"{name}: {why}" for name, why in islice(fits.failed.items(), _MOST)))
    for name, one in islice(fits.items(), _MOST):
        yield [f"== {fits.by} {name} =="]
        yield from fit.render(one)
    if max(len(fits), len(fits.failed)) > _MOST:
        yield [f"Only the first {_MOST} are shown. --json lists all."]
    yield section("Notes", fits.notes)
