"""How a run of gradient descent went."""

from dataclasses import dataclass
from typing import Literal

from leastwise.results.base import Result

Stop = Literal["converged", "patience", "epochs"]


@dataclass(frozen=True, repr=False)
class History(Result):
    """The mean loss in each epoch, with no penalty, and why the run `stopped`.

    A `training` figure pools each row's loss as the epoch met it, before that row's step. A
    `validation` figure is taken at the epoch's end. Classifiers also have their `error_rate` on the
    training rows. `rate` is that at each epoch's start. Epochs count from 1, and the model holds
    the weights of `best_epoch`. `converged` is None where there is no test of it.
    """

    view = "history"

    loss: str
    training: tuple[float, ...]
    validation: tuple[float, ...]
    error_rate: tuple[float, ...]
    rate: tuple[float, ...]
    stopped: Stop
    best_epoch: int
    validation_rows: int = 0
    converged: bool | None = None

    @property
    def epochs(self) -> int:
        return len(self.training)


@dataclass(frozen=True, repr=False)
class Path(Result):
    """The intercept and slope at the start and after each epoch, and the least-squares answer.

    Where d is (intercept, slope) less `exact`, the MSE is `least_mse + d @ quadratic @ d`.
    """

    view = "path"

    column: str
    intercepts: tuple[float, ...]
    slopes: tuple[float, ...]
    mse: tuple[float, ...]
    exact: tuple[float, float]
    least_mse: float
    quadratic: tuple[tuple[float, float], tuple[float, float]]


@dataclass(frozen=True, repr=False)
class Unusual(Result):
    """The rows that an autoencoder reconstructs worst, worst first.

    `rows` count from 0, and `places` word them for a reader. Each has its error, and the column
    that adds most to it.
    """

    view = "unusual"

    rows: tuple[int, ...]
    places: tuple[str, ...]
    errors: tuple[float, ...]
    columns: tuple[str, ...]
