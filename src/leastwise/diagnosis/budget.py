"""Split the expected loss on new rows into noise, bias and variance."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leastwise.data.table import Array
from leastwise.diagnosis.challenging import Challenger
from leastwise.diagnosis.limits import Limit
from leastwise.diagnosis.sample import Sample
from leastwise.measure.intervals import critical_value, differences
from leastwise.results.base import Estimate
from leastwise.results.diagnosis import Forecast


class Shares(NamedTuple):
    """Each share with its 95% interval, and the names of those above their sampling error."""

    noise: Estimate
    bias: Estimate
    variance: Estimate
    resolved: frozenset[str]


def split(
    sample: Sample, own: Limit, challengers: Sequence[Challenger], coefficients: int
) -> Shares:
    """The budget of a model with this limit, given what its challengers leave."""
    mean, total = sample.mean, sample.mean(own.now)
    # A model that can learn rows by heart is its own challenger only at the loss that it has now.
    floor = own.limit if own.sound and mean(own.limit) < total else own.now
    if challengers:
        gains = differences(sample.moments([floor - c.limit for c in challengers]))
        # The least of many noisy figures is too low, so each pays for a part of its noise.
        merits = [gain.value - (gain.value - gain.low) / 3 for gain in gains]
        if max(filter(math.isfinite, merits), default=0) > 0:
            floor = challengers[int(np.nanargmax(merits))].limit
    limit = own.now if mean(own.limit) > total else max(own.limit, floor, key=mean)
    parts = {"noise": floor, "bias": limit - floor, "variance": own.now - limit}
    values = {name: min(max(mean(part) / total, 0.0), 1.0) for name, part in parts.items()}
    values = {name: value / sum(values.values()) for name, value in values.items()}

    moments = sample.moments(
        [(part - values[name] * own.now) / total for name, part in parts.items()]
    )
    errors = dict(
        zip(parts, np.nan_to_num(moments.error_and_skew()[0], nan=1).tolist(), strict=True)
    )
    t = critical_value(moments.effective_rows)
    resolved = frozenset(name for name in ("bias", "variance") if values[name] > t * errors[name])

    # These rows' coefficients may have come out luckier or unluckier than the average.
    from scipy.special import chdtri

    luck = chdtri(max(coefficients, 1), np.array([0.975, 0.025])) / max(coefficients, 1)
    share = values["variance"]
    lucky, unlucky = (1 / (1 - share + share * luck)).tolist()
    unseen = _unseen(sample, challengers, limit, total)
    spreads = {
        "noise": (values["noise"] * (1 - unlucky), values["noise"] * (lucky - 1)),
        "bias": (values["bias"] * (1 - unlucky), values["bias"] * (lucky - 1)),
        "variance": ((1 - share) * (lucky - 1), (1 - share) * (1 - unlucky)),
    }
    found = {}
    for name, value in values.items():
        below, above = (math.hypot(t * errors[name], side) for side in spreads[name])
        below += unseen * (name == "noise")
        above += unseen * (name == "bias")
        found[name] = Estimate(value, max(value - below, 0.0), min(value + above, 1.0))
    return Shares(found["noise"], found["bias"], found["variance"], resolved)


def _unseen(sample: Sample, challengers: Sequence[Challenger], limit: Array, total: float) -> float:
    """A share of bias so small that the search would likely have passed it over in these rows."""
    return min(0.5, 12 / np.count_nonzero(sample.held)) * sample.mean(limit) / total


def forecasts(variance: float, rows: int, spent: float) -> tuple[Forecast, ...]:
    """Variance falls as 1 / (rows - coefficients). `spent` is the coefficients for each row."""
    spent = min(spent, 0.9)
    return tuple(
        Forecast(times, times * rows, 1 - variance * (1 - (1 - spent) / (times - spent)))
        for times in (2, 10)
    )
