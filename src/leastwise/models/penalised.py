"""Ridge, the lasso and the elastic net.

All three minimise `MSE / var(y) + penalty * (l1_ratio * sum|b| + (1 - l1_ratio) * sum(b²))`, where
b is a coefficient times its column's standard deviation, over the target's. Without `scale`, every
standard deviation counts as 1, so that the penalty acts on the coefficients in their own units.
"""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from leastwise.data.dataset import Form
from leastwise.data.table import Array
from leastwise.errors import LeastwiseError, real_number
from leastwise.models.tuned import Tuned
from leastwise.solvers.lasso import lasso_path, null_penalty
from leastwise.solvers.ridge import ridge_path
from leastwise.solvers.standardised import Path, Standard
from leastwise.solvers.wide import Wide


def _falling(first: float, usual: float, last: float, count: int) -> Array:
    """Penalties that fall by even ratios towards `usual`, and then ever faster to `last`.

    Few data need the smallest, but those with little noise and similar columns need them badly.
    """
    steps = np.linspace(0, 1, count)
    found: Array = first * (usual / first) ** steps * (last / usual) ** steps**8
    return found


@dataclass(frozen=True)
class _Penalised(Tuned):
    against = "penalty"

    penalty: float | None = None
    scale: bool = field(default=True, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.penalty is not None:
            real_number("penalty", self.penalty, zero=True)
            object.__setattr__(self, "penalty", float(self.penalty))

    @property
    def form(self) -> Form:
        return super().form._replace(scaled=self.scale)

    @property
    @abstractmethod
    def _l1_ratio(self) -> float: ...

    def grid(self, whole: Standard, rows: int, count: int | None = None) -> Array:
        if self._l1_ratio == 0:
            # No eigenvalue of a correlation matrix exceeds its size, so the first leaves under 1%.
            sizes = whole.factors[: whole.design.width] ** -2
            return _falling(100 * sizes.sum(), 1e-4 * sizes.min(), 1e-12 * sizes.min(), count or 50)
        # The margin keeps rounding from letting a column in at the first penalty.
        null = null_penalty(whole, 1) * (1 + 1e-9) or 1
        return _falling(null / max(self._l1_ratio, 1e-6), null * 1e-3, null * 1e-9, count or 100)

    def share(self, whole: Standard) -> None:
        if self._l1_ratio == 0 and isinstance(whole, Wide):
            whole.rows.kernel()

    def path(self, standard: Standard, values: Array) -> Path:
        if self._l1_ratio == 0 or not values.any():
            return ridge_path(standard, values)
        return lasso_path(standard, values, self._l1_ratio)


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
    _l1_ratio = 0.0

    solver: Any = field(default=None, kw_only=True)
    loss: str = field(default="squared", kw_only=True)
    delta: float | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.loss not in ("squared", "huber"):
            raise LeastwiseError(f"Ridge takes the squared or the huber loss, not {self.loss!r}.")

    @property
    def descends(self) -> bool:
        return self.solver is not None or self.loss != "squared" or self.delta is not None


@dataclass(frozen=True)
class Lasso(_Penalised):
    """Least squares that drops columns: it minimises `MSE / var(y) + penalty * sum|b|`.

    b is a coefficient times its column's standard deviation, over the target's. So every
    coefficient is zero at a penalty of 2. With no `penalty`, one is chosen as for `Ridge`.

    >>> import leastwise as lw
    >>> table = {"a": [-1, -1, 1, 1], "b": [-1, 1, -1, 1], "y": [-7, 1, -1, 7]}
    >>> fit = lw.fit(table, "y", model=lw.Lasso(penalty=1.4))
    >>> [(c.term, round(c.estimate, 9)) for c in fit.coefficients]
    [('intercept', 0.0), ('a', 0.0), ('b', 0.5)]
    """

    name = "lasso"
    selects = True
    _l1_ratio = 1.0


@dataclass(frozen=True)
class ElasticNet(_Penalised):
    """Between `Ridge`, at an `l1_ratio` of 0, and `Lasso`, at 1. Similar columns stay together.

    It minimises `MSE / var(y) + penalty * (l1_ratio * sum|b| + (1 - l1_ratio) * sum(b²))`.

    >>> import leastwise as lw
    >>> fit = lw.fit([-1, 0, 1], [99, 100, 101], model=lw.ElasticNet(penalty=1, l1_ratio=0.5))
    >>> [(c.term, round(c.estimate, 9)) for c in fit.coefficients]
    [('intercept', 100.0), ('x0', 0.5)]
    """

    name = "elastic-net"
    selects = True

    l1_ratio: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        real_number("l1_ratio", self.l1_ratio, most=1, zero=True)

    @property
    def _l1_ratio(self) -> float:
        return float(self.l1_ratio)
