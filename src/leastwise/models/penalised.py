"""Ridge, the lasso and the elastic net.

All three minimise `MSE / var(y) + penalty * (l1_ratio * sum|b| + (1 - l1_ratio) * sum(b²))`, where
b is a coefficient times its column's standard deviation, over the target's.
"""

import math
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from leastwise.data.table import Array
from leastwise.errors import LeastwiseError
from leastwise.models.tuned import Tuned
from leastwise.solvers.ridge import ridge_path
from leastwise.solvers.standardised import Path, Standard


def _require_number(name: str, value: Any, most: float, wanted: str) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= most:
        raise LeastwiseError(f"{name} must be {wanted}, not {value!r}.")


@dataclass(frozen=True)
class _Penalised(Tuned):
    against = "penalty"

    penalty: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.penalty is not None:
            wanted = "a number of 0 or more, or None to choose one"
            _require_number("penalty", self.penalty, math.nextafter(math.inf, 0), wanted)
            object.__setattr__(self, "penalty", float(self.penalty))

    def grid(self, whole: Standard, rows: int, count: int | None = None) -> Array:
        # No eigenvalue of a correlation matrix exceeds its size, so the first leaves under 1%.
        return np.geomspace(100 * max(whole.design.width, 1), 1e-8, count or 50)

    def path(self, standard: Standard, values: Array) -> Path:
        return ridge_path(standard, values)


@dataclass(frozen=True)
class Ridge(_Penalised):
    """Least squares that shrinks: it minimises `MSE + penalty * sum((coefficient * SD)²)`.

    SD is each column's standard deviation. With no `penalty`, one is chosen on `inner_folds` folds
    by `rule`: "min" for the least error, "1se" for the largest within one standard error of that.

    >>> import leastwise as lw
    >>> fit = lw.fit([-1, 0, 1], [99, 100, 101], model=lw.Ridge(penalty=1))
    >>> [(c.term, round(c.estimate, 9)) for c in fit.coefficients]
    [('intercept', 100.0), ('x0', 0.5)]
    """

    name = "ridge"

    solver: Any = field(default=None, kw_only=True)

    @property
    def descends(self) -> bool:
        return self.solver is not None
