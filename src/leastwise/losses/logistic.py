"""Binary cross-entropy. `actual` lies from 0 to 1, and the raw score is the log of the odds."""

import numpy as np

from leastwise.losses.elementary import Real, exp, log1p, log_of_sum, select


def probability(raw: Real) -> Real:
    """1 / (1 + exp(-raw)), with no overflow."""
    odds = exp(-abs(raw))
    return select(raw > 0, 1.0, odds) / (1.0 + odds)


def both_chances(raw: Real) -> Real:
    """For an array of scores: the probabilities of 0 and of 1, each with all its digits."""
    chances = np.empty((2, *raw.shape))
    odds = np.exp(np.clip(raw, -708, 708, out=chances[1]), out=chances[1])
    np.reciprocal(np.add(odds, 1, out=chances[0]), out=chances[0])
    odds *= chances[0]
    return chances


def value(actual: Real, raw: Real) -> Real:
    against = select(raw > 0, 1.0 - actual, actual)
    return log1p(exp(-abs(raw))) + against * select(against == 0, 0.0, abs(raw))


def derivatives(actual: Real, raw: Real) -> tuple[Real, Real]:
    # From the smaller of the two probabilities: one minus the larger has lost its digits.
    odds = exp(-abs(raw))
    larger = 1.0 / (1.0 + odds)
    smaller = odds * larger
    return select(raw > 0, (1.0 - actual) - smaller, smaller - actual), smaller * larger


def value_of_outcome(actual: Real, chance: Real) -> Real:
    """The loss for an actual 0 or 1, given the probability of 1. A certain miss is infinite."""
    return 0.0 - log_of_sum(1.0 - actual, (2.0 * actual - 1.0) * chance)


def value_of_probability(actual: Real, chance: Real) -> Real:
    """The loss for any actual share from 0 to 1, given the probability of 1."""
    if_one = select(actual == 0, 0.0, value_of_outcome(1.0, chance))
    if_zero = select(actual == 1, 0.0, value_of_outcome(0.0, chance))
    return actual * if_one + (1.0 - actual) * if_zero
