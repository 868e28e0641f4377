"""Select a loss by an integer code, so that one cached kernel serves them all.

A function passed to a kernel would miss Numba's disk cache. `parameter` is Huber's delta or the
pinball's quantile; the other losses ignore it.
"""

from leastwise.losses import absolute, huber, logistic, percentage, pinball, squared, squared_log
from leastwise.losses.elementary import Real

SQUARED, ABSOLUTE, HUBER, PINBALL, SQUARED_LOG, PERCENTAGE, LOGISTIC = range(7)

CODES = {
    "squared": SQUARED,
    "absolute": ABSOLUTE,
    "huber": HUBER,
    "pinball": PINBALL,
    "squared_log": SQUARED_LOG,
    "percentage": PERCENTAGE,
    "logistic": LOGISTIC,
}


def value(code: int, actual: Real, raw: Real, parameter: float) -> Real:
    """The loss of each row."""
    if code == SQUARED:
        return squared.value(actual, raw)
    if code == ABSOLUTE:
        return absolute.value(actual, raw)
    if code == HUBER:
        return huber.value(actual, raw, parameter)
    if code == PINBALL:
        return pinball.value(actual, raw, parameter)
    if code == SQUARED_LOG:
        return squared_log.value(actual, raw)
    if code == PERCENTAGE:
        return percentage.value(actual, raw)
    return logistic.value(actual, raw)


def derivatives(code: int, actual: Real, raw: Real, parameter: float) -> tuple[Real, Real]:
    """The slope and curvature at each row. A constant curvature is one number, not an array."""
    if code == SQUARED:
        return squared.derivatives(actual, raw)
    if code == ABSOLUTE:
        return absolute.derivatives(actual, raw)
    if code == HUBER:
        return huber.derivatives(actual, raw, parameter)
    if code == PINBALL:
        return pinball.derivatives(actual, raw, parameter)
    if code == SQUARED_LOG:
        return squared_log.derivatives(actual, raw)
    if code == PERCENTAGE:
        return percentage.derivatives(actual, raw)
    return logistic.derivatives(actual, raw)
