"""Absolute error: |raw - actual|. Its best constant is the median."""

from leastwise.losses.elementary import Real, select


def value(actual: Real, raw: Real) -> Real:
    return abs(raw - actual)


def derivatives(actual: Real, raw: Real) -> tuple[Real, Real]:
    return select(raw > actual, 1.0, select(raw < actual, -1.0, 0.0)), 0.0
