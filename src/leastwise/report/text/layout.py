"""Numbers, tables and paragraphs as plain text, 80 columns wide."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from importlib import import_module

from leastwise.results.base import Estimate, Result

WIDTH = 80


def render(result: Result) -> str:
    """A result as text. Its view's `render` yields sections, each a list of lines."""
    sections = import_module(f"leastwise.report.text.{result.view}").render(result)
    return "\n\n".join("\n".join(plain(line).rstrip() for line in s) for s in sections if s)


def plain(text: str) -> str:
    r"""Text with its control characters spelt out, so that a terminal cannot act on them.

    >>> print(plain("a\x1b[2Jb"))
    a\x1b[2Jb
    """
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\xa0" else ascii(c)[1:-1] for c in text)


def number(value: float, digits: int = 4) -> str:
    """A figure to some significant digits; a dash where it is undefined.

    >>> number(3.14159), number(68912.7), number(1.5e-7, 2), number(math.nan)
    ('3.142', '68,913', '1.5e-07', '-')
    """
    if math.isnan(value):
        return "-"
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e9:
        return f"{value:.{digits - 1}e}"
    return f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"


def interval(estimate: Estimate, digits: int = 4) -> str:
    """An estimate's interval as "low to high"; nothing where it has none."""
    if math.isnan(estimate.low) and math.isnan(estimate.high):
        return ""
    return f"{number(estimate.low, digits)} to {number(estimate.high, digits)}"


def paragraph(text: str, indent: str = "", hanging: str | None = None) -> list[str]:
    """Wrapped lines. Later lines are indented by `hanging`, or else like the first."""
    later = indent if hanging is None else hanging
    return textwrap.wrap(
        plain(text),
        WIDTH,
        initial_indent=indent,
        subsequent_indent=later,
        break_long_words=False,
        break_on_hyphens=False,
    )


def section(title: str, sentences: Iterable[str]) -> list[str]:
    """A title over wrapped sentences; nothing where there are none."""
    lines = [line for sentence in sentences for line in paragraph(sentence, "  ", "    ")]
    return [title, *lines] if lines else []


def table(rows: Iterable[Sequence[str]], align: str, indent: str = "  ") -> list[str]:
    """Rows of cells in columns. `align` holds "<" or ">" for each column."""
    cells = [[plain(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        indent + "  ".join(f"{c:{a}{w}}" for c, a, w in zip(row, align, widths, strict=True))
        for row in cells
    ]
