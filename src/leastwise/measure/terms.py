"""The per-row figures that are averaged for numbers: the losses, and a few more codes."""

import math

import numpy as np

from leastwise.data.table import Array
from leastwise.errors import LeastwiseError
from leastwise.losses import choice, logistic, squared
from leastwise.losses.elementary import Real, select
from leastwise.measure.batches import Batch

#: The error with its sign.
SIGNED = -1
#: For a 0 or 1 and the probability of 1: cross-entropy, squared error, and whether it is missed.
PROBABILITY, BRIER, MISSED = -2, -3, -4


def term(code: int, actual: Real, predicted: Real, parameter: float) -> Real:
    """A row's figure. It is not finite if either value is missing or outside the domain."""
    if code == SIGNED:
        return predicted - actual
    if code <= PROBABILITY:
        valid = (actual * actual == actual) & (predicted >= 0) & (predicted <= 1)
        return select(valid, _of_outcome(code, actual, predicted), math.nan)
    if code == choice.LOGISTIC:
        return select((actual >= 0) & (actual <= 1), logistic.value(actual, predicted), math.nan)
    return choice.value(code, actual, predicted, parameter)


def _of_outcome(code: int, actual: Real, chance: Real) -> Real:
    if code == BRIER:
        return squared.value(actual, chance)
    if code == MISSED:
        return select(chance > 0.5, 1.0 - actual, actual)
    return logistic.value_of_outcome(actual, chance)


def terms_of(batch: Batch, code: int, parameter: float = 0.0, role: str = "predicted") -> Array:
    """The figure for each value of a clean batch."""
    actual, predicted = batch.columns["actual"], batch.columns[role]
    if not batch.fine or code == choice.SQUARED_LOG:
        return np.asarray(term(code, actual, predicted, parameter))
    error = (predicted - actual) + (batch.fine.get(role, 0.0) - batch.fine.get("actual", 0.0))
    if code == choice.PERCENTAGE:
        return np.asarray(np.abs(error / actual))
    return np.asarray(term(code, 0.0, error, parameter))


def row_terms(batch: Batch, code: int, parameter: float = 0.0, role: str = "predicted") -> Array:
    """The figure for each row: the mean over its outputs."""
    values = terms_of(batch, code, parameter, role)
    return values if values.ndim == 1 else values @ np.ones(values.shape[1]) / values.shape[1]


def huber_term(delta: float) -> tuple[int, float]:
    """The code and checked parameter of Huber's loss."""
    if not delta > 0:
        raise LeastwiseError(f"delta must be above 0, but is {delta}.")
    return choice.HUBER, float(delta)


def pinball_term(quantile: float) -> tuple[int, float]:
    """The code and checked parameter of the pinball loss."""
    if not 0 <= quantile <= 1:
        raise LeastwiseError(f"quantile must lie from 0 to 1, but is {quantile}.")
    return choice.PINBALL, float(quantile)
