"""The flags that choose a model. Each sets the field of its name, in the model or its solver."""

from dataclasses import dataclass, fields, replace
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any

from leastwise.cli.classifiers import ClassifierFlags
from leastwise.cli.descent import DescentFlags
from leastwise.cli.flags import Option
from leastwise.cli.selection import SelectionFlags
from leastwise.errors import LeastwiseError

if TYPE_CHECKING:
    from leastwise.data.table import Table
    from leastwise.models.base import Model


@dataclass(frozen=True)
class _CommonFlags:
    model: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="linear, ridge, lasso, elastic-net, stepwise, logistic, perceptron, network, "
            "trees, autoencoder or som. By default linear, or logistic for classes.",
        ),
    ] = None
    degree: Annotated[int | None, Option(help="Add powers and products up to this degree.")] = None
    intercept: Annotated[bool | None, Option(help="Whether to fit a constant.")] = None
    penalty: Annotated[
        str | None,
        Option(metavar="NUMBER|cv", help="The penalty's strength, or cv to cross-validate it."),
    ] = None


@dataclass(frozen=True)
class ModelFlags(ClassifierFlags, DescentFlags, SelectionFlags, _CommonFlags):
    def build(self, table: "Table", arguments: dict[str, Any]) -> "Model | None":
        """The model that the flags describe, or None for the default one."""
        from leastwise.data.problem import pose
        from leastwise.models.base import model_class
        from leastwise.models.fitting import matched

        given = {name: value for name, value in vars(self).items() if value is not None}
        if not given:
            return None
        if "model" in given:
            model = model_class(given.pop("model"))()
        else:
            model = matched(pose(table, arguments["target"], {}), None)[1]
        if "penalty" in given:
            given["penalty"] = _penalty(given["penalty"], model)
        return _with(model, given)


def _penalty(text: str, model: Any) -> float | str | None:
    if text.lower() == "cv":
        return None if getattr(model, "penalty", None) is None else "cv"
    try:
        return float(text)
    except ValueError:
        raise LeastwiseError(f"--penalty takes a number or cv, not {text!r}.") from None


def _with(model: Any, given: dict[str, Any]) -> "Model":
    own = {field.name for field in fields(model)}
    rest = {name: given.pop(name) for name in list(given) if name not in own}
    if rest and "solver" in own:
        solver = model.solver or import_module("leastwise.solvers.descent").Descent()
        settings = {f.name: rest.pop(f.name) for f in fields(solver) if f.name in rest}
        given["solver"] = replace(solver, **settings)
    for name in rest:
        flag = "--" + name.replace("_", "-")
        raise LeastwiseError(f"{flag} does not apply to the {model.name} model. See --model.")
    changed: Model = replace(model, **given)
    return changed
