"""The autoencoder: a network that learns to give back its own inputs through a narrow layer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from leastwise.data.dataset import Batch, Dataset
from leastwise.data.scaling import common
from leastwise.data.selection import positions, select
from leastwise.data.table import Array, Block
from leastwise.errors import LeastwiseError, counted, whole_number
from leastwise.losses import choice, squared
from leastwise.models.fitted import Fit
from leastwise.models.layered import Layered, Standardised
from leastwise.models.stopping import remarks, without_rows
from leastwise.results.history import Unusual
from leastwise.solvers.descent import Descent
from leastwise.solvers.epochs import Run
from leastwise.solvers.goal import Goal
from leastwise.validation.protocol import Predictor


@dataclass(frozen=True, eq=False)
class Reconstructor(Standardised):
    """The first `depth` layers give the code. Its prediction is a row's reconstruction error."""

    depth: int

    def encode(self, block: Block) -> Array:
        return self.in_tiles(block, lambda inputs: self.layers.apply(inputs, slice(self.depth)))

    def reconstruct(self, block: Block) -> Array:
        values: Array = self.in_tiles(block, self.layers.apply) * self.scale + self.centre
        return values

    def squares(self, inputs: Array) -> Array:
        found: Array = squared.value(inputs, self.layers.apply(inputs))
        return found

    def predict(self, block: Block) -> Array:
        return self.in_tiles(block, lambda inputs: self.squares(inputs).mean(axis=1))

    def outputs(self, block: Block) -> dict[str, Array]:
        codes = {f"code{at}": values for at, values in enumerate(self.encode(block).T, 1)}
        return {"reconstruction_error": self.predict(block), **codes}


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class AutoencoderFit(Fit):
    """A fitted autoencoder. An incomplete row gets NaN from each method."""

    @property
    def _own(self) -> Reconstructor:
        assert isinstance(self.predictor, Reconstructor)
        return self.predictor

    def encode(self, data: Any) -> Array:
        """Each row's code: rows by the units of the narrowest layer."""
        return self.apply(data, self._own.encode)

    def reconstruct(self, data: Any) -> Array:
        """Each row as its code gives it back, in its own units: rows by `terms`."""
        return self.apply(data, self._own.reconstruct)

    def reconstruction_error(self, data: Any) -> Array:
        """Each row's mean squared error over the scaled columns."""
        return self.apply(data, self._own.predict)


class _Worst(NamedTuple):
    """The rows with the largest errors so far, each as (error, position, worst column)."""

    rows: list[tuple[float, int, int]]
    most: int

    def merge(self, other: "_Worst") -> "_Worst":
        return _Worst(
            sorted(self.rows + other.rows, key=lambda row: -row[0])[: self.most], self.most
        )


@dataclass(frozen=True)
class Autoencoder(Layered):
    """A network with no target, which minimises the mean of (x - decode(encode(x)))² over columns.

    The narrowest of the `hidden` layers is the code. Columns are standardised; without `scale`
    they keep their relative sizes. With the "linear" activation it finds the subspace of the
    principal components. The fit lists the `unusual` rows that are reconstructed worst.

    >>> import leastwise as lw
    >>> rows = [[t, 2 * t + 1, -t] for t in range(20)]
    >>> fit = lw.fit(rows, model=lw.Autoencoder(hidden=(1,), activation="linear"))
    >>> fit.encode(rows).shape, fit.reconstruct([[3, 7, -3]]).round(2)
    ((20, 1), array([[ 3.,  7., -3.]]))
    """

    name = "autoencoder"
    predicts = "nothing"

    hidden: Sequence[int] = (32, 2, 32)
    activation: str = "tanh"
    # No rows are held out by default: they would seem more unusual than the rest.
    solver: Descent = Descent(epochs=None)  # noqa: RUF009
    scale: bool = field(default=True, kw_only=True)
    unusual: int = field(default=10, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("unusual", self.unusual, 0, 100_000)
        if not self.hidden:
            raise LeastwiseError("An autoencoder needs a hidden layer, to hold the code.")

    def _trained(self, data: Dataset) -> tuple[Reconstructor, Run, tuple[float, ...]]:
        (rows, scales), width = self._fed(data), data.design.width
        scales = scales if self.scale else scales._replace(scale=common(scales.scale))
        code = list(self.hidden).index(min(self.hidden))
        activations = [*[self.activation] * len(self.hidden), "linear"]
        if len(self.hidden) > 1:
            # A bent code could only lose information, where other layers supply the bends.
            activations[code] = "linear"
        goal = Goal(choice.SQUARED, 0.0, 0, np.zeros(width), np.ones(width))
        sizes = width, *self.hidden, width
        layers, run, losses = self._descend(rows, scales, goal, sizes, activations)
        predictor = Reconstructor(data.design, scales.centre, scales.scale, layers, code + 1)
        return predictor, run, losses

    def train(self, data: Dataset) -> Predictor:
        return self._trained(data)[0]

    def fit(self, data: Dataset) -> Fit:
        predictor, run, losses = self._trained(data)
        history, (error, unusual) = run.history("squared"), _review(data, predictor, self.unusual)
        details = {"history": history, "terms": tuple(data.design.names)}
        details |= {"unusual": unusual} if self.unusual else {}
        notes = [
            "Errors are mean squares over the scaled columns: always giving the mean costs 1.",
            *remarks(data, history, self.solver),
        ]
        if min(self.hidden) >= data.design.width:
            notes.append(
                f"The code has room for all of {counted(data.design.width, 'column')}, so rows can "
                "simply be copied. Make a layer of --hidden narrower."
            )
        return self.report(
            data,
            predictor,
            scoring=False,
            kind=AutoencoderFit,
            statistics={"mse": error},
            details=details | ({"restarts": losses} if losses else {}),
            notes=notes,
            specification=without_rows(self),
        )


def _review(data: Dataset, predictor: Reconstructor, most: int) -> tuple[float, Unusual]:
    """The mean error, and the rows with the largest."""

    def summary_of(batch: Batch) -> tuple[float, float, _Worst]:
        errors = predictor.predict(batch.block)
        weights = np.ones(batch.rows) if batch.weights is None else batch.weights
        top = np.argsort(-errors, kind="stable")[: max(1, most)]
        block = select(batch.block, top)
        columns = predictor.in_tiles(block, lambda x: predictor.squares(x).argmax(axis=1))
        rows = zip(errors[top].tolist(), positions(block).tolist(), columns.tolist(), strict=True)
        return float(weights @ errors), float(weights.sum()), _Worst(list(rows), max(1, most))

    total, weight, worst = data.summarise(summary_of, "Scoring")
    errors, rows, columns = zip(*worst.rows, strict=True)
    places = tuple(map(data.problem.table.locate, rows))
    names = tuple(data.design.names[column] for column in columns)
    return total / weight, Unusual(rows, places, errors, names)
