"""How a delimited file is written, as its first rows show."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice

from leastwise.data.cells.numbers import MARKS, number_in, number_shaped, shape_of
from leastwise.data.cells.survey import MISSING
from leastwise.data.files.layout import Layout
from leastwise.data.files.records import Row
from leastwise.data.options import Options

# In order of preference: commas may be decimal marks, but the others are seldom anything else.
_SEPARATORS = "\t;|,"
_PLAIN = {
    mark: re.compile(rf"-?([0-9]{{1,16}}|[0-9]*[{mark}][0-9]+)([eE][-+]?[0-9]+)?") for mark in MARKS
}


@dataclass(frozen=True)
class Dialect:
    """How to parse any piece of a file. `plain` columns are expected to hold bare numbers."""

    separator: str
    names: Sequence[str]
    named: int  # how many fields the header has; more are allowed only if they are empty
    fields: int  # how many a row usually has
    mark: str
    plain: Collection[str]
    missing: Sequence[str]


def separator_of(head: str) -> str:
    """The separator that gives the most lines the same number of fields."""
    unquoted = re.sub(r'"(?<![^\s,;|]")[^"]*(?:""[^"]*)*"', "q", head[: 2**18])
    every = (found[0] for found in re.finditer(r"[^\r\n]+", unquoted))
    lines = list(islice((x for x in every if x.strip() and not x.startswith("# ")), 120))

    def agreement(separator: str) -> int:
        counts = Counter(line.rstrip(separator).count(separator) for line in lines)
        return max((lines for count, lines in counts.items() if count), default=0)

    def presence(separator: str) -> tuple[int, int]:
        return sum(separator in line for line in lines), agreement(separator)

    best = max(_SEPARATORS, key=presence)
    fields = [line.split() for line in lines[len(lines) // 2 :]]
    spaced = len({len(row) for row in fields}) == 1 and len(fields[0]) > 1
    if 2 * presence(best)[0] < len(lines) and spaced:
        whole = any(number_in(" ".join(row)[:60]) is not None for row in fields)
        if not whole and all(any(_PLAIN["."].fullmatch(cell) for cell in row) for row in fields):
            return " " if len(lines[0].split()) > 1 else best
    split = [line for line in lines if best in line]
    if (
        best == ","
        and lines[:1] != split[:1]
        and all(number_in(line[:60]) is not None for line in split)
    ):
        return ";"  # one column, with decimal commas
    return best if split else ","


def _mark(body: Sequence[Row], separator: str, options: Options) -> str | None:
    """The decimal mark that the first rows show, or that the separator implies."""
    if options.decimal:
        return options.decimal
    shapes = {shape_of(cell.strip()[:60]) for row in body for cell in row.cells}
    numbers = filter(None, map(number_shaped, shapes))
    shown = {mark for number in numbers if len(number.plain) == 1 for mark in number.plain}
    if (
        not shown
        and separator != ";"
        and not any("," in shape for shape in shapes if number_shaped(shape))
    ):
        return "."
    return shown.pop() if len(shown) == 1 else None


def dialect_of(layout: Layout, names: Sequence[str], separator: str, options: Options) -> Dialect:
    widths = Counter(len(row.cells) for row in layout.body)
    needed = max((j + 1 for j, name in enumerate(layout.names) if name), default=1)
    fields = max([needed, *(width for width, _ in widths.most_common(1))])
    mark, missing = _mark(layout.body, separator, options), (*MISSING, *options.na)
    body = [row.cells for row in layout.body if len(row.cells) == fields]
    plain = {
        name
        for name, cells in zip(names, zip(*body, strict=True), strict=False)
        if mark and all(c in missing or _PLAIN[mark].fullmatch(c.strip()) for c in cells)
    }
    return Dialect(separator, names, len(names), fields, mark or ".", plain, missing)
