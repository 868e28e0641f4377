"""Sums for each distinct key, in bounded memory."""

from dataclasses import dataclass

import numpy as np

from leastwise.data.table import Array

_MAGNITUDE = np.int64(2**63 - 1)


def ordered_keys(values: Array) -> Array:
    """Floats as integers in the same order."""
    return _flipped(np.add(values, 0.0, dtype=np.float64).view(np.int64))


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
    def of(keys: Array, values: Array, most: int, shift: int = 0) -> "Tally":
        """From a key for each of one or more rows, and series by rows to be summed."""
        binned, keys = _loses_bits(keys, shift), keys >> shift
        first = int(keys.min())
        if int(keys.max()) - first < len(keys):
            bins = keys - first
            used = np.flatnonzero(np.bincount(bins))
            sums = np.array([np.bincount(bins, series)[used] for series in values])
            return Tally(used + first, sums, most, shift, binned).coarsened(shift)
        order = np.argsort(keys)
        return Tally(keys[order], values.take(order, axis=1), most, shift, binned).coarsened(shift)

    def merge(self, other: "Tally") -> "Tally":
        shift = max(self.shift, other.shift)
        a, b = (side if side.shift == shift else side.coarsened(shift) for side in (self, other))
        keys = np.concatenate([a.keys, b.keys])
        order = np.argsort(keys, kind="stable")
        sums = np.concatenate([a.sums, b.sums], axis=1).take(order, axis=1)
        return Tally(keys[order], sums, a.most, shift, a.binned or b.binned).coarsened(shift)

    def coarsened(self, shift: int) -> "Tally":
        """With each key once, and at least `shift` bits dropped."""
        more = max(shift - self.shift, 0)
        changes = (self.keys[1:] ^ self.keys[:-1]).view(np.uint64)
        if len(changes) >= self.most:
            more = max(more, int(np.partition(changes, -self.most)[-self.most]).bit_length())
        bins = np.zeros(len(self.keys), np.intp)
        np.cumsum(changes >> np.uint64(more) != 0, out=bins[1:])
        keys = np.empty(bins[-1] + 1, np.int64)
        keys[bins] = self.keys >> more
        sums = np.array([np.bincount(bins, series) for series in self.sums])
        binned = self.binned or _loses_bits(self.keys, more)
        return Tally(keys, sums, self.most, self.shift + more, binned)

    def edges(self) -> tuple[Array, Array]:
        """The least and greatest float in each bin, where the keys came from `ordered_keys`."""
        least = self.keys << self.shift
        greatest = least | (2**self.shift - 1 if self.binned else 0)
        return _flipped(least).view(np.float64), _flipped(greatest).view(np.float64)


def _loses_bits(keys: Array, shift: int) -> bool:
    return shift > 0 and bool(np.bitwise_or.reduce(keys) & (2**shift - 1))
