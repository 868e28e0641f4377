"""Logistic and softmax regression."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from leastwise.data.dataset import Batch, Dataset, Form
from leastwise.data.preparing import prepare_with
from leastwise.data.problem import Problem
from leastwise.data.subsets import Subsets
from leastwise.data.table import Array
from leastwise.data.terms import MAX_DEGREE
from leastwise.engine import progress
from leastwise.errors import LeastwiseError, real_number, whole_number
from leastwise.measure.class_losses import CLASS_METRICS
from leastwise.models.base import Model
from leastwise.models.fitted import Fit
from leastwise.models.logistic_penalty import mapper, tune
from leastwise.models.odds import infer, meaning, odds, unshifted
from leastwise.models.scores import LogOdds, require_classes, unseen_chances
from leastwise.results.tuning import Tuning
from leastwise.solvers.logistic import Penalised, Rows, census_plan
from leastwise.solvers.maximum_likelihood import Exact
from leastwise.summaries import likelihood
from leastwise.summaries.products import Products
from leastwise.summaries.tiles import NARROW
from leastwise.validation.protocol import Predictor

#: Separated rows are predicted under a normal prior, of this SD, on each standardised slope.
_PRIOR_SD = 5


@dataclass(frozen=True)
class Logistic(Model):
    """Logistic regression, or softmax regression for more than two classes.

    It minimises the mean log loss plus `penalty` (l1_ratio Σ|b| + (1 - l1_ratio) Σb²), over the
    standardised slopes b, or without `scale` the raw ones. A penalty of None or "cv" is chosen by
    cross-validation. With no penalty the fit has standard errors, and `firth` keeps it finite where
    two classes are separated.

    >>> import leastwise as lw
    >>> slope = lw.fit([0] * 4 + [1] * 4, [0, 0, 0, 1, 0, 1, 1, 1]).coefficients[1]
    >>> round(slope.estimate, 3), round(slope.odds_ratio, 6)
    (2.197, 9.0)
    """

    name = "logistic"
    predicts = "classes"

    degree: int = 1
    intercept: bool = True
    penalty: float | Literal["cv"] | None = 0.0
    l1_ratio: float = 0.0
    firth: bool = False
    loss: str = "log"
    solver: Any = None
    scale: bool = True

    def __post_init__(self) -> None:
        whole_number("degree", self.degree, 1, MAX_DEGREE)
        if self.penalty not in (None, "cv"):
            real_number("penalty, unless it is 'cv',", self.penalty, most=1e100, zero=True)
        real_number("l1_ratio", self.l1_ratio, most=1, zero=True)
        if self.firth and (self.penalty != 0 or self.descends):
            raise LeastwiseError(
                "Firth's method is a penalty of its own, and is solved exactly. Leave out "
                "--penalty, --loss and the settings of gradient descent."
            )

    @property
    def form(self) -> Form:
        return Form(
            self.degree,
            self.intercept,
            centred=self.penalty != 0,
            scaled=self.scale or self.penalty == 0,
        )

    @property
    def descends(self) -> bool:
        return self.solver is not None or self.loss != "log"

    def check(self, data: Dataset) -> None:
        super().check(data)
        require_classes(data)
        design = data.design
        if design.width + design.intercept == 0:
            raise LeastwiseError("The model has no terms. Keep the intercept, or add a column.")
        if self.l1_ratio and self.penalty == 0:
            raise LeastwiseError("--l1-ratio needs a penalty. Add --penalty cv, or a number.")
        if self.firth and len(design.classes) > 2:
            raise LeastwiseError(
                f"Firth's method is for two classes, and {design.target_names[0]!r} has "
                f"{len(design.classes)}. Use a penalty instead: --penalty cv."
            )

    def _outlines(self, width: int) -> bool:
        """Whether to go without cross-products: under a ridge, many columns seldom need them."""
        return self.penalty != 0 and not self.l1_ratio and width > NARROW

    def train(self, data: Dataset) -> Predictor:
        rows = Rows.of(data, outline=self._outlines(data.design.width))
        if len(rows.sums) == 1:
            return _predictor(rows, np.zeros((1, len(rows.products))))
        if self.penalty != 0:
            return _predictor(rows, self._penalised(rows)[0])
        return _predictor(rows, _usable(rows, Exact(rows, self.firth)))

    def train_each(self, data: Dataset, subsets: Subsets) -> Sequence[Predictor]:
        """With no penalty, each search starts from the fit to all rows."""
        whole = [mask.all() for mask in subsets.masks]
        alike = self.penalty == 0 and not self.firth and not data.design.learnt
        if not alike or not (rows := Rows.of(data)).seen.all():
            return super().train_each(data, subsets)
        exact, found = Exact(rows), dict[int, Predictor]()

        def warm(index: int) -> Array | None:
            if whole[index]:
                return _usable(rows, exact)
            return None if exact.found.flat else exact.among(subsets.member(index))

        with progress.task("Refitting", len(whole), "fits") as advance:
            for index, coefficients in enumerate(mapper(data)(warm, range(len(whole)))):
                if coefficients is not None:
                    found[index] = _predictor(rows, coefficients)
                    advance(1)
        if rest := [index for index in range(len(whole)) if index not in found]:
            cold = super().train_each(data, subsets._replace(masks=subsets.masks[rest]))
            found.update(zip(rest, cold, strict=True))
        return [found[index] for index in range(len(whole))]

    def fit_problem(self, problem: Problem) -> Fit:
        def plan(data: Dataset) -> Callable[[Batch], Products | None]:
            outline = self._outlines(data.design.width)
            return (lambda batch: None) if outline else census_plan(data, problem.table)

        return self.fit(*prepare_with(problem, self.form, plan, self.check))

    def fit(self, data: Dataset, census: Products | None = None) -> Fit:
        rows, design = Rows.of(data, None, census, self._outlines(data.design.width)), data.design
        if self.penalty == 0:
            exact = Exact(rows, self.firth)
            said = infer(data, rows, exact.estimates(), self.firth)
            return self._report(rows, _usable(rows, exact), **said)
        coefficients, penalty, curve = self._penalised(rows)
        estimates = unshifted(coefficients, rows.tiles.shift)
        if len(estimates) > 1:
            estimates[:, 0] -= estimates[:, 0].mean()
        notes = [
            meaning(design, len(estimates)),
            "A penalty biases the estimates on purpose, so they have no standard errors or tests.",
        ]
        return self._report(
            rows,
            coefficients,
            coefficients=odds(design, estimates),
            statistics={"penalty": penalty},
            details={"curve": curve} if curve else {},
            notes=notes,
        )

    def _report(self, rows: Rows, predicting: Array, **said: Any) -> Fit:
        # The solver's own pass is several times as fast as the general one.
        classes = len(rows.sums)
        sums = rows.tiles.summarise(lambda tile: likelihood.errors(tile, predicting, classes))
        errors = zip(CLASS_METRICS, (sums / rows.weight).tolist(), strict=True)
        said["statistics"] = dict(errors) | said["statistics"]
        return self.report(rows.tiles.data, _predictor(rows, predicting), False, **said)

    def _penalised(self, rows: Rows) -> tuple[Array, float, Tuning | None]:
        path, curve = Penalised(rows, self.l1_ratio), None
        if self.penalty is None or self.penalty == "cv":
            curve = tune(path)
            penalty = curve.points[curve.best or 0].at
        else:
            penalty = float(self.penalty)
        return path.at(penalty), penalty, curve


def _usable(rows: Rows, exact: Exact) -> Array:
    if not exact.found.flat:
        return exact.coefficients
    weak = 1 / (2 * _PRIOR_SD**2 * rows.tiles.data.survey.counted)
    return Penalised(rows, 0).at(weak)


def _predictor(rows: Rows, coefficients: Array) -> LogOdds:
    data, slopes = rows.tiles.data, np.ascontiguousarray(coefficients[:, 1:].T)
    return LogOdds(data.design, rows.tiles.shift, slopes, coefficients[:, 0], unseen_chances(data))
