"""Forward selection."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from leastwise.data.dataset import Dataset
from leastwise.data.table import Array
from leastwise.errors import LeastwiseError, counted, whole_number
from leastwise.models.tuned import Tuned
from leastwise.solvers.forward import forward_path
from leastwise.solvers.standardised import Path, Standard
from leastwise.solvers.wide import Wide

#: The most terms that are tried by default, on tall and on wide data.
_MOST, _MOST_WIDE = 1000, 100


@dataclass(frozen=True)
class Stepwise(Tuned):
    """Least squares on `terms` terms, each taken in turn as the one that lowers the error most.

    A category or a spline is one term, and is judged by its gain for each column. With no `terms`
    their number is chosen as `Ridge` chooses its penalty, selecting anew in each fold.

    >>> import leastwise as lw
    >>> table = {"a": [1, 0, 1, 0, 0], "b": [1, 2, 3, 4, 5], "y": [2, 4, 6, 8, 11]}
    >>> lw.fit(table, "y", model=lw.Stepwise(terms=1)).selected
    ('b',)
    """

    name = "stepwise"
    against = "terms"
    selects = True

    terms: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.terms is not None:
            whole_number("terms", self.terms, 0)

    def check(self, data: Dataset) -> None:
        super().check(data)
        for count, noun in (len(data.design.terms), "candidate term"), (data.rows, "row"):
            if self.terms is not None and self.terms > count:
                raise LeastwiseError(
                    f"{self.terms:,} terms cannot be selected with only {counted(count, noun)}. "
                    "Ask for fewer, or leave --terms out to have their number chosen."
                )

    def grid(self, whole: Standard, rows: int, count: int | None = None) -> Array:
        limit = count - 1 if count else _MOST_WIDE if isinstance(whole, Wide) else _MOST
        return np.arange(1 + min(len(whole.design.terms), rows - 1, limit))

    def path(self, standard: Standard, values: Array) -> Path:
        return forward_path(standard, values)

    def remarks(self, data: Dataset, values: Array, at: int) -> Iterator[str]:
        if self.terms is None and values[at] == values[-1] < len(data.design.terms):
            yield "No more terms than these were tried, and more may help: give --terms."
