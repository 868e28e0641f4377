"""F tests as text."""

from collections.abc import Iterator, Sequence

from leastwise.report.text.fit import p_value
from leastwise.report.text.layout import number, table
from leastwise.results.fit import FTest


def render(test: FTest) -> Iterator[list[str]]:
    yield tested([test])


def tested(tests: Sequence[FTest]) -> list[str]:
    rows = [
        (t.terms, number(t.statistic, 3), f"{t.added:,} and {t.freedom:,.0f}", p_value(t.p_value))
        for t in tests
    ]
    return table([("tested together", "F", "degrees of freedom", "p"), *rows], "<>>>") * bool(rows)
