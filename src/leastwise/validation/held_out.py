"""Predict each row with the model that was trained without it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.data.dataset import Batch, Dataset, is_transformed
from leastwise.data.folds import Folds
from leastwise.data.selection import by_code, select
from leastwise.data.subsets import Subsets
from leastwise.data.table import Array
from leastwise.validation.baseline import Baseline
from leastwise.validation.losses import row_losses
from leastwise.validation.plan import Plan
from leastwise.validation.protocol import Learner, Predictor, each_of, joint
from leastwise.validation.training import train_each


class Predicted(NamedTuple):
    """Predictions as variants by rows, and which rows have any; None if all do."""

    values: Array
    held: Array | None


def router(folds: Folds, per_fold: Sequence[Sequence[Predictor]]) -> Callable[[Batch], Predicted]:
    """Predict each row with its own fold's predictors, of which every fold has as many."""
    count, variants, cell_of = len(per_fold), len(per_fold[0]), folds.cell_of
    all_held = folds.trains.shape[1] == count
    # Up to a point, predicting every row with every fold's model is cheaper than sorting rows.
    at_once = joint([p for each in per_fold for p in each]) if count * variants <= 20 else None
    in_turn = [] if at_once else [each_of(predictors) for predictors in per_fold]

    def predict(batch: Batch) -> Predicted:
        cells = cell_of(batch)
        # Rows that only train are predicted too, by any model, and are not counted.
        own, held = (cells, None) if all_held else (np.minimum(cells, count - 1), cells < count)
        if at_once:
            every = at_once(batch.block)
            chosen = own * variants + np.arange(variants)[:, None]
            if every.strides[1] == 0:
                return Predicted(every[:, 0].take(chosen, axis=0), held)
            flat = every.reshape(-1, *every.shape[2:])
            return Predicted(flat.take(chosen * batch.rows + np.arange(batch.rows), axis=0), held)
        members = by_code(own, count)
        pairs = zip(in_turn, members, strict=True)
        found = [predictors(select(batch.block, rows)) for predictors, rows in pairs if len(rows)]
        back = np.empty(batch.rows, np.intp)
        back[np.concatenate(members)] = np.arange(batch.rows)
        return Predicted(np.concatenate(found, axis=1).take(back, axis=1), held)

    return predict


@dataclass(frozen=True)
class HeldOut:
    """A model trained on all rows, and for each round a way to predict rows out of fold."""

    whole: Predictor
    rounds: Sequence[Callable[[Batch], Predicted]]
    #: The first round's predictors, where there are folds.
    per_fold: Sequence[Predictor] = ()

    @staticmethod
    def of(
        whole: Predictor, rounds: Sequence[Folds], trained: Sequence[Sequence[Predictor]]
    ) -> "HeldOut":
        """From each round's predictor for each fold."""
        pairs = zip(rounds, trained, strict=True)
        return HeldOut(whole, [router(f, [[p] for p in each]) for f, each in pairs], trained[0])

    def losses(self, batch: Batch) -> tuple[Array, Array | None]:
        """Each row's losses, averaged over the rounds that validate it, and which rows have any."""
        found = [
            (row_losses(batch, values[0]), held) for values, held in (r(batch) for r in self.rounds)
        ]
        if len(found) == 1:
            return found[0]
        times = sum(np.ones(batch.rows) if held is None else held for _, held in found)
        total = sum(losses if held is None else np.where(held, losses, 0) for losses, held in found)
        return total / np.maximum(times, 1), np.asarray(times) > 0


def hold_out(model: Learner, data: Dataset, plan: Plan, whole: Predictor | None = None) -> HeldOut:
    """Train a model on each fold's training rows, and on all rows unless `whole` is that model."""
    is_baseline = isinstance(model, Baseline)
    shortcut = None
    if not plan.rounds and (is_baseline or not is_transformed(data.design)):
        shortcut = model.leave_one_out(data)
    if shortcut:
        own, predict = shortcut
        return HeldOut(whole or own, [lambda batch: Predicted(predict(batch)[None], None)])
    rounds, each = plan.explicit(data), []
    for folds in rounds:
        everything = np.ones((int(whole is None), folds.trains.shape[1]), bool)
        subsets = Subsets(folds.cell_of, np.vstack([everything, folds.trains]))
        trained = (
            model.train_each(data, subsets) if is_baseline else train_each(model, data, subsets)
        )
        whole = whole or trained[0]
        each.append(trained[len(everything) :])
    assert whole is not None
    return HeldOut.of(whole, rounds, each)
