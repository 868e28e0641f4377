"""The ROC curve, its area and the best threshold, from the weight of each class at each score."""

import math
from collections.abc import Sequence

import numpy as np

from leastwise.data.table import Array
from leastwise.losses import logistic
from leastwise.measure.intervals import rate
from leastwise.measure.means import MOST_DISTINCT
from leastwise.results.base import Estimate
from leastwise.results.score import Cut
from leastwise.summaries.tally import Tally, ordered_keys


def tallies(actual: Array, scores: Array, weights: Array) -> tuple[Tally, ...]:
    """For the second of two classes, or each of more: others' weight and its own at each score."""
    found = []
    for number, values in [(1, scores)] if scores.ndim == 1 else enumerate(scores.T):
        own = weights * (actual == number)
        found.append(Tally.of(ordered_keys(values), [weights - own, own], MOST_DISTINCT))
    return tuple(found)


def _usable(ranks: Sequence[Tally]) -> list[Tally]:
    return [tally for tally in ranks if tally.sums.any(axis=1).all()]


def area(ranks: Sequence[Tally], rows: float, t: float) -> Estimate:
    """The area under the ROC curve, averaged over classes, with DeLong's variance.

    Several classes' errors are added as if they moved together, which can only widen the interval.
    """
    areas, errors, fewest = [], [], math.inf
    for tally in _usable(ranks):
        totals = tally.sums.sum(axis=1)
        (others, own), counts = tally.sums / totals[:, None], rows * totals / totals.sum()
        beaten, beating = np.cumsum(others) - others / 2, 1 - (np.cumsum(own) - own / 2)
        areas.append(float(own @ beaten))
        spreads = [others @ (beating - areas[-1]) ** 2, own @ (beaten - areas[-1]) ** 2]
        errors.append(np.sqrt((spreads / np.maximum(counts - 1, 1e-9)).sum()))
        fewest = min(fewest, counts.min())
    if not areas:
        return Estimate(math.nan)
    value, error = min(float(np.mean(areas)), 1.0), float(np.mean(errors))
    if not (error > 1e-12 and 0 < value < 1):
        return rate(value, fewest, t)
    reach = t * error / (value * (1 - value))
    odds = math.log(value / (1 - value)) + np.array([-reach, reach])
    return Estimate(value, *logistic.probability(odds).tolist())


def notes(ranks: Sequence[Tally] | None, most_classes: int) -> list[str]:
    if ranks is None:
        return [f"The area under the ROC curve is left out beyond {most_classes} classes."]
    usable = _usable(ranks)
    if not usable:
        return ["The area under the ROC curve is undefined: only one class occurs."]
    found = ["The ROC area is the mean over classes of each against the rest."] * (len(ranks) > 1)
    if any(tally.binned for tally in usable):
        doubt = max(np.dot(*(t.sums / t.sums.sum(axis=1)[:, None])) / 2 for t in usable)
        found.append(
            "The ROC curve and the best threshold are read from a histogram. The area is right "
            f"to {max(doubt, 1e-15):.0e}."
        )
    return found


def _above(tally: Tally) -> Array:
    """The weight of each class in each bin and those above it, and then none."""
    return np.cumsum(np.pad(tally.sums, ((0, 0), (0, 1)))[:, ::-1], axis=1)[:, ::-1]


def curve(tally: Tally) -> Array:
    """At most 201 points (false positive rate, true positive rate), evenly along the curve."""
    above = _above(tally)
    rates = (above / above[:, :1])[:, ::-1]
    along = np.searchsorted(rates.sum(axis=0), np.linspace(0, 2, 201))
    return np.asarray(rates.T[np.unique(along.clip(max=rates.shape[1] - 1))])


def cut(threshold: float, false_alarms: float, passed: float, caught: float, missed: float) -> Cut:
    """The error rates, from the weights of the four outcomes."""
    tops = np.array([false_alarms + missed, false_alarms, missed, caught], float)
    whole = false_alarms + passed + caught + missed
    rates = tops / [whole, false_alarms + passed, caught + missed, caught + false_alarms]
    return Cut(threshold, *rates.tolist())


def best_cut(tally: Tally, logits: bool) -> Cut:
    """The threshold with the fewest errors, midway between the scores on either side of it."""
    above = _above(tally)
    below = above[:, :1] - above
    least, greatest = (logistic.probability(edge) if logits else edge for edge in tally.edges())
    thresholds = (np.append(0, greatest) + np.append(least, 1)).clip(0, 2) / 2
    errors = above[0] + below[1]
    errors[0] = errors[0] if least[0] > 0 else math.inf  # no threshold lies below a score of 0
    ties = np.flatnonzero(errors <= errors.min() + 1e-12 * above[:, 0].sum())
    at = ties[np.abs(thresholds[ties] - 0.5).argmin()]
    return cut(float(thresholds[at]), above[0, at], below[0, at], above[1, at], below[1, at])
