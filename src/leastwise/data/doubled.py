"""Double-double arithmetic: a number is the sum of two floats, and carries about 104 bits."""

from typing import Any, NamedTuple

import numpy as np

_SPLITTER = 2.0**27 + 1


class Doubled(NamedTuple):
    """Floats or arrays `high + low`, where `high` is the nearest float to the sum."""

    high: Any
    low: Any

    def at(self, index: Any) -> "Doubled":
        return Doubled(self.high[index], self.low[index])

    def put(self, index: Any, value: "Doubled") -> None:
        self.high[index], self.low[index] = value

    def merge(self, other: "Doubled") -> "Doubled":
        return add(self, other)


def exactly(values: Any) -> Doubled:
    high = np.asarray(values, float)
    return Doubled(high, np.zeros_like(high))


def two_sum(a: Any, b: Any) -> Doubled:
    """The sum of two floats, with its rounding error (Knuth)."""
    total = a + b
    from_b = total - a
    return Doubled(total, (a - (total - from_b)) + (b - from_b))


def _normalised(high: Any, low: Any) -> Doubled:
    total = high + low
    return Doubled(total, low - (total - high))


def _halves(a: Any) -> tuple[Any, Any]:
    spread = _SPLITTER * a
    top = spread - (spread - a)
    return top, a - top


def add(a: Doubled, b: Doubled) -> Doubled:
    total, error = two_sum(a.high, b.high)
    return _normalised(total, error + (a.low + b.low))


def subtract(a: Doubled, b: Doubled) -> Doubled:
    return add(a, Doubled(-b.high, -b.low))


def multiply(a: Doubled, b: Doubled) -> Doubled:
    """The product. Halves of 26 bits multiply without error (Dekker)."""
    product = a.high * b.high
    (a1, a2), (b1, b2) = _halves(a.high), _halves(b.high)
    error = ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2
    return _normalised(product, error + (a.high * b.low + a.low * b.high))


def reciprocal_root(a: Doubled) -> Doubled:
    """1 / sqrt(a), by one step of Newton's method from the float."""
    guess = Doubled(a.high**-0.5, 0.0)
    shortfall = subtract(Doubled(1.0, 0.0), multiply(a, multiply(guess, guess))).high
    return _normalised(guess.high, guess.high * shortfall * (0.5 + 0.375 * shortfall))


class Sliced(NamedTuple):
    """A matrix cut into three slices so short that BLAS multiplies them without rounding.

    `rests[i]` is what remains after slice `i`. This is Ozaki's scheme.
    """

    slices: list[Any]
    rests: list[Any]


def sliced(matrix: Doubled) -> Sliced:
    """Cut each column on a grid set by its largest entry and by the number of rows."""
    bits = (52 - len(matrix.high).bit_length()) // 2
    _, exponents = np.frexp(np.abs(matrix.high).max(axis=0, initial=0))
    rest, low = matrix
    slices, rests = [], []
    for depth in (1, 2, 3):
        # Adding this constant pushes the bits below the grid out of the float.
        rounder = np.ldexp(1.5, exponents + 52 - depth * bits)
        if depth == 3:
            rest, low = two_sum(rest, low)
        slices.append((rest + rounder) - rounder)
        rest = rest - slices[-1]
        rests.append(rest + low)
    return Sliced(slices, rests)


def cross(a: Sliced, b: Sliced) -> Doubled:
    """`a.T @ b`, to about 2^-104 of the two columns' largest entries times the rows."""

    def both(left: Any, right: Any) -> Any:
        product = left.T @ right
        return product.toarray() if hasattr(product, "toarray") else product

    def pair(first: int, second: Any, mirrored: Any) -> Any:
        product = both(a.slices[first], second)
        return product + (product.T if a is b else both(mirrored, b.slices[first]))

    exact = [
        pair(0, b.slices[1], a.slices[1]),
        pair(0, b.slices[2], a.slices[2]),
        both(a.slices[1], b.slices[1]),
    ]
    low = pair(0, b.rests[2], a.rests[2]) + pair(1, b.rests[1], a.rests[1])
    low += both(a.rests[1], b.rests[1])
    high = both(a.slices[0], b.slices[0])
    for product in exact:
        high, error = two_sum(high, product)
        low += error
    return two_sum(high, low)


def dot(a: Doubled, b: Doubled) -> Doubled:
    """`a.T @ b`."""
    return cross(sliced(a), sliced(b))
