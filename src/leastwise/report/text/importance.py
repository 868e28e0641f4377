"""The columns that trees gained most from, as text."""

from collections.abc import Iterator

from leastwise.report.text.layout import table
from leastwise.results.classes import Importance

_MOST = 15


def render(importance: Importance) -> Iterator[list[str]]:
    used = [(name, f"{share:.1%}") for name, share in importance.shares.items() if share > 0]
    if used:
        more = [f"  and {len(used) - _MOST:,} more, which --json lists"] * (len(used) > _MOST)
        yield ["Share of the gain in training", *table(used[:_MOST], "<>"), *more]
