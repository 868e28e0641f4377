"""A linear model, of numbers or of classes, trained by gradient descent."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from leastwise.data.dataset import Dataset, Form, is_transformed
from leastwise.data.feed import Feed
from leastwise.data.preparing import prepare_with
from leastwise.data.problem import Problem
from leastwise.data.scaling import Sums, scaling, sums_plan
from leastwise.data.table import Array
from leastwise.engine.threads import between_passes
from leastwise.errors import LeastwiseError, counted
from leastwise.models.affine import Affine
from leastwise.models.base import Model
from leastwise.models.fitted import Fit
from leastwise.models.inference import redundancy, term_names
from leastwise.models.odds import meaning, odds
from leastwise.models.scores import LogOdds
from leastwise.models.stopping import remarks, require_descent, split, without_rows
from leastwise.results.fit import Coefficient, Finding
from leastwise.results.history import History, Path
from leastwise.solvers.conditioning import MAX_TURNED, conditioning, turned
from leastwise.solvers.descent import Descent
from leastwise.solvers.epochs import Run
from leastwise.solvers.goal import check_parameters, goal_of, is_quantile, loss_name
from leastwise.solvers.least_squares import solve
from leastwise.solvers.linear_descent import LinearObjective
from leastwise.solvers.stepping import State
from leastwise.summaries.products import products_plan
from leastwise.validation.protocol import Predictor

#: Huber's delta, in robust standard deviations of the residuals: 95% efficient for normal errors.
_HUBER = 1.345
#: A fit warns where the loss could still fall by more than this share.
_SHORTFALL = 0.005


@dataclass(frozen=True)
class Descended(Model):
    """Wraps a `Linear`, `Ridge` or `Logistic` whose `solver` or `loss` asks for descent."""

    model: Any

    def __post_init__(self) -> None:
        require_descent(self.solver)
        if getattr(self.model, "l1_ratio", 0):
            raise LeastwiseError(
                "Gradient descent cannot set coefficients to zero, as an L1 penalty must. Leave "
                "out --l1-ratio, or the settings of descent."
            )

    @property
    def name(self) -> str:  # type: ignore[override]
        return str(self.model.name)

    @property
    def predicts(self) -> Any:  # type: ignore[override]
        return self.model.predicts

    @property
    def form(self) -> Form:
        form: Form = self.model.form
        return form

    @property
    def fits_quantile(self) -> bool:
        return is_quantile(getattr(self.model, "loss", None))

    @property
    def solver(self) -> Descent:
        return Descent() if self.model.solver is None else self.model.solver

    def settings(self) -> dict[str, Any]:
        return dict(self.model.settings())

    def check(self, data: Dataset) -> None:
        self.model.check(data)
        if len(data.design.targets) > 1:
            raise LeastwiseError(
                "Linear descent takes one target. Fit each in turn, or use --model network."
            )
        check_parameters(self._loss(data), *self._parameters)

    def _loss(self, data: Dataset) -> str:
        return loss_name(getattr(self.model, "loss", None), data.design)

    @property
    def _parameters(self) -> tuple[float, float | None]:
        return getattr(self.model, "quantile", 0.5), getattr(self.model, "delta", None)

    def _penalty(self, data: Dataset) -> float:
        penalty = getattr(self.model, "penalty", 0.0)
        if penalty is None or penalty == "cv":
            usual = {"loss": "log"} if data.design.classes else {}
            penalty = replace(self.model, solver=None, **usual).fit(data).penalty
        return float(penalty)

    def _descend(
        self, data: Dataset, sums: Sums | None = None
    ) -> tuple["_Space", Run, dict[str, float]]:
        """The coordinates, the finished run, and the loss's settings as they were used."""
        loss, (quantile, delta), penalty = self._loss(data), self._parameters, self._penalty(data)
        with between_passes(len(data.parts)):
            space = _Space(data, self.solver, penalty, sums)
            if loss == "huber" and delta is None:
                delta = _HUBER * space.robust_spread()
            run = space.descend(self.solver, loss, quantile, delta)
        used = {"penalty": penalty, "delta": delta, "quantile": loss == "pinball" and quantile}
        return space, run, {name: value for name, value in used.items() if value}

    def train(self, data: Dataset) -> Predictor:
        space, run, _ = self._descend(data)
        return space.predictor(run)

    def fit_problem(self, problem: Problem) -> Fit:
        return self.fit(*prepare_with(problem, self.form, sums_plan, self.check))

    def fit(self, data: Dataset, sums: Sums | None = None) -> Fit:
        (space, run, statistics), design = self._descend(data, sums), data.design
        history = run.history(self._loss(data))
        estimates = space.estimates(run, run.state.weights)
        estimates[:, 1:][:, ~space.kept] = np.nan
        notes = [*remarks(data, history, self.solver), *_notes(space, history)]
        details: dict[str, Any] = {"history": history}
        coefficients: tuple[Coefficient, ...]
        if design.classes:
            if len(estimates) > 1:
                # Only differences between scores matter. A penalty prefers those that sum to 0.
                penalised = "penalty" in statistics
                estimates = (
                    estimates - estimates.mean(0) if penalised else estimates[1:] - estimates[0]
                )
            coefficients = odds(design, estimates)
            notes.insert(0, meaning(design, len(estimates)))
        else:
            names = term_names(design)
            coefficients = tuple(map(Coefficient, names, estimates[0, -len(names) :].tolist()))
            if design.width == 1 and design.intercept and space.kept[0] and self.form.scaled:
                details["path"] = _path(space, run)
        errors = _known_errors(space, run, history)
        return self.report(
            data,
            space.predictor(run),
            scoring=not errors,
            coefficients=coefficients,
            statistics=errors | statistics,
            details=details,
            findings=tuple(_unfinished(run, history)),
            notes=notes,
            specification=without_rows(self.model),
        )


