"""Linear models that lie on a path, from simple to complex, and can choose their place on it."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from leastwise.data.dataset import Batch, Dataset, Form
from leastwise.data.subsets import Subsets, everything
from leastwise.data.table import Array
from leastwise.data.terms import MAX_DEGREE
from leastwise.engine.threads import map_in_order
from leastwise.errors import LeastwiseError, unknown, whole_number
from leastwise.models.affine import Affine
from leastwise.models.base import Model
from leastwise.models.fitted import Fit
from leastwise.models.inference import term_names
from leastwise.results.base import Estimate
from leastwise.results.fit import Coefficient
from leastwise.results.tuning import Tuning
from leastwise.results.validation import Point
from leastwise.solvers.standardised import Path, Pending, Standard, standardised, standardised_each
from leastwise.validation.protocol import Predictor
from leastwise.validation.training import training_means
from leastwise.validation.tuning import RULES, choose, inner_folds, most_folds, pooled

#: A fit keeps the paths of at most this many columns.
_TRACED = 50
#: From this many columns, a fold's algebra outweighs the cost of handing it to a thread.
_THREADED = 64


class _Choice(NamedTuple):
    """The candidates, their errors and standard errors, the one chosen, and on which folds."""

    values: Array
    errors: Array
    spreads: Array
    at: int
    folds: str


@dataclass(frozen=True, kw_only=True)
class Tuned(Model):
    """A subclass has the field that `against` names. Where that is None, it is chosen."""

    several_targets = True
    against: ClassVar[str]
    #: Whether it sets coefficients to zero.
    selects: ClassVar[bool] = False

    degree: int = 1
    intercept: bool = True
    rule: str = "min"
    inner_folds: int = 5

    def __post_init__(self) -> None:
        whole_number("degree", self.degree, 1, MAX_DEGREE)
        whole_number("inner_folds", self.inner_folds, 2, 100)
        if self.rule not in RULES:
            raise unknown("rule", self.rule, RULES)

    @abstractmethod
    def grid(self, whole: Standard, rows: int, count: int | None = None) -> Array:
        """The values to try, from the simplest model to the most complex."""

    @abstractmethod
    def path(self, standard: Standard, values: Array) -> Path:
        """The model at each of some values."""

    def remarks(self, data: Dataset, values: Array, at: int) -> Iterable[str]:
        """Notes on a fit that took `values[at]`."""
        return ()

    @property
    def given(self) -> float | None:
        value: float | None = getattr(self, self.against)
        return value

    @property
    def form(self) -> Form:
        return Form(self.degree, self.intercept, centred=True)

    def check(self, data: Dataset) -> None:
        super().check(data)
        if not data.design.width:
            raise LeastwiseError(
                f"The {self.name} model needs a column to predict from, and none is left. "
                "Add one, or use --model linear for the mean alone."
            )
        if self.given is None and most_folds(data) < 2:
            lack = "3 distinct times" if "time" in data.problem.roles else "2 groups"
            raise LeastwiseError(
                f"Choosing the {self.against} by validation needs at least {lack}. "
                f"Add more, or give --{self.against} yourself."
            )

    def _choose(self, data: Dataset) -> tuple[Standard, Array, _Choice | None]:
        """All rows, the values to solve for, and the choice among them if there is one."""
        folds = inner_folds(data, self.inner_folds) if self.given is None else None
        standards = standardised(data, folds)
        whole = next(standards)
        values = self.grid(whole, data.rows) if self.given is None else np.array([self.given])
        if folds is None:
            return whole, values[:1], None

        def validated(fold: Standard) -> tuple[Array, float]:
            return fold.errors(self.path(fold, values), held=True), fold.held_weight

        each = _mapper(data)(validated, standards)
        errors, spreads = pooled(*map(np.array, zip(*each, strict=True)))
        at = choose(errors, spreads, self.rule)
        return whole, values, _Choice(values, errors, spreads, at, folds.description)

    def train(self, data: Dataset) -> Affine:
        whole, values, choice = self._choose(data)
        return affines(data, whole, self.path(whole, values[[choice.at if choice else 0]]))[0]

    def train_each(self, data: Dataset, subsets: Subsets) -> Sequence[Predictor]:
        if self.given is None:
            return super().train_each(data, subsets)
        along = self.train_along(data, standardised_each(data, subsets), np.array([self.given]))
        return [each[0] for each in along]

    def train_along(
        self, data: Dataset, subsets: Iterable[Pending], values: Array
    ) -> list[list[Affine]]:
        """For each subset of the rows, the model at each value."""

        def along(subset: Pending) -> list[Affine]:
            rows, standard = subset()
            return affines(rows, standard, self.path(standard, values))

        return list(_mapper(data)(along, subsets))

    def fit(self, data: Dataset) -> Fit:
        whole, values, choice = self._choose(data)
        at, path = choice.at if choice else 0, self.path(whole, values)
        details: dict[str, Any] = {}
        (predictor,) = affines(data, whole, path._replace(slopes=path.slopes[[at]]))
        if choice:
            details["curve"] = self._curve(choice, whole.errors(path))
        path = whole.primal(path)
        if choice:
            details["path"] = _traced(data, path, at)
        error, spread = predictor.training_error, np.mean(whole.scales[data.design.width :] ** 2)
        if math.isnan(error):
            (error,) = training_means(data, [predictor], everything(), _squares)
        statistics = {
            self.against: values[at].item(),
            "residual_sd": math.sqrt(error),
            "r2": float(1 - error / spread) if spread else math.nan,
        }
        if self.selects:
            used = path.columns[path.slopes[at].any(axis=1)]
            details["selected"] = tuple(data.design.names[column] for column in used)
        notes = [
            *self.remarks(data, values, at),
            "There are no p-values: the usual ones do not hold after a penalty or a selection.",
        ]
        return self.report(
            data,
            predictor,
            scoring=False,
            coefficients=tuple(_coefficients(predictor)),
            statistics=statistics,
            details=details,
            notes=notes,
        )

    def _curve(self, choice: _Choice, training: Array) -> Tuning:
        figures = (x.tolist() for x in (choice.values, training, choice.errors, choice.spreads))
        points = tuple(
            Point(value, Estimate(train), Estimate(error, max(error - spread, 0), error + spread))
            for value, train, error, spread in zip(*figures, strict=True)
        )
        return Tuning(self.against, "mse", points, choice.folds, choice.at, rule=self.rule)


def _mapper(data: Dataset) -> Any:
    return map_in_order if data.design.width >= _THREADED else map


def affines(data: Dataset, standard: Standard, path: Path) -> list[Affine]:
    """The predictor of each model on a path."""
    design, errors = data.design, standard.errors(path)
    path = standard.primal(path)
    # Cross-products cancel in a nearly perfect fit. Its error is left to a pass over the rows.
    sizes = (1 + (path.slopes**2).sum(axis=1)) @ standard.scales[design.width :] ** 2
    errors[errors < 1e-7 * sizes] = np.nan
    coefficients = np.zeros((len(errors), 1 + design.width, path.slopes.shape[2]))
    coefficients[:, np.append(0, 1 + path.columns)] = standard.coefficients(path)
    return [
        Affine.of(design, data.shift, *pair)
        for pair in zip(coefficients, errors.tolist(), strict=True)
    ]


def _squares(batch: Batch, predicted: Array) -> Array:
    found: Array = ((batch.target - predicted) ** 2).reshape(batch.rows, -1).mean(axis=1)
    return found


def _coefficients(predictor: Affine) -> Iterator[Coefficient]:
    design = predictor.design
    names, targets = term_names(design), design.target_names
    estimates = np.vstack([predictor.intercept, predictor.slopes.reshape(design.width, -1)])
    for target, column in zip(targets, estimates[-len(names) :].T + 0.0, strict=True):
        terms = names if len(targets) == 1 else [f"{target}: {name}" for name in names]
        yield from map(Coefficient, terms, column.tolist())


def _traced(data: Dataset, path: Path, at: int) -> dict[str, Array]:
    """The first target's standardised coefficients along the path, for the columns that matter."""
    slopes = path.slopes[:, :, 0]
    order = np.lexsort((-np.abs(slopes[-1]), -np.abs(slopes[at])))[:_TRACED]
    return {data.design.names[path.columns[i]]: slopes[:, i].copy() for i in sorted(order)}
