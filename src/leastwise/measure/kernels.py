"""Compiled passes over large arrays.

None checks its input. A bad value makes a sum that is not finite, and the caller then goes
through that part with NumPy, which says what is wrong and where. Sums are taken block by block,
so that their rounding does not grow with the number of rows.
"""

from typing import Any

import numpy as np

from leastwise.data.table import Array, read_only
from leastwise.engine.compiled import kernel, worth_compiling
from leastwise.losses import choice, squared
from leastwise.losses.elementary import in_order, whole_as_float
from leastwise.measure.batches import Batch
from leastwise.measure.terms import BRIER, MISSED, PROBABILITY, SIGNED, term

BLOCK = 1024
#: Sizes of errors are binned by their exponent and first 8 bits, so a bin is at most 0.4% wide.
SIZE_SHIFT = 44
SIZE_BINS = 2**15


def pays(values: int, seconds_saved_on_each: float) -> bool:
    """Whether to use a kernel. One large call is left to NumPy; a second suggests a loop."""
    if values < 2**15:  # each new dtype is compiled anew, which these would never earn back
        return False
    return worth_compiling(max(values * seconds_saved_on_each, 0.3 if values >= 2**22 else 0.0))


def saving_for(code: int) -> float:
    """The seconds that a kernel saves on each value of a term."""
    return 1e-8 if code in (choice.SQUARED_LOG, choice.LOGISTIC, PROBABILITY) else 2e-9


def arguments(batch: Batch) -> tuple[Array, Array, Array | None] | None:
    """The actual values, predictions and weights of a raw batch, if a kernel can take them."""
    views = {}
    for role in batch.columns.keys() & {"actual", "predicted", "weights"}:
        values = batch.columns[role]
        if values.ndim != 1 or not values.dtype.isnative or values.dtype.char in "egLQ":
            return None
        views[role] = read_only(values.view(np.uint8) if values.dtype == bool else values)
    if "weights" in views and not views["weights"].min() >= 0:
        return None
    return views["actual"], views["predicted"], views.get("weights")


def _real(value: Any) -> Any:
    """A value as float64; NaN for an integer so large that it may not be held exactly."""
    return whole_as_float(np.int64(value)) if isinstance(value, np.int64) else np.float64(value)


def _weight(weights: Any, row: int) -> Any:
    if weights is None:
        return 1.0
    return np.float64(weights[row])


def _block_of(weights: Any, first: int, size: int) -> Any:
    if weights is not None:
        return weights[first : first + size]
    return weights


def _sums_for(code: int, parameter: float, a: Array, p: Array, ws: Any, out: Array) -> None:
    """The sums that `Moments.from_sums` takes, less those of the weights alone."""
    u1 = uw = u2 = uww = u2w = u3 = 0.0
    for i in range(len(a)):
        w = _weight(ws, i)
        u = w * term(code, _real(a[i]), _real(p[i]), parameter)
        u1 += u
        u2 += u * u
        u3 += u * u * u
        if ws is not None:
            uw += u * w
            uww += u * w * w
            u2w += u * u * w
    if ws is None:
        uw, uww, u2w = u1, u1, u2
    out[0], out[1], out[2], out[3], out[4], out[5] = u1, uw, u2, uww, u2w, u3


@kernel("reassoc", "contract")
def _term_sums(code: int, parameter: float, a: Array, p: Array, ws: Any, out: Array) -> None:
    # A loop for each code: with this many to choose from, one loop would not be vectorised.
    if code == choice.SQUARED:
        _sums_for(choice.SQUARED, parameter, a, p, ws, out)
    elif code == choice.ABSOLUTE:
        _sums_for(choice.ABSOLUTE, parameter, a, p, ws, out)
    elif code == SIGNED:
        _sums_for(SIGNED, parameter, a, p, ws, out)
    elif code == choice.HUBER:
        _sums_for(choice.HUBER, parameter, a, p, ws, out)
    elif code == choice.PINBALL:
        _sums_for(choice.PINBALL, parameter, a, p, ws, out)
    elif code == choice.PERCENTAGE:
        _sums_for(choice.PERCENTAGE, parameter, a, p, ws, out)
    elif code == choice.SQUARED_LOG:
        _sums_for(choice.SQUARED_LOG, parameter, a, p, ws, out)
    elif code == choice.LOGISTIC:
        _sums_for(choice.LOGISTIC, parameter, a, p, ws, out)
    elif code == BRIER:
        _sums_for(BRIER, parameter, a, p, ws, out)
    elif code == MISSED:
        _sums_for(MISSED, parameter, a, p, ws, out)
    else:
        _sums_for(PROBABILITY, parameter, a, p, ws, out)


