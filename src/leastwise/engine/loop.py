"""The one loop: map the parts of a table to summaries, and merge those in a fixed order."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol, TypeVar

from leastwise.engine import progress
from leastwise.engine.places import place_of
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
    `summary_of` may run on any thread, or be pickled to a cluster's workers: it must not change
    shared state, or refer to the table.
    """
    place = place_of(parts[0])
    if len(parts) == 1 and not place:
        return summary_of(parts[0])
    whole: Any = None
    with progress.task(doing, sum(part.rows for part in parts)) as advance:
        if place:
            whole = place.cluster.summarise(parts, summary_of, advance)
        else:
            for summary, part in zip(map_in_order(summary_of, parts), parts, strict=True):
                whole = merge(whole, summary)
                advance(part.rows)
    merged: Summary = whole
    return merged


def each(
    parts: Sequence[Part], work: Callable[[Part], Summary], doing: str = "Reading"
) -> Iterator[Summary]:
    """What a function gives for each part, in order, for outcomes that do not merge."""
    place = place_of(parts[0])
    outcomes = place.cluster.each(work, parts) if place else map_in_order(work, parts)
    with progress.task(doing, sum(part.rows for part in parts)) as advance:
        for outcome, part in zip(outcomes, parts, strict=True):
            yield outcome
            advance(part.rows)
