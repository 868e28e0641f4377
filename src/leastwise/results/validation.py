"""The results of validation: errors side by side, and curves."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from leastwise.results.base import Estimate, Result


@dataclass(frozen=True, repr=False)
class Errors(Result):
    """Each metric on the training rows, out of fold, for the baseline, and on any test rows.

    `train` is the error of the model fitted to all `rows`. `baseline` always predicts the mean, or
    the classes' shares, and is validated on the same folds.
    """

    view = "errors"

    train: Mapping[str, Estimate]
    cv: Mapping[str, Estimate]
    baseline: Mapping[str, Estimate]
    test: Mapping[str, Estimate] | None
    folds: str
    rows: int
    test_rows: int = 0
    notes: tuple[str, ...] = ()

    def entries(self) -> dict[str, Any]:
        return {key: value for key, value in super().entries().items() if value is not None}


@dataclass(frozen=True)
class Point:
    """The errors at one size, penalty, degree or number of terms."""

    at: float
    train: Estimate
    cv: Estimate


@dataclass(frozen=True, repr=False)
class Curve(Result):
    """Errors `against` some quantity. `best` is the index of the point to choose, if one is."""

    view = "curve"

    against: str
    metric: str
    points: tuple[Point, ...]
    folds: str
    best: int | None = None
    notes: tuple[str, ...] = ()

    def entries(self) -> dict[str, Any]:
        entries = {key: value for key, value in super().entries().items() if value is not None}
        return entries | {"notes": (*self.notes, "A curve's training errors have no interval.")}
