"""What descent minimises: a loss from `losses/`, chained to a model's scores for one row."""

from typing import NamedTuple

import numpy as np

from leastwise.data.dataset import is_transformed
from leastwise.data.design import Design
from leastwise.data.expressions import solved
from leastwise.data.feed import Feed
from leastwise.data.scaling import Scaling
from leastwise.data.table import Array
from leastwise.engine.compiled import kernel
from leastwise.errors import LeastwiseError, listing, real_number, unknown
from leastwise.losses import choice, logistic, softmax, squared

FOR_NUMBERS = ("squared", "absolute", "huber", "pinball", "squared_log")
FOR_CLASSES = ("cross_entropy", "squared")
_ALIASES = {
    "log": "cross_entropy",
    "log_loss": "cross_entropy",
    "logistic": "cross_entropy",
    "mse": "squared",
    "mae": "absolute",
    "msle": "squared_log",
    "quantile": "pinball",
}
#: The power of the target's unit that a loss carries.
_POWERS = {choice.SQUARED: 2, choice.HUBER: 2, choice.ABSOLUTE: 1, choice.PINBALL: 1}


class Goal(NamedTuple):
    """A loss on standardised targets: `(target - centre) / unit`, for a kernel to read.

    `parameter` is Huber's delta, in those units, or the pinball's quantile. `classes` is 0 for
    numbers. Two classes have one score, and more have one each.
    """

    code: int
    parameter: float
    classes: int
    centre: Array
    unit: Array

    @property
    def scores(self) -> int:
        return self.classes if self.classes > 2 else len(self.unit)

    @property
    def loss_unit(self) -> float:
        """What turns the loss into the target's units, where there is a single target."""
        return self.loss_unit_of_each if len(self.unit) == 1 else 1.0

    @property
    def loss_unit_of_each(self) -> float:
        """The same, for targets that share one unit."""
        return float(self.unit[0] ** _POWERS.get(self.code, 0))


def _usual(given: str) -> str:
    name = str(given).lower().replace("-", "_").removesuffix("_error")
    return _ALIASES.get(name, name)


def is_quantile(given: str | None) -> bool:
    """Whether a loss is least at a quantile of the target."""
    return _usual(given or "") in ("absolute", "pinball")


def _reverses(design: Design) -> bool:
    """Whether the target's transformation turns the order of its values round, as 1/y does."""
    ends = solved(design.targets[0], np.array([0.25, 0.5])) if is_transformed(design) else None
    return ends is not None and not ends[0] < ends[1]


def loss_name(given: str | None, design: Design) -> str:
    """A loss by its usual name, if it suits the target. None is the target's usual loss."""
    suitable = FOR_CLASSES if design.classes else FOR_NUMBERS
    name = _usual(given or suitable[0])
    if name not in FOR_NUMBERS + FOR_CLASSES:
        raise unknown("loss", str(given), suitable)
    if name not in suitable:
        held, other = ("classes", "linear") if design.classes else ("numbers", "logistic")
        kind = "numbers" if design.classes else "classes"
        raise LeastwiseError(
            f"The loss {given!r} does not suit {listing(map(repr, design.target_names))}, which is "
            f"read as {held}. Choose from {listing(suitable)}, or for {kind} use --model {other} "
            f"or --model network --kind {kind}."
        )
    if name == "pinball" and _reverses(design):
        raise LeastwiseError(
            f"The pinball loss fits a quantile, but {design.target_names[0]} does not rise with "
            "its column, so their quantiles differ. Predict the column itself, or its logarithm."
        )
    for target in design.target_names if name == "squared_log" else ():
        if target not in design.ranges or design.ranges[target][0] <= -1:
            raise LeastwiseError(
                f"The squared_log loss needs a column whose values are all above -1, and "
                f"{target!r} is not one. Choose another loss."
            )
    return name


def check_parameters(name: str, quantile: float, delta: float | None) -> None:
    """Refuse a parameter that is out of range, or that this loss would ignore."""
    real_number("quantile", quantile, below=1)
    if delta is not None:
        real_number("delta", delta)
    for given, parameter, loss in (
        (quantile != 0.5, "quantile", "pinball"),
        (delta, "delta", "huber"),
    ):
        if given and name != loss:
            raise LeastwiseError(f"{parameter} belongs to the {loss} loss: add --loss {loss}.")


def goal_of(
    name: str, feed: Feed, scales: Scaling, quantile: float = 0.5, delta: float | None = None
) -> Goal:
    """The goal for a loss. Huber's delta is by default the target's scale."""
    design, code = feed.data.design, choice.CODES.get(name, choice.LOGISTIC)
    if design.classes:
        return Goal(code, 0.0, len(design.classes), np.zeros(1), np.ones(1))
    centre, unit = scales.target_centre, scales.target_scale
    if code == choice.SQUARED_LOG:
        # This loss depends on ratios of 1 + y, which only such a change of units keeps.
        centre = np.expm1(np.log1p(feed.sample(2048).target).mean(axis=0))
        unit = 1 + centre
    if delta and len(unit) > 1:
        raise LeastwiseError("One delta cannot serve several targets: leave it out.")
    parameter = quantile if code == choice.PINBALL else delta / unit[0] if delta else 1.0
    return Goal(code, float(parameter), 0, centre.copy(), unit.copy())


def of_score(
    code: int, parameter: float, classes: int, actual: float, raw: float
) -> tuple[float, float, float]:
    """The loss at one score, its slope, and 1 for a wrong class or an undefined loss."""
    at, chain = raw, 1.0
    if classes and code == choice.SQUARED:
        at = logistic.probability(raw)
        chain = at * (1 - at)
    elif code == choice.SQUARED_LOG:
        # The loss is undefined from -1 down, so its tangent takes over well before that.
        at = max(raw, 0.02 * (1 + actual) - 1)
    value = choice.value(code, actual, at, parameter)
    slope = choice.derivatives(code, actual, at, parameter)[0] * chain
    if code == choice.SQUARED_LOG:
        value += slope * (raw - at)
    mistaken = (raw > 0) != (actual > 0) if classes else code == choice.SQUARED_LOG and raw <= -1
    return value, slope, 1.0 * mistaken


@kernel("contract", allocates=False)
def of_classes(code: int, actual: float, scores: Array) -> tuple[float, float]:
    """The loss at a score for each class, and 1 if mistaken. The scores become their slopes."""
    best = 0
    for k in range(len(scores)):
        best = k if scores[k] > scores[best] else best
    if code == choice.LOGISTIC:
        value = softmax.value(actual, scores)
        softmax.slopes(actual, scores, scores)
    else:
        softmax.probabilities(scores, scores)
        value, mean = 0.0, 0.0
        for k in range(len(scores)):
            value += squared.value(1.0 * (k == actual), scores[k])
            mean += scores[k] * squared.derivatives(1.0 * (k == actual), scores[k])[0]
        for k in range(len(scores)):
            scores[k] *= squared.derivatives(1.0 * (k == actual), scores[k])[0] - mean
    return value, 1.0 * (best != actual)
