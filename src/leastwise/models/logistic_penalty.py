"""Choose a logistic model's penalty by cross-validation inside its training rows."""

from functools import partial
from typing import Any

import numpy as np

from leastwise.data.dataset import Dataset
from leastwise.data.folds import Folds
from leastwise.data.subsets import Subsets
from leastwise.engine import progress
from leastwise.engine.threads import map_in_order
from leastwise.results.base import Estimate
from leastwise.results.tuning import Tuning
from leastwise.results.validation import Point
from leastwise.solvers.logistic import Likelihood, Penalised, Rows
from leastwise.validation.tuning import choose, inner_folds, pooled

#: Scores that are right to about 0.01 are enough to rank penalties.
_ROUGH = 1e-2
#: Smaller folds spend their time in Python, where threads only get in each other's way.
_THREADED_VALUES = 200_000


def mapper(data: Dataset) -> Any:
    """The `map` that suits a job for each fold."""
    return map_in_order if data.rows * data.design.width > _THREADED_VALUES else map


class _Fold:
    """One fold's path. Its validation leaves out any class that its training rows lack."""

    def __init__(self, whole: Penalised, folds: Folds, index: int) -> None:
        every = whole.likelihood.rows
        own = Subsets(folds.cell_of, np.eye(*folds.trains.shape, dtype=bool))
        rows = Rows.of(every.tiles.data, folds.training.member(index), outline=every.outline)
        held = rows.among(own.member(index))
        self.path, self.weight = Penalised(rows, whole.l1_ratio), held.weight
        self.held = Likelihood(held, self.path.free)

    def losses(self, penalty: float) -> tuple[float, float]:
        """The training and validation loss."""
        if not self.weight or not self.path.free.any():
            return 0.0, 0.0
        coefficients = self.path.at(penalty, _ROUGH)[self.path.free]
        return self.path.point.loss, self.held.at(coefficients, False).loss


def tune(whole: Penalised) -> Tuning:
    """Lower the penalty until the validation loss has twice failed to improve.

    The whole's own search is left at a fold's answer for the best penalty.
    """
    data, l1_ratio = whole.likelihood.rows.tiles.data, whole.l1_ratio
    folds = inner_folds(data, 5)
    assert folds is not None, "two classes need two rows"
    each = [_Fold(whole, folds, index) for index in range(folds.count)]
    weights = np.array([fold.weight for fold in each]) + np.finfo(float).tiny
    run = mapper(data)
    points: list[Point] = []
    errors, answers = list[float](), []
    penalties = np.geomspace(whole.largest, whole.largest * 1e-8, 33 if l1_ratio > 0.5 else 21)
    with progress.task("Choosing the penalty", None, "penalties") as advance:
        for penalty in penalties.tolist():
            losses = np.array(list(run(partial(_Fold.losses, penalty=penalty), each)))
            (train, error), (_, spread) = (x.tolist() for x in pooled(losses, weights))
            validation = Estimate(error, error - spread, error + spread)
            points.append(Point(penalty, Estimate(train), validation))
            errors.append(error)
            answers.append(each[-1].path.here)
            advance(1)
            if len(errors) > 5 and min(errors[-2:]) >= min(errors[:-2]) * (1 - 1e-5):
                break
    best = choose(np.array(errors), np.zeros(len(errors)), "min")
    if np.array_equal(each[-1].path.free, whole.free) and whole.free.any():
        whole.move(answers[best])
    return Tuning("penalty", "log_loss", tuple(points), folds.description, best=best)