@kernel()
def total(code: int, parameter: float, actual: Array, predicted: Array, weights: Any) -> float:
    """The weighted sum of one term."""
    size, sums, whole = 8 * BLOCK, np.empty(6), 0.0
    for first in range(0, len(actual), size):
        a, p = actual[first : first + size], predicted[first : first + size]
        _term_sums(code, parameter, a, p, _block_of(weights, first, size), sums)
        whole += sums[0]
    return whole


@kernel()
def series_sums(values: Array) -> Array:
    """The sums of `_sums_for`, of values that are already at hand."""
    zeros, sums, whole = np.zeros(BLOCK), np.empty(6), np.zeros(6)
    for first in range(0, len(values), BLOCK):
        block = values[first : first + BLOCK]
        _signed_sums(zeros[: len(block)], block, sums)
        whole += sums
    return whole


@kernel("reassoc", "contract")
def _signed_sums(a: Array, p: Array, out: Array) -> None:
    _sums_for(SIGNED, 0.0, a, p, None, out)


@kernel()
def largest_size(a: Array, p: Array) -> Any:
    """The largest error. As integers, floats of one sign keep their order, with NaN above all."""
    largest: Any = 0
    for i in range(len(a)):
        largest = max(largest, np.float64(abs(_real(p[i]) - _real(a[i]))).view(np.int64))
    return np.int64(largest).view(np.float64)


@kernel("reassoc")
def own_chances(actual: Array, chances: Array, slack: float) -> Array:
    """Each row's probability of its own class; 0 unless the row holds a class and probabilities."""
    own = np.zeros(len(actual))
    for row in range(len(actual)):
        whole, valid, number = 0.0, True, actual[row]
        for k in range(chances.shape[1]):
            whole += chances[row, k]
            valid &= (chances[row, k] >= 0) & (chances[row, k] <= 1)
        known = 0 <= number < chances.shape[1] and number == int(number)
        if valid and known and abs(whole - 1) <= slack:
            own[row] = chances[row, int(number)]
    return own


@kernel()
def squared_bytes(actual: Array, predicted: Array) -> int:
    """The sum of squared errors of 8-bit values, in 32-bit lanes that a block cannot overflow."""
    whole = 0
    for first in range(0, len(actual), 16 * BLOCK):
        a, p = actual[first : first + 16 * BLOCK], predicted[first : first + 16 * BLOCK]
        part: Any = np.int32(0)
        for i in range(len(a)):
            part = np.int32(part + squared.value(np.int32(a[i]), np.int32(p[i])))
        whole += part
    return whole


@kernel("reassoc", "contract")
def _spread_sums(centre: float, a: Array, p: Array, ws: Any, out: Array) -> None:
    """The sums that `Spread.from_sums` takes, then of w³ and of the negative actual values."""
    w1 = d1 = d2 = e1 = e2 = de = w3 = negative = 0.0
    z00 = z01 = z02 = z03 = z11 = z12 = z13 = z22 = z23 = 0.0
    for i in range(len(a)):
        w, actual = _weight(ws, i), _real(a[i])
        d, e = _difference(actual, centre), _difference(_real(p[i]), actual)
        wd, wdd, wee = w * d, w * d * d, w * e * e
        d1, d2, e1, e2, de = d1 + wd, d2 + wdd, e1 + w * e, e2 + wee, de + wd * e
        z11, z12, z13 = z11 + wee * wee, z12 + wee * wdd, z13 + wee * wd
        z22, z23 = z22 + wdd * wdd, z23 + wdd * wd
        negative += w if actual < 0 else 0.0
        if ws is not None:
            w1, w3 = w1 + w, w3 + w * w * w
            z00, z01, z02, z03 = z00 + w * w, z01 + w * wee, z02 + w * wdd, z03 + w * wd
    if ws is None:
        w1 = w3 = z00 = float(len(a))
        z01, z02, z03 = e2, d2, d1
    sums = (w1, d1, d2, e1, e2, de, z00, z01, z02, z03, z11, z12, z13, z22, z23, z02, w3, negative)
    for i in range(len(sums)):
        out[i] = sums[i]


