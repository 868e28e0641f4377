"""The public `fit`: that of the models, with the findings that make its figures untrustworthy."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

from leastwise.data.design import Design
from leastwise.diagnosis.checks import sentinel
from leastwise.models import fitting
from leastwise.models.fitted import Fit
from leastwise.results.fit import FitReport

Fitter = TypeVar("Fitter", bound=Callable[..., Any])


def _checking(fitter: Fitter) -> Fitter:
    @wraps(fitter, assigned=("__name__", "__qualname__", "__doc__"))
    def fit(*arguments: Any, **options: Any) -> Any:
        found = fitter(*arguments, **options)
        if isinstance(found, Fit):
            return checked(found)
        return replace(found, fits={name: checked(each) for name, each in found.fits.items()})

    return cast(Fitter, fit)


fit = _checking(fitting.fit)


def checked(found: Fit) -> Fit:
    """A fit with any `sentinel` and `leak`. No row is read unless the fit shows signs of one."""
    if found.origin is None:
        return found
    findings = list(sentinel.find(found.origin.data))
    if _could_leak(found, found.origin.data.design):
        from leastwise.diagnosis.checks import leak

        with np.errstate(all="ignore"):
            findings += leak.find(found.origin.data)
    return replace(found, findings=(*findings, *found.findings)) if findings else found


def _could_leak(found: FitReport, design: Design) -> bool:
    """Whether the fit is close and, as far as its tests tell, owes that to very few terms."""
    figures = found.statistics
    if design.classes:
        return bool(found.findings) or figures.get("error_rate", 1) < 0.02
    if "targets" in found.details:
        return any(_could_leak(each, design) for each in found.details["targets"].values())
    r2 = figures.get("r2", 0)
    if not r2 > 0.8:
        return False
    tests = ((c.statistic**2, c.term) for c in found.coefficients[design.intercept :])
    ranked = sorted((test for test in tests if test[0] > 0), reverse=True)
    if not ranked:
        return r2 > 0.98
    if r2 > (0.999 if design.levels else 1 - 1e-9):
        return True
    # Short of that, a leak shows by taking the place of columns that it is correlated with.
    inflation = found.details.get("variance_inflation", {}).get(ranked[0][1], math.inf)
    displaces = inflation * figures.get("degrees_of_freedom", 1) > 1.1 * found.rows.used
    # One column may give the target through a curve, which leaves the straight fit less close.
    few = ranked[: 3 if r2 > (0.98 if displaces else 0.9999) else 1]
    dominant = sum(square for square, _ in few) > 0.9 * sum(square for square, _ in ranked)
    return dominant and (displaces or r2 > 0.999)