class _Space:
    """The coordinates in which descent moves, and the way back to the user's units.

    Columns are standardised. Where they are also strongly correlated, and the rate is ours to
    choose, they are turned by `basis` into uncorrelated ones.
    """

    def __init__(self, data: Dataset, solver: Descent, penalty: float, sums: Sums | None) -> None:
        self.data, held = split(data, solver)
        self.in_order = in_order = solver.batch is not None
        self.scales = scaling(self.data, None if held else sums)
        self.feed = Feed(self.data, in_order=in_order)
        penalties = np.full(data.design.width, penalty)
        if not data.form.scaled:
            self.scales, penalties = self.scales.under_raw(penalty)
        # The curvature of the log loss starts at 1/4, and that of the squared loss is 2.
        found = conditioning(self.feed, self.scales, penalties * (8 if data.design.classes else 1))
        self.kept, self.basis = found.kept, None
        self.centre, self.inverse = self.scales.centre, found.kept / self.scales.scale
        self.bounds, self.whitener = (found.largest, found.smallest), found.whitener
        self.decay = 2 * penalties
        if found.severe and found.whitener is not None and solver.rate is None:
            self.basis = found.whitener * self.inverse[:, None]
            del self.feed
            self.feed = Feed(self.data, partial(turned, self.centre, self.basis), in_order)
            self.whitener = np.eye(width := self.basis.shape[1])
            self.centre, self.inverse = np.zeros(width), np.ones(width)
            self.bounds, self.decay = (1.0, 1.0), self.decay @ found.whitener**2
        self.validation = Feed(held, self.feed.encode, in_order) if held else None

    def descend(self, solver: Descent, loss: str, quantile: float, delta: float | None) -> Run:
        design = self.data.design
        goal = goal_of(loss, self.feed, self.scales, quantile, delta)
        # With no intercept the scores must start at a prediction of 0, wherever the centre is.
        offset = 0.0 if design.intercept else float(-goal.centre[0] / goal.unit[0])
        objective = LinearObjective(
            goal,
            self.centre.copy(),
            self.inverse,
            float(design.intercept),
            offset,
            self.data.rows,
            *self.bounds,
            float(self.decay.max(initial=0)),
            self.whitener,
        )
        decay = np.tile(np.append(self.decay, 0), goal.scores)
        state = State.at(np.zeros(len(decay)), decay)
        return Run(
            solver, objective, state, self.feed, self.scales.weight, self.validation
        ).descend()

    def _in_units(self, run: Run, weights: Array) -> tuple[Array, Array]:
        """The slopes, as columns by scores, and the scores at the columns' centres."""
        goal = run.objective.goal
        weights = weights.reshape(goal.scores, -1).T * goal.unit
        inner = weights[:-1]
        slopes = inner * self.inverse[:, None] if self.basis is None else self.basis @ inner
        return np.ascontiguousarray(slopes), weights[-1] + goal.centre * self.data.design.intercept

    def estimates(self, run: Run, weights: Array) -> Array:
        """For each score, its intercept and slopes."""
        slopes, level = self._in_units(run, weights)
        return np.column_stack([level - self.scales.centre @ slopes, slopes.T])

    def predictor(self, run: Run) -> Predictor:
        (slopes, level), design = self._in_units(run, run.state.weights), self.data.design
        if design.classes:
            return LogOdds(design, self.scales.centre, slopes, level, np.zeros(len(design.classes)))
        return Affine(design, self.scales.centre, slopes[:, 0], level.reshape(()))

    def robust_spread(self) -> float:
        """The median size of the residuals of a fit to the absolute loss, as a normal SD."""
        run = self.descend(Descent(batch=128 if self.in_order else None), "absolute", 0.5, None)
        assert isinstance(run.objective, LinearObjective)
        sizes = np.abs(np.subtract(*run.objective.standardised(run.sample, run.state.weights)))
        # Where most rows are fitted exactly, the median says nothing of the others.
        spread = max(np.median(sizes) / 0.6745, 1e-6 * sizes.mean(), 1e-12)
        return float(spread * run.objective.goal.unit[0])


