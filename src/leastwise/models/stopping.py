"""The rows that early stopping watches, and what a fit says of a run of descent."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from os import PathLike
from typing import Any

from leastwise.data.dataset import Dataset
from leastwise.engine.places import place_of
from leastwise.errors import LeastwiseError, counted
from leastwise.results.history import History
from leastwise.solvers.descent import Descent
from leastwise.validation.plan import lock_away

#: Fewer rows cannot spare any, unless the user says so.
_LEAST_ROWS = 50


def require_descent(solver: Any) -> None:
    if not isinstance(solver, Descent):
        raise LeastwiseError(f"solver must be a Descent(...), not {solver!r}.")


def _declined(solver: Descent) -> bool:
    return isinstance(solver.validation, Real) and solver.validation == 0


def split(data: Dataset, solver: Descent) -> tuple[Dataset, Dataset | None]:
    """The rows to step on, and any to validate on, both under the dataset's own design."""
    rest, held = data, None
    if _declined(solver):
        return data, None
    if solver.validation is not None:
        try:
            rest, held = lock_away(data, solver.validation)
        except LeastwiseError as error:
            reworded = re.sub(r"\btest(?= rows| share|=|\. )", "validation", str(error))
            raise LeastwiseError(reworded) from None
    elif solver.patience and data.rows >= _LEAST_ROWS:
        # One group, or one time, cannot be split.
        with suppress(LeastwiseError):
            rest, held = lock_away(data, min(0.2, max(0.1, 30 / data.rows)))
    if held is None:
        return data, None
    return rest.with_design(data.design), held.with_design(data.design)


def without_rows(model: Any) -> Any:
    """A specification to keep in a fit, which must not carry the user's validation rows."""
    given = model.solver and model.solver.validation
    if given is None or isinstance(given, Real):
        return model
    kept = str(given) if isinstance(given, str | PathLike) else None
    return replace(model, solver=replace(model.solver, validation=kept))


def streaming(data: Dataset, remedy: str = "") -> Iterator[str]:
    """The note for a learner whose steps follow one another, if its rows lie on a cluster."""
    if place_of(data.parts[0]):
        yield (
            "Each step waits for the last, so the rows were streamed from the cluster, and trained "
            f"on in this process.{remedy and f' To train on the workers, {remedy}.'}"
        )


def remarks(data: Dataset, history: History, solver: Descent) -> Iterator[str]:
    """Notes on where a run took place, and on early stopping."""
    if solver.batch is not None:
        yield from streaming(data, "use --batch full")
    if solver.patience and not history.validation and not _declined(solver):
        yield "There are too few rows to hold any out, so patience watched the training loss."
    elif history.validation and (solver.validation is None or isinstance(solver.validation, Real)):
        yield (
            f"{counted(history.validation_rows, 'row')} served only to choose the epoch. The "
            "training errors include them."
        )
