"""Linear models that lie on a path, from simple to complex, and can choose their place on it."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, ClassVar, NamedTuple

import numpy as np

from leastwise.data.dataset import Batch, Dataset, Form
from leastwise.data.preparing import prepare_with
from leastwise.data.problem import Problem
from leastwise.data.subsets import Subsets, everything
from leastwise.data.table import Array
from leastwise.data.terms import MAX_DEGREE
from leastwise.engine.threads import map_in_order, serial_blas
from leastwise.errors import LeastwiseError, unknown, whole_number
from leastwise.models.affine import Affine
from leastwise.models.base import Model
from leastwise.models.fitted import Fit
from leastwise.models.inference import term_names
from leastwise.results.base import Estimate
from leastwise.results.fit import Coefficient
from leastwise.results.tuning import Tuning
from leastwise.results.validation import Point
from leastwise.solvers.standardised import Path, Standard
from leastwise.solvers.standardising import Pending, standardised, standardised_each, tall_plan
from leastwise.validation.protocol import Predictor
from leastwise.validation.training import training_means
from leastwise.validation.tuning import RULES, choose, inner_folds, most_folds, pooled

#: A fit keeps the paths of at most this many columns.
_TRACED = 50
#: From this many columns, a fold's algebra outweighs the cost of handing it to a thread.
_THREADED = 64
_NO_TESTS = "There are no p-values: the usual ones do not hold after a penalty or a selection."


class _Solved(NamedTuple):
    """The path on all rows, and the place taken on it. A choice also has the curve behind it."""

    whole: Standard
    values: Array
    path: Path
    at: int = 0
    folds: str | None = None
    errors: tuple[Array, ...] = ()

    def predictor(self, data: Dataset) -> Affine:
        return affines(data, self.whole, self.path.only(self.at))[0]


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

    def share(self, whole: Standard) -> None:
        """Do, on all cores, any work that the folds have in common."""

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

    def standardise(
        self, problem: Problem, check: Callable[[Dataset], None]
    ) -> tuple[Dataset, Standard]:
        """A dataset and all its rows standardised, in one pass where they are tall."""
        data, products = prepare_with(problem, self.form, tall_plan, check)
        return data, next(standardised(data, known=products))

    def fit_problem(self, problem: Problem) -> Fit:
        if self.given is None:
            return super().fit_problem(problem)
        data, whole = self.standardise(problem, self.check)
        with data.between_passes():
            return self.fit(data, whole)

    def _solve(self, data: Dataset, known: Standard | None = None) -> _Solved:
        folds = inner_folds(data, self.inner_folds) if self.given is None else None
        standards = iter([known]) if known else standardised(data, folds)
        whole = next(standards)
        values = self.grid(whole, data.rows) if self.given is None else np.array([self.given])
        if folds is None:
            return _Solved(whole, values[:1], self.path(whole, values[:1]))

        def solve(standard: Standard) -> Any:
            path = self.path(standard, values)
            if standard is whole:
                return path
            return standard.errors(path, held=True), standard.held_weight

        self.share(whole)
        path, *held_out = _each(data, solve, chain([whole], standards))
        errors, spreads = pooled(*map(np.array, zip(*held_out, strict=True)))
        at = choose(errors, spreads, self.rule)
        return _Solved(whole, values, path, at, folds.description, (errors, spreads))

    def train(self, data: Dataset) -> Affine:
        return self._solve(data).predictor(data)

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

        return _each(data, along, subsets)

    def fit(self, data: Dataset, known: Standard | None = None) -> Fit:
        """With nothing to choose, rows that are `known` in their standardised form take no pass."""
        solved = self._solve(data, known)
        predictor, design = solved.predictor(data), data.design
        slopes = predictor.slopes.reshape(design.width, -1)
        sizes = np.abs(slopes).sum(axis=1) * solved.whole.scales[: design.width]
        details: dict[str, Any] = {}
        if self.selects:
            used = solved.path.columns[sizes[solved.path.columns] > 0].tolist()
            details["selected"] = tuple(design.names[column] for column in used)
        if solved.folds:
            details |= {"curve": self._curve(solved), "path": _traced(solved, sizes)}
        error, spread = predictor.training_error, np.mean(solved.whole.scales[design.width :] ** 2)
        if math.isnan(error):
            (error,) = training_means(data, [predictor], everything(), _squares)
        statistics = {
            self.against: solved.values[solved.at].item(),
            "residual_sd": math.sqrt(error),
            "r2": float(1 - error / spread) if spread else math.nan,
        }
        return self.report(
            data,
            predictor,
            scoring=False,
            coefficients=_coefficients(predictor),
            statistics=statistics,
            details=details,
            notes=[*self.remarks(data, solved.values, solved.at), _NO_TESTS],
        )

    def _curve(self, solved: _Solved) -> Tuning:
        figures = solved.values, solved.whole.errors(solved.path), *solved.errors
        points = tuple(
            Point(value, Estimate(train), Estimate(error, max(error - spread, 0), error + spread))
            for value, train, error, spread in zip(*(x.tolist() for x in figures), strict=True)
        )
        return Tuning(self.against, "mse", points, str(solved.folds), solved.at, rule=self.rule)


def _each(data: Dataset, work: Callable[[Any], Any], folds: Iterable[Any]) -> list[Any]:
    """Some algebra for each fold. BLAS's own threads gain nothing on it, and slow the next pass."""
    with serial_blas():
        return list((map_in_order if data.design.width >= _THREADED else map)(work, folds))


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


def _coefficients(predictor: Affine) -> tuple[Coefficient, ...]:
    design = predictor.design
    names, targets = term_names(design), design.target_names
    estimates = np.vstack([predictor.intercept, predictor.slopes.reshape(design.width, -1)])
    terms = names if len(targets) == 1 else [f"{y}: {name}" for y in targets for name in names]
    return tuple(map(Coefficient, terms, (estimates[-len(names) :].T.ravel() + 0.0).tolist()))


def _traced(solved: _Solved, sizes: Array) -> dict[str, Array]:
    """The first target's standardised coefficients along the path, for the largest in the fit."""
    path, whole = solved.path, solved.whole
    columns = np.arange(len(sizes)) if path.dual else path.columns
    last = np.zeros(len(sizes)) if path.dual else -np.abs(path.slopes[-1]).sum(axis=1)
    kept = np.sort(np.lexsort((last, -sizes[columns]))[:_TRACED])
    slopes = whole.primal(path, kept).slopes if path.dual else path.slopes[:, kept]
    names = [whole.design.names[column] for column in columns[kept]]
    return dict(zip(names, slopes[:, :, 0].T + 0.0, strict=True))
