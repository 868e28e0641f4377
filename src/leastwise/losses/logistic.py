"""Binary cross-entropy. `actual` lies from 0 to 1, and the raw score is the log of the odds."""

from leastwise.losses.elementary import Real, exp, log, log1p, select


def probability(raw: Real) -> Real:
    """1 / (1 + exp(-raw)), with no overflow."""
    odds = exp(-abs(raw))
    return select(raw > 0, 1.0, odds) / (1.0 + odds)


def value(actual: Real, raw: Real) -> Real:
    against = select(raw > 0, 1.0 - actual, actual)
    return log1p(exp(-abs(raw))) + against * select(against == 0, 0.0, abs(raw))


def derivatives(actual: Real, raw: Real) -> tuple[Real, Real]:
    # From the smaller of the two probabilities: one minus the larger has lost its digits.
    odds = exp(-abs(raw))
    larger = 1.0 / (1.0 + odds)
    smaller = odds * larger
    return select(raw > 0, (1.0 - actual) - smaller, smaller - actual), smaller * larger


def value_of_probability(actual: Real, chance: Real) -> Real:
    """The same loss, given the probability of class 1. Ruling out what happened costs infinity."""
    of_one = log(select(actual == 0, 1.0, chance))
    of_zero = log1p(select(actual == 1, 0.0, -chance))
    return 0.0 - actual * of_one - (1.0 - actual) * of_zero
