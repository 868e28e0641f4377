"""Squared error: (raw - actual)². Its best constant is the mean."""

from leastwise.losses.elementary import Real


def value(actual: Real, raw: Real) -> Real:
    error = raw - actual
    return error * error


def derivatives(actual: Real, raw: Real) -> tuple[Real, Real]:
    return 2.0 * (raw - actual), 2.0
