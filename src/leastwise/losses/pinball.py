"""Pinball loss: a unit too low costs `quantile`, and a unit too high 1 - `quantile`."""

from leastwise.losses.elementary import Real, select


def value(actual: Real, raw: Real, quantile: float) -> Real:
    return (raw - actual) * select(raw >= actual, 1.0 - quantile, -quantile)


def derivatives(actual: Real, raw: Real, quantile: float) -> tuple[Real, Real]:
    return select(raw > actual, 1.0 - quantile, select(raw < actual, -quantile, 0.0)), 0.0
