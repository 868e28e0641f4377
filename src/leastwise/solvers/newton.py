"""Newton's method for a smooth convex loss, with optional L2 and L1 penalties.

Where the Hessian costs many gradients it is kept over several steps, and corrected by L-BFGS.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.data.table import Array
from leastwise.engine.threads import stop_if_abandoned
from leastwise.errors import LeastwiseError
from leastwise.solvers.cholesky import inverse_root

#: The mean square by which a last step may move the scores. Its own error is far smaller still.
PRECISE = 1e-14
#: A gain in the mean loss that is only just above rounding.
_FLAT = 1e-13
_STEPS, _TRIALS, _MEMORY = 500, 60, 20


class Point(NamedTuple):
    """The loss, the largest loss of any row, and the derivatives."""

    loss: float
    worst: float
    gradient: Array
    hessian: Array | None


@dataclass(frozen=True)
class Objective:
    """`at(coefficients, with_hessian)`, plus `ridge @ coefficients² + lasso @ |coefficients|`.

    `reach(step)` is the mean square by which a step moves the rows' scores, and `cost` is what a
    Hessian costs in gradients. With `confirmed`, only a fresh Hessian can end the search.
    """

    at: Callable[[Array, bool], Point]
    reach: Callable[[Array], float]
    cost: float
    ridge: Array
    lasso: Array
    confirmed: bool

    def penalty(self, coefficients: Array) -> float:
        return float(self.ridge @ coefficients**2 + self.lasso @ np.abs(coefficients))


class Minimum(NamedTuple):
    """The answer, which is one short step from the last point `evaluated`.

    If the loss falls for ever in some direction, `flat` bounds what is left to gain. Else it is 0.
    """

    coefficients: Array
    evaluated: Array
    point: Point
    flat: float


def minimise(
    objective: Objective, start: Array, point: Point, tolerance: float = PRECISE, steps: int = 0
) -> Minimum:
    """Descend from `start`. Its `point` has a Hessian, which may be only a guess at the diagonal.

    If so many `steps` are not enough, what is left to gain counts as infinite.
    """
    here, hessian, fresh = start, point.hessian, False
    assert hessian is not None
    sparse, ridge = objective.lasso.any(), objective.ridge
    pairs: list[tuple[Array, Array, float]] = []
    reaches: list[float] = []
    before, stalls = math.inf, 0
    for _ in range(steps or _STEPS):
        stop_if_abandoned()
        gradient = point.gradient + 2 * ridge * here
        if not reaches:
            pairs, curvature = [], hessian + 2 * (ridge if hessian.ndim == 1 else np.diag(ridge))
            root = curvature if sparse or hessian.ndim == 1 else inverse_root(curvature)
        if sparse:
            step = _sparse_step(curvature, gradient, here, objective.lasso)
            gain = -gradient @ step - objective.lasso @ (np.abs(here + step) - np.abs(here))
        else:
            step = -_solve(root, pairs, gradient)
            gain = -gradient @ step
        reaches.append(reach := objective.reach(step))
        rate = reach / before if before else 1.0
        stalls = stalls + 1 if fresh and gain < _FLAT and rate > 0.1 else 0
        if (reach <= tolerance and (fresh or not objective.confirmed)) or stalls == 2:
            # The steps stay long while the gains vanish, or a direction has lost all curvature.
            endless = objective.confirmed and (reach > 1e-12 or not root.diagonal().all())
            last = point._replace(hessian=hessian)
            return Minimum(here + step, here, last, endless * 100 * _FLAT)

        # A last Hessian that comes too soon is wasted, so the dearer it is, the longer it waits.
        likely = reach * min(1, (rate or 1) * max(1, objective.cost / 3))
        stalling = gain < min(_FLAT, 1e-4 * reach) and rate > 0.1
        fresh = (objective.confirmed and likely <= tolerance) or stalling
        fresh = fresh or _due(objective.cost, reaches, tolerance)
        step, after = _line_search(objective, here, point, step, gain, fresh)
        change = after.gradient - point.gradient + 2 * ridge * step
        if (bend := float(step @ change)) > 0:
            pairs = [*pairs[-_MEMORY:], (step, change, bend)]
        here, point, before = here + step, after, reach
        if after.hessian is not None:
            hessian, reaches = after.hessian, []
    if steps:
        return Minimum(here, here, point, math.inf)
    raise LeastwiseError(
        f"The fit did not converge in {_STEPS} steps. Look for extreme values in the columns, or "
        "add a --penalty."
    )


def _due(cost: float, reaches: list[float], tolerance: float) -> bool:
    """Whether a new Hessian costs less than the steps that the old one still needs."""
    if cost <= 1:
        return True
    if len(reaches) <= max(3, cost / 2) or not min(reaches):
        return False
    span = max(1, len(reaches) // 3)
    fall = math.log(reaches[-1 - span] / reaches[-1]) / span
    return math.log(reaches[-1] / tolerance) > fall * (cost + 3)


def _solve(root: Array, pairs: list[tuple[Array, Array, float]], gradient: Array) -> Array:
    """The inverse Hessian times the gradient, by the two loops of L-BFGS.

    In place of the Hessian's inverse root, its diagonal will do. The last pair then sets its scale.
    """
    shares = []
    for step, change, bend in reversed(pairs):
        shares.append(step.dot(gradient) / bend)
        gradient = gradient - shares[-1] * change
    found: Array = root @ (gradient @ root) if root.ndim == 2 else gradient / root
    if pairs and root.ndim == 1:
        _, change, bend = pairs[-1]
        found *= bend / change.dot(change / root)
    for (step, change, bend), share in zip(pairs, reversed(shares), strict=True):
        found += (share - change.dot(found) / bend) * step
    return found


def _line_search(
    objective: Objective, here: Array, point: Point, step: Array, gain: float, fresh: bool
) -> tuple[Array, Point]:
    """Shorten a step until it gains enough.

    Nor may it throw any row far to the wrong side, where the loss is straight and Newton is lost.
    """
    value, allowed = point.loss + objective.penalty(here), 1.5 * point.worst + 6
    for _ in range(_TRIALS):
        after = objective.at(here + step, fresh)
        gained = value - after.loss - objective.penalty(here + step)
        if gained >= 1e-4 * gain - _FLAT * abs(value) and after.worst <= allowed:
            break
        share = allowed / after.worst / 2 if 2 * allowed < after.worst < math.inf else 0.4
        step, gain = share * step, share * gain
    return step, after


def _sparse_step(curvature: Array, gradient: Array, here: Array, lasso: Array) -> Array:
    """The step to the minimum of a quadratic plus the L1 penalty, by a search over signs."""
    # A little damping settles ties between redundant columns, and does not move the solution.
    curvature = curvature + np.diag(1e-9 * curvature.diagonal() + 1e-300)
    found, signs, always = here.copy(), np.sign(here), lasso == 0
    for _ in range(10 * len(here) + 10):
        slope = gradient + curvature @ (found - here)
        active = np.flatnonzero(always | (signs != 0))
        move = np.zeros(len(here))
        move[active] = -np.linalg.solve(
            curvature[np.ix_(active, active)], (slope + lasso * signs)[active]
        )
        crossing = np.flatnonzero(~always & ((found + move) * signs < 0))
        if len(crossing):
            shares = -found[crossing] / move[crossing]
            found += shares.min() * move
            stopped = crossing[shares <= shares.min()]
            found[stopped] = signs[stopped] = 0
            continue
        found += move
        slope += curvature @ move
        entering = ~always & (signs == 0) & (np.abs(slope) > lasso * (1 + 1e-9))
        if not entering.any():
            break
        signs[entering] = -np.sign(slope[entering])
    step: Array = found - here
    return step
