"""What the plots of a model's rows show. However many rows there are, these stay small."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from leastwise.results.score import Score

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Trend:
    """The mean residual, with its 95% interval, in bins of the prediction.

    `share` is the part of the squared error that those means hold, or 0 where chance could explain
    them. `spread` is the residuals' spread in the highest third of predictions over that in the
    lowest, and `unequal` says that it is far from 1, and by more than chance.
    """

    at: "NDArray[Any]"
    mean: "NDArray[Any]"
    low: "NDArray[Any]"
    high: "NDArray[Any]"
    share: float
    spread: float
    unequal: bool


@dataclass(frozen=True, eq=False)
class Quantiles:
    """Residuals in standard deviations from their mean, against a normal law's quantiles.

    `far` of them lie beyond 3, where that law would put `expected`.
    """

    normal: "NDArray[Any]"
    observed: "NDArray[Any]"
    far: int
    expected: float
    shape: Literal["normal", "heavy", "right", "left", "other"]


@dataclass(frozen=True, eq=False)
class Residuals:
    """The points to draw, out of `rows`, of which nine in ten are off by no more than `within`.

    An exact fit has no `trend` or `quantiles`, and too few rows have no `trend`.
    """

    target: str
    rows: int
    actual: "NDArray[Any]"
    predicted: "NDArray[Any]"
    residuals: "NDArray[Any]"
    within: float
    trend: Trend | None
    quantiles: Quantiles | None


@dataclass(frozen=True, eq=False)
class Leverage:
    """The rows with the largest Cook's distances, largest first, and then a sample of the rest.

    The first has the distance `largest`, and lies at `place`. `boundary` has the leverages and the
    standardised residuals at which the distance is `limit`, and `beyond` rows exceed that.
    `alone` rows decide a coefficient by themselves, and so have no distance.
    """

    leverage: "NDArray[Any]"
    standardised: "NDArray[Any]"
    largest: float
    place: str
    limit: float
    boundary: "NDArray[Any]"
    beyond: int
    alone: int


@dataclass(frozen=True, eq=False)
class Patterns:
    """`residuals` are for numbers and `score` for classes. `spreads` holds each term's SD."""

    residuals: Residuals | None = None
    score: Score | None = None
    leverage: Leverage | None = None
    spreads: Mapping[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
