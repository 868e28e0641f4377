"""Whether one model is really better than others, judged row by row on the same rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, combinations
from typing import Any

import numpy as np

from leastwise.data.frames import is_from, named_columns
from leastwise.errors import LeastwiseError, counted, listing, unknown
from leastwise.measure.batches import Batch
from leastwise.measure.dependence import Means, View
from leastwise.measure.intervals import differences, mapped, mean_losses
from leastwise.measure.levels import ByLevel
from leastwise.measure.scoring import Settings, reading_notes
from leastwise.measure.sources import CHUNK, Source, from_arrays
from leastwise.measure.tasks import Task
from leastwise.results.base import Estimate
from leastwise.results.score import Comparison, Difference

MOST_MODELS = 30
_ROOTS = {"rmse": "mse", "rmsle": "msle"}
_SHOWN = ("mse", "mae", "log_loss", "error_rate", "brier")


def compare(
    actual: Any,
    predictions: Any,
    *,
    metric: str | None = None,
    weights: Any = None,
    by: Any = None,
    group: Any = None,
    time: Any = None,
    missing: str = "refuse",
    client: Any = None,
    **settings: Any,
) -> Comparison:
    """Paired differences in a metric between models, and whether one is really the best.

    `predictions` is a dict of each model's predictions by name, or a frame with a column for each.
    `metric` is a mean loss: by default "mse" for numbers, and "log_loss" for probabilities. The
    intervals hold together at 95%, however many models there are. Other options are `score`'s.

    >>> compare(range(9), {"near": np.arange(9) + 0.1, "far": np.arange(9) * 2.0 + 5}).winner
    'near'
    """
    if is_from(predictions, "dask.dataframe", "DataFrame"):
        predictions = {name: predictions[name] for name in predictions.columns}
    if (found := named_columns(predictions)) is None:
        raise LeastwiseError('Give the predictions by name, as in {"old": ..., "new": ...}.')
    names = [str(name) for name in found[0]]
    given = {f"predicted {at}": values for at, values in enumerate(found[1])}
    titles = {role: f"the prediction {name!r}" for role, name in zip(given, names, strict=True)}
    tags = {"weights": weights, "by": by, "group": group, "time": time}
    source = from_arrays({"actual": actual} | given | tags, missing, titles, client)
    return compare_source(source, names, Settings(**settings), metric)


def compare_source(
    source: Source, names: Sequence[str], settings: Settings, metric: str | None = None
) -> Comparison:
    if not 2 <= len(set(names)) == len(names) <= MOST_MODELS:
        raise LeastwiseError(
            f"A comparison takes 2 to {MOST_MODELS} models with different names, but got "
            f"{listing(map(repr, names)) or 'none'}."
        )
    task = settings.task_for(source)
    losses = [name for name in task.names if name != "mean_error"]
    asked = "pinball" if metric is None and "pinball" in losses else metric
    chosen = _ROOTS.get(asked or "", asked) or task.main
    if chosen not in losses:
        raise unknown("metric", chosen, losses, "a comparison of these data")
    task = task.only([chosen, *(name for name in losses if name in _SHOWN and name != chosen)])
    summary_of = partial(_summary, task, source.models)
    chunk = CHUNK * (4 if len(source.roles) > len(names) + 2 or "by" in source.roles else 1)
    whole, levels = source.summarise(summary_of, chunk=chunk, infinite=task.infinite)
    means = whole.moments.mean[: len(names) * len(task.names) : len(task.names)]
    if not np.isfinite(means).all():
        flawed = listing(repr(n) for n, m in zip(names, means, strict=True) if not np.isfinite(m))
        reason = f"{chosen} is undefined or infinite for {flawed}"
        if metric is not None or chosen != "log_loss":
            raise LeastwiseError(
                f"{reason}. Score it alone to see where, or choose another metric."
            )
        again = compare_source(source, names, settings, "brier")
        return replace(again, notes=[*again.notes, f"The Brier score is compared: {reason}."])
    result = _judged(task.names, names, whole)
    by_level = sorted(levels.summaries().items()) if levels else []
    return replace(
        result,
        rows={"read": source.rows, "used": whole.moments.rows},
        notes=[*reading_notes(source.notes, source.rows, whole.moments.rows), *whole.notes()],
        groups={
            source.spell_level(level): _judged(task.names, names, own) for level, own in by_level
        },
    )


def _summary(task: Task, models: Sequence[str], batch: Batch) -> tuple[Means, ByLevel | None]:
    batch = task.prepared(batch)
    return _paired(task, models, batch), ByLevel.of(batch, partial(_paired, task, models))


def _paired(task: Task, models: Sequence[str], batch: Batch) -> Means:
    """Each model's series, and then the difference in the first of them for each pair."""
    series = [task.series(batch, role) for role in models]
    pairs = [second[0] - first[0] for first, second in combinations(series, 2)]
    return Means.of(batch, [*chain(*series), *pairs])


def _estimates(metrics: Sequence[str], models: int, view: View) -> dict[str, Estimate]:
    own, pairs = len(metrics) * models, math.comb(models, 2)
    found = mean_losses(view.moments)[:own] + differences(view.moments, pairs)[own:]
    for at in range(own):
        if metrics[at % len(metrics)] == "error_rate":
            found[at] = view.rate(view.of_rows.mean[at], at)
    if metrics[0] == "error_rate":
        # Counts move in whole rows, so half of one is added, as in McNemar's test.
        step = 0.5 / view.of_rows.effective_rows
        found[own:] = [Estimate(e.value, e.low - step, e.high + step) for e in found[own:]]
    return {str(at): estimate for at, estimate in enumerate(found)}


def _judged(metrics: Sequence[str], names: Sequence[str], means: Means) -> Comparison:
    found = iter(means.estimates(partial(_estimates, metrics, len(names))).values())
    models = {name: {metric: next(found) for metric in metrics} for name in names}
    for figures in models.values():
        figures |= {m: replace(e, low=float(np.maximum(e.low, 0))) for m, e in figures.items()}
        figures |= {r: mapped(figures[m], np.sqrt) for r, m in _ROOTS.items() if m in figures}
    paired = {(second, first): next(found) for first, second in combinations(names, 2)}
    paired |= {pair[::-1]: mapped(e, lambda x: 0.0 - x) for pair, e in paired.items()}
    ranked = sorted(names, key=lambda name: models[name][metrics[0]].value)
    gaps = []
    for better, worse in combinations(ranked, 2):
        gap, size = paired[worse, better], models[worse][metrics[0]].value
        # A difference at the level of rounding can be the same in every row, and so seem certain.
        gaps.append(Difference(worse, better, gap, gap.low > 1e-12 * size))
    beaten = {gap.model: gap.real for gap in gaps if gap.minus == ranked[0]}
    return Comparison(
        metrics[0],
        {"used": means.moments.rows},
        {name: models[name] for name in ranked},
        gaps,
        ranked[0] if all(beaten.values()) else None,
        _sentence(ranked[0], beaten, means.moments.rows),
        [],
    )


def _sentence(best: str, beaten: Mapping[str, bool], rows: int) -> str:
    clear = listing(name for name, real in beaten.items() if real)
    close = listing(name for name, real in beaten.items() if not real)
    if not close:
        return f"{best} is really better than {clear}: the gap is more than chance would give."
    if clear:
        return f"{best} is really better than {clear}, but not clearly better than {close}."
    return (
        f"No model is clearly the best: in {counted(rows, 'row')}, chance could explain how far "
        f"{best} is from {close}."
    )
