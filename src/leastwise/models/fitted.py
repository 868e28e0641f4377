"""A fit: its report, and the trained model with which to predict."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from leastwise.results.base import UNLISTED
from leastwise.results.fit import FitReport
from leastwise.validation.protocol import Predictor

if TYPE_CHECKING:
    from leastwise.models.base import Model


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Fit(FitReport):
    """What `fit` returns."""

    predictor: Predictor = field(metadata=UNLISTED)
    specification: "Model" = field(metadata=UNLISTED)
