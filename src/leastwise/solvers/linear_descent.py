"""The loss of a linear model, its steps, and the rate that suits them."""

import math
from dataclasses import dataclass

import numpy as np

from leastwise.data.feed import Window
from leastwise.data.table import Array
from leastwise.engine.compiled import kernel
from leastwise.losses import choice
from leastwise.solvers.epochs import Means, Plan
from leastwise.solvers.goal import Goal, of_classes, of_score
from leastwise.solvers.prefetch import prefetch
from leastwise.solvers.stepping import ADAM, GRADIENT, LOSS, PLAIN, Pace, State, update

#: Over a cycle, the rates need add up to no more than this over the least curvature. Any more only
#: adds noise to the answer.
_REACH = 150.0


@dataclass(frozen=True, eq=False)
class LinearObjective:
    """Scores are `offset + weights @ [(row - centre) * inverse, constant]`, for each score in turn.

    `constant` is 1, or 0 for no intercept. `largest` and `smallest` bound the eigenvalues of the
    inputs' correlations, and `whitener` (as in `Conditioning`) removes them.
    """

    goal: Goal
    centre: Array
    inverse: Array
    constant: float
    offset: float
    rows: int
    largest: float
    smallest: float
    stiffest_decay: float
    whitener: Array | None

    @property
    def checkable(self) -> bool:
        return self.whitener is not None

    def run(self, window: Window, order: Array, state: State, pace: Pace) -> Array:
        fixed = self.centre, self.inverse, self.constant, self.offset
        return _steps(window, order, state, pace, self.goal, *fixed)

    def automatic(self, plan: Plan) -> tuple[float, float, float]:
        """The largest rate that is stable for such batches, or less where there are many steps."""
        curvature = self._curvature(plan.latest, plan.first)
        noise = len(self.inverse) / plan.batch * (plan.batch < self.rows)
        rate = 1 / (curvature * (self.largest + noise) + self.stiffest_decay)
        if self.smallest and noise:
            rate = min(rate, _REACH / (curvature * self.smallest * plan.steps))
        guard = rate * curvature
        if plan.method != ADAM:
            return rate * (1 - plan.momentum * bool(noise)), 0.0, guard
        # With this epsilon, Adam's step shrinks with the gradient, and so stays stable.
        epsilon = math.sqrt((plan.first.slope_square or 1.0) / min(plan.batch, 4))
        return rate * epsilon, epsilon, guard

    def remaining(self, gradient: Array, means: Means, first: Means) -> float:
        """Newton's estimate of the fall, g' g / (2 curvature), in whitened coordinates."""
        assert self.whitener is not None
        slopes = gradient.reshape(self.goal.scores, -1)
        square = np.sum((slopes[:, :-1] @ self.whitener) ** 2) + np.sum(slopes[:, -1] ** 2)
        fall = min(means.loss, float(square) / (2 * self._curvature(means, first)))
        share = fall / (means.loss + 1e-6 * first.loss or 1.0)
        # At a kinked loss's minimum, as many rows as weights sit on the kink, with any slope.
        kinked = self.goal.code in (choice.ABSOLUTE, choice.PINBALL)
        return max(0.0, share - kinked * min(0.01, 2 * (len(gradient) / self.rows) ** 2))

    def _curvature(self, means: Means, first: Means) -> float:
        """That of the parabola with the loss's mean value and mean squared slope.

        It is exact for the squared loss, and gives the others a rate in proportion to the errors.
        """
        if not (means.loss and means.slope_square):
            return 2.0
        curvature = means.slope_square / (2 * means.loss)
        if self.goal.classes and means is not first:
            return max(curvature, self._curvature(first, first) / 30)
        return curvature


@kernel("reassoc", "contract")
def _steps(
    window: Window,
    order: Array,
    state: State,
    pace: Pace,
    goal: Goal,
    centre: Array,
    inverse: Array,
    constant: float,
    offset: float,
) -> Array:
    columns, target, row_weights = window
    weights, gradient, decay = state.weights, state.gradient, state.decay
    width = len(centre)
    size = np.uint64(width + 1)
    count = len(weights) // (width + 1)
    inputs, scores = np.empty(width + 1), np.empty(count)
    inputs[width] = constant
    code, parameter, classes = goal.code, goal.parameter, goal.classes
    target_centre, target_inverse = goal.centre[0], 1 / goal.unit[0]
    at_once = pace.method == PLAIN and pace.batch == 1
    total, losses, squares, mistakes, step, waiting = 0.0, 0.0, 0.0, 0.0, 0, 0
    for position in range(len(order)):
        row = order[position]
        prefetch(columns, order, position)
        prefetch(target, order, position)
        norm, raw = constant, offset + constant * weights[width]
        for j in range(width):
            value = inputs[j] = (columns[row, j] - centre[j]) * inverse[j]
            norm += value * value
            raw += value * weights[j]
        actual = (target[row, 0] - target_centre) * target_inverse
        if count == 1:
            loss, slope, mistake = of_score(code, parameter, classes, actual, raw)
            scores[0] = slope
        else:
            for k in range(count):
                start, raw = np.uint64(k) * size, 0.0
                for i in range(size):
                    raw += inputs[i] * weights[start + i]
                scores[k] = raw
            loss, mistake = of_classes(code, actual, scores)
        weight = row_weights[row] if len(row_weights) else 1.0
        total, losses, mistakes = (
            total + weight,
            losses + weight * loss,
            mistakes + weight * mistake,
        )
        share = weight * pace.share
        if pace.guard * share * norm > 1:
            share = 1 / (pace.guard * norm)
        rate = pace.rate - step * pace.fall
        for k in range(count):
            start, slope = np.uint64(k) * size, scores[k] * share
            squares += weight * scores[k] * scores[k]
            if at_once:
                for i in range(size):
                    at = start + i
                    weights[at] -= rate * (slope * inputs[i] + decay[at] * weights[at])
            elif pace.method != LOSS:
                for i in range(size):
                    gradient[start + i] += slope * inputs[i]
        waiting += 1
        if at_once:
            step += 1
        elif pace.method < GRADIENT and (waiting == pace.batch or position == len(order) - 1):
            update(state, pace, step)
            step, waiting = step + 1, 0
    sums = np.empty(4)
    sums[0], sums[1], sums[2], sums[3] = total, losses, squares, mistakes
    return sums
