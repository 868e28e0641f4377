"""The steps that losses are built from: NumPy's on arrays, and branch-free forms in kernels.

A loop that calls the C library's exp or log is not vectorised. These forms are, and they are right
to 2 units in the last place over the whole range, with subnormals, infinities and NaN.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from leastwise.engine.compiled import compiled_as

#: A float64 array, or in a kernel one float64.
Real: TypeAlias = Any

# ln 2 in two pieces. The first has 32 bits, so its product with any exponent is exact.
_LN2_HIGH = 0.6931471803691238
_LN2_LOW = 1.9082149292705877e-10
_LN2 = math.log(2)
_LOG2_E = 1 / _LN2
# Adding this rounds to a whole number, and leaves that in the low bits.
_ROUNDER = 1.5 * 2.0**52
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_E = tuple(1 / math.factorial(power) for power in range(14))
_L = tuple(2 / (2 * power + 1) for power in range(11))


def in_order(function: Callable[..., Real]) -> Callable[..., Real]:
    """Decorate a function whose steps no kernel may reassociate."""
    return compiled_as(function)(function)


def _select(condition: bool, chosen: float, otherwise: float) -> float:
    return chosen if condition else otherwise


@compiled_as(_select)
def select(condition: Any, chosen: Real, otherwise: Real) -> Real:
    """`chosen` where the condition holds, and `otherwise` elsewhere."""
    return np.where(condition, chosen, otherwise)


def _from_bits(bits: Any) -> Any:
    return np.int64(bits).view(np.float64)


def _bits(x: Any) -> Any:
    return np.float64(x).view(np.int64)


@in_order
def whole_as_float(whole: Any) -> Real:
    """In a kernel: an int64 below 2^51 in size, or else NaN. The usual cast is not vectorised."""
    small = np.uint64(whole + 2**51) < np.uint64(2**52)
    return select(small, _from_bits(whole + _ROUNDER_BITS) - _ROUNDER, math.nan)


def _exp(x: Real) -> Real:
    x = select(x < -750.0, -750.0, select(x > 710.0, 710.0, np.float64(x)))
    rounded = x * _LOG2_E + _ROUNDER
    whole = rounded - _ROUNDER
    r = (x - whole * _LN2_HIGH) - whole * _LN2_LOW
    # Taylor's series in three short chains, which the processor overlaps.
    r4 = (r * r) * (r * r)
    low = _E[2] + r * (_E[3] + r * (_E[4] + r * _E[5]))
    middle = _E[6] + r * (_E[7] + r * (_E[8] + r * _E[9]))
    high = _E[10] + r * (_E[11] + r * (_E[12] + r * _E[13]))
    series = 1.0 + (r + (r * r) * (low + r4 * (middle + r4 * high)))
    # The power of two comes in halves, so that neither overflows before the result does.
    half = _bits(whole * 0.5 + _ROUNDER) - _ROUNDER_BITS
    rest = _bits(rounded) - _ROUNDER_BITS - half
    return series * _from_bits((half + 1023) << 52) * _from_bits((rest + 1023) << 52)


@compiled_as(_exp)
def exp(x: Real) -> Real:
    """e to the power x."""
    return np.exp(x)


@in_order
def _atanh_rest(s: Real) -> Real:
    """2 atanh(s) / s - 2, for an s up to 0.2 in size."""
    z = s * s
    z2 = z * z
    odd = _L[1] + z2 * (_L[3] + z2 * (_L[5] + z2 * (_L[7] + z2 * _L[9])))
    even = _L[2] + z2 * (_L[4] + z2 * (_L[6] + z2 * (_L[8] + z2 * _L[10])))
    return z * odd + z2 * even


def _log(x: Real) -> Real:
    subnormal = x < 2.0**-1022
    bits = _bits(x * select(subnormal, 2.0**54, 1.0))
    # x = (1 + f) 2^power, with 1 + f between the roots of 1/2 and 2.
    biased = np.int64(np.uint64(bits - _ROOT_HALF_BITS + (1023 << 52)) >> np.uint64(52))
    f = _from_bits(bits - ((biased - 1023) << 52)) - 1.0
    power = _from_bits(biased + _ROUNDER_BITS) - (_ROUNDER + select(subnormal, 1077.0, 1023.0))
    # log(1 + f) = 2 atanh(s), and 2 s = f - s f.
    s = f / (2.0 + f)
    ordinary = power * _LN2_HIGH + (f - (s * (f - _atanh_rest(s)) - power * _LN2_LOW))
    special = select(x == 0, -math.inf, select(x > 0, math.inf, math.nan))
    return select((x > 0) & (x < math.inf), ordinary, special)


@compiled_as(_log)
def log(x: Real) -> Real:
    """The natural logarithm."""
    return np.log(x)


@in_order
def log_of_sum(base: Real, x: Real) -> Real:
    """log(base + x) for a base of 0 or 1, with all its digits for a small x."""
    rounded = base + x
    # What the sum lost matters only near 1, where the logarithm's slope is 1.
    return log(rounded) + select(x < 1.0, x - (rounded - base), 0.0)


def _log_growth(base: Real, gap: Real) -> Real:
    # With base 2^power near the sum, one division gives the argument of atanh.
    grown = 0.25 * base + 0.25 * gap
    steps = np.uint64(_bits(grown) - _bits(0.25 * base) + 2**51) >> np.uint64(52)
    near = _from_bits(_bits(0.25 * base) + np.int64(steps << np.uint64(52)))
    s = select(steps == 0, 0.25 * gap, grown - near) / (grown + near)
    power = _from_bits(np.int64(steps) + _ROUNDER_BITS) - _ROUNDER
    ordinary = power * _LN2 + s * (2.0 + _atanh_rest(s))
    return select(base > 0, select(gap < math.inf, ordinary, gap), math.nan)


@compiled_as(_log_growth)
def log_growth(base: Real, gap: Real) -> Real:
    """log((base + gap) / base) for a gap of 0 or more; NaN unless the base is above 0."""
    return np.log1p(gap / np.where(base > 0, base, math.nan))


def _log1p(x: Real) -> Real:
    return log_of_sum(1.0, x)


@compiled_as(_log1p)
def log1p(x: Real) -> Real:
    """log(1 + x), with all its digits for a small x."""
    return np.log1p(x)
