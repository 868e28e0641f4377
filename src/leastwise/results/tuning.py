"""How a model chose its own penalty or number of terms."""

from dataclasses import dataclass

from leastwise.results.validation import Curve


@dataclass(frozen=True, repr=False)
class Tuning(Curve):
    """The curve behind a choice. `best` is the point that `rule` chose.

    Each validation error's `low` and `high` lie one standard error away, judged from the folds.
    """

    view = "tuning"

    rule: str = "min"
