"""The bias-variance decomposition of any model, by refitting it to resampled rows."""

import math
from collections.abc import Callable
from typing import Any, Unpack

import numpy as np

from leastwise.data.dataset import Batch
from leastwise.data.problem import Choices, pose
from leastwise.data.selection import by_code, positions
from leastwise.data.subsets import Subsets
from leastwise.data.table import Array
from leastwise.errors import LeastwiseError, whole_number
from leastwise.models.fitting import matched
from leastwise.results.diagnosis import Decomposition
from leastwise.validation.baseline import outcomes
from leastwise.validation.plan import plan
from leastwise.validation.training import train_each
from leastwise.validation.tuning import most_folds

#: The rows are dealt into cells, from which the folds and their halves are made.
_CELLS, _FOLDS = 40, 10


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

    The error is that of ten-fold validation. Within each fold the model is also refitted to pairs
    of separate halves of the training rows, about `resamples` times in all: what both of a pair
    get wrong is bias, and the rest of the error is variance. `truth` is the true function, which
    is called with `data`, or its value in each row; only with it can bias be told from noise. For
    classes the error is the Brier score, and `truth` gives the probability of the second class, or
    of each.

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
    if most_folds(rows) < _CELLS:
        raise LeastwiseError(f"Resampling needs at least {_CELLS} rows, or groups. Add more.")
    cell_of = plan(rows, _CELLS).explicit(rows)[0].cell_of
    held = np.arange(_CELLS) % _FOLDS == np.arange(_FOLDS)[:, None]
    pairs = max(1, resamples // (2 * _FOLDS))
    halves = np.zeros((_FOLDS, pairs, _CELLS), bool)
    random = np.random.default_rng(problem.seed)
    for fold, pair in np.ndindex(_FOLDS, pairs):
        halves[fold, pair, random.permutation(np.flatnonzero(~held[fold]))[::2]] = True
    rest = ~held[:, None]
    masks = np.concatenate([rest, halves, rest & ~halves], axis=1).reshape(-1, _CELLS)
    predictors, each = train_each(chosen, rows, Subsets(cell_of, masks)), 1 + 2 * pairs

    def sums(batch: Batch) -> Array:
        totals = np.zeros(4)
        for fold, members in enumerate(by_code(cell_of(batch) % _FOLDS, _FOLDS)):
            if not (some := batch.take(members)).rows:
                continue
            actual = outcomes(some).reshape(some.rows, -1)
            aim = actual if true is None else _like(true[positions(some.block)], actual)
            own = predictors[fold * each : (fold + 1) * each]
            misses = np.array([p.predict(some.block).reshape(actual.shape) - aim for p in own])
            # Two fits to separate rows err alike only by the bias.
            shared = (misses[1 : 1 + pairs] * misses[1 + pairs :]).mean(axis=0)
            parts = np.array([misses[0] ** 2, shared, (actual - aim) ** 2])
            per_row = parts.sum(axis=2) if len(batch.design.classes) > 2 else parts.mean(axis=2)
            weights = np.ones(some.rows) if some.weights is None else some.weights
            totals += np.append(per_row @ weights, weights.sum())
        return totals

    *totals, weight = rows.summarise(sums, "Scoring").tolist()
    missed, bias, noise = (total / weight for total in totals)
    bias = min(max(bias, 0.0), missed)
    if true is not None:
        return Decomposition(missed + noise, bias, missed - bias, noise, len(masks))
    note = "Bias and noise are joined: only the true function can part them."
    return Decomposition(missed, bias, missed - bias, math.nan, len(masks), (note,))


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
