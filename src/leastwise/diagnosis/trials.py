"""Run a candidate on the sample's folds, and keep each row's losses for paired comparison."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from leastwise.data.dataset import Dataset
from leastwise.data.preparing import prepare
from leastwise.data.selection import widened
from leastwise.data.subsets import Subsets, subset
from leastwise.data.table import Array, Column
from leastwise.diagnosis.candidates import Candidate, flexible
from leastwise.diagnosis.sample import Sample
from leastwise.diagnosis.search import reposed
from leastwise.engine.threads import map_in_order
from leastwise.losses import logistic
from leastwise.models.fitting import matched
from leastwise.models.trees import Trees
from leastwise.results.validation import Errors
from leastwise.validation.crossing import cross_validated, scored
from leastwise.validation.held_out import HeldOut
from leastwise.validation.protocol import Learner, Predictor
from leastwise.validation.training import restored, train_each


@dataclass(frozen=True, eq=False)
class Attempt:
    """A learner trained on each of the sample's folds, and on all its rows when that is needed."""

    candidate: Candidate
    sample: Sample
    data: Dataset
    learner: Learner
    per_fold: Sequence[Predictor]
    trained_whole: Predictor | None = None

    @cached_property
    def whole(self) -> Predictor:
        """Of a sample, there is no whole: the one fold's model stands for it."""
        if self.sample.partial:
            return self.per_fold[0]
        learner, data = self.learner, self.data
        return self.trained_whole or restored(learner, data, [learner.train(data)])[0]

    @cached_property
    def held_out(self) -> Array:
        return self.sample.out_of_fold(self.per_fold)

    @cached_property
    def fitted(self) -> Array:
        return self.whole.predict(self.sample.batch.block)

    def errors(self) -> Errors:
        plan = self.sample.plan
        held_out = HeldOut.of(self.whole, plan.rounds, [self.per_fold])
        errors = cross_validated(self.learner, self.data, plan, held_out)
        if not self.sample.partial:
            return errors
        training = subset(self.data, self.sample.folds.training.member(0))
        return replace(errors, train=scored(self.whole, training))


def attempt(
    candidate: Candidate, sample: Sample, learner: Learner | None = None, whole: bool = False
) -> Attempt:
    """Train a candidate, or a `learner` in its place, on each fold, and if asked on all rows."""
    problem = sample.data.problem
    if candidate.formula is not None:
        problem = reposed(problem, candidate.formula)
    model = matched(problem, candidate.model)[1]
    unchanged = candidate.formula is None and model.form == sample.data.form
    data = sample.data if unchanged else prepare(problem, model.form)
    model.check(data)
    trains = sample.folds.trains
    masks = np.vstack([np.ones((int(whole), trains.shape[1]), bool), trains])
    trained = train_each(learner or model, data, Subsets(sample.folds.cell_of, masks))
    return Attempt(
        candidate, sample, data, learner or model, trained[whole:], trained[0] if whole else None
    )


def boosted(base: Attempt, sample: Sample, trees: Trees) -> Array:
    """Out-of-fold predictions once trees have learnt what a model leaves, given its prediction.

    Trees alone spend themselves on whatever is linear. For two classes they learn Newton's step.
    The `sample` is the attempt's own, or its scout.
    """
    folds, per_fold = sample.folds, base.per_fold[-sample.folds.count :]
    cells = folds.cell_of(sample.batch)
    problem, classes = sample.data.problem, bool(sample.data.design.classes)
    formula = flexible(sample.data, "trees", "").formula
    columns = reposed(problem, formula).named if formula else problem.named
    longest = max(map(len, problem.table.columns))
    score, step, weight = (name + "_" * longest for name in ("score", "step", "weight"))

    def one(fold: int) -> Array:
        predicted: Array = per_fold[fold].predict(sample.batch.block)
        weights = np.ones(len(predicted)) if sample.weights is None else sample.weights
        if classes:
            curvature = np.maximum(predicted.prod(axis=1), 0.02)
            scores = np.log(predicted[:, 1]) - np.log(predicted[:, 0])
            steps, weights = (sample.actual - predicted[:, 1]) / curvature, weights * curvature
        else:
            scores, steps = predicted, sample.actual - predicted
        extra = {score: scores, step: steps, weight: weights}
        residual = replace(
            problem,
            table=widened(problem.table, {n: (Column("number"), x) for n, x in extra.items()}),
            targets=(step,),
            offered=(),
            named=(*columns, score),
            roles={k: v for k, v in problem.roles.items() if k != "counts"} | {"weights": weight},
            formula=None,
            classes=None,
        )
        data, held = prepare(residual, trees.form), np.flatnonzero(cells == fold)
        forest, moved = trees.train(subset(data, folds.training.member(fold))), scores.copy()
        moved[held] += forest.predict(next(data.batches()).take(held).block)
        return moved

    each = np.array(list(map_in_order(one, range(folds.count))))
    scores: Array = each[np.minimum(cells, folds.count - 1), np.arange(len(cells))]
    return logistic.probability(np.column_stack([-scores, scores])) if classes else scores
