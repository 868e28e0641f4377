"""The loss of a multilayer perceptron and its gradient, in float32. Importing this loads Numba."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from leastwise.data.feed import Window
from leastwise.data.table import Array
from leastwise.engine.compiled import kernel
from leastwise.engine.prefetch import prefetch
from leastwise.losses import logistic
from leastwise.solvers import tiles
from leastwise.solvers.activations import LINEAR, RELU, SIGMOID, TANH, tanh
from leastwise.solvers.goal import Goal, of_classes, of_score
from leastwise.solvers.objective import Standing
from leastwise.solvers.stepping import ADAM, GRADIENT, LOSS, Pace, State, aligned_zeros, update
from leastwise.solvers.tiles import LANES, ROWS, multiply

#: The rows that pass through the layers together.
_TILE = 22 * ROWS
#: For each activation, the finish that carries a slope back through it.
_BACK = (tiles.STORE, tiles.THROUGH_RELU, tiles.THROUGH_TANH, tiles.THROUGH_SIGMOID)
#: For each activation, the variance of a starting weight times the number of inputs.
_GAINS = (1.0, 1.0, 1.0, 4.0)


def _stride(count: int) -> int:
    """Room for so many values in whole tiles. Rows 512 bytes apart would share cache sets."""
    room = (count + LANES - 1) // LANES * LANES
    return room + LANES * (room % 128 == 0)


@dataclass(frozen=True, eq=False)
class NetworkObjective:
    """`sizes` counts the units from inputs to scores, and `kinds` gives each layer's activation.

    The inputs are `(row - centre) * inverse`. With no target, they are also what is to be matched.
    The weights are one vector, in which each layer is a padded matrix whose first row is its bias.
    """

    goal: Goal
    centre: Array
    inverse: Array
    sizes: Sequence[int]
    kinds: Sequence[int]
    checkable = False

    @cached_property
    def _layout(self) -> Array:
        """For each layer: its inputs, outputs, activation, stride, start and end."""
        layout, start = [], 0
        for (inputs, outputs), kind in zip(pairwise(self.sizes), self.kinds, strict=True):
            end = start + (inputs + ROWS) // ROWS * ROWS * _stride(outputs)
            layout.append((inputs, outputs, kind, _stride(outputs), start, end))
            start = end
        return np.array(layout)

    def layers(self, vector: Array) -> list[Array]:
        """Views of each layer's part of a vector: its bias, and then a row for each input."""
        return [
            vector[start:end].reshape(-1, stride)[: 1 + inputs, :outputs]
            for inputs, outputs, _, stride, start, end in self._layout
        ]

    def start(self, random: np.random.Generator, penalty: float) -> State:
        """Random weights that keep each layer's variance, and small ones for the scores."""
        state = State.at(*np.zeros((2, self._layout[-1, -1]), np.float32))
        for layer, kind in zip(layers := self.layers(state.weights), self.kinds, strict=True):
            spread = math.sqrt(_GAINS[kind] / max(1, len(layer) - 1))
            layer[:] = random.normal(0, spread, layer.shape)
            layer[0] *= 0.3 * (kind != LINEAR)
        layers[-1] *= 0.3
        for layer in self.layers(state.decay):
            layer[1:] = 2 * penalty
        return state

    def run(self, window: Window, order: Array, state: State, pace: Pace) -> Array:
        layout, stride = self._layout, _stride(LANES + max(self.sizes))
        shape = len(self.sizes), min(_TILE, pace.batch) + ROWS, stride
        units = aligned_zeros(math.prod(shape)).reshape(shape)
        units[:, :, LANES - 1] = 1
        room = max(
            [0, *(outputs * _stride(inputs) for inputs, outputs in pairwise(self.sizes[1:]))]
        )
        work = units, aligned_zeros(len(layout) * room).reshape(len(layout), room)
        sums, scores = np.zeros(4), np.empty(self.sizes[-1])
        fixed = self.goal, self.centre, self.inverse, layout
        _steps(window, order, state, pace, *fixed, *work, scores, sums)
        return sums

    def automatic(self, pace: Pace, now: Standing) -> Pace:
        """Wider layers add up more moves, and smaller batches are noisier: both need less."""
        width, noise = max(64, *self.sizes[:-1]), math.sqrt(min(pace.batch, 512) / 128)
        if pace.method == ADAM:
            return pace._replace(rate=0.01 * math.sqrt(64 / width) * noise)
        rate = 0.2 * math.sqrt(64 / width * (1 - pace.momentum)) * min(1.0, noise**1.5)
        return pace._replace(rate=rate, clip=1 / min(1.0, noise))

    def remaining(self, gradient: Array, now: Standing) -> float:
        return math.nan


