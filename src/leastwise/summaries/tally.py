"""Sums for each distinct key, in bounded memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from leastwise.data.table import Array

_MAGNITUDE = np.int64(2**63 - 1)


def ordered_keys(values: Array) -> Array:
    """Floats as integers in the same order."""
    bits = np.add(values, 0.0, dtype=np.float64).view(np.int64)
    return _flipped(bits) if bits.min(initial=0) < 0 else bits


def _flipped(bits: Array) -> Array:
    return np.asarray(bits ^ ((bits >> 63) & _MAGNITUDE))


@dataclass(frozen=True)
class Tally:
    """Rising integer keys, and a column of `sums` for each.

    It is exact up to `most` distinct keys. Beyond, the keys lose their `shift` lowest bits, as few
    as will do, so that neighbours share a bin; `binned` says whether any bit was set. The outcome
    does not depend on how the rows were split.
    """

    keys: Array
    sums: Array
    most: int
    shift: int = 0
    binned: bool = False

    @staticmethod
    def of(
        keys: Array, values: Array | Sequence[Array] | None, most: int, shift: int = 0
    ) -> "Tally":
        """From a key for each of one or more rows, and series by rows to sum; None counts rows."""
        binned, keys = _loses_bits(keys, shift), keys >> shift if shift else keys
        first = int(keys.min())
        if int(keys.max()) - first < len(keys):
            bins = keys - first
            counts = np.bincount(bins)
            used = np.flatnonzero(counts)
            dense = [counts] if values is None else [np.bincount(bins, x) for x in values]
            keys, values = used + first, [x.take(used) for x in dense]
        elif values is None:
            keys, values = np.sort(keys), np.ones((1, len(keys)))
        elif (keys[1:] < keys[:-1]).any():
            order = _order(keys)
            keys, values = keys.take(order), [x.take(order) for x in values]
        return _pooled(keys, values, most, shift, binned)

    def merge(self, other: "Tally") -> "Tally":
        shift = max(self.shift, other.shift)
        a, b = (side if side.shift == shift else side.coarsened(shift) for side in (self, other))
        keys = np.concatenate([a.keys, b.keys])
        order = np.argsort(keys, kind="stable")
        sums = [np.concatenate(pair).take(order) for pair in zip(a.sums, b.sums, strict=True)]
        return _pooled(keys.take(order), sums, a.most, shift, a.binned or b.binned)

    def coarsened(self, shift: int) -> "Tally":
        """With at least `shift` bits dropped."""
        more = max(shift - self.shift, 0)
        return _pooled(self.keys, self.sums, self.most, self.shift, self.binned, more)

    def edges(self, bins: slice = slice(None)) -> tuple[Array, Array]:
        """The least and greatest float in each bin, where the keys came from `ordered_keys`."""
        least = self.keys[bins] << self.shift
        greatest = least | (2**self.shift - 1 if self.binned else 0)
        return _flipped(least).view(np.float64), _flipped(greatest).view(np.float64)


def _order(keys: Array) -> Array:
    """`argsort` in a third of the time: NumPy sorts keys whose low bits hold their positions."""
    low = 2 ** len(keys).bit_length() - 1
    order: Array = np.sort(keys & ~low | np.arange(len(keys))) & low
    nearly = keys.take(order)
    return order.take(nearly.argsort(kind="stable")) if (nearly[1:] < nearly[:-1]).any() else order


def _pooled(keys: Array, values: Any, most: int, shift: int, binned: bool, more: int = 0) -> Tally:
    """From keys in order, which may repeat, dropping `more` bits at least."""
    changes = (keys[1:] ^ keys[:-1]).view(np.uint64)
    if len(changes) >= most:
        more = max(more, int(np.partition(changes, -most)[-most]).bit_length())
    new = np.concatenate([[True], changes >= np.uint64(2**more)])
    if not more and new.all():
        return Tally(keys, np.asarray(values, float), most, shift, binned)
    starts = np.flatnonzero(new)
    if 4 * len(starts) < len(keys):
        values = [np.add.reduceat(series, starts) for series in values]
    elif len(starts) < len(keys):
        bins = new.astype(np.intp).cumsum() - 1
        values = [np.bincount(bins, series) for series in values]
    binned = binned or _loses_bits(keys, more)
    return Tally(keys.take(starts) >> more, np.asarray(values, float), most, shift + more, binned)


def _loses_bits(keys: Array, shift: int) -> bool:
    return shift > 0 and bool(np.bitwise_or.reduce(keys) & (2**shift - 1))
