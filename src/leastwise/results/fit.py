"""What a fit reports."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from leastwise.results.base import Result


@dataclass(frozen=True)
class Coefficient:
    """A term's estimate with its test and 95% interval. What is undefined is NaN."""

    term: str
    estimate: float
    std_error: float = math.nan
    statistic: float = math.nan
    p_value: float = math.nan
    low: float = math.nan
    high: float = math.nan


@dataclass(frozen=True, repr=False)
class FTest(Result):
    """The test that some terms add nothing: F on `added` and `freedom` degrees of freedom."""

    view = "nested"

    terms: str
    statistic: float
    p_value: float
    added: int
    freedom: float


@dataclass(frozen=True)
class Rows:
    """`missing` counts the rows read that lack each column; `test` rows were locked away."""

    read: int
    used: int
    missing: Mapping[str, int]
    imputed: bool = False
    weightless: int = 0
    test: int = 0


@dataclass(frozen=True)
class Columns:
    """The columns used as predictors, and why each other one was left out."""

    used: tuple[str, ...]
    left_out: Mapping[str, str]


@dataclass(frozen=True)
class Finding:
    """What a check found. A `serious` one makes the error estimate untrustworthy."""

    check: str
    columns: tuple[str, ...]
    message: str
    serious: bool = False
    rows: tuple[int, ...] = ()


@dataclass(frozen=True, repr=False)
class FitReport(Result):
    """A model's coefficients and figures.

    Each kind of model has its own `statistics` (single figures, such as `r2`) and `details`
    (anything larger). Both can be read as attributes, and are keys of `to_dict()`.
    """

    view = "fit"

    model: str
    target: str | None
    rows: Rows
    columns: Columns
    coefficients: tuple[Coefficient, ...] = ()
    statistics: Mapping[str, float] = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()

    def __getattr__(self, name: str) -> Any:
        for figures in (vars(self).get("statistics", {}), vars(self).get("details", {})):
            if name in figures:
                return figures[name]
        raise AttributeError(f"This fit has no {name!r}.")

    def entries(self) -> dict[str, Any]:
        entries = super().entries()
        figures = {**entries.pop("statistics"), **entries.pop("details")}
        return entries | figures
