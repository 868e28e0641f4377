"""`fit`: from the user's arguments to a fitted model."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, Unpack, overload

from leastwise.data.problem import Choices, Problem, has_classes, pose
from leastwise.errors import LeastwiseError
from leastwise.models.base import Model, model_class
from leastwise.models.fitted import Fit

if TYPE_CHECKING:
    from leastwise.models.grouping import Fits


@overload
def fit(
    data: Any,
    target: Any = None,
    *,
    model: Any = None,
    errors: str | None = None,
    lags: int | None = None,
    by: None = None,
    **choices: Unpack[Choices],
) -> Fit: ...
@overload
def fit(
    data: Any,
    target: Any = None,
    *,
    model: Any = None,
    errors: str | None = None,
    lags: int | None = None,
    by: str | Collection[Any],
    **choices: Unpack[Choices],
) -> "Fits": ...
def fit(
    data: Any,
    target: Any = None,
    *,
    model: Any = None,
    errors: str | None = None,
    lags: int | None = None,
    by: str | Collection[Any] | None = None,
    **choices: Unpack[Choices],
) -> "Fit | Fits":
    """Fit a model. By default it is least squares: b minimises the sum of w (y - b0 - x b)².

    `data` is a path, a list of paths, an array of n rows, a dict of columns, or a pandas, Polars
    or Arrow table. `target` is a column's name, a formula such as "log(y) ~ a + b", or n values.
    Several names, or an n x k array, fit several targets at once.

    - `model`: such as `Ridge()`, its name, or any object with `fit` and `predict`. With none, a
      text, boolean or 0/1 target gets `Logistic`, and any other `Linear`.
    - `use`, `drop`: the columns to predict from, or to leave out. By default all others are used.
    - `missing`: "drop" leaves out incomplete rows, and "impute" keeps them.
    - `weights`: each row's precision. `counts`: how many times it was seen.
    - `group`, `time`: rows that depend on one another, and their order. Any folds respect them.
    - `errors`: the standard errors of least squares: "classical", "hc1", "hc3" (or "robust"),
      "clustered" (by `group`) or "newey-west" (over `lags` steps of `time`, or else of the rows).
    - `by`: fit the rows of each of its values apart, and return `Fits`.
    - `seed`: sets every shuffle.

    `weights`, `counts`, `group`, `time` and `by` are each a column's name or n values.

    >>> import leastwise as lw
    >>> found = lw.fit({"x": [1, 2, 3, 4, 5, 6], "y": [2, 3, 7, 8, 9, 13]}, "y", errors="robust")
    >>> [(c.term, round(c.estimate, 3), round(c.std_error, 3)) for c in found.coefficients]
    [('intercept', -0.4, 0.937), ('x', 2.114, 0.292)]
    """
    problem, chosen = matched(pose(data, target, choices, by=by), model)
    fit_one = _fitter(problem, chosen, errors, lags)
    if by is None:
        return fit_one(problem)
    from leastwise.models.grouping import fit_each

    return fit_each(problem, fit_one)


def _fitter(
    problem: Problem, model: Model, errors: str | None, lags: int | None
) -> Callable[[Problem], Fit]:
    if errors is None and lags is None:
        return model.fit_problem
    from leastwise.models.linear import Linear
    from leastwise.models.robust import StandardErrors

    chosen = StandardErrors.of(errors, lags, problem)
    if isinstance(model, Linear):
        return partial(model.fit_problem, errors=chosen)
    if chosen.kind != "classical":
        raise LeastwiseError(
            f"--errors {chosen.kind} applies only to least squares. Leave it out, or use "
            "--model linear with no solver or other loss."
        )
    return model.fit_problem


def matched(problem: Problem, model: Any) -> tuple[Problem, Model]:
    """The model to use, and the problem with its target read as that model needs."""
    if isinstance(model, str):
        model = model_class(model)
    if isinstance(model, type) and issubclass(model, Model):
        model = model()
    if model is not None and not isinstance(model, Model):
        if not (hasattr(model, "fit") and hasattr(model, "predict")):
            raise LeastwiseError(
                "model must be one of leastwise's, such as Ridge(), or an object with fit and "
                f"predict, not {model!r}."
            )
        model = import_module("leastwise.models.foreign").Foreign.of(model)
    predicts = "either" if model is None else model.predicts
    if predicts == "nothing" and problem.targets:
        raise LeastwiseError("This model has no target: leave it out.")
    if predicts != "nothing" and not problem.targets:
        raise LeastwiseError("Name the column to predict with --target, or give a --formula.")
    classes = predicts == "classes" or (predicts == "either" and has_classes(problem))
    if classes and (len(problem.targets) > 1 or not isinstance(problem.targets[0], str)):
        raise LeastwiseError("To predict classes, the target must be one column, as it stands.")
    model = model or model_class("logistic" if classes else "linear")()
    if len(problem.targets) > 1 and not model.several_targets:
        raise LeastwiseError(
            f"The {model.name} model takes one target. Fit each in turn, or use --model linear, "
            "ridge, lasso or network, which take several."
        )
    if model.descends:
        model = import_module("leastwise.models.descended").Descended(model)
    if classes or problem.classes is not None:
        problem = replace(problem, classes=() if classes else None)
    return problem, model
