"""A score that is built batch by batch, for training loops and streams."""

import math
from collections.abc import Sized
from dataclasses import replace
from typing import Any, Self

import numpy as np

from leastwise.data.frames import is_lazy
from leastwise.data.table import Labels
from leastwise.engine.loop import merge
from leastwise.errors import LeastwiseError
from leastwise.measure.batches import Batch, Fault, cleaned, joined
from leastwise.measure.direct import vector
from leastwise.measure.kernels import SIZE_SHIFT
from leastwise.measure.means import MOST_DISTINCT
from leastwise.measure.number_task import NumberTask
from leastwise.measure.scoring import Settings, finished
from leastwise.measure.sources import CHUNK, Source, from_arrays
from leastwise.measure.tasks import Summary, Task
from leastwise.results.score import Score
from leastwise.summaries.picks import First, Highest, Keyed


class Accumulator:
    """Absorbs batches in bounded memory, and gives the `score` of all their rows together.

    The options are those of `score`. One batch cannot show what all will hold, so 0 and 1 are
    numbers unless `kind="classes"`, and classes that are not numbered from 0 need `labels`.

    >>> errors = Accumulator()
    >>> errors.update([0, 0], [0, 0]).update([0], [6]).result().metrics["mse"].value
    12.0
    """

    def __init__(self, *, missing: str = "refuse", **settings: Any) -> None:
        self._settings, self._missing = Settings(**settings), missing
        self._task: Task | None = None
        self._shapes: tuple[Any, ...] = ()
        self._summary: Summary | None = None
        self._read = 0
        # Summarising has a fixed cost that a small batch would not earn, so those wait here.
        self._waiting: list[Batch] = []
        self._waiting_values = 0
        # The latest plain vectors, actual and predicted in turn. Bytes are the cheapest copy.
        self._vectors: list[bytes] = []

    def update(self, actual: Any, predicted: Any, *, weights: Any = None) -> Self:
        """Add a batch, and return this accumulator. A batch that is refused changes nothing."""
        usual = weights is None and self._shapes == ((), ()) and type(self._task) is NumberTask
        if not (usual and self._hold_vectors(actual, predicted)) and not _empty(actual, predicted):
            self._add(actual, predicted, weights)
        if self._waiting_values > 8 * CHUNK:
            self._flush()
        return self

    def _hold_vectors(self, actual: Any, predicted: Any) -> bool:
        """Whether the batch is two short vectors of finite numbers, which need no more checks."""
        actual, predicted = vector(actual), vector(predicted)
        if actual is None or predicted is None or (rows := len(actual)) != len(predicted):
            return False
        if not math.isfinite(np.vdot(actual, predicted)):  # which, unlike `dot`, does not warn
            return False
        self._vectors += actual.tobytes(), predicted.tobytes()
        self._read, self._waiting_values = self._read + rows, self._waiting_values + rows
        return True

    def _join_vectors(self) -> None:
        if self._vectors:
            actual, predicted = (np.frombuffer(b"".join(self._vectors[at::2])) for at in (0, 1))
            columns, self._vectors = {"actual": actual, "predicted": predicted}, []
            self._waiting.append(Batch(self._read - len(actual), len(actual), columns))

    @np.errstate(all="ignore")
    def _add(self, actual: Any, predicted: Any, weights: Any) -> None:
        self._join_vectors()
        given = {"actual": actual, "predicted": predicted, "weights": weights}
        source = from_arrays(given, self._missing)
        task = self._task or self._task_for(source)
        shapes = tuple(source.roles[role].shape for role in ("actual", "predicted"))
        if isinstance(task, NumberTask):
            source.require_numbers()
        self._require_like(shapes, task)
        values = source.rows * source.width
        if values > CHUNK or is_lazy(actual):
            summary = source.summarise(
                lambda b: task.summary(task.prepared(b)), infinite=task.infinite
            )
            self._absorb(summary)
        else:
            self._hold(source, task)
        self._task, self._shapes, self._read = task, shapes, self._read + source.rows

    def merge(self, other: "Accumulator") -> Self:
        """Add another's rows after this one's, and return this one. The other is not changed."""
        if other._task is None:
            return self
        self._require_like(other._shapes, other._task)
        other._flush()
        self._join_vectors()
        self._task, self._shapes = self._task or other._task, other._shapes
        if other._summary is not None:
            self._absorb(other._summary)
        self._read += other._read
        return self

    def result(self) -> Score:
        """The score of all rows so far. More may be added afterwards."""
        self._flush()
        if self._task is None or self._summary is None:
            raise LeastwiseError("There are no rows to score yet. Add some with update.")
        names = {"actual": "actual", "predicted": "predicted"}
        return finished(self._task, self._summary, self._read, names, "row {}".format)

    def _task_for(self, source: Source) -> Task:
        settings = self._settings
        if not settings.says_classes(source):
            return NumberTask.of(source, settings.delta, settings.quantile, whole=False)
        predicted = source.arrays["predicted"]
        chances = not isinstance(predicted, Labels) and (
            predicted.ndim > 1 or predicted.dtype.kind == "f"
        )
        task = settings.class_task(source, hard=not chances)
        numbered = tuple(map(str, range(len(task.classes.names))))
        settled = task.classes.names == ("false", "true") or (
            chances and task.classes.names == numbered
        )
        if settings.labels is None and not settled:
            raise LeastwiseError(
                "One batch may not hold every class. List them all: Accumulator(labels=[...])."
            )
        return task

    def _require_like(self, shapes: tuple[Any, ...], task: Task) -> None:
        if self._task is None:
            return
        if shapes != self._shapes:
            raise LeastwiseError(
                f"So far a row of actual and predicted has had the shapes {self._shapes}, but "
                f"these have {shapes}."
            )
        if task != self._task:
            raise LeastwiseError("Only accumulators with the same options and classes can merge.")

    def _hold(self, source: Source, task: Task) -> None:
        try:
            batch = cleaned(source.parts[0], source.drop_missing, task.infinite)
            batch = task.prepared(batch) if batch.rows else batch
        except Fault as fault:
            raise source.worded(*fault.args) from None
        if batch.rows:
            # Copies, because a training loop may reuse its buffers.
            columns = {role: np.array(values) for role, values in batch.columns.items()}
            self._waiting.append(Batch(self._read, batch.rows, columns, batch.kept, batch.fine))
            self._waiting_values += batch.rows * source.width

    @np.errstate(all="ignore")
    def _flush(self) -> None:
        self._join_vectors()
        if not self._waiting or self._task is None:
            return
        batch, self._waiting, self._waiting_values = joined(self._waiting), [], 0
        task = self._task
        if isinstance(task, NumberTask):
            # Once the errors' sizes are no longer held exactly, only their coarse bins are read.
            inexact = self._summary is not None and self._summary.more["sizes"].shift
            inexact = inexact or batch.rows * len(task.centre) > MOST_DISTINCT
            task = replace(task.for_rows(batch.rows), size_shift=SIZE_SHIFT if inexact else 0)
        self._summary = merge(self._summary, task.summary(batch))

    def _absorb(self, summary: Summary) -> None:
        """Merge a summary whose rows are numbered from 0, after the rows so far."""
        self._flush()
        worst, shift = summary.worst, self._read
        if worst is not None:
            worst = Highest((worst.chosen() + np.array([[0], [shift], [0], [0]]),), worst.most)
        firsts = {
            n: None if row is None else First(row + shift) for n, row in summary.firsts.items()
        }
        self._summary = merge(self._summary, replace(summary, worst=worst, firsts=Keyed(firsts)))


def _empty(*arrays: Any) -> bool:
    return all(
        getattr(array, "ndim", isinstance(array, Sized)) and not len(array) for array in arrays
    )
