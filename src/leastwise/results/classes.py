"""What classifiers and trees report."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from leastwise.results.base import Result
from leastwise.results.fit import Coefficient


@dataclass(frozen=True)
class ClassCoefficient(Coefficient):
    """A coefficient in the score of the class `outcome`."""

    outcome: str = ""


@dataclass(frozen=True)
class Odds(ClassCoefficient):
    """A coefficient on the log odds, with its exponential, and that of its interval."""

    odds_ratio: float = math.nan
    odds_low: float = math.nan
    odds_high: float = math.nan


@dataclass(frozen=True, repr=False)
class Importance(Result):
    """Each column's share of the training loss that the trees' splits removed, largest first."""

    view = "importance"

    shares: Mapping[str, float]
