"""What a network and an autoencoder share: their settings, their training and their layers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from leastwise.data.dataset import Dataset
from leastwise.data.design import Design
from leastwise.data.encoding import encode
from leastwise.data.feed import Feed
from leastwise.data.scaling import Scaling, scaling
from leastwise.data.selection import tiles
from leastwise.data.table import Array, Block
from leastwise.engine.threads import map_in_order
from leastwise.errors import LeastwiseError, real_number, unknown, whole_number
from leastwise.models.base import Model
from leastwise.models.stopping import require_descent, split
from leastwise.solvers.activations import ACTIVATIONS, activated
from leastwise.solvers.descent import Descent
from leastwise.solvers.epochs import Run
from leastwise.solvers.goal import Goal

#: Training holds about ten float32 copies of the weights: 2 GB at this many.
MAX_WEIGHTS = 50_000_000
MAX_LAYERS, MAX_UNITS = 64, 16_384
_STREAM = 3000
_ALIASES = {"identity": "linear", "logistic": "sigmoid"}


@dataclass(frozen=True, eq=False)
class Layers:
    """Each layer turns x into `activation(x @ weights + bias)`."""

    weights: tuple[Array, ...]
    biases: tuple[Array, ...]
    activations: tuple[str, ...]

    def apply(self, values: Array, layers: slice = slice(None)) -> Array:
        each = zip(self.weights[layers], self.biases[layers], self.activations[layers], strict=True)
        for weights, bias, activation in each:
            values = np.dot(values, weights)
            values += bias
            values = activated(activation, values)
        return values


@dataclass(frozen=True, eq=False)
class Standardised:
    """Layers that take a design's columns as `(columns - centre) / scale`."""

    design: Design
    centre: Array
    scale: Array
    layers: Layers

    def inputs(self, block: Block) -> Array:
        values: Array = encode(self.design, block) - self.centre
        values /= self.scale
        return values

    def in_tiles(self, block: Block, of_inputs: Any) -> Array:
        """A function of the inputs, on few enough rows at a time to stay in the cache."""
        widest = max(max(weights.shape) for weights in self.layers.weights)
        each = [tile for _, tile in tiles(block, max(64, 2**17 // widest))] or [block]
        return np.concatenate([*map_in_order(lambda tile: of_inputs(self.inputs(tile)), each)])


@dataclass(frozen=True)
class Layered(Model):
    """The settings of any multilayer perceptron."""

    hidden: Sequence[int] = (64, 64)
    activation: str = "relu"
    penalty: float = 0.0
    restarts: int = 1
    solver: Descent = Descent(epochs=None, patience=30)  # noqa: RUF009

    def __post_init__(self) -> None:
        listed = isinstance(self.hidden, Iterable) and not isinstance(self.hidden, str)
        hidden: Any = tuple(self.hidden) if listed else (self.hidden,)
        for size in hidden:
            whole_number("Each hidden layer's size", size, 1, MAX_UNITS)
        whole_number("The number of hidden layers", len(hidden), 0, MAX_LAYERS)
        object.__setattr__(self, "hidden", tuple(map(int, hidden)))
        activation = str(self.activation).lower()
        object.__setattr__(self, "activation", _ALIASES.get(activation, activation))
        if self.activation not in ACTIVATIONS:
            raise unknown("activation", activation, ACTIVATIONS)
        real_number("penalty", self.penalty, zero=True)
        whole_number("restarts", self.restarts, 1, 1000)
        if self.solver is None:
            object.__setattr__(self, "solver", type(self).solver)
        require_descent(self.solver)

    def check(self, data: Dataset) -> None:
        super().check(data)
        if not data.design.width:
            raise LeastwiseError(f"The {self.name} model needs a column, and none is left.")

    def _fed(self, data: Dataset) -> tuple[tuple[Feed, Feed | None], Scaling]:
        """The rows to step on and any to validate on, and the scales of the first."""
        (rest, held), in_order = split(data, self.solver), self.solver.batch is not None
        feeds = Feed(rest, in_order=in_order), Feed(held, in_order=in_order) if held else None
        return feeds, scaling(rest)

    def _descend(
        self,
        feeds: tuple[Feed, Feed | None],
        scales: Scaling,
        goal: Goal,
        sizes: Sequence[int],
        activations: Sequence[str],
        penalties: Sequence[float | Array] = (),
    ) -> tuple[Layers, Run, tuple[float, ...]]:
        """The best of the restarts, and where there are several, the loss of each.

        Any `penalties` stand in for the model's own, layer by layer.
        """
        from leastwise.solvers.backpropagation import NetworkObjective

        if (count := sum((1 + a) * b for a, b in pairwise(sizes))) > MAX_WEIGHTS:
            raise LeastwiseError(
                f"This network has {count:,} weights, and the limit is {MAX_WEIGHTS:,}. Make "
                "--hidden smaller, or use fewer columns."
            )
        kinds = [ACTIVATIONS.index(name) for name in activations]
        objective = NetworkObjective(goal, scales.centre.copy(), 1 / scales.scale, sizes, kinds)
        feed, held = feeds

        def attempt(number: int) -> tuple[float, Run]:
            random = np.random.default_rng([feed.data.problem.seed, _STREAM, number])
            state = objective.start(random, self.penalty)
            for layer, penalty in zip(objective.layers(state.decay), penalties, strict=False):
                layer[1:] = 2 * penalty
            run = Run(self.solver, objective, state, feed, scales.weight, held).descend(number)
            return run.final_loss() * goal.loss_unit if self.restarts > 1 else 0.0, run

        losses: list[float] = []
        for loss, run in map_in_order(attempt, range(self.restarts)):
            if not losses or loss < min(losses):
                best = run
            losses.append(loss)
        found = [layer.astype(float) for layer in objective.layers(best.state.weights)]
        weights, biases = tuple(x[1:].copy() for x in found), tuple(x[0].copy() for x in found)
        return Layers(weights, biases, tuple(activations)), best, tuple(losses * (len(losses) > 1))
