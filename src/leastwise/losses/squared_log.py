"""Squared logarithmic error: (log(1 + raw) - log(1 + actual))². It is NaN at or below -1."""

from leastwise.losses.elementary import Real, log_growth, select


def _distance(actual: Real, raw: Real) -> Real:
    # One logarithm of a ratio above 1. A difference of two would cancel for close values.
    return log_growth(1.0 + select(raw < actual, raw, actual), abs(raw - actual))


def value(actual: Real, raw: Real) -> Real:
    distance = _distance(actual, raw)
    return distance * distance


def derivatives(actual: Real, raw: Real) -> tuple[Real, Real]:
    error = _distance(actual, raw) * select(raw < actual, -1.0, 1.0)
    return 2.0 * error / (1.0 + raw), 2.0 * (1.0 - error) / ((1.0 + raw) * (1.0 + raw))
