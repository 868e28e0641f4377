"""The settings of gradient descent. Importing them loads nothing heavy."""

from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from leastwise.errors import real_number, unknown, whole_number

METHODS = ("plain", "momentum", "adam")
SCHEDULES = ("constant", "linear", "inverse")


@dataclass(frozen=True)
class Descent:
    """Gradient descent: each step moves the weights by `-rate * gradient` of a batch's mean loss.

    - `method`: "plain" (or "sgd"), "momentum" or "adam".
    - `rate`: for standardised columns and targets. None takes it from the data.
    - `batch`: the most rows in a step. 1 is per-row descent, and None (or "full") is full-batch.
    - `epochs`: the most passes over the rows. None is about 40,000 steps, in 10 to 1,000 epochs.
    - `patience`: stop after so many epochs without a new least validation loss.
    - `validation`: a share of the rows to hold out, a table, or (X, y). With a `patience`, a tenth.
      At 0, patience watches the training loss.
    - `schedule`: "constant", "linear" (falling to 0) or "inverse" (rate / epoch). By default a
      given rate is constant, and one from the data falls.
    - `momentum`: 0.9 by default, or less in a run of few steps.
    - `tolerance`: a linear model stops once the loss can fall by only this share. For a network,
      a smaller fall in the standardised loss does not renew its patience.

    >>> import leastwise as lw
    >>> fit = lw.fit([1000, 2000, 3000, 4000], [1, 2, 3, 4], model=lw.Linear(solver=lw.Descent()))
    >>> round(fit.coefficients[1].estimate, 7), fit.history.stopped
    (0.001, 'converged')
    """

    method: str = "adam"
    rate: float | None = None
    batch: int | str | None = 128
    epochs: int | None = 100
    patience: int | None = None
    validation: Any = field(default=None, compare=False)
    schedule: str | None = None
    momentum: float | None = None
    tolerance: float | None = None

    def __post_init__(self) -> None:
        if self.method in ("sgd", "gd"):
            object.__setattr__(self, "method", "plain")
        if isinstance(self.batch, str) and self.batch in ("full", "all"):
            object.__setattr__(self, "batch", None)
        if self.method not in METHODS:
            raise unknown("method of descent", self.method, METHODS)
        if self.schedule not in (None, *SCHEDULES):
            raise unknown("schedule", str(self.schedule), SCHEDULES)
        for name in ("batch", "epochs", "patience"):
            if getattr(self, name) is not None:
                whole_number(name, getattr(self, name))
        if self.rate is not None:
            real_number("rate", self.rate)
        for name in ("momentum", "tolerance"):
            if getattr(self, name) is not None:
                real_number(name, getattr(self, name), below=1, zero=True)
        if isinstance(self.validation, Real):
            real_number("The validation share", self.validation, below=1, zero=True)
