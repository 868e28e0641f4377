"""An autoencoder's most unusual rows as text."""

from collections.abc import Iterator

from leastwise.report.text.layout import number, table
from leastwise.results.history import Unusual


def render(unusual: Unusual) -> Iterator[list[str]]:
    rows = zip(unusual.places, map(number, unusual.errors), unusual.columns, strict=True)
    yield ["The most unusual rows", *table([("", "error", "mostly in"), *rows], "<><")]
