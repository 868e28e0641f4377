"""What scoring and comparing return."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from leastwise.results.base import UNLISTED, Estimate, Result

Verdict = Literal["better", "worse", "unclear"]


@dataclass(frozen=True)
class Baseline:
    """A rule with no model, its `error` in one metric, and the share of that the model removes.

    `always` is what the rule predicts, where that is one number or class.
    """

    metric: str
    error: float
    gain: Estimate
    verdict: Verdict
    always: float | str | None = None


@dataclass(frozen=True)
class Split:
    """Shares of the MSE that sum to 1, and the line `intercept + best_slope * predicted`.

    That line would remove the first two. With several outputs, each has its own and none is given.
    """

    offset: float
    slope: float
    random: float
    intercept: float
    best_slope: float


@dataclass(frozen=True)
class WorstRow:
    """A row, counted from 0, with its share of the total loss."""

    row: int
    place: str
    actual: float | str
    predicted: float | str
    share: float


@dataclass(frozen=True)
class Bin:
    """Rows with like probabilities: their share of all, the mean probability, and what happened."""

    low: float
    high: float
    share: float
    predicted: float
    observed: Estimate


@dataclass(frozen=True)
class Cut:
    """The errors when the second class is predicted above a threshold."""

    threshold: float
    error_rate: float
    false_positive_rate: float
    false_negative_rate: float
    precision: float


@dataclass(frozen=True)
class GroupScore:
    group: str
    rows: int
    metrics: Mapping[str, Estimate]


@dataclass(frozen=True, repr=False)
class Score(Result):
    """All the errors of one set of predictions. The fields for the other kind are None or empty.

    `confusion` is actual by predicted, in the order of `classes`. `roc` is at most 201 pairs of
    false and true positive rates, and `sample` at most 1,000 pairs of actual and predicted values.
    `groups` run from the worst to the best.
    """

    view = "score"

    kind: Literal["numbers", "classes"]
    names: Mapping[str, str]
    rows: Mapping[str, int]
    metrics: Mapping[str, Estimate]
    baselines: Mapping[str, Baseline]
    worst_rows: Sequence[WorstRow]
    notes: Sequence[str]
    groups: Sequence[GroupScore] = ()
    max_error: float | None = None
    split: Split | None = None
    classes: Sequence[str] = ()
    confusion: Any = None
    calibration: Sequence[Bin] = ()
    thresholds: Mapping[str, Cut] = field(default_factory=dict)
    roc: Any = field(default=None, metadata=UNLISTED)
    sample: Any = field(default=None, metadata=UNLISTED)


@dataclass(frozen=True)
class Difference:
    """One model's error minus that of a model ranked above it, paired row by row."""

    model: str
    minus: str
    difference: Estimate
    real: bool


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    """Models from the lowest `metric` to the highest. `winner` beats every other, or is None."""

    view = "comparison"

    metric: str
    rows: Mapping[str, int]
    models: Mapping[str, Mapping[str, Estimate]]
    differences: Sequence[Difference]
    winner: str | None
    sentence: str
    notes: Sequence[str]
    groups: Mapping[str, "Comparison"] = field(default_factory=dict)
