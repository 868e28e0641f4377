"""What the loop over epochs asks of a model, and how it measures one without stepping."""

from typing import NamedTuple, Protocol

import numpy as np

from leastwise.data.feed import Window
from leastwise.data.table import Array
from leastwise.solvers.goal import Goal
from leastwise.solvers.stepping import Pace, State

#: Multiplications in one call of a kernel, between which Ctrl-C can act.
CALL = 2**28


class Means(NamedTuple):
    """Weighted means over rows: of the loss, its squared slope, and mistaken classes."""

    loss: float
    slope_square: float
    error_rate: float

    @staticmethod
    def of(sums: Array) -> "Means":
        weight, *totals = sums.tolist()
        return Means(*(total / weight for total in totals))


class Standing(NamedTuple):
    """A run before an epoch: its cycle's steps, the share of those taken, and how it is doing."""

    steps: int
    elapsed: float
    first: Means
    latest: Means
    sample: Window
    weights: Array


class Objective(Protocol):
    """A model's loss as a function of its weights. It holds no rows, and may be pickled."""

    @property
    def goal(self) -> Goal: ...

    @property
    def checkable(self) -> bool:
        """Whether `remaining` can tell how far the minimum is."""
        ...

    def run(self, window: Window, order: Array, state: State, pace: Pace) -> Array:
        """Step through some rows. Returns their weight, then the weighted sums of `Means`."""
        ...

    def automatic(self, pace: Pace, now: Standing) -> Pace:
        """A pace with a rate, and its safeguards, that suits the run as it stands."""
        ...

    def remaining(self, gradient: Array, now: Standing) -> float:
        """About what share of the loss the best weights would remove."""
        ...


def measured(objective: Objective, state: State, pace: Pace, window: Window) -> tuple[Array, Array]:
    """The sums of `run` over a whole window, and its share of the gradient."""
    return on_shard(objective, state, pace, window, np.arange(len(window.columns)))


def on_shard(
    objective: Objective, state: State, pace: Pace, window: Window, order: Array
) -> tuple[Array, Array]:
    """The same for the rows in `order`, on a gradient of their own."""
    own, most = state.apart(), max(1, CALL // len(state.weights))
    calls = range(0, len(order), most)
    sums = sum(objective.run(window, order[at : at + most], own, pace) for at in calls)
    return np.asarray(sums), own.gradient
