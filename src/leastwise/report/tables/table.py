"""A table of figures, and what it converts to."""

import csv
import io
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from leastwise.errors import LeastwiseError
from leastwise.report.text import layout
from leastwise.report.text.fit import p_value

# An underscore within a word means nothing to Markdown, and names are full of them.
_MARKDOWN = re.compile(r"[\\`*<>|$~&!@^]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.")
_LONGEST = 40
_LATEX = str.maketrans(
    {c: "\\" + c for c in "&%$#_{}"}
    # After the end of a row, these would be read as its options.
    | {c: f"{{{c}}}" for c in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"\texttt{\char34}",
    }
)


@dataclass(frozen=True, repr=False)
class Table:
    """Named columns of equal length, of numbers, text or booleans. An undefined number is NaN.

    Frames and CSV hold every digit. Markdown and LaTeX are rounded for reading.

    >>> print(Table({"term": ["a|b"], "p_value": [0.25]}).to_markdown())
    | term | p value |
    | :--- | ------: |
    | a\\|b |   0.250 |
    """

    columns: Mapping[str, Sequence[Any]]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def to_pandas(self) -> Any:
        return _library("pandas").DataFrame(dict(self.columns))

    def to_polars(self) -> Any:
        return _library("polars").DataFrame(self._with_nulls(), strict=False)

    def to_arrow(self) -> Any:
        return _library("pyarrow").table(self._with_nulls())

    def to_csv(self) -> str:
        """An undefined number is an empty cell. Text that would run as a formula follows a '."""
        from leastwise.data.writing import inert

        writer = csv.writer(text := io.StringIO(), lineterminator="\n")
        for row in [self.columns, *zip(*self._with_nulls().values(), strict=True)]:
            writer.writerow(inert(layout.plain(x)) if isinstance(x, str) else x for x in row)
        return text.getvalue()

    def to_markdown(self) -> str:
        head, rows, right = self.cells()
        cells = [list(map(_markdown, row)) for row in [head, *rows]]
        widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
        shapes = [f"{'>' if r else '<'}{width}" for r, width in zip(right, widths, strict=True)]
        lines = [list(map(format, row, shapes)) for row in cells]
        lines.insert(1, [format(":", f"-{shape}") for shape in shapes])
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)

    def to_latex(self) -> str:
        """A `tabular`, with the rules of the package booktabs. Long text wraps."""
        head, rows, right = self.cells()
        first, *rest = (" & ".join(map(_latex, row, right)) + r" \\" for row in [head, *rows])
        long = [max(map(len, column)) > _LONGEST for column in zip(head, *rows, strict=True)]
        wrapped = rf"p{{{0.5 / max(1, sum(long)):.2f}\linewidth}}"
        shape = "".join(
            "r" if r else wrapped if x else "l" for r, x in zip(right, long, strict=True)
        )
        lines = [r"\toprule", first, r"\midrule", *rest, r"\bottomrule"]
        return "\n".join([rf"\begin{{tabular}}{{{shape}}}", *lines, r"\end{tabular}"])

    def cells(self, most: int | None = None) -> tuple[list[str], list[list[str]], list[bool]]:
        """For reading: the heading, the first rows, and whether each column holds numbers.

        A column in which nothing is defined is left out.
        """
        shown = {
            name: values[:most]
            for name, values in self.columns.items()
            if not values or any(x is not None and x == x for x in values)
        }
        columns = [[_cell(name, x) for x in values] for name, values in shown.items()]
        return (
            [layout.plain(name).replace("_", " ") for name in shown],
            [list(row) for row in zip(*columns, strict=True)],
            [not any(isinstance(x, str | bool) for x in values) for values in shown.values()],
        )

    def __repr__(self) -> str:
        head, rows, right = self.cells()
        lines = layout.table([head, *rows], "".join(">" if r else "<" for r in right), indent="")
        return "\n".join(line.rstrip() for line in lines)

    def _with_nulls(self) -> dict[str, list[Any]]:
        return {name: [x if x == x else None for x in xs] for name, xs in self.columns.items()}


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise LeastwiseError(f"This needs {name}. Run: pip install {name}") from error


def _cell(column: str, value: Any) -> str:
    if value is None or isinstance(value, str):
        return layout.plain(value or "")
    if isinstance(value, bool):
        return "yes" if value else "no"
    if column.endswith("p_value"):
        return p_value(value)
    whole = math.isfinite(value) and value == round(value) and abs(value) < 1e9
    return f"{value + 0:,.0f}" if whole else layout.number(value)


def _markdown(cell: str) -> str:
    # Behind a backslash, a bracket opens mathematics in notebooks. So only links are broken up.
    return _MARKDOWN.sub(r"\\\g<0>", cell).replace("](", "]&#40;").replace("][", "]&#91;")


def _latex(cell: str, numeric: bool) -> str:
    text = cell.translate(_LATEX)
    # Two hyphens would be set as a dash.
    return re.sub(r"^-(?=\w)", "$-$", text) if numeric else re.sub(r"-(?=-)", "-{}", text)
