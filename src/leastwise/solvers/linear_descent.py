"""The loss of a linear model, its steps, and the rate that suits them."""

import math
from dataclasses import dataclass

import numpy as np

from leastwise.data.feed import Window
from leastwise.data.table import Array
from leastwise.engine.compiled import kernel
from leastwise.engine.prefetch import prefetch
from leastwise.losses import choice
from leastwise.solvers.goal import Goal, of_classes, of_score
from leastwise.solvers.objective import Means, Standing
from leastwise.solvers.stepping import (
    ADAM,
    GRADIENT,
    LOSS,
    PLAIN,
    Pace,
    State,
    aligned_zeros,
    update,
)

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
        room = (aligned_zeros(size, float) for size in (len(self.centre) + 1, self.goal.scores))
        return np.array(_steps(window, order, state, pace, self.goal, *fixed, *room))

    def standardised(self, window: Window, weights: Array) -> tuple[Array, Array]:
        """Some rows' numeric targets and their scores, in the goal's units."""
        slopes = weights[:-1] * self.inverse
        scores = (window.columns - self.centre) @ slopes + self.constant * weights[-1] + self.offset
        return (window.target[:, 0] - self.goal.centre) / self.goal.unit, scores

    def automatic(self, pace: Pace, now: Standing) -> Pace:
        """The largest rate that is stable for such batches, or less where there are many steps."""
        curvature, noise = self._curvature(now), len(self.inverse) / pace.batch
        noise *= pace.batch < self.rows
        if self.goal.code == choice.SQUARED_LOG and noise:
            # A few rows near -1 make the mean curvature huge. The guard tames those, at the price
            # of a bias, so a cycle heeds them only as it nears its end.
            curvature = 2 * (curvature / 2) ** (0.75 * now.elapsed)
        rate = 1 / (curvature * (self.largest + noise) + self.stiffest_decay)
        if self.smallest and noise:
            rate = min(rate, _REACH / (curvature * self.smallest * now.steps))
        pace = pace._replace(guard=rate)
        if self.goal.code == choice.SQUARED_LOG and not noise:
            # This loss is far steeper near -1 than on average, and a full batch has no guard.
            pace = pace._replace(clip=0.1 / rate)
        if pace.method != ADAM:
            return pace._replace(rate=rate * (1 - pace.momentum * bool(noise)))
        # With this epsilon, Adam's step shrinks with the gradient, and so stays stable.
        epsilon = math.sqrt((now.first.slope_square or 1.0) / min(pace.batch, 4))
        return pace._replace(rate=rate * epsilon, epsilon=epsilon)

    def remaining(self, gradient: Array, now: Standing) -> float:
        """Newton's estimate of the fall, g' g / (2 curvature), in whitened coordinates."""
        assert self.whitener is not None
        code, loss, slopes = self.goal.code, now.latest.loss, gradient.reshape(self.goal.scores, -1)
        square = np.sum((slopes[:, :-1] @ self.whitener) ** 2) + np.sum(slopes[:, -1] ** 2)
        # A few steep rows must not hide how flat the squared-log loss is for the rest.
        curvature = 2.0 if code == choice.SQUARED_LOG else self._curvature(now)
        share = min(loss, float(square) / (2 * curvature)) / (loss + 1e-6 * now.first.loss or 1.0)
        # At a kinked loss's minimum, as many rows as weights sit on the kink, with any slope.
        if code in (choice.ABSOLUTE, choice.PINBALL):
            # That excuses a run at its end, but is no reason to stop full batches early.
            return max(1e-7 * share, share - min(0.01, 2 * (len(gradient) / self.rows) ** 2))
        return share

    def _curvature(self, now: Standing) -> float:
        """The loss's curvature in a score. For a kinked loss, it grows as the errors shrink."""
        goal, curvature = self.goal, _parabola(now.latest)
        if goal.classes:
            return max(curvature, _parabola(now.first) / 30)
        if goal.code in (choice.SQUARED, choice.SQUARED_LOG):
            return max(curvature, 2.0)
        # Outliers swell the mean loss. A cycle starts from that, and ends from the median's.
        losses = choice.value(
            goal.code, *self.standardised(now.sample, now.weights), goal.parameter
        )
        typical = max(2 * float(np.median(losses)), 1e-9 * now.latest.loss, 1e-300)
        curvature *= max(1.0, now.latest.loss / typical) ** min(1.0, 1.5 * now.elapsed)
        return min(curvature, 1.0) if goal.code == choice.HUBER else curvature


def _parabola(means: Means) -> float:
    """The curvature of the squared loss that has this mean value and mean squared slope."""
    return means.slope_square / (2 * means.loss) if means.loss and means.slope_square else 2.0


@kernel("reassoc", "contract", allocates=False)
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
    inputs: Array,
    scores: Array,
) -> tuple[float, float, float, float]:
    columns, target, row_weights = window
    weights, width = state.weights, len(centre)
    size, count = np.uint64(width + 1), len(scores)
    inputs[width] = constant
    code, parameter, classes = goal.code, goal.parameter, goal.classes
    target_centre, target_inverse = goal.centre[0], 1 / goal.unit[0]
    # Plain steps on single rows, with no penalty, need no gradient gathered first.
    at_once = pace.method == PLAIN and pace.batch == 1 and not state.decay.any()
    gathers = pace.method < GRADIENT and not at_once
    moved = weights if at_once else state.gradient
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
            scores[0], square = slope, slope * slope
        else:
            loss, square, mistake = _of_several(code, actual, inputs, weights, scores)
        weight = row_weights[row] if len(row_weights) else 1.0
        total += weight
        losses += weight * loss
        squares += weight * square
        mistakes += weight * mistake
        share = weight * pace.share
        if pace.guard * share * norm * square > 2 * loss > 0:
            share = 2 * loss / (pace.guard * norm * square)
        if at_once:
            share *= step * pace.fall - pace.rate
            step += 1
        for k in range(0 if pace.method == LOSS else count):
            start, slope = np.uint64(k) * size, scores[k] * share
            for i in range(size):
                moved[start + i] += slope * inputs[i]
        waiting += 1
        if gathers and (waiting == pace.batch or position == len(order) - 1):
            update(state, pace, step)
            step, waiting = step + 1, 0
    return total, losses, squares, mistakes


@kernel("reassoc", "contract", allocates=False)
def _of_several(
    code: int, actual: float, inputs: Array, weights: Array, scores: Array
) -> tuple[float, float, float]:
    """A row's loss, squared slope and mistake among many classes. `scores` gets the slopes."""
    size, square = np.uint64(len(inputs)), 0.0
    for k in range(len(scores)):
        raw = 0.0
        for i in range(size):
            raw += inputs[i] * weights[np.uint64(k) * size + i]
        scores[k] = raw
    loss, mistake = of_classes(code, actual, scores)
    for k in range(len(scores)):
        square += scores[k] * scores[k]
    return loss, square, mistake
