"""Training, cross-validated and test errors, beside those of the baseline."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from leastwise.data.dataset import Batch, Dataset
from leastwise.data.design import Design
from leastwise.errors import counted
from leastwise.results.base import Estimate
from leastwise.results.validation import Errors
from leastwise.validation.baseline import Baseline
from leastwise.validation.held_out import HeldOut, hold_out
from leastwise.validation.losses import Tally, Units, errors, row_losses, tally
from leastwise.validation.plan import Plan, units
from leastwise.validation.protocol import Learner, Predictor


def cross_validated(
    model: Learner, data: Dataset, plan: Plan, held_out: HeldOut, test: Dataset | None = None
) -> Errors:
    """The errors of a model that has been trained by `hold_out`, in one pass over the rows."""
    baseline, design, dependent = hold_out(Baseline(), data, plan), data.design, plan.units
    partial = any(folds.trains.shape[1] > folds.count for folds in plan.rounds)

    def summary_of(batch: Batch) -> tuple[Any, ...]:
        losses, held = held_out.losses(batch)
        spread = _spread(batch, baseline.whole)
        return (
            tally(batch, row_losses(batch, held_out.whole.predict(batch.block)), dependent),
            tally(batch, losses, dependent, held),
            tally(batch, baseline.losses(batch)[0], dependent, held),
            spread,
            _spread(batch, baseline.whole, held) if partial else spread,
        )

    train, cv, base, spread, held_spread = data.summarise(summary_of, "Validating")
    found = {
        "train": errors(design, train, _variance(spread)),
        "cv": errors(design, cv, _variance(held_spread)),
        "baseline": errors(design, base, _variance(held_spread)),
    }
    if test is not None:
        found["test"] = scored(held_out.whole, test, units(test))
    if not model.probabilistic:
        found = {rows: {"error_rate": metrics["error_rate"]} for rows, metrics in found.items()}
    notes = (*_undefined(found), *_unseen(data, plan))
    return Errors(
        found["train"],
        found["cv"],
        found["baseline"],
        found.get("test"),
        plan.description,
        data.rows,
        0 if test is None else test.rows,
        notes,
    )


def scored(
    predictor: Predictor, data: Dataset, dependent: Units | None = None
) -> dict[str, Estimate]:
    """A predictor's errors on a dataset's rows."""
    mean = Baseline().train(data)

    def summary_of(batch: Batch) -> tuple[Tally, Any]:
        losses = row_losses(batch, predictor.predict(batch.block))
        return tally(batch, losses, dependent), _spread(batch, mean)

    tallied, spread = data.summarise(summary_of, "Scoring")
    return errors(data.design, tallied, _variance(spread))


def _spread(batch: Batch, mean: Predictor, held: Any = None) -> tuple[Any, ...]:
    """The weight of some rows, and the sums of their deviations from a mean, plain and squared."""
    if batch.design.classes:
        return 1.0, 0.0, 0.0
    rows = slice(None) if held is None else held
    deviations = (batch.actual - mean.predict(batch.block))[rows]
    weights = np.ones(len(deviations)) if batch.weights is None else batch.weights[rows]
    return weights.sum(), weights @ deviations, weights @ (deviations * deviations)


def _variance(spread: tuple[Any, ...]) -> float:
    weight, total, squares = spread
    variance = float(np.mean(squares / weight - (total / weight) ** 2))
    return variance if variance > 1e-13 * np.mean(squares / weight) else 0.0


def _undefined(found: Mapping[str, Mapping[str, Estimate]]) -> Iterator[str]:
    for rows, metrics in found.items():
        first, estimate = next(iter(metrics.items()))
        if first == "log_loss" and math.isinf(estimate.value):
            why = "had no training row" if rows == "baseline" else "had probability 0"
            yield f"The {rows} log loss is infinite: a class that occurred {why}."
        elif not math.isfinite(estimate.value):
            yield f"The {rows} errors are undefined: some predictions are not finite."
        elif math.isnan(estimate.low):
            yield f"The {rows} errors have no interval: they come from a single row or group."
        if "r2" in metrics and math.isfinite(estimate.value) and math.isnan(metrics["r2"].value):
            yield f"The {rows} R² is undefined: the target is constant in those rows."


def _unseen(data: Dataset, plan: Plan) -> Iterator[str]:
    """Say how many validation rows had a level that their training rows lacked."""
    design: Design = data.design
    if not design.levels:
        return
    if plan.rounds:
        folds = plan.rounds[0]
        cell_of, cells = folds.cell_of, folds.trains.shape[1]
        sizes = {name: len(levels.names) for name, levels in design.levels.items()}

        def counts(batch: Batch) -> tuple[Any, ...]:
            cell = cell_of(batch)
            return tuple(
                np.bincount(cell * size + design.codes(batch.block, name), minlength=cells * size)
                for name, size in sizes.items()
            )

        tables = (table.reshape(cells, -1) for table in data.summarise(counts, "Reading"))
        unseen = [table[: folds.count][folds.trains @ table == 0].sum() for table in tables]
    else:
        unseen = [levels.counts.count(1) for levels in design.levels.values()]
    for name, count in zip(design.levels, unseen, strict=True):
        if count:
            yield (
                f"{counted(count, 'validation row')} had a level of {name} that no training row "
                "had. Such rows are scored at the levels' average."
            )
