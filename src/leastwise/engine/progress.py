"""Long jobs report their progress here. Nothing is shown unless a front installs a display."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[float], object]
Display = Callable[[str, float | None, str], AbstractContextManager[Advance]]

_display: ContextVar[Display | None] = ContextVar("display", default=None)


def task(doing: str, total: float | None, unit: str = "rows") -> AbstractContextManager[Advance]:
    """A context that yields a function to call with each amount of work done."""
    display = _display.get()
    return nullcontext(lambda _: None) if display is None else display(doing, total, unit)


@contextmanager
def shown_by(display: Display) -> Iterator[None]:
    """Send this thread's tasks to a display."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)
