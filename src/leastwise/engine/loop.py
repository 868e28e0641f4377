"""The one loop: map the parts of a table to summaries, and merge those in a fixed order."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from leastwise.engine import progress
from leastwise.engine.threads import map_in_order

# glibc hands freed memory back to the system, so each block's temporaries would be paged in anew,
# which took longer than filling them. It keeps twice the largest allocation that it has seen
# freed, up to 32 MB. This one is never touched, so it costs nothing.
bytes(31 * 2**20)


class Span(Protocol):
    """A run of consecutive rows."""

    @property
    def rows(self) -> int: ...


Part = TypeVar("Part", bound=Span)
Summary = TypeVar("Summary")


def merge(first: Any, second: Any) -> Any:
    """Merge two summaries: tuples member by member, others by `merge` or else by `+`."""
    if first is None or second is None:
        return second if first is None else first
    if type(first) is tuple:
        return tuple(map(merge, first, second))
    return first.merge(second) if hasattr(first, "merge") else first + second


def summarise(
    parts: Sequence[Part], summary_of: Callable[[Part], Summary], doing: str = "Reading"
) -> Summary:
    """The merged summaries of all parts, of which there is at least one.

    The order of merging is that of the parts, so no figure depends on the number of threads.
    `summary_of` may run on any thread: it must not change shared state.
    """
    if len(parts) == 1:
        return summary_of(parts[0])
    whole: Any = None
    with progress.task(doing, sum(part.rows for part in parts)) as advance:
        for summary, part in zip(map_in_order(summary_of, parts), parts, strict=True):
            whole = merge(whole, summary)
            advance(part.rows)
    merged: Summary = whole
    return merged
