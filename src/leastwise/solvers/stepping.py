"""One step of plain descent, momentum or Adam, for linear models and networks alike."""

from typing import Any, NamedTuple

import numpy as np

from leastwise.data.table import Array
from leastwise.engine.compiled import kernel

#: The methods, in the order of `descent.METHODS`, and two ways to pass over rows without a step.
PLAIN, MOMENTUM, ADAM, GRADIENT, LOSS = range(5)
_ADAM_MEMORY = 0.999


class Pace(NamedTuple):
    """How to step through some rows.

    `share` turns a row's weight into its share of a batch. The rate starts at `rate`, and falls by
    `fall` in each step. `taken` counts earlier steps. Two safeguards are off at 0: a row's pull is
    cut where a plain step at the rate `guard` would overshoot its own target, and a gradient longer
    than `clip` is shortened to that.
    """

    method: int
    batch: int
    share: float
    rate: float = 0.0
    fall: float = 0.0
    taken: int = 0
    momentum: float = 0.0
    epsilon: float = 1e-8
    guard: float = 0.0
    clip: float = 0.0


def aligned_zeros(count: int, dtype: Any = np.float32) -> Array:
    """Zeros on cache lines of their own: no vector straddles two, and no thread shares one."""
    spare = np.zeros(count + 32, dtype)
    start = -spare.ctypes.data % 64 // spare.itemsize
    return spare[start : start + count]


class State(NamedTuple):
    """Vectors of one length and dtype. `decay * weights` is the gradient of the penalty."""

    weights: Array
    gradient: Array
    decay: Array
    velocity: Array
    square: Array

    @staticmethod
    def at(weights: Array, decay: Array) -> "State":
        state = State(*(aligned_zeros(len(weights), weights.dtype) for _ in State._fields))
        state.weights[:], state.decay[:] = weights, decay
        return state

    def apart(self) -> "State":
        """The same weights, with a gradient of their own for one thread to add to."""
        return self._replace(gradient=aligned_zeros(len(self.gradient), self.gradient.dtype))


def _flushed(value: float, least: float) -> float:
    # What decays without end would become subnormal, which many processors handle very slowly.
    return value - value if abs(value) < least else value


@kernel("contract", "reassoc", allocates=False)
def update(state: State, pace: Pace, step: int) -> None:
    """Take one of a pace's steps along the gradient, and clear the gradient."""
    weights, gradient, decay, velocity, square = state
    real = weights.dtype.type
    rate, epsilon, fresh = pace.rate - step * pace.fall, pace.epsilon, 1.0
    kept, least = real(pace.momentum), real(1e-18)
    if pace.method == ADAM:
        count = pace.taken + step + 1.0
        warmed = np.sqrt(1 - _ADAM_MEMORY**count)
        rate, epsilon = rate * warmed / (1 - pace.momentum**count), epsilon * warmed
        fresh = 1 - pace.momentum
    stride, floor, new = real(rate), real(epsilon), real(fresh)
    adaptive, length = pace.method == ADAM, real(0)
    for at in range(len(weights) if pace.clip else 0):
        length += gradient[at] * gradient[at]
    cut = real(pace.clip / np.sqrt(length) if length > pace.clip**2 else 1.0)
    for at in range(len(weights)):
        slope = _flushed(cut * gradient[at] + decay[at] * weights[at], least)
        gradient[at] = 0
        move = velocity[at] = _flushed(kept * velocity[at] + new * slope, least)
        if adaptive:
            square[at] += real(1 - _ADAM_MEMORY) * (slope * slope + least - square[at])
            move /= np.sqrt(square[at]) + floor
        weights[at] -= stride * move
