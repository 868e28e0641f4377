"""Split the expected loss on new rows into noise, bias and variance."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwise.data.dataset import Dataset
from leastwise.data.table import Array
from leastwise.diagnosis.challenging import Challenge
from leastwise.diagnosis.limits import Limit
from leastwise.measure.intervals import critical_value
from leastwise.results.base import Estimate
from leastwise.results.diagnosis import Forecast

#: An interval allows for this share of the bias found, and this many rows' worth of the noise, to
#: be bias that no challenger took up. Both were set on generated problems.
_UNFITTED, _UNSEEN = 0.12, 12
_FEW = 50


class Shares(NamedTuple):
    """Each share with its 95% interval, and the names of those above their sampling error."""

    noise: Estimate
    bias: Estimate
    variance: Estimate
    resolved: frozenset[str]


def split(challenge: Challenge, own: Limit) -> Shares:
    """The budget of a model with this limit, given what its challengers leave."""
    sample = challenge.sample
    mean, total = sample.mean, sample.mean(own.now)
    floor, doubt = _floor(challenge, own)
    limit = own.now if mean(own.limit) > total else max(own.limit, floor, key=mean)
    parts = {"noise": floor, "bias": limit - floor, "variance": own.now - limit}
    values = {name: min(max(mean(part) / total, 0.0), 1.0) for name, part in parts.items()}
    values = {name: value / sum(values.values()) for name, value in values.items()}

    # The delta method, for a ratio of means.
    moments = sample.moments(
        [(part - values[name] * own.now) / total for name, part in parts.items()]
    )
    errors = np.nan_to_num(moments.error_and_skew()[0], nan=1) * critical_value(
        moments.effective_rows
    )
    reach = dict(zip(parts, errors.tolist(), strict=True))
    # Either test of bias will do, but from a handful of rows or groups it must pass both.
    stricter = max if moments.effective_rows < _FEW else min
    needed = {"bias": stricter(reach["bias"], doubt / total)}
    needed["variance"] = min(reach["variance"], doubt / total)
    resolved = frozenset(name for name, least in needed.items() if values[name] > least)

    fewer, more = _luck(values["variance"], sample.data)
    # The floor is the best of several, and may be too low by as much as chance allows.
    for name in ("noise", "bias"):
        reach[name] = max(reach[name], min(doubt / total, values["bias"]))
    # No challenger fits a pattern fully, and in few rows a small one goes unseen.
    unseen = _UNFITTED * values["bias"] + values["noise"] * min(0.5, _UNSEEN / sample.held.sum())
    found = {}
    for name, value in values.items():
        sides = (
            (1 - value) * np.array([fewer, more])
            if name == "variance"
            else value * np.array([more, fewer])
        )
        below, above = np.hypot(reach[name], sides) + unseen * np.array(
            [name == "noise", name == "bias"]
        )
        found[name] = Estimate(
            value, max(value - float(below), 0.0), min(value + float(above), 1.0)
        )
    if own.separated:
        # More rows would remove all the loss if the classes never overlap, and little if they do.
        found["noise"] = replace(found["noise"], low=0.0)
        found["variance"] = replace(found["variance"], high=1.0)
    return Shares(found["noise"], found["bias"], found["variance"], resolved)


def _floor(challenge: Challenge, own: Limit) -> tuple[Array, float]:
    """What the best challenger leaves, and how far below the model chance alone could put it."""
    sample, model = challenge.sample, challenge.own
    # A model that can learn rows by heart is its own challenger only at the loss that it has now.
    floor = min(own.limit, own.now, key=sample.mean) if own.sound else own.now
    best, doubt = sample.mean(floor), math.inf
    for challenger in challenge.challengers:
        change = sample.change(model.held_out, challenger.held_out, challenge.metric)
        # The least of many noisy figures is too low, so each pays for a part of its noise.
        if (merit := sample.mean(challenger.limit) + (change.high - change.value) / 3) < best:
            floor, best, doubt = challenger.limit, merit, change.high - change.value
    return floor, doubt


def _luck(share: float, data: Dataset) -> tuple[float, float]:
    """How far the other shares rise, or fall, as the coefficients come out lucky or unlucky."""
    from scipy.special import chdtri

    count = data.design.width + 1
    freedom = count * max(1 - count / data.rows, 0.2)
    if data.design.classes:
        # Much of a classifier's variance lies in one direction: its overall confidence.
        freedom = 1 / (1 / freedom + 1 / 30)
    luck = chdtri(freedom, np.array([0.975, 0.025])) / freedom
    lucky, unlucky = (1 / (1 - share + share * luck)).tolist()
    return lucky - 1, 1 - unlucky


def forecasts(variance: float, rows: int, spent: float) -> tuple[Forecast, ...]:
    """Variance falls as 1 / (rows - coefficients). `spent` is the coefficients for each row."""
    spent = min(spent, 0.9)
    return tuple(
        Forecast(times, times * rows, 1 - variance * (1 - (1 - spent) / (times - spent)))
        for times in (2, 10)
    )
