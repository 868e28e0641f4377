"""Absolute error as a share of the actual value, which must not be 0."""

from leastwise.losses import absolute
from leastwise.losses.elementary import Real


def value(actual: Real, raw: Real) -> Real:
    return absolute.value(actual, raw) / abs(actual)


def derivatives(actual: Real, raw: Real) -> tuple[Real, Real]:
    return absolute.derivatives(actual, raw)[0] / abs(actual), 0.0
