"""What a check may look at."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from leastwise.data.dataset import Batch, Dataset, is_transformed
from leastwise.data.expressions import evaluate
from leastwise.data.table import Array
from leastwise.diagnosis.excerpt import evenly
from leastwise.errors import LeastwiseError
from leastwise.models.base import Model
from leastwise.models.fitted import Fit
from leastwise.results.validation import Errors
from leastwise.solvers.subsets import leverages
from leastwise.validation.held_out import HeldOut
from leastwise.validation.plan import Plan

if TYPE_CHECKING:
    from leastwise.diagnosis.challenging import Challenger
    from leastwise.diagnosis.sample import Sample

#: The chance that one check's test, over all that it tries, passes where nothing is wrong.
FALSE_ALARM = 0.01
#: So many rows resolve any effect that is material.
ENOUGH_ROWS = 5_000
#: Residuals are set against no more columns than this, one by one.
_MOST_COLUMNS = 200
LINEAR = ("linear", "logistic", "ridge", "lasso", "elastic-net", "stepwise")


def leading_metric(errors: Errors) -> str:
    """The loss that the model minimises, unless that is infinite or means nothing."""
    names = (name for name in ("mse", "log_loss", "brier") if name in errors.cv)
    # The baseline gives no chance to a class that its training rows lack.
    finite = (n for n in names if np.isfinite(errors.cv[n].value + errors.baseline[n].value))
    return next(finite, "error_rate" if "error_rate" in errors.cv else "mse")


class Residuals(NamedTuple):
    """Some rows of the sample, with residuals that should be alike, and their predictions."""

    batch: Batch
    rows: Array
    values: Array
    predicted: Array


@dataclass(frozen=True)
class Evidence:
    """`data` may be of any length; `sample` is in memory."""

    model: Model
    data: Dataset
    plan: Plan
    fit: Fit
    held_out: HeldOut
    errors: Errors
    sample: "Sample"
    #: The challengers whose gain is real, best first.
    winners: "tuple[Challenger, ...]"
    exact: bool

    @property
    def linear(self) -> bool:
        """Whether the model is a weighted sum of its terms."""
        return self.model.name in LINEAR

    @property
    def target(self) -> str:
        return self.data.design.target_columns[0]

    def require_residuals(self, fewest: int) -> None:
        """Refuse to judge residuals that are too few, or mere rounding, or of several targets."""
        if self.exact:
            raise LeastwiseError("The fit is exact, so its residuals are only rounding.")
        if len(self.data.design.targets) > 1:
            raise LeastwiseError("There are several targets: diagnose one at a time.")
        if np.count_nonzero(self.sample.held) < fewest:
            raise LeastwiseError(f"It takes at least {fewest} validated rows.")

    def residuals(self, batch: Batch, predicted: Array) -> Array:
        """On the scale on which the model learns, and as if every row had weight 1."""
        design = self.data.design
        if design.classes:
            return np.asarray(np.eye(len(design.classes))[batch.target] - predicted)
        if is_transformed(design):
            predicted = evaluate(design.targets[0], lambda _: predicted)
        residuals: Array = batch.target - predicted
        if weights := self.data.problem.roles.get("weights"):
            residuals *= np.sqrt(batch.block.numbers(weights), dtype=float)
        return residuals

    @cached_property
    def own(self) -> Residuals:
        """The model's residuals: studentised for least squares, and otherwise out of fold."""
        solution, sample = self.fit.origin and self.fit.origin.solution, self.sample
        if solution is None:
            return self._some(sample.held_out)
        batch, rows, values, predicted = self._some(sample.fitted)
        own = Batch(batch.block, self.data.design, self.data.scope)
        rest = 1 - leverages(own, solution.products.shift, solution.root)
        # A row that alone decides a coefficient has no residual to go by.
        free = np.flatnonzero(rest > 1e-6)
        studentised = values[free] / np.sqrt(rest[free])
        return Residuals(batch.take(free), rows[free], studentised, predicted[free])

    @cached_property
    def noise(self) -> Residuals:
        """What the best model leaves, because a missed pattern can pass for any fault of noise."""
        best = next((winner.attempt for winner in self.winners if winner.attempt), None)
        return self._some(best.held_out) if best else self.own

    def _some(self, predicted: Array) -> Residuals:
        values = self.residuals(self.sample.batch, predicted)
        rows = np.flatnonzero(self.sample.held & np.isfinite(values))
        if len(rows) < 3:
            raise LeastwiseError("The predictions are not finite.")
        rows = rows[evenly(len(rows), ENOUGH_ROWS)]
        return Residuals(self.sample.batch.take(rows), rows, values[rows], predicted[rows])

    @cached_property
    def numbers(self) -> list[str]:
        """The predictors that the model reads as numbers."""
        design = self.data.design
        return [name for name in design.columns if name in design.ranges]

    def against(self, residuals: Residuals) -> Iterator[tuple[str | None, Array]]:
        """The numbers to set residuals against: the predictions, which have no name, come last."""
        if len(self.numbers) <= _MOST_COLUMNS:
            for name in self.numbers:
                yield name, np.asarray(self.data.design.values(residuals.batch.block, name), float)
        if len(self.data.design.columns) > 1:
            yield None, residuals.predicted
