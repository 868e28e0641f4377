"""What a diagnosis reports."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from leastwise.results.base import UNLISTED, Estimate, Result
from leastwise.results.fit import Finding, FitReport
from leastwise.results.validation import Curve, Errors

if TYPE_CHECKING:
    from numpy.typing import NDArray

Verdict = Literal["good", "underfit", "overfit", "both", "no_signal", "unclear", "exact"]


@dataclass(frozen=True)
class Budget:
    """Shares of the expected loss on new rows. They sum to 1, and `noise` is an upper bound."""

    noise: float
    bias: float
    variance: float


@dataclass(frozen=True)
class Trial:
    """Something tried on the model's own folds, and how much it changed the diagnosis's metric.

    `change` is below zero for a gain. Its interval allows for the number of things tried.
    """

    action: str
    change: Estimate
    helps: bool


@dataclass(frozen=True)
class Advice:
    """A change whose gain is real. `lw.fit(data, target, model=model, formula=formula)` makes it.

    `change` is that of the RMSE, or for classes of the diagnosis's metric.
    """

    action: str
    command: str
    errors: Errors
    change: Estimate
    formula: str | None
    model: Any = field(metadata=UNLISTED)


@dataclass(frozen=True)
class Forecast:
    """The loss to expect from the same model with some times the rows, as a share of today's."""

    times: int
    rows: int
    share: float


@dataclass(frozen=True, eq=False)
class Scatter:
    """Validated rows, or a sample of very many, for plots. `rows` are positions in the table.

    For classes, `actual` holds their numbers, and the predictions have a column for each.
    """

    rows: "NDArray[Any]"
    actual: "NDArray[Any]"
    fitted: "NDArray[Any]"
    held_out: "NDArray[Any]"
    classes: tuple[str, ...]


@dataclass(frozen=True, repr=False, eq=False)
class Diagnosis(Result):
    """How large the error is, why it is not smaller, and what would lower it.

    `metric` is the loss that the budget splits: "mse" or, for classes, "log_loss", "brier" or
    "error_rate". `summary` gives the verdict in words. Where the rows turn out to be in order,
    `forward` has the errors when each is predicted from earlier ones only.
    """

    view = "diagnosis"

    verdict: Verdict
    summary: str
    metric: str
    errors: Errors
    forward: Errors | None
    budget: Budget | None
    budget_intervals: Mapping[str, Estimate]
    more_rows: tuple[Forecast, ...]
    advice: tuple[Advice, ...]
    tried: tuple[Trial, ...]
    findings: tuple[Finding, ...]
    fit: FitReport
    learning_curve: Curve | None
    complexity_curve: Curve | None
    notes: tuple[str, ...]
    scatter: Scatter = field(metadata=UNLISTED)

    def entries(self) -> dict[str, Any]:
        entries = super().entries()
        if self.budget is None:
            entries["notes"] += ("There is no budget: the error is zero, or is not finite.",)
        return {key: x for key, x in entries.items() if x is not None or key == "budget"}


@dataclass(frozen=True, repr=False)
class Decomposition(Result):
    """A model's expected squared error on new rows, split by resampling its training rows.

    Without the true function, `noise` is NaN and `bias` holds both.
    """

    view = "decomposition"

    error: float
    bias: float
    variance: float
    noise: float
    resamples: int
    notes: tuple[str, ...] = ()
