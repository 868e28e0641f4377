"""Where a part is read. Only a table opened with a client has places; any other stays here."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from leastwise.engine.cluster import Cluster

_held: ContextVar[Sequence[Any]] = ContextVar("held")


@dataclass(frozen=True, eq=False)
class Place:
    """Consecutive parts with one place are one task. `held` is the future of any arrays kept."""

    cluster: "Cluster"
    held: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        # A part that has been sent to a worker has arrived, and is read there.
        return type(None), ()


def place_of(part: Any) -> Place | None:
    """A part's place. A part that wraps another calls it `part`, and lies where that one does."""
    while part is not None and not hasattr(part, "place"):
        part = getattr(part, "part", None)
    return None if part is None else part.place


@dataclass(frozen=True)
class Held:
    """Fetches one part's arrays from those kept at a place, on a worker or from afar."""

    place: Place | None
    index: int

    def __call__(self) -> Any:
        if self.place is None:
            return _held.get()[self.index]
        return next(self.place.cluster.map(Held.__call__, [self], [self.place]))


@contextmanager
def holding(arrays: Sequence[Any]) -> Iterator[None]:
    """On a worker, offer a place's arrays to its parts."""
    token = _held.set(arrays)
    try:
        yield
    finally:
        _held.reset(token)


def parts_per_task(parts: int, most: int) -> int:
    """Enough to spare the scheduler, and few enough to share out. No worker count enters."""
    return max(1, min(most, round(parts**0.5 / 3)))