@kernel("contract", allocates=False)
def _steps(
    window: Window,
    order: Array,
    state: State,
    pace: Pace,
    goal: Goal,
    centre: Array,
    inverse: Array,
    layout: Array,
    units: Array,
    turned: Array,
    scores: Array,
    sums: Array,
) -> None:
    """`units` holds each layer's values for a tile of rows, after a constant 1 for the bias."""
    columns = window.columns
    for step in range((len(order) + pace.batch - 1) // pace.batch):
        if pace.method < GRADIENT or (step == 0 and pace.method == GRADIENT):
            _turn(state.weights, layout, turned)
        last = min((step + 1) * pace.batch, len(order))
        for first in range(step * pace.batch, last, _TILE):
            rows = order[first : min(first + _TILE, last)]
            for at in range(len(rows)):
                row = rows[at]
                prefetch(columns, order, first + at)
                prefetch(window.target, order, first + at)
                for j in range(len(centre)):
                    units[0, at, LANES + j] = (columns[row, j] - centre[j]) * inverse[j]
            _forward(state.weights, layout, units, len(rows))
            _slopes(window, rows, goal, pace.share, units, scores, sums)
            if pace.method != LOSS:
                _backward(state.gradient, layout, units, turned, len(rows))
        if pace.method < GRADIENT:
            update(state, pace, step)


def _turn(weights: Array, layout: Array, turned: Array) -> None:
    """Transpose each layer but the first, for the way back."""
    for layer in range(1, len(layout)):
        inputs, stride = layout[layer, 0], np.uint64(layout[layer, 3])
        for k in range(layout[layer, 1]):
            source = np.uint64(layout[layer, 4] + layout[layer, 3] + k)
            start = np.uint64(k * _stride(inputs))
            for j in range(np.uint64(inputs)):
                turned[layer, start + j] = weights[source + j * stride]


def _address(array: Array, offset: int) -> int:
    return np.intp(array.ctypes.data) + 4 * offset  # type: ignore[return-value]


def _values(units: Array, layer: int) -> int:
    return _address(units, layer * units.shape[1] * units.shape[2] + LANES)


def _forward(weights: Array, layout: Array, units: Array, rows: int) -> None:
    stride = units.shape[2]
    for layer in range(len(layout)):
        inputs, outputs, kind = layout[layer, 0], layout[layer, 1], layout[layer, 2]
        multiply(
            (_values(units, layer) - 4, stride, np.intp(1)),  # type: ignore[arg-type]
            (_address(weights, layout[layer, 4]), layout[layer, 3]),
            (_values(units, layer + 1), stride),
            (rows, 1 + inputs, outputs),
            tiles.RECTIFY if kind == RELU else tiles.STORE,
        )
        for at in range(rows if kind >= TANH else 0):
            for j in range(outputs):
                value = np.float64(units[layer + 1, at, LANES + j])
                value = logistic.probability(value) if kind == SIGMOID else tanh(value)
                units[layer + 1, at, LANES + j] = value


def _slopes(
    window: Window, rows: Array, goal: Goal, share: float, units: Array, scores: Array, sums: Array
) -> None:
    """Add the rows' losses to `sums`, and replace each score by its share of the batch's slope."""
    _, target, weights = window
    code, parameter, classes, centre, unit = goal
    count, last = len(scores), len(units) - 1
    for at in range(len(rows)):
        row = rows[at]
        weight = weights[row] if len(weights) else 1.0
        loss, mistake, part = 0.0, 0.0, 1.0 if classes else 1.0 / count
        for k in range(count):
            scores[k] = units[last, at, LANES + k]
        if classes > 2:
            loss, mistake = of_classes(code, target[row, 0], scores)
        for k in range(0 if classes > 2 else count):
            if target.shape[1]:
                actual = (target[row, k] - centre[k]) / unit[k]
            else:
                actual = np.float64(units[0, at, LANES + k])
            value, scores[k], mistake = of_score(code, parameter, classes, actual, scores[k])
            loss += value * part
        for k in range(count):
            units[last, at, LANES + k] = scores[k] * (weight * share * part)
        sums[0] += weight
        sums[1] += weight * loss
        sums[3] += weight * mistake


def _backward(gradient: Array, layout: Array, units: Array, turned: Array, rows: int) -> None:
    """Add to the gradient. Each layer's values give way to the slopes at its inputs."""
    stride, one = units.shape[2], np.intp(1)
    for layer in range(len(layout) - 1, -1, -1):
        inputs, outputs = layout[layer, 0], layout[layer, 1]
        multiply(
            (_values(units, layer) - 4, one, stride),  # type: ignore[arg-type]
            (_values(units, layer + 1), stride),
            (_address(gradient, layout[layer, 4]), layout[layer, 3]),
            (1 + inputs, rows, outputs),
            np.intp(tiles.ADD),  # type: ignore[arg-type]
        )
        if layer:
            multiply(
                (_values(units, layer + 1), stride, one),  # type: ignore[arg-type]
                (_address(turned, layer * turned.shape[1]), _stride(inputs)),
                (_values(units, layer), stride),
                (rows, outputs, inputs),
                _BACK[layout[layer - 1, 2]],
            )
