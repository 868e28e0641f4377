"""All the metrics that suit some predictions, each with an interval."""

from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from leastwise.errors import LeastwiseError, counted, unknown
from leastwise.measure.batches import TAGS, Batch
from leastwise.measure.class_finding import check_assumed, find_classes
from leastwise.measure.class_task import ClassTask
from leastwise.measure.levels import ByLevel
from leastwise.measure.number_task import NumberTask
from leastwise.measure.previous import latest_rows, previous_value
from leastwise.measure.sources import CHUNK, Source, from_arrays
from leastwise.measure.tasks import Summary, Task
from leastwise.results.base import Estimate
from leastwise.results.score import GroupScore, Score


@dataclass(frozen=True)
class Settings:
    """How to read predictions, and which metrics to add. `score` describes the fields."""

    kind: str | None = None
    labels: Any = None
    logits: bool = False
    threshold: float = 0.5
    clip: float = 0.0
    quantile: float | None = None
    delta: float | None = None

    def __post_init__(self) -> None:
        if self.kind not in (None, "numbers", "classes"):
            raise unknown("kind", str(self.kind), ["numbers", "classes"])
        if self.for_classes and self.for_numbers:
            raise LeastwiseError(
                "labels, logits, threshold and clip are for classes, and quantile and delta are "
                "for numbers. Choose options of one kind."
            )

    @property
    def for_classes(self) -> bool:
        given = self.labels is not None or self.logits or self.threshold != 0.5 or self.clip > 0
        return self.kind == "classes" or given

    @property
    def for_numbers(self) -> bool:
        return self.kind == "numbers" or (self.quantile, self.delta) != (None, None)

    def says_classes(self, source: Source) -> bool:
        """Whether the options, types or shapes mean classes, whatever the values are."""
        actual = source.roles["actual"]
        by_class = not actual.shape and any(source.roles[role].shape for role in source.models)
        implied = actual.kind in ("text", "boolean") or by_class
        return self.for_classes or (implied and not self.for_numbers)

    def class_task(self, source: Source, **how: Any) -> ClassTask:
        how |= {"logits": self.logits, "threshold": self.threshold, "clip": self.clip}
        classes = find_classes(source, self.labels, **how)
        if classes.assumed:
            check_assumed(source, classes)
        return ClassTask(classes)

    def task_for(self, source: Source) -> Task:
        if self.says_classes(source):
            return self.class_task(source)
        if not self.for_numbers and _looks_like_classes(source):
            return self.class_task(source, guessed=True)
        return NumberTask.of(source, self.delta, self.quantile)


def _looks_like_classes(source: Source) -> bool:
    """Whether the actual values are 0 and 1 and nothing else; in several columns, one 1 a row."""
    head = source.head().columns["actual"]
    if head.ndim > 2 or ((head != 0) & (head != 1) & (head == head)).any():
        return False
    zeros, ones, others = source.summarise(_count_outcomes, infinite=True)
    return bool(zeros and ones and not others)


def _count_outcomes(batch: Batch) -> tuple[int, int, int]:
    actual = batch.columns["actual"]
    zeros, ones = int(np.count_nonzero(actual == 0)), int(np.count_nonzero(actual == 1))
    stray = actual.ndim == 2 and bool((actual.sum(axis=1) != 1).any())
    return zeros, ones, actual.size - zeros - ones + stray


def score(
    actual: Any,
    predicted: Any,
    *,
    weights: Any = None,
    by: Any = None,
    group: Any = None,
    time: Any = None,
    missing: str = "refuse",
    client: Any = None,
    **settings: Any,
) -> Score:
    """Every metric that suits the data, with 95% intervals, beside a rule that needs no model.

    The shapes are those of `mse` for numbers, and of `error_rate` for classes. Text, booleans, and
    values that are all 0 and 1 are classes, unless `kind` is "numbers" or "classes".

    `weights`, `by`, `group` and `time` have a value for each row. `by` scores each of its values
    too. `group` and `time` name rows that depend on one another, which widens the intervals, and
    `time` adds the previous value as a baseline. Classes take `labels`, `logits`, `threshold` and
    `clip`. For numbers, `quantile` adds the pinball loss and `delta` Huber's. Dask collections are
    scored where they lie: on `client`, or else on Dask's current one.

    >>> result = score([1, 2, 3, 4], [1, 2, 3, 5])
    >>> result.metrics["mse"].value, round(result.metrics["r2"].value, 2)
    (0.25, 0.8)
    """
    given = {"actual": actual, "predicted": predicted, "weights": weights}
    source = from_arrays(given | {"by": by, "group": group, "time": time}, missing, client=client)
    return score_source(source, Settings(**settings))


