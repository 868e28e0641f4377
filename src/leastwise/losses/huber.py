"""Huber's loss: half the squared error up to `delta`, and a straight line beyond."""

from leastwise.losses.elementary import Real, select


def value(actual: Real, raw: Real, delta: float) -> Real:
    size = abs(raw - actual)
    capped = select(size > delta, delta, size)
    return capped * (size - 0.5 * capped)


def derivatives(actual: Real, raw: Real, delta: float) -> tuple[Real, Real]:
    error = raw - actual
    slope = select(error > delta, delta, select(error < -delta, -delta, error))
    return slope, select(abs(error) > delta, 0.0, 1.0)
