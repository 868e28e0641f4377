"""Advice: the challengers whose gain is real, with the commands that reproduce them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from leastwise.data.dataset import Dataset
from leastwise.data.problem import has_classes
from leastwise.diagnosis.challenging import MATERIAL, Challenge, Challenger
from leastwise.diagnosis.commands import Source, command
from leastwise.diagnosis.sample import Sample
from leastwise.measure.intervals import mapped
from leastwise.models.base import Either
from leastwise.results.diagnosis import Advice, Trial
from leastwise.validation.baseline import Baseline

_MOST, _FEW_UNITS = 4, 12


def compared(challenge: Challenge) -> list[tuple[Challenger, Trial]]:
    """Each challenger's paired change in error, largest gain first. MSE is given as RMSE."""
    sample, challengers, own = challenge.sample, challenge.challengers, challenge.own
    level = sample.mean(own.losses)

    def trial(challenger: Challenger) -> Trial:
        change = sample.change(
            own.held_out, challenger.held_out, challenge.metric, len(challengers)
        )
        helps = change.high < 0 and change.value < -MATERIAL * level
        if challenge.metric == "mse":
            change = mapped(change, lambda x: math.sqrt(max(level + x, 0)) - math.sqrt(level))
        return Trial(challenger.action, change, helps)

    return sorted(((c, trial(c)) for c in challengers), key=lambda pair: pair[1].change.value)


def beats_baseline(challenge: Challenge) -> bool | None:
    """Whether anything tried predicts better than the mean, allowing for the number tried.

    None where it does row by row, but the groups or times are too few to confirm it.
    """
    sample = challenge.sample
    if _beats(sample, challenge):
        return True
    few = sample.plan.units and sample.moments(challenge.own.losses).effective_rows < _FEW_UNITS
    by_row = replace(sample, plan=replace(sample.plan, units=None))
    return None if few and _beats(by_row, challenge) else False


def _beats(sample: Sample, challenge: Challenge) -> bool:
    each = [challenge.own, *challenge.challengers]
    baseline = sample.out_of_fold(Baseline().train_each(sample.data, sample.folds.training))
    return any(
        sample.change(baseline, c.held_out, challenge.metric, len(each)).high < 0 for c in each
    )


def advise(
    data: Dataset, trials: Sequence[tuple[Challenger, Trial]], source: Source
) -> Iterator[Advice]:
    offered = [(c.attempt, trial) for c, trial in trials if trial.helps and c.attempt]
    # A sweeping formula is long and hard to read, and is worth giving only if nothing beats it.
    offered[1:] = [pair for pair in offered[1:] if not pair[0].candidate.sweeping]
    classes = bool(offered) and has_classes(data.problem)
    for attempt, trial in offered[:_MOST]:
        candidate = attempt.candidate
        if isinstance(candidate.model, Either) and classes != bool(data.design.classes):
            told = replace(candidate.model, kind="numbers" if classes else "classes")
            candidate = candidate._replace(model=told)
        text = command(data, candidate, source, classes)
        yield Advice(
            candidate.action,
            text,
            attempt.errors(),
            trial.change,
            candidate.formula,
            candidate.model,
        )
