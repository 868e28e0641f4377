"""What every model shares. A model is a small frozen specification, which trains a predictor."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from functools import cache
from importlib import import_module
from typing import Any, ClassVar, Literal

from leastwise.data.dataset import Dataset
from leastwise.data.preparing import prepare, require_signal
from leastwise.data.problem import Problem
from leastwise.errors import unknown
from leastwise.models.fitted import Fit, Origin
from leastwise.results.fit import Columns, Rows
from leastwise.validation.crossing import scored
from leastwise.validation.protocol import Learner, Predictor
from leastwise.validation.training import restored

#: Each model's name on the command line, and its module and class.
MODELS = {
    "linear": "linear.Linear",
    "ridge": "penalised.Ridge",
    "lasso": "penalised.Lasso",
    "elastic-net": "penalised.ElasticNet",
    "stepwise": "stepwise.Stepwise",
    "logistic": "logistic.Logistic",
    "perceptron": "perceptron.Perceptron",
    "network": "network.Network",
    "trees": "trees.Trees",
    "autoencoder": "autoencoder.Autoencoder",
    "som": "som.SelfOrganizingMap",
}


@cache
def model_class(name: str) -> type["Model"]:
    key = {"elasticnet": "elastic-net", "map": "som"}.get(
        name.lower(), name.lower().replace("_", "-")
    )
    if key not in MODELS:
        raise unknown("model", name, MODELS)
    module, _, kind = MODELS[key].partition(".")
    found: type[Model] = getattr(import_module(f"leastwise.models.{module}"), kind)
    return found


class Model(Learner):
    """A subclass is a frozen dataclass with `train`, and `fit` if it has more to say."""

    #: The key in `MODELS`.
    name: ClassVar[str]
    #: What it predicts. With "either", the target decides; with "nothing", there is none.
    predicts: ClassVar[Literal["numbers", "classes", "either", "nothing"]] = "numbers"
    #: Whether one model predicts several numeric targets.
    several_targets: ClassVar[bool] = False

    @property
    def descends(self) -> bool:
        """Whether this is a linear model that is to be trained by gradient descent instead."""
        return False

    def check(self, data: Dataset) -> None:
        """Refuse a dataset that this model cannot learn from. Training folds are not checked."""
        require_signal(data)

    def prepare(self, problem: Problem) -> Dataset:
        data = prepare(problem, self.form)
        self.check(data)
        return data

    def fit_problem(self, problem: Problem) -> Fit:
        """`fit`, from the start. A model can override it to save a pass."""
        return self.fit(self.prepare(problem))

    def fit(self, data: Dataset) -> Fit:
        """Train on all rows, and report."""
        return self.report(data, self.train(data))

    def report(self, data: Dataset, predictor: Predictor, scoring: bool = True, **said: Any) -> Fit:
        """A fit, with the fields of `Fit` that are `said`.

        With `scoring`, a pass over the rows adds the training errors to its statistics.
        """
        (predictor,) = restored(self, data, [predictor])
        design, statistics = data.design, said.pop("statistics", {})
        notes = [*_row_notes(data), *said.pop("notes", ())]
        if scoring:
            errors = {name: x.value for name, x in scored(predictor, data).items()}
            if not self.probabilistic:
                errors = {"error_rate": errors["error_rate"]}
            if not all(map(math.isfinite, errors.values())):
                notes.append("A training error is undefined: the model rules out an actual value.")
            spread = {"residual_sd": errors["rmse"]} if "rmse" in errors else {}
            statistics = spread | errors | statistics
        kind: type[Fit] = said.pop("kind", Fit)
        return kind(
            model=self.name,
            target=", ".join(design.target_names) or None,
            rows=rows_of(data),
            columns=Columns(tuple(design.columns), data.left_out),
            statistics=statistics,
            notes=tuple(notes),
            predictor=predictor,
            specification=said.pop("specification", self),
            origin=Origin(self, data, said.pop("solution", None)),
            **said,
        )

    def settings(self) -> dict[str, Any]:
        """The fields that differ from their defaults."""
        own = fields(self)  # type: ignore[arg-type]
        return {f.name: getattr(self, f.name) for f in own if getattr(self, f.name) != f.default}

    def outer_quantile(self) -> float | None:
        """The quantile that the model aims at, if it is one other than the median."""
        return self.settings().get("quantile")


@dataclass(frozen=True)
class Either(Model):
    """A model of numbers or of classes. With no `kind`, the target decides."""

    kind: Literal["numbers", "classes"] | None = field(default=None, kw_only=True)

    @property
    def predicts(self) -> Any:  # type: ignore[override]
        if self.kind not in (None, "numbers", "classes"):
            raise unknown("kind", self.kind, ["numbers", "classes"])
        return self.kind or "either"


def rows_of(data: Dataset) -> Rows:
    survey, problem = data.survey, data.problem
    return Rows(problem.table.rows, data.rows, survey.missing, problem.impute, survey.weightless)


def _row_notes(data: Dataset) -> Iterator[str]:
    survey, read = data.survey, data.problem.table.rows
    lost = read - data.rows - survey.weightless
    if lost > 0.2 * read:
        worst = max(survey.missing, key=survey.missing.__getitem__)
        yield (
            f"{lost / read:.0%} of the rows were left out as incomplete, most for lack of {worst}. "
            "The rest may not be typical: --missing impute keeps rows that lack only predictors."
        )
    for name, reason in data.left_out.items():
        yield f"{name} was left out: it {reason}."
    table, design = data.problem.table, data.design
    for name in (*design.columns, *design.target_columns):
        if table.columns[name].kind == "date":
            yield f"{name} is a date, and counts as seconds since 1970."
    for note in table.notes:
        yield f"On reading: {note}."
