"""A model's choice of its penalty or number of terms, as text."""

from collections.abc import Iterator

from leastwise.report.text.layout import paragraph
from leastwise.results.tuning import Tuning


def render(tuning: Tuning) -> Iterator[list[str]]:
    # The error at the chosen point is flattered by the choice, so it is not shown.
    what = "penalty" if tuning.against == "penalty" else "number of terms"
    why = "has" if tuning.rule == "min" else "is the simplest within one standard error of"
    yield paragraph(
        f"Of {len(tuning.points)} tried, this {what} {why} the least error on {tuning.folds}."
    )
