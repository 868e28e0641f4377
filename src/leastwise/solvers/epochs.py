"""The loop over epochs that every model trained by gradient shares."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial, reduce

import numpy as np

from leastwise.data.feed import Feed
from leastwise.data.table import Array
from leastwise.engine import progress
from leastwise.engine.loop import merge
from leastwise.engine.threads import map_in_order, stop_if_abandoned
from leastwise.errors import LeastwiseError
from leastwise.losses import choice
from leastwise.results.history import History, Stop
from leastwise.solvers.descent import METHODS, Descent
from leastwise.solvers.objective import CALL, Means, Objective, Standing, measured, on_shard
from leastwise.solvers.stepping import GRADIENT, LOSS, PLAIN, Pace, State, update

#: Multiplications in a thread's shard of a batch.
_SHARD = 2**25
#: The first cycle of a falling rate has so many steps, or if that is shorter so many epochs of
#: mini-batches. Each further cycle is twice as long.
_CYCLE_STEPS, _CYCLE_EPOCHS = 4000, 34
_USUAL_STEPS = 40_000
#: The share by which the loss may still fall, for a run to count as converged.
_TOLERANCE, _FULL_BATCH_TOLERANCE = 1e-4, 1e-14


@dataclass
class Best:
    """The least of the losses offered, one for each epoch, and the weights that gave it.

    >>> best = Best()
    >>> for loss in [5, 2, 3, 4]:
    ...     best.offer(loss, np.array([loss]))
    >>> best.epoch, best.weights, best.waited
    (2, array([2]), 2)
    """

    loss: float = math.inf
    epoch: int = 0
    waited: int = 0
    weights: Array = field(default_factory=lambda: np.empty(0))
    #: A smaller gain does not end the wait.
    margin: float = 0.0
    offered: int = 0

    def offer(self, loss: float, weights: Array) -> None:
        self.offered += 1
        self.waited = 0 if loss < self.loss - self.margin else self.waited + 1
        if loss < self.loss:
            self.loss, self.weights, self.epoch = loss, weights.copy(), self.offered


class Run:
    """One descent from a starting state, which it changes. `weight` is that of all rows fed."""

    def __init__(
        self,
        solver: Descent,
        objective: Objective,
        state: State,
        feed: Feed,
        weight: float,
        validation: Feed | None = None,
    ) -> None:
        self.solver, self.objective, self.state = solver, objective, state
        self.feed, self.weight, self.validation = feed, weight, validation
        self.rows = feed.data.rows
        self.steps = -(-self.rows // int(solver.batch or self.rows))
        # Batches are evened out: a step on a few rows left over would feel the whole penalty.
        self.batch = -(-self.rows // self.steps)
        self.epochs = solver.epochs or min(1000, max(10, _USUAL_STEPS // self.steps))
        self.sample = feed.sample(max(64, min(2048, CALL // 16 // len(state.weights))))
        self.first = self._sampled()
        self.means: list[Means] = []
        self.rates: list[float] = []
        self.checks: list[float] = []
        self.best = Best(margin=0.0 if objective.checkable else solver.tolerance or 0.0)
        #: The weights at the start and after each epoch, where there are few enough to draw.
        self.trail = [state.weights.copy()] if len(state.weights) == 2 else []
        #: What share of the loss could still be removed, where that has been measured.
        self.remaining = math.nan
        #: The means over all rows, where a pass has measured them at the present weights.
        self.exact: Means | None = None
        self.stopped: Stop = "epochs"
        self._taken = 0
        #: The best of the weights at which a full batch has measured the loss.
        self._lowest = Best()
        #: Whether the course of the rate is ours to choose, with the minimum as the aim.
        self._free = objective.checkable and not validation and solver.tolerance != 0
        self._free &= solver.rate is None and solver.schedule is None

    def descend(self, stream: int = 0) -> "Run":
        """Run the epochs, and leave the best weights in the state. A stream has its own orders."""
        with progress.task("Training", self.epochs, "epochs") as self._advance:
            if self._free and self.steps == 1 and self.solver.momentum is None:
                self._search()
            for length in self._cycles():
                if self.stopped == "epochs":
                    self._cycle(length, stream)
        if self.best.epoch:
            self.state.weights[:] = self.best.weights
        elif self._lowest.waited and self.stopped == "epochs":
            self.state.weights[:] = self._lowest.weights
        if self._free and self.objective.goal.code == choice.SQUARED_LOG:
            self._retreat()
        if self.trail and self._free:
            self.trail[-1] = self.state.weights.copy()
        if not self._sampled().loss <= 2 * self.first.loss + 1e-9:
            raise self._divergence()
        return self

    def history(self, loss: str) -> History:
        """The run's record. Where convergence can be tested and was not, this costs a pass."""
        converged, stopped, goal = None, self.stopped, self.objective.goal
        if self.objective.checkable and not self.best.epoch:
            converged = stopped == "converged" or self._check(self.solver.tolerance or _TOLERANCE)
            stopped = "converged" if converged and self.solver.tolerance != 0 else stopped
        return History(
            loss,
            training=tuple(means.loss * goal.loss_unit for means in self.means),
            validation=tuple(check * goal.loss_unit for check in self.checks),
            error_rate=tuple(means.error_rate for means in self.means if goal.classes),
            rate=tuple(self.rates),
            stopped=stopped,
            best_epoch=self.best.epoch or len(self.means),
            validation_rows=self.validation.data.rows if self.validation else 0,
            converged=converged,
        )

    def final_loss(self) -> float:
        """What restarts are compared by: the validation loss, or else the training loss."""
        return self.best.loss if self.validation else self._over(self.feed, LOSS)[0].loss

    def _cycles(self) -> Iterator[int]:
        """Lengths in epochs. A rate that falls to 0 in each lets an easy problem stop early."""
        left, length = self.epochs - len(self.means), max(2, -(-_CYCLE_STEPS // self.steps))
        length = length if self.steps == 1 else min(length, _CYCLE_EPOCHS)
        while self._free and left >= 3 * length:
            yield length
            left, length = left - length, 2 * length
        if left:
            yield left

    def _search(self) -> None:
        """Plain full-batch steps, each at the rate that suits the curvature along the last one.

        Near a smooth minimum this rule of Barzilai and Borwein's takes a tenth of the passes. It
        gives way, at the best weights so far, once the gradient stops shrinking.
        """
        weights, decay, progress = self.state.weights, self.state.decay, Best(margin=1)
        plain, start = Pace(PLAIN, self.batch, 0.0), self._standing(self.first, 1, 0.0)
        rate, last = self.objective.automatic(plain, start).rate, None
        while len(self.means) < self.epochs and self.stopped == "epochs":
            means, slope = self._full_gradient()
            slope += decay * weights
            progress.offer(math.log(slope @ slope + 1e-300), weights)
            if self.stopped == "epochs":
                if progress.waited > 4 or not means.loss <= 100 * self.first.loss:
                    weights[:] = self._lowest.weights
                    return
                step, change = (
                    (weights - last[0], slope - last[1]) if last else (slope, slope / rate)
                )
                if step @ change > 0:
                    rate = min(4 * rate, float(step @ change / (change @ change)))
                last = weights.copy(), slope
                weights -= rate * slope
            self.rates.append(rate)
            self._record(means)

    def _retreat(self) -> None:
        """Go back toward the start until each row's loss is defined and the mean stops falling."""
        weights, best = self.state.weights, Best()
        last = weights.copy()
        for share in (1, *(1 - np.geomspace(0.002, 1, 12))):
            weights[:] = share * last
            means = self._over(self.feed, LOSS)[0]
            if not means.error_rate:
                best.offer(self._penalised(means), weights)
            if best.waited:
                break
        weights[:] = best.weights if best.epoch else last
        if self.exact and (weights != last).any():
            self._check(0)

    def _cycle(self, length: int, stream: int) -> None:
        solver, steps, damping = self.solver, length * self.steps, 1.0
        method = METHODS.index(solver.method)
        # Momentum rings for about 1 / (1 - momentum) steps, which a short run cannot wait for.
        usual = min(0.9, max(0.5, 1 - 40 / steps))
        momentum = 0.0 if method == PLAIN else usual if solver.momentum is None else solver.momentum
        share = self.steps / self.weight
        steady = Pace(method, self.batch, share, float(solver.rate or 0), momentum=float(momentum))
        for age in range(length):
            pace, self._taken = steady._replace(taken=self._taken), self._taken + self.steps
            if solver.rate is None:
                latest = self.means[-1] if self.means else self.first
                pace = self.objective.automatic(pace, self._standing(latest, steps, age / length))
            start, end = (damping * factor for factor in self._schedule(age, length))
            fall = pace.rate * (start - end) / self.steps
            pace = pace._replace(rate=pace.rate * start, fall=fall, guard=pace.guard * start)
            self.rates.append(pace.rate)
            self._record(self._full_step(pace) if self.steps == 1 else self._epoch(pace, stream))
            if solver.patience and self.best.waited >= solver.patience:
                self.stopped = "patience"
            if self.stopped != "epochs":
                return
            # A rate that has stopped helping is halved, twice before patience runs out.
            stalled = solver.patience and self.best.waited % -(-(solver.patience + 1) // 3) == 0
            if stalled and self.best.waited and solver.rate is None and solver.schedule is None:
                damping /= 2
        if len(self.means) < self.epochs and self._check(solver.tolerance or _TOLERANCE):
            self.stopped = "converged"

    def _schedule(self, age: int, length: int) -> tuple[float, float]:
        """The rate's factor at the start and the end of an epoch."""
        schedule = self.solver.schedule or ("linear" if self.solver.rate is None else "constant")
        if schedule == "linear":
            return 1 - age / length, 1 - (age + 1) / length
        factor = 1.0 if schedule == "constant" else 1 / (1 + age)
        return factor, factor

    def _epoch(self, pace: Pace, stream: int) -> Means:
        sums, work = np.zeros(4), self.batch * len(self.state.weights)
        shards = min(work // _SHARD, self.batch // 64)
        most = self.batch * (1 if shards > 1 else max(1, CALL // (work + 64 * self.batch)))
        for window, order in self.feed.epoch(len(self.means) + (stream << 32), most):
            if shards > 1:
                part = partial(on_shard, self.objective, self.state, pace._replace(method=GRADIENT))
                orders = np.array_split(order, min(shards, len(order)))
                found, gradient = reduce(merge, map_in_order(partial(part, window), orders))
                self.state.gradient[:] = gradient
                update(self.state, pace, 0)
            else:
                found = self.objective.run(window, order, self.state, pace)
            sums += found
            stop_if_abandoned()
            steps = -(-len(order) // self.batch)
            pace = pace._replace(
                rate=max(0.0, pace.rate - steps * pace.fall), taken=pace.taken + steps
            )
            self._advance(len(order) / self.rows)
        return Means.of(sums)

    def _full_step(self, pace: Pace) -> Means:
        means, gradient = self._full_gradient()
        if self.stopped != "converged":
            self.state.gradient[:] = gradient
            update(self.state, pace, 0)
        return means

    def _full_gradient(self) -> tuple[Means, Array]:
        means, gradient = self._over(self.feed, GRADIENT)
        if self._free:
            self._lowest.offer(self._penalised(means), self.state.weights)
        tolerance = self.solver.tolerance
        if self.objective.checkable and not self.validation and tolerance != 0:
            self._judge(means, gradient)
            if self.remaining <= (tolerance or _FULL_BATCH_TOLERANCE):
                self.stopped = "converged"
        self._advance(1)
        return means, gradient

    def _record(self, means: Means) -> None:
        stop_if_abandoned()
        self.means.append(means)
        self.exact = self.exact if self.stopped == "converged" else None
        weights = self.state.weights
        if not (means.loss <= 1e6 * (self.first.loss + 1e-9) and np.isfinite(weights).all()):
            raise self._divergence()
        if self.trail:
            self.trail.append(weights.copy())
        if self.validation:
            self.checks.append(self._over(self.validation, LOSS)[0].loss)
            self.best.offer(self.checks[-1], weights)
        elif self.solver.patience:
            self.best.offer(self._penalised(means), weights)

    def _penalised(self, means: Means) -> float:
        return means.loss + float(self.state.decay @ self.state.weights**2) / 2

    def _over(self, feed: Feed, method: int) -> tuple[Means, Array]:
        pace = Pace(method, self.batch, 1 / self.weight)
        sums, gradient = feed.summarise(partial(measured, self.objective, self.state, pace))
        return Means.of(sums), gradient

    def _standing(self, latest: Means, steps: int = 0, elapsed: float = 1.0) -> Standing:
        return Standing(steps, elapsed, self.first, latest, self.sample, self.state.weights)

    def _sampled(self) -> Means:
        pace = Pace(LOSS, self.batch, 0.0)
        return Means.of(measured(self.objective, self.state, pace, self.sample)[0])

    def _check(self, tolerance: float) -> bool:
        self._judge(*self._over(self.feed, GRADIENT))
        return self.remaining <= tolerance

    def _judge(self, means: Means, gradient: Array) -> None:
        self.exact = means
        whole = gradient + self.state.decay * self.state.weights
        self.remaining = self.objective.remaining(whole, self._standing(means))

    def _divergence(self) -> LeastwiseError:
        rate = self.solver.rate or self.rates[0]
        other = ", or leave the rate out to have it chosen" if self.solver.rate else ""
        return LeastwiseError(
            f"Gradient descent diverged: by epoch {len(self.means):,} the loss had grown instead "
            f"of falling, as a rate of {rate:.3g} is too large for these data. Try --rate "
            f"{min(rate / 10, 0.01):.1g}{other}."
        )