@in_order
def _difference(first: Any, second: Any) -> Any:
    """Reassociated, a subtraction under a large offset would lose digits."""
    return first - second


@kernel()
def _count_sizes(a: Array, p: Array, ws: Any, base: int, slots: Array, bins: Array) -> Any:
    """Add each error's weight to its bin. Return `scan`'s two maxima, and all bits set."""
    heaviest: Any = 0
    largest = seen = 0
    for i in range(len(a)):
        size = abs(_real(p[i]) - _real(a[i]))
        bits: Any = np.float64(size).view(np.int64)
        seen |= bits
        # Floats of one sign order as their bits do, and an integer maximum vectorises.
        largest = max(largest, bits)
        if ws is not None:
            heaviest = max(heaviest, np.float64(_weight(ws, i) * (size * size)).view(np.int64))
        slot = np.int32(np.uint64(bits) >> np.uint64(SIZE_SHIFT)) - np.int32(base)
        slots[i] = min(max(np.int32(slot), np.int32(1)), np.int32(SIZE_BINS - 1)) if bits else 0
    for i in range(len(a)):
        bins[slots[i]] += _weight(ws, i)
    return largest if ws is None else heaviest, largest, seen


@kernel()
def spread_sums(centre: float, actual: Array, predicted: Array, weights: Any) -> Array:
    """For each block, the sums that `Spread.from_sums` takes, and two more."""
    sums = np.empty((-(-len(actual) // BLOCK), 18))
    for block in range(len(sums)):
        first = block * BLOCK
        a, p = actual[first : first + BLOCK], predicted[first : first + BLOCK]
        _spread_sums(centre, a, p, _block_of(weights, first, BLOCK), sums[block])
    return sums


@kernel()
def regrouped(values: Array, levels: Array, cuts: Array) -> Array:
    """Values in the order of their levels, each of which starts at its cut."""
    places, ordered = cuts.astype(np.uint32), np.empty(len(values))
    for row in range(len(values)):
        level = np.uint32(levels[row])
        ordered[places[level]] = values[row]
        places[level] += 1
    return ordered


@kernel()
def run_sums(
    codes: Array,
    parameters: Array,
    centres: Array,
    cuts: Array,
    actual: Array,
    predicted: Array,
    weights: Any,
) -> tuple[Array, Array]:
    """The first two results of `scan`, for the runs between some cuts, each about its centre."""
    terms, spread = np.empty((len(centres), len(codes), 6)), np.empty((len(centres), 18))
    for run in range(len(centres)):
        first, last = cuts[run], cuts[run + 1]
        a, p, ws = (
            actual[first:last],
            predicted[first:last],
            _block_of(weights, first, last - first),
        )
        _spread_sums(centres[run], a, p, ws, spread[run])
        for k in range(len(codes)):
            _term_sums(codes[k], parameters[k], a, p, ws, terms[run, k])
    return terms, spread


@kernel()
def scan(
    codes: Array,
    parameters: Array,
    centre: float,
    base: int,
    actual: Array,
    predicted: Array,
    weights: Any,
) -> tuple[Array, Array, Array, Array, int]:
    """All that a score needs, reading each block from memory once.

    For each block: its terms' sums, its spread's sums, and integers that order as its largest
    weighted square and its largest error do. Then the weight in each bin of sizes from key `base`
    up (bin 0 is for errors of 0, and the next and last catch any out of range), and the bits that
    any size had set.
    """
    blocks = -(-len(actual) // BLOCK)
    terms, spread = np.empty((blocks, len(codes), 6)), np.empty((blocks, 18))
    largest, bins = np.empty((2, blocks), np.int64), np.zeros(SIZE_BINS)
    slots, seen = np.empty(BLOCK, np.uint32), 0
    for block in range(blocks):
        first = block * BLOCK
        a, p = actual[first : first + BLOCK], predicted[first : first + BLOCK]
        ws = _block_of(weights, first, BLOCK)
        _spread_sums(centre, a, p, ws, spread[block])
        for k in range(len(codes)):
            _term_sums(codes[k], parameters[k], a, p, ws, terms[block, k])
        largest[0, block], largest[1, block], bits = _count_sizes(a, p, ws, base, slots, bins)
        seen |= bits
    return terms, spread, largest, bins, seen
