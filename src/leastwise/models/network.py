"""The multilayer perceptron."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from leastwise.data.dataset import Dataset
from leastwise.data.scaling import common
from leastwise.data.table import Array, Block
from leastwise.models.base import Either
from leastwise.models.fitted import Fit
from leastwise.models.layered import Layered, Standardised
from leastwise.models.scores import chances_of, require_classes
from leastwise.models.stopping import remarks, without_rows
from leastwise.solvers.epochs import Run
from leastwise.solvers.goal import check_parameters, goal_of, is_quantile, loss_name
from leastwise.validation.protocol import Predictor


@dataclass(frozen=True, eq=False)
class Propagated(Standardised):
    """The last layer gives each class's score, or each target less its centre, in its `unit`."""

    target_centre: Array
    unit: Array

    def predict(self, block: Block) -> Array:
        scores = self.in_tiles(block, self.layers.apply)
        if self.design.classes:
            return chances_of(scores, np.zeros(len(self.design.classes)))
        values: Array = scores * self.unit + self.target_centre
        return values[:, 0] if len(self.unit) == 1 else values


@dataclass(frozen=True)
class Network(Layered, Either):
    """A multilayer perceptron, for one or more numbers or for classes, trained by backpropagation.

    Each of the `hidden` layers gives `activation(x @ W + b)`: relu, tanh, sigmoid or linear.
    It minimises the mean `loss` on standardised targets plus `penalty * sum(W²)`, which is weight
    decay. Without `scale`, the loss and W are those of the columns and targets in their own units.
    Of several `restarts` from other random weights, the one with the least loss is kept.
    `kind="classes"` is for numbered classes.

    >>> import leastwise as lw
    >>> either = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> lw.fit(either, [0, 1, 1, 0], model=lw.Network(hidden=(8,), restarts=3)).error_rate
    0.0
    """

    name = "network"
    several_targets = True

    loss: str | None = field(default=None, kw_only=True)
    quantile: float = field(default=0.5, kw_only=True)
    delta: float | None = field(default=None, kw_only=True)
    scale: bool = field(default=True, kw_only=True)

    @property
    def fits_quantile(self) -> bool:
        return is_quantile(self.loss)

    def check(self, data: Dataset) -> None:
        super().check(data)
        require_classes(data)
        check_parameters(loss_name(self.loss, data.design), self.quantile, self.delta)

    def _trained(self, data: Dataset) -> tuple[Propagated, Run, tuple[float, ...]]:
        (rows, scales), design = self._fed(data), data.design
        if not self.scale and not design.classes:
            scales = scales._replace(target_scale=common(scales.target_scale))
        goal = goal_of(loss_name(self.loss, design), rows[0], scales, self.quantile, self.delta)
        penalties: list[float | Array] = []
        if not self.scale:
            # Descent still moves in standardised units, to which the penalty is converted.
            each = [self.penalty / goal.loss_unit_of_each] * (len(self.hidden) + 1)
            each[-1] *= goal.unit[0] ** 2
            scales, first = scales.under_raw(each[0])
            penalties = [first[:, None], *each[1:]]
        sizes = design.width, *self.hidden, goal.scores
        activations = *[self.activation] * len(self.hidden), "linear"
        layers, run, losses = self._descend(rows, scales, goal, sizes, activations, penalties)
        predictor = Propagated(design, scales.centre, scales.scale, layers, goal.centre, goal.unit)
        return predictor, run, losses

    def train(self, data: Dataset) -> Predictor:
        return self._trained(data)[0]

    def fit(self, data: Dataset) -> Fit:
        predictor, run, losses = self._trained(data)
        history = run.history(loss_name(self.loss, data.design))
        notes = list(remarks(data, history, self.solver))
        if len(data.design.targets) > 1:
            notes.append("The history's losses are those of the standardised targets.")
        details: dict[str, Any] = {"history": history} | ({"restarts": losses} if losses else {})
        kept = without_rows(self)
        return self.report(data, predictor, details=details, notes=notes, specification=kept)
