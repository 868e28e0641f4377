"""Advice: the challengers whose gain is real, with the commands that reproduce them."""

import math
from collections.abc import Iterator, Sequence

from leastwise.data.dataset import Dataset
from leastwise.diagnosis.challenging import MATERIAL, Challenge, Challenger
from leastwise.diagnosis.commands import Source, command
from leastwise.measure.intervals import differences, mapped
from leastwise.results.base import Estimate
from leastwise.results.diagnosis import Advice, Trial
from leastwise.validation.baseline import Baseline

_MOST = 4


def compared(challenge: Challenge) -> list[tuple[Challenger, Trial]]:
    """Each challenger's paired change in error, largest gain first. MSE is given as RMSE."""
    sample, challengers = challenge.sample, challenge.challengers
    if not challengers:
        return []
    level = sample.mean(challenge.losses)
    moments = sample.moments([c.losses - challenge.losses for c in challengers])

    def trial(challenger: Challenger, change: Estimate) -> Trial:
        helps = change.high < 0 and change.value < -MATERIAL * level
        if challenge.metric == "mse":
            change = mapped(change, lambda x: math.sqrt(max(level + x, 0)) - math.sqrt(level))
        return Trial(challenger.action, change, helps)

    changes = differences(moments, len(challengers))
    pairs = zip(challengers, map(trial, challengers, changes), strict=True)
    return sorted(pairs, key=lambda pair: pair[1].change.value)


def beats_baseline(challenge: Challenge) -> bool:
    """Whether anything tried predicts better than the mean, allowing for the number tried."""
    sample = challenge.sample
    means = Baseline().train_each(sample.data, sample.folds.training)
    baseline = sample.losses(sample.out_of_fold(means), challenge.metric)
    each = [challenge.losses, *(challenger.losses for challenger in challenge.challengers)]
    gains = differences(sample.moments([baseline - x for x in each]), len(each))
    return any(gain.low > 0 for gain in gains)


def advise(
    data: Dataset, trials: Sequence[tuple[Challenger, Trial]], source: Source
) -> Iterator[Advice]:
    offered = [(c.attempt, trial) for c, trial in trials if trial.helps and c.attempt]
    for attempt, trial in offered[:_MOST]:
        action, model, formula = attempt.candidate
        text = command(data, attempt.candidate, source)
        yield Advice(action, text, attempt.errors(), trial.change, formula, model)
