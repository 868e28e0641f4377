"""The perceptron."""

from dataclasses import dataclass

import numpy as np

from leastwise.data.dataset import Batch, Dataset, Form
from leastwise.data.design import Design
from leastwise.data.encoding import combine
from leastwise.data.preparing import prepare_with
from leastwise.data.problem import Problem
from leastwise.data.scaling import Sums, scaling, sums_plan
from leastwise.data.table import Array, Block
from leastwise.data.terms import MAX_DEGREE
from leastwise.errors import whole_number
from leastwise.models.base import Model
from leastwise.models.fitted import Fit
from leastwise.models.inference import term_names
from leastwise.models.scores import require_classes
from leastwise.models.stopping import streaming
from leastwise.results.classes import ClassCoefficient
from leastwise.results.history import History
from leastwise.validation.protocol import Predictor

#: By default, so many visits to rows, within these numbers of epochs.
_VISITS, _FEWEST, _MOST = 10**6, 10, 1000


def usual_epochs(rows: int) -> int:
    return min(max(_VISITS // rows, _FEWEST), _MOST)


@dataclass(frozen=True, eq=False)
class Highest:
    """Gives a chance of 1 to the class `seen` with the highest of the linear scores.

    Two classes have one score, which must be above 0 for the second.
    """

    design: Design
    shift: Array
    slopes: Array
    offset: Array
    seen: Array

    def choose(self, block: Block) -> Array:
        raw = combine(self.design, block, self.shift, self.slopes) + self.offset
        best = raw.argmax(axis=1) if raw.shape[1] > 1 else (raw[:, 0] > 0).astype(np.intp)
        chosen: Array = self.seen[best]
        return chosen

    def predict(self, block: Block) -> Array:
        chosen: Array = np.arange(len(self.design.classes))[:, None] == self.choose(block)
        return chosen.T.astype(float)


@dataclass(frozen=True)
class Perceptron(Model):
    """A linear classifier that learns from its mistakes: w += x for the right class, and
    w -= x for the class that beat it, on standardised columns.

    It stops after an epoch with no mistake. If the `epochs` run out first, an `averaged` one
    predicts with the mean of all the weights that it held, and a plain one with the last. So it
    does after `patience` epochs with no new least loss, unless their mistakes are very few.

    >>> import leastwise as lw
    >>> lw.fit([10, 11, 12, 13], [0, 0, 1, 1], model=lw.Perceptron()).predict([11, 12])
    array([0., 1.])
    """

    name = "perceptron"
    predicts = "classes"
    probabilistic = False

    degree: int = 1
    intercept: bool = True
    averaged: bool = True
    epochs: int | None = None
    patience: int | None = None

    def __post_init__(self) -> None:
        whole_number("degree", self.degree, 1, MAX_DEGREE)
        for name in ("epochs", "patience"):
            if getattr(self, name) is not None:
                whole_number(name, getattr(self, name))

    @property
    def form(self) -> Form:
        return Form(self.degree, self.intercept, centred=True)

    def check(self, data: Dataset) -> None:
        super().check(data)
        require_classes(data)

    def _trained(self, data: Dataset, sums: Sums | None = None) -> tuple[Highest, History]:
        from leastwise.solvers.perceptron import learn

        scales = scaling(data, sums)
        learnt = learn(data, scales, self.epochs or usual_epochs(data.rows), self.patience)
        # Weights that make no mistake never change again, so they are the limit of the average.
        final = learnt.average if self.averaged and not learnt.history.converged else learnt.last
        seen = np.flatnonzero(data.strata.sum(axis=0))
        slopes = np.ascontiguousarray(final[:, :-1].T)
        return Highest(data.design, scales.centre, slopes, final[:, -1], seen), learnt.history

    def train(self, data: Dataset) -> Predictor:
        return self._trained(data)[0]

    def fit_problem(self, problem: Problem) -> Fit:
        return self.fit(*prepare_with(problem, self.form, sums_plan, self.check))

    def fit(self, data: Dataset, sums: Sums | None = None) -> Fit:
        (found, history), design = self._trained(data, sums), data.design
        estimates = np.vstack([found.offset - found.shift @ found.slopes, found.slopes]).T
        coefficients = tuple(
            ClassCoefficient(term, estimate, outcome=outcome)
            for outcome, own in zip(design.classes[-len(estimates) :], estimates, strict=True)
            for term, estimate in zip(
                term_names(design), own[not design.intercept :].tolist(), strict=True
            )
        )
        rule = f"{design.classes[1]} where the score is above 0"
        notes = [f"It predicts {rule if len(estimates) == 1 else 'the class of highest score'}."]
        notes += streaming(data)
        if not history.converged:
            notes.append(
                "Every epoch had mistakes, so perhaps no plane divides the classes. The weights "
                + ("are the average over the run." if self.averaged else "are the last, by chance.")
            )
        return self.report(
            data,
            found,
            scoring=False,
            coefficients=coefficients,
            statistics={"error_rate": _error_rate(data, found)},
            details={"history": history},
            notes=notes,
        )


def _error_rate(data: Dataset, predictor: Highest) -> float:
    def sums(batch: Batch) -> tuple[float, float]:
        wrong, weights = predictor.choose(batch.block) != batch.target, batch.weights
        if weights is None:
            return float(np.count_nonzero(wrong)), batch.rows
        return float(weights @ wrong), float(weights.sum())

    wrong, total = data.summarise(sums, "Scoring")
    return wrong / total