def _known_errors(space: _Space, run: Run, history: History) -> dict[str, float]:
    """The training errors, where the test of convergence has already measured them."""
    design = space.data.design
    plain = design.intercept and not design.classes and not is_transformed(design)
    if run.exact is None or history.loss != "squared" or not plain:
        return {}
    mse = run.exact.loss * run.objective.goal.loss_unit
    return {"residual_sd": mse**0.5, "mse": mse, "rmse": mse**0.5, "r2": 1 - run.exact.loss}


def _path(space: _Space, run: Run) -> Path:
    data, mean, scale = space.data, space.scales.centre[0], space.scales.scale[0]
    exact = solve(data, data.summarise(products_plan(data)))
    best = float(exact.intercept[0]), float(exact.coefficients[1, 0])
    least = float(exact.residual_squares[0]) / space.scales.weight
    points = np.vstack([space.estimates(run, weights) for weights in run.trail])
    rise, tilt = (points - best).T
    mse = least + (rise + mean * tilt) ** 2 + (scale * tilt) ** 2
    quadratic = (1.0, float(mean)), (float(mean), float(mean**2 + scale**2))
    intercepts, slopes, costs = (tuple(values.tolist()) for values in (*points.T, mse))
    return Path(data.design.names[0], intercepts, slopes, costs, best, least, quadratic)


def _notes(space: _Space, history: History) -> Iterator[str]:
    design = space.data.design
    yield from redundancy(design, space.kept)
    if design.width > MAX_TURNED:
        yield f"Convergence is not tested beyond {MAX_TURNED:,} columns: see the history."
    yield "Gradient descent gives no standard errors."


def _unfinished(run: Run, history: History) -> Iterator[Finding]:
    epochs = counted(history.epochs, "epoch")
    if history.error_rate and history.error_rate[-1] == 0 and not run.state.decay.any():
        yield Finding(
            "separation",
            (),
            "The columns separate the classes, so no finite estimate exists: the coefficients "
            "only grow with the epochs. A penalty (--penalty cv) keeps them finite.",
        )
    elif history.loss == "squared_log" and (run.exact or run.means[-1]).error_rate:
        yield Finding(
            "convergence",
            (),
            "Some predictions are -1 or less, where the squared-log loss is undefined. Raise "
            "--epochs, or fit log1p of the target with a formula, which keeps them above -1.",
        )
    elif history.converged is False and run.remaining > _SHORTFALL:
        own = ", or leave the rate out to have it chosen" if run.solver.rate else ""
        yield Finding(
            "convergence",
            (),
            f"Descent did not converge in {epochs}: the loss could fall by about "
            f"{run.remaining:.1%} more. Raise --epochs{own}.",
        )
