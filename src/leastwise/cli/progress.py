"""Progress bars, on standard error, for tasks that turn out to be long."""

import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from leastwise.engine.progress import Advance, shown_by

#: Shorter tasks show nothing, and so never load Rich.
_PATIENCE = 0.7


class _Bars:
    def __init__(self) -> None:
        self.live: Any = None

    @contextmanager
    def task(self, doing: str, total: float | None, unit: str) -> Iterator[Advance]:
        started, done, bar = time.monotonic(), 0.0, None

        def advance(amount: float) -> None:
            nonlocal done, bar
            done += amount
            if (seconds := time.monotonic() - started) > _PATIENCE:
                self.live = self.live or _started()
                pace = (
                    _pace(done / 1e6, "MB", seconds)
                    if unit == "bytes"
                    else _pace(done, unit, seconds)
                )
                bar = self.live.add_task(doing, total=total, pace=pace) if bar is None else bar
                self.live.update(bar, completed=done, pace=pace)

        try:
            yield advance
        finally:
            if bar is not None:
                self.live.remove_task(bar)
                if not self.live.tasks:
                    self.live.stop()
                    self.live = None


def _pace(done: float, unit: str, seconds: float) -> str:
    return f"{done:,.0f} {unit}, {done / seconds:,.{0 if done > 9 * seconds else 1}f}/s"


def _started() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    doing, pace = (
        TextColumn(x, markup=False) for x in ("{task.description}", "{task.fields[pace]}")
    )
    columns = doing, BarColumn(bar_width=20), pace, TimeRemainingColumn()
    live = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    live.start()
    return live


def terminal_progress() -> AbstractContextManager[None]:
    """Show bars while the context lasts, if standard error is a terminal."""
    return shown_by(_Bars().task) if sys.stderr.isatty() else nullcontext()
