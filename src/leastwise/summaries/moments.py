"""The mean of per-row values, with the moments that its interval needs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from leastwise.data.table import Array
from leastwise.summaries.stack import plain

# Row i of `Moments.sums` is the sum of share^_SHARE_POWERS[i] * deviation^_POWERS[i].
_SHARE_POWERS = np.array([2, 2, 2, 3, 3, 3, 3])
_POWERS = np.array([0, 1, 2, 0, 1, 2, 3])
_TINY = np.finfo(np.float64).tiny


@dataclass(frozen=True)
class Moments:
    """Weighted means of some series over the same rows, and their second and third moments.

    `sums` has a column for each series. It is taken with each row's share of the weight and its
    deviation from the mean in units of `scale`, so that no unit or offset can overflow or cancel.
    It is None where only the means were asked for. Moments may be those of a `Stack`.

    >>> Moments.of(np.array([0.0, 0.0])).merge(Moments.of(np.array([36.0]))).mean
    array([12.])
    """

    rows: int
    weight: float
    mean: Array
    scale: Array | None = None
    sums: Array | None = None

    @staticmethod
    @np.errstate(all="ignore")
    def of(
        series: Array | list[Array], weights: Array | None = None, *, spread: bool = True
    ) -> "Moments":
        """From one series, or from series by rows. Rows of weight 0 do not count."""
        values = np.atleast_2d(np.asarray(series, np.float64))
        if weights is not None and not weights.all():
            values, weights = values[:, weights > 0], weights[weights > 0]
        rows = values.shape[1]
        weight = float(rows if weights is None else weights.sum(dtype=np.float64))
        mean = (values.sum(axis=1) if weights is None else values.dot(weights)) / weight
        if not spread or not rows:
            return Moments(rows, weight, mean)
        shares = None if weights is None else weights / np.float64(weight)
        deviations = np.subtract(values, mean[:, None], values if type(series) is list else None)
        scale = np.ones(len(values))
        sums = _power_sums(deviations, shares)
        if not ((sums[2] > 1e-150) & (sums[2] < 1e150)).all():
            scale = np.maximum(np.abs(deviations).max(axis=1), _TINY)
            sums = _power_sums(deviations / scale[:, None], shares)
        spread_out = np.maximum(np.sqrt(sums[2] / sums[0]), _TINY)
        rescaled = _moved(sums, 1 / spread_out, 0.0)
        return Moments(rows, weight, mean, scale * spread_out, rescaled)

    @staticmethod
    @np.errstate(all="ignore")
    def from_sums(rows: Any, weight: Any, totals: Array, sums: Array) -> tuple["Moments", Any]:
        """From a kernel's sums of w v (`totals`), and of w², w²v, w²v², w³, w³v, w³v² and w³v³.

        Also whether they are sound: they may have lost too many digits to be centred.
        """
        mean = totals / weight
        sums = sums / _raised(weight, _SHARE_POWERS)[:, None]
        scale = np.sqrt(sums[2] / sums[0])
        centred = _moved(sums, 1 / scale, -mean / scale)
        sound = (centred[2] > 1e-4 * centred[0]) & (scale > 1e-60) & np.isfinite(centred[6])
        fit = (sound | ~np.isfinite(mean)).all(axis=0) & (weight > 1e-30) & (weight < 1e30)
        return Moments(rows, weight, mean, scale, centred), fit

    @np.errstate(all="ignore")
    def merge(self, other: "Moments") -> "Moments":
        if self.mean.ndim == 1 and not (self.rows and other.rows):
            return self if self.rows else other
        rows, weight = self.rows + other.rows, self.weight + other.weight
        pooled = (self.mean * self.weight + other.mean * other.weight) / weight
        mean = np.where(self.mean == other.mean, self.mean, pooled)
        if self.scale is None or other.scale is None:
            return Moments(rows, weight, mean)
        gap = np.maximum(np.abs(self.mean - other.mean), _TINY)
        scale = np.maximum(np.maximum(self.scale, other.scale), gap)
        sums = self._within(weight, mean, scale) + other._within(weight, mean, scale)
        return Moments(rows, weight, mean, scale, sums)

    def _within(self, weight: float, mean: Array, scale: Array) -> Array:
        assert self.sums is not None
        moved = _moved(self.sums, self.scale / scale, (self.mean - mean) / scale)
        return np.asarray(moved * _raised(self.weight / weight, _SHARE_POWERS)[:, None])

    @property
    def effective_rows(self) -> Any:
        """How many rows of equal weight would give as precise a mean (Kish's formula)."""
        return 0.0 if self.sums is None else plain(1 / self.sums[0, 0])

    @np.errstate(all="ignore")
    def error_and_skew(self) -> tuple[Array, Array]:
        """The standard error of each mean and the skewness of that mean; NaN below two rows."""
        if self.sums is None:
            return self.mean * np.nan, self.mean * np.nan
        even, second, third = self.sums[0], self.sums[2], self.sums[6]
        known = np.where(self.rows > 1, 1.0, np.nan)
        skew = np.where(second > 1e-200, third / second**1.5, 0.0)
        return known * self.scale * np.sqrt(np.maximum(second, 0) / (1 - even)), known * skew


def _raised(base: Any, powers: Array) -> Array:
    """Each power, of 3 at most, along a new first axis. Multiplying is faster than `**`."""
    return np.array([base**0, base, base * base, base * base * base]).take(powers, 0)


def _power_sums(deviations: Array, shares: Array | None) -> Array:
    sums = np.zeros((7, len(deviations)))
    if shares is None:
        rows = deviations.shape[1]
        sums[0] = sums[3] = rows
        sums[1] = sums[4] = np.einsum("ij->i", deviations)
        squares = deviations * deviations
        sums[2] = sums[5] = np.einsum("ij->i", squares)
        sums[6] = np.einsum("ij,ij->i", squares, deviations)
        return np.asarray(sums / float(rows) ** _SHARE_POWERS[:, None])
    parts, squared_shares = deviations * shares, shares * shares
    squares = parts * parts
    sums[0], sums[1], sums[2] = squared_shares.sum(), parts.dot(shares), squares.sum(axis=1)
    sums[3], sums[4], sums[5] = (
        squared_shares.dot(shares),
        parts.dot(squared_shares),
        squares.dot(shares),
    )
    sums[6] = np.einsum("ij,ij->i", squares, parts)
    return sums


def _moved(sums: Array, factor: Array, shift: Array | float) -> Array:
    """The sums once each deviation d has become factor * d + shift."""
    scaled = np.where(sums == 0, 0.0, sums * _raised(factor, _POWERS))
    a0, a1, a2, b0, b1, b2, b3 = scaled
    second = [a0, a1 + shift * a0, a2 + shift * (2 * a1 + shift * a0)]
    third = [b0, b1 + shift * b0, b2 + shift * (2 * b1 + shift * b0)]
    return np.array([*second, *third, b3 + shift * (3 * b2 + shift * (3 * b1 + shift * b0))])
