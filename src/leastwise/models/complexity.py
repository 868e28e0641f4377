"""Errors along one of a model's settings: its penalty, number of terms, degree or any other."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np

from leastwise.data.dataset import Dataset, is_transformed
from leastwise.data.subsets import Subsets, everything
from leastwise.errors import LeastwiseError, listing, unknown, whole_number
from leastwise.models.base import Model
from leastwise.models.fitting import matched
from leastwise.models.path_errors import path_errors
from leastwise.models.tuned import Tuned
from leastwise.results.base import Estimate
from leastwise.results.validation import Curve, Point
from leastwise.solvers.standardising import standardised_each
from leastwise.validation.crossing import cross_validated
from leastwise.validation.curves import curve_metric, training_errors
from leastwise.validation.held_out import hold_out
from leastwise.validation.plan import Plan
from leastwise.validation.tuning import choose

MAX_VALUES = 1000
#: By default the degree rises to this, or until the model has this many columns.
_DEGREES, _COLUMNS = 10, 500
_FLATTERED = (
    "The error at the best point is flattered by being the least of many. cross_validate, given a "
    "model that makes the choice itself, repeats it inside each fold."
)


def complexity(
    model: Model, data: Dataset, plan: Plan, against: str | None, values: Any = None
) -> Curve:
    """The curve of a model on its prepared rows. `values` is a count, some values, or None."""
    # A model that is trained by descent comes wrapped, and each variant is wrapped anew.
    model = getattr(model, "model", model)
    against = _setting(model, against)
    if against == "degree" and data.problem.formula:
        raise LeastwiseError(
            "A formula names its own powers, so its degree cannot be varied. Name the columns with "
            "use= instead, or vary the penalty of model=lw.Ridge()."
        )
    count = int(values) if isinstance(values, Integral) else None
    listed = None if values is None or count is not None else _listed(model, against, values)
    if count is not None:
        whole_number("A count of values", values, 2, MAX_VALUES)
    if isinstance(model, Tuned) and against == model.against and not model.descends:
        points = _on_path(model, data, plan, listed, count)
    else:
        listed = listed or _defaults(data, against, count)
        points = list(_refitted(model, data, plan, against, listed))
    simplest_first = sorted(points, key=lambda point: point.at, reverse=against == "penalty")
    errors = np.nan_to_num([point.cv.value for point in simplest_first], nan=np.inf, posinf=np.inf)
    spreads = np.nan_to_num([(point.cv.high - point.cv.low) / 3.92 for point in simplest_first])
    best = points.index(simplest_first[choose(errors, spreads, getattr(model, "rule", "min"))])
    metric = curve_metric(model, data)
    return Curve(against, metric, tuple(points), plan.description, best, (_FLATTERED,))


def _setting(model: Model, against: str | None) -> str:
    settings = [field.name for field in fields(model)]  # type: ignore[arg-type]
    if against is None and isinstance(model, Tuned):
        return model.against
    if against is None and "degree" in settings:
        return "degree" if getattr(model, "penalty", 0) == 0 else "penalty"
    if against is None:
        raise LeastwiseError(
            f"Name the setting to vary with against=, and list its values with values=. The "
            f"{model.name} model has {listing(settings, most=20)}."
        )
    if against not in settings:
        raise unknown("setting", against, settings, f"the {model.name} model")
    return against


def _listed(model: Any, against: str, values: Any) -> list[Any]:
    """The user's values, each once, as the model has checked them."""
    listed = np.asarray(list(values) if isinstance(values, Iterable) else values)
    if listed.ndim != 1 or listed.dtype.kind not in "iuf" or not 0 < len(listed) <= MAX_VALUES:
        raise LeastwiseError(f"values must be a count, or a list of 1 to {MAX_VALUES:,} numbers.")
    distinct = dict.fromkeys(listed.tolist())
    return [getattr(replace(model, **{against: value}), against) for value in distinct]


def _defaults(data: Dataset, against: str, count: int | None) -> list[Any]:
    if against == "penalty":
        penalties: list[float] = np.geomspace(10, 1e-6, count or 15).tolist()
        return penalties
    if against != "degree":
        raise LeastwiseError(f"List the values of {against} to try, with values=[...].")
    if count is not None:
        return list(range(1, count + 1))
    first_order = [term[0].kind for term in data.design.terms if len(term) == term[0].size == 1]
    numbers, most = first_order.count("number"), min(data.rows / 2, _COLUMNS)
    higher = range(2, _DEGREES + 1) if numbers else ()
    return [1, *(degree for degree in higher if math.comb(numbers + degree, degree) <= most)]


def _refitted(
    model: Any, data: Dataset, plan: Plan, against: str, values: Iterable[Any]
) -> Iterator[Point]:
    for value in values:
        (_, varied), rows = matched(data.problem, replace(model, **{against: value})), data
        if varied.form != data.form:
            rows = varied.prepare(data.problem)
        errors = cross_validated(varied, rows, plan, hold_out(varied, rows, plan))
        metric = curve_metric(varied, rows)
        yield Point(value, Estimate(errors.train[metric].value), errors.cv[metric])


def _on_path(
    model: Tuned, data: Dataset, plan: Plan, listed: list[Any] | None, count: int | None
) -> list[Point]:
    """All points from one path for each fold, and one pass to validate them."""
    if listed:
        replace(model, **{model.against: max(listed)}).check(data)
    folds, *more = plan.explicit(data)
    subsets = Subsets(folds.cell_of, np.vstack([np.ones_like(folds.trains[0]), folds.trains]))
    standards = standardised_each(data, subsets)
    first = next(standards)
    values = listed or model.grid(first()[1], data.rows, count).tolist()
    if more or is_transformed(data.design):
        return list(_refitted(model, data, plan, model.against, values))
    whole, *per_fold = model.train_along(data, chain([first], standards), np.array(values))
    masks = np.ones((len(values), 1), bool)
    training = training_errors(data, whole, everything()._replace(masks=masks), "mse").tolist()
    validation = path_errors(data, folds, per_fold, plan.units)
    return list(map(Point, values, map(Estimate, training), validation))
