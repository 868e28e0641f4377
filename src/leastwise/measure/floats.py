"""What the float metrics share: the way in, the warnings, and the figures that need two means."""

import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from leastwise.errors import LeastwiseError, LeastwiseWarning
from leastwise.losses import choice
from leastwise.measure import direct, means, reasons
from leastwise.measure.sources import Source, column_of, from_arrays

#: A figure, and the reason for a warning if there is one.
Figure = tuple[float, str]

# A factor that brings squares back into range when they have left it.
_RESCUE = 2.0**600


class Metric(NamedTuple):
    """How to get a figure from any source, and from short vectors."""

    figure: Callable[[Source], Figure]
    formula: direct.Formula | None = None
    numbers: bool = True


def mean_metric(code: int, parameter: float = 0.0) -> Metric:
    return Metric(partial(_mean_loss, code, parameter), partial(direct.mean, code, parameter))


def measure(
    metric: Metric, actual: Any, predicted: Any, weights: Any, missing: str, per_output: bool
) -> Any:
    """A figure for the user's data, or an array with one for each output."""
    figure, formula, numbers = metric
    formula = None if per_output or missing not in ("refuse", "drop") else formula
    if formula and math.isfinite(found := direct.attempt(formula, actual, predicted, weights)):
        return found
    given = {"actual": actual, "predicted": predicted, "weights": weights}
    source = from_arrays(given, missing)
    converted = any(values is not given[role] for role, values in source.arrays.items())
    if formula and converted and math.isfinite(found := direct.attempt(formula, **source.arrays)):
        return found
    if numbers:
        source.require_numbers()
    shape = source.roles["actual"].shape
    several = per_output and shape
    sources = [column_of(source, output) for output in range(shape[-1])] if several else [source]
    figures = [figure(one) for one in sources]
    for output, (_, reason) in enumerate(figures):
        if reason:
            message = f"Output {output}: {reason}" if several else reason
            warnings.warn(message, LeastwiseWarning, stacklevel=3)
    return np.array([value for value, _ in figures]) if per_output else figures[0][0]


def _mean_loss(code: int, parameter: float, source: Source) -> Figure:
    source = source.flattened()
    mean, failed = means.mean_term(source, code, parameter)
    if failed is not None and code == choice.PERCENTAGE:
        return math.nan, reasons.zero_actual(source.locate(failed))
    return mean, "" if math.isfinite(mean) else reasons.OVERFLOW


def _factor_for(square: float) -> float:
    return _RESCUE if square < 1e-280 else 1.0 if square < 1e300 else 1 / _RESCUE


def root_mean_square(source: Source) -> Figure:
    source = source.flattened()
    mse = means.mean_term(source, choice.SQUARED)[0]
    if (factor := _factor_for(mse)) != 1:
        again = means.mean_term(source, choice.SQUARED, factor=factor)[0]
        if math.isfinite(again):
            return math.sqrt(again) / factor, ""
    return math.sqrt(mse), ""


def _error_and_power(source: Source, centred: bool) -> tuple[float, float]:
    spread = means.spread(source)
    if (factor := _factor_for(spread.power(centred) + spread.mse)) != 1:
        again = means.spread(source, factor)
        spread = again if math.isfinite(again.scale) else spread
    return float(spread.mse), spread.power(centred)


@np.errstate(all="ignore")
def r2(source: Source) -> Figure:
    mse, variance = _error_and_power(source, centred=True)
    return (1 - mse / variance, "") if variance else (math.nan, reasons.CONSTANT)


@np.errstate(all="ignore")
def snr(source: Source) -> Figure:
    mse, power = _error_and_power(source.flattened(), centred=False)
    return (decibels(power, mse), "") if power else (math.nan, reasons.NO_SIGNAL)


def decibels(power: float, noise: float) -> float:
    """10 log10(power / noise), which is infinite with no noise."""
    return 10 * (math.log10(power) - math.log10(noise)) if noise else math.inf


def psnr(peak: float | None, source: Source) -> Figure:
    types = [source.arrays[role].dtype for role in ("actual", "predicted")]
    return 2 * decibels(peak_of(peak, *types), root_mean_square(source)[0]), ""


def peak_of(given: float | None, first: np.dtype[Any], second: np.dtype[Any]) -> float:
    """The peak for PSNR: as given, or else the largest value of an 8-bit or 16-bit type."""
    if given is not None:
        if not 0 < given < math.inf:
            raise LeastwiseError(f"peak must be a positive number, but is {given}.")
        return float(given)
    if first.name == second.name in (peaks := {"bool": 1.0, "uint8": 255.0, "uint16": 65535.0}):
        return peaks[first.name]
    types = first.name if first.name == second.name else f"{first.name} and {second.name}"
    raise LeastwiseError(
        f"PSNR needs the peak, and {types} values do not say what it is. Give the largest possible "
        "value as peak= (--peak): 1 for values from 0 to 1, or 255 for 8 bits."
    )
