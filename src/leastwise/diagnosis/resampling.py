"""The bias-variance decomposition of any model, by refitting it to resampled rows."""

import math
from collections.abc import Callable
from typing import Any, Unpack

import numpy as np

from leastwise.data.dataset import Batch
from leastwise.data.problem import Choices, pose
from leastwise.data.selection import positions
from leastwise.data.subsets import Subsets
from leastwise.data.table import Array
from leastwise.errors import LeastwiseError, whole_number
from leastwise.models.fitting import matched
from leastwise.results.diagnosis import Decomposition
from leastwise.validation.baseline import outcomes
from leastwise.validation.plan import plan
from leastwise.validation.training import train_each
from leastwise.validation.tuning import most_folds

#: The rows are dealt into this many cells, of which each resample takes half.
_CELLS = 40


def bias_variance(
    data: Any,
    target: Any = None,
    *,
    model: Any = None,
    truth: Callable[[Any], Any] | Any = None,
    resamples: int = 100,
    **choices: Unpack[Choices],
) -> Decomposition:
    """Split a model's expected squared error into squared bias, variance and noise.

    The model is refitted to random halves of the rows, and each row is predicted by the fits that
    did not see it. The spread of those predictions is the variance of a fit to all rows, and the
    error of their mean is the rest. `truth` is the true function, which is called with `data`, or
    its value in each row; only with it can bias be told from noise. For classes the error is the
    Brier score, and `truth` gives the second class's probability, or every class's.

    >>> import leastwise as lw
    >>> x = np.linspace(-1, 1, 2000)
    >>> y = x + np.random.default_rng(0).normal(0, 3, 2000)
    >>> parts = lw.bias_variance(x, y, truth=lambda x: x)
    >>> round(parts.noise), round(parts.bias)
    (9, 0)
    """
    whole_number("resamples", resamples, 10, 2000)
    problem, chosen = matched(pose(data, target, choices), model)
    rows = chosen.prepare(problem)
    if "time" in problem.roles or not problem.targets:
        raise LeastwiseError("Resampling needs a target, and rows that are not ordered in time.")
    true = None if truth is None else _true_values(truth, data, problem.table.rows)
    count = min(_CELLS, most_folds(rows)) // 2 * 2
    if count < 4:
        raise LeastwiseError("Resampling needs at least 4 rows, or groups. Add more.")
    cell_of = plan(rows, count).explicit(rows)[0].cell_of
    # Each half comes with its complement, so that every row is held out equally often.
    halves = np.tile(np.arange(count) % 2 == 0, (resamples // 2, 1))
    halves = np.random.default_rng(problem.seed).permuted(halves, axis=1)
    masks = np.vstack([halves, ~halves])
    predictors = train_each(chosen, rows, Subsets(cell_of, masks))
    times = len(halves)

    def sums(batch: Batch) -> Array:
        actual, cells = outcomes(batch).reshape(batch.rows, -1), cell_of(batch)
        total, squares = np.zeros((2, *actual.shape))
        for predictor, mask in zip(predictors, masks, strict=True):
            errors = (predictor.predict(batch.block).reshape(actual.shape) - actual) * ~mask[
                cells, None
            ]
            total, squares = total + errors, squares + errors * errors
        mean = total / times
        variance = (squares - times * mean * mean) / (times - 1)
        own = actual if true is None else _like(true[positions(batch.block)], actual)
        parts = np.array(
            [(mean + actual - own) ** 2 - variance / times, variance, (actual - own) ** 2]
        )
        weights = np.ones(batch.rows) if batch.weights is None else batch.weights
        per_row = parts.sum(axis=2) if len(batch.design.classes) > 2 else parts.mean(axis=2)
        return np.append(per_row @ weights, weights.sum())

    *totals, weight = rows.summarise(sums, "Scoring").tolist()
    apart, variance, noise = (total / weight for total in totals)
    # The mean of these fits still follows these rows' chance, by the variance of a fit to them all.
    bias = max(apart - variance, 0.0)
    notes = (
        ()
        if true is not None
        else ("Bias and noise are joined: only the true function parts them.",)
    )
    return Decomposition(
        bias + variance + noise, bias, variance, math.nan if notes else noise, len(masks), notes
    )


def _true_values(truth: Any, data: Any, rows: int) -> Array:
    values = np.asarray(truth(data) if callable(truth) else truth, float)
    if values.ndim == 0 or len(values) != rows:
        raise LeastwiseError(f"The truth must have a value for each of the {rows:,} rows.")
    return values.reshape(rows, -1)


def _like(true: Array, actual: Array) -> Array:
    if true.shape[1] == 1 and actual.shape[1] == 2:
        true = np.hstack([1 - true, true])
    if true.shape != actual.shape or not np.isfinite(true).all():
        raise LeastwiseError("The truth must be finite, with a column for each target or class.")
    return true
