"""What classifiers report."""

import math
from dataclasses import dataclass

from leastwise.results.fit import Coefficient


@dataclass(frozen=True)
class Odds(Coefficient):
    """A coefficient on the log odds of the class `outcome`, with its exponential and interval."""

    outcome: str = ""
    odds_ratio: float = math.nan
    odds_low: float = math.nan
    odds_high: float = math.nan
