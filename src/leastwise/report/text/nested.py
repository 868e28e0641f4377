"""An F test as text."""

from collections.abc import Iterator

from leastwise.report.text.fit import f_tests
from leastwise.results.fit import FTest


def render(test: FTest) -> Iterator[list[str]]:
    yield f_tests([test])
