"""How the actual values spread, and how the errors move with them: what R² and SNR need."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from leastwise.data.table import Array
from leastwise.summaries import stack

_TINY = 1e-300


@dataclass(frozen=True)
class Spread:
    """Weighted means, with an entry for each output. An error is predicted minus actual.

    The mean of the actual values is `centre + drift`: one float could not hold it closely enough
    under a large offset. With d = (actual - centre) / scale and e = error / scale, `products` sums
    share² z zᵀ over rows, for z = (1, mean e², mean d², each d). Intervals need it.
    A spread may be that of a `Stack`.
    """

    weight: float
    centre: Array
    drift: Array
    variance: Array
    error: Array
    squared_error: Array
    covariance: Array
    products: Array | None = None

    @staticmethod
    @np.errstate(all="ignore")
    def of(
        origin: Array, actual: Array, errors: Array, weights: Array | None, products: bool = True
    ) -> "Spread":
        """From outputs by rows. `actual` has had `origin`, one of its rows, subtracted."""
        rows = actual.shape[1]
        weight = float(rows if weights is None else weights.sum())

        def mean(values: Array) -> Array:
            return np.asarray(
                (values.sum(axis=1) if weights is None else values.dot(weights)) / weight
            )

        middle = mean(actual)
        centre = origin + middle
        drift, centred, squares = middle - (centre - origin), actual - middle[:, None], errors**2
        variance, covariance = mean(centred * centred), mean(centred * errors)
        plain = Spread(weight, centre, drift, variance, mean(errors), mean(squares), covariance)
        if not products:
            return plain
        z = np.empty((3 + len(actual), rows))
        z[0], z[3:] = 1, (centred + drift[:, None]) / plain.scale
        z[1], z[2] = _pooled(squares) / plain.scale / plain.scale, _pooled(z[3:] ** 2)
        z *= 1 / rows if weights is None else weights / weight
        return replace(plain, products=z.dot(z.T))

    @staticmethod
    @np.errstate(all="ignore")
    def from_sums(centre: Any, sums: Array) -> tuple["Spread", Any]:
        """From a kernel's sums for one output, and whether they have kept enough digits.

        They are of w times (1, d, d², e, e², d e), then the upper triangle of w² z zᵀ, unscaled.
        """
        weight, first, second = sums[0], sums[1:6] / sums[0], sums[6:] / sums[0] ** 2
        drift, squares, error, squared_error, mixed = first[:, None]
        variance = squares - drift**2
        sizes = np.array([variance[0], squared_error[0] + (squared_error[0] == 0), weight])
        sound = ((sizes > 1e-50) & (sizes < 1e50)).all(axis=0) & (squares[0] < 8 * variance[0])
        figures = (drift, variance, error, squared_error, mixed - drift * error)
        plain = Spread(stack.plain(weight), np.array([centre]), *figures)
        units = np.array([plain.scale**power for power in (0, 2, 2, 1)])
        square = second[[[0, 1, 2, 3], [1, 4, 5, 6], [2, 5, 7, 8], [3, 6, 8, 9]]]
        return replace(plain, products=square / (units[:, None] * units)), sound

    @property
    def mse(self) -> Any:
        return _pooled(self.squared_error)

    @cached_property
    def scale(self) -> Any:
        return np.maximum(np.sqrt(_pooled(self.variance + self.squared_error)), _TINY)

    @np.errstate(all="ignore")
    def merge(self, other: "Spread") -> "Spread":
        weight = self.weight + other.weight
        own, share = self.weight / weight, other.weight / weight
        gap = (other.centre - self.centre) + (other.drift - self.drift)
        centre = self.centre + (self.drift + share * gap)
        step = other.error - self.error
        plain = Spread(
            weight,
            centre,
            (self.centre - centre) + (self.drift + share * gap),
            own * self.variance + share * other.variance + own * share * gap * gap,
            self.error + share * step,
            own * self.squared_error + share * other.squared_error,
            own * self.covariance + share * other.covariance + own * share * gap * step,
        )
        if self.products is None:
            return plain
        products = own**2 * self._products_for(plain) + share**2 * other._products_for(plain)
        return replace(plain, products=products)

    def _products_for(self, whole: "Spread") -> Array:
        """The products about another centre and scale, which map z linearly."""
        factor, shift = self.scale / whole.scale, (self.centre - whole.centre) / whole.scale
        assert self.products is not None
        mapping, diagonal = np.zeros(self.products.shape), np.arange(len(self.products))
        mapping[diagonal, diagonal] = [factor**0, factor**2, factor**2, *[factor] * len(shift)]
        mapping[2, 0], mapping[3:, 0] = _pooled(shift**2), shift
        mapping[2, 3:] = 2 * factor * shift / len(shift)
        # Transposing puts a stack's axis first, where `@` takes it.
        return np.asarray(mapping.T.mT @ self.products.T @ mapping.T).T

    def power(self, centred: bool) -> Any:
        """The mean square of the actual values, about their means or about 0."""
        mean = 0.0 if centred else self.centre + self.drift
        return stack.plain(_pooled(self.variance + mean * mean))

    @np.errstate(all="ignore")
    def ratio_error(self, centred: bool) -> Any:
        """The relative standard error of MSE / `power`, for independent rows (the delta method)."""
        assert self.products is not None
        about = (self.drift if centred else -self.centre) / self.scale
        mse, power = np.array([self.mse, self.power(centred)]) / self.scale**2
        slopes = np.array([_pooled(about**2), -power / mse, power**0, *(-2 * about / len(about))])
        slopes /= power
        variance = np.einsum("i...,ij...,j...->...", slopes, self.products, slopes)
        return np.sqrt(np.maximum(variance / (1 - self.products[0, 0]), 0))


def _pooled(by_output: Array) -> Any:
    return by_output[0] if len(by_output) == 1 else by_output.mean(axis=0)
