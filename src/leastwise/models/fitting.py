"""`fit`: from the user's arguments to a fitted model."""

from dataclasses import replace
from importlib import import_module
from typing import Any, Unpack

from leastwise.data.problem import Choices, Problem, has_classes, pose
from leastwise.errors import LeastwiseError
from leastwise.models.base import Model, model_class
from leastwise.models.fitted import Fit


def fit(data: Any, target: Any = None, *, model: Any = None, **choices: Unpack[Choices]) -> Fit:
    """Fit a model."""
    problem, chosen = matched(pose(data, target, choices), model)
    return chosen.fit_problem(problem)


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
    return replace(problem, classes=() if classes else None), model