def score_source(source: Source, settings: Settings) -> Score:
    # Sorting, for tallies and groups, gains more from long runs than it loses from the cache.
    task, quick, chunk = settings.task_for(source), None, 4 * CHUNK
    if isinstance(task, NumberTask):
        task = task.for_rows(source.rows)
        if task.size_shift and not source.roles.keys() & TAGS:
            quick, chunk = task.unchecked, CHUNK
        elif task.compiled and not source.roles.keys() & {"group", "time"}:
            chunk = 16 * CHUNK
    elif source.width > 1:
        chunk *= min(source.width, 4)
    summary_of = partial(_summary, task)
    summary = source.summarise(summary_of, chunk=chunk, infinite=task.infinite, quick=quick)
    names = {role: found.name for role, found in source.roles.items() if role != "weights"}
    return finished(
        task, summary, source.rows, names, source.locate, source.notes, source.spell_level
    )


def _summary(task: Task, batch: Batch) -> Summary:
    batch = task.prepared(batch)
    summary = task.summary(batch)
    summary.more["by"] = ByLevel.of(batch, task.brief, getattr(task, "briefs", None))
    if "time" in batch.columns:
        found = task.for_previous(batch)
        summary.more["latest"] = found and latest_rows(batch, *found)
    return summary


def finished(
    task: Task,
    summary: Summary,
    read: int,
    names: dict[str, str],
    locate: Callable[[int], str],
    notes: tuple[str, ...] = (),
    spell_level: Callable[[str], str] = str,
) -> Score:
    """The score that a summary of `read` rows gives."""
    fields, used = task.findings(summary, locate), summary.means.moments.rows
    fields["notes"] = [*reading_notes(notes, read, used), *fields["notes"], *summary.means.notes()]
    if summary.more.get("latest"):
        found, remarks = previous_value(summary.more["latest"], *task.previous, used)
        fields["baselines"] |= {"previous": found} if found else {}
        fields["notes"] += remarks
    levels = _levels(task, summary, fields["metrics"]) if summary.more.get("by") else ()
    groups = [GroupScore(spell_level(level), rows, own) for level, rows, own in levels]
    groups.sort(key=lambda group: (-group.metrics[task.main].value, group.group))
    defined = [name for name, found in fields["metrics"].items() if np.isfinite(found.high)]
    bounds = [g.metrics[name].high for g in groups for name in defined if name in g.metrics]
    if not np.isfinite(bounds).all():
        fields["notes"].append(
            "Some groups lack a figure or an interval: they have too few rows, or a metric is "
            "undefined for their values."
        )
    return Score(names=names, rows={"read": read, "used": used}, groups=groups, **fields)


def _levels(task: Task, whole: Summary, suited: Container[str]) -> Iterator[tuple[str, int, Any]]:
    """Each value of `by`, with its rows and metrics. Independent numbers are finished together."""
    by = whole.more["by"]
    if not isinstance(task, NumberTask) or whole.means.groups or whole.means.times:
        for level, brief in by.summaries().items():
            own = {name: found for name, found in task.metrics(brief).items() if name in suited}
            yield level, brief.means.moments.rows, own
        return
    levels, stack = by.stacked()
    found = {
        name: map(Estimate, *(figures.tolist() for figures in vars(estimates).values()))
        for name, estimates in task.metrics(stack).items()
        if name in suited
    }
    each = (dict(zip(found, own, strict=True)) for own in zip(*found.values(), strict=True))
    yield from zip(levels, stack.means.moments.rows.tolist(), each, strict=True)


def reading_notes(clauses: tuple[str, ...], read: int, used: int) -> list[str]:
    """How the table was read, and how many rows were left out."""
    rows = counted(read - used, "row")
    lost = [f"Left out for a missing value or a weight of 0: {rows}."] * (read > used)
    return [*(f"In reading: {clause}." for clause in clauses), *lost]
