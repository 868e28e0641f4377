"""Find the table on a page: its header under any title, and its end above any totals and notes."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from leastwise.data.arrays import default_names
from leastwise.data.cells.dates import date_shaped
from leastwise.data.cells.numbers import number_in, number_shaped, shape_of
from leastwise.data.cells.survey import MISSING, PLACEHOLDERS, tidy
from leastwise.data.files.records import Row
from leastwise.data.options import Options, flag
from leastwise.errors import LeastwiseError

MOST_COLUMNS = 50_000

_ABSENT = {word.lower() for word in (*MISSING, *PLACEHOLDERS)}
_TOTAL = re.compile(
    r"((grand|overall) )?(totals?|sum|summe|gesamt(summe)?|totale|totaal|average|mean)"
    r"( \(.*\))? ?:?",
    re.IGNORECASE,
)
_COMMENT = re.compile(r"#( |#|$)|//|```")
_FOOTNOTE = re.compile(r"#( |#|$)|```|\*+ ?\w|\(\d+ rows?\b|(data )?(sources?|notes?) ?:", re.I)


@dataclass(frozen=True)
class Layout:
    """`names` are "" where the header has none. `body` is a sample of the rows from `start` on."""

    names: Sequence[str]
    start: int
    body: Sequence[Row]
    header: Row | None
    above: Sequence[Row]
    notes: Sequence[str]


def sample(rows: Iterable[Row], header: int | None) -> list[Row]:
    """Enough rows to show the layout."""
    kept: list[Row] = []
    count = cells = 0
    for row in rows:
        kept.append(row)
        if row.line > (header or 0) and not _COMMENT.match(row.cells[0]):
            count, cells = count + 1, cells + len(row.cells)
        if count >= 120 or (count >= 12 and cells > 20_000):
            break
    return kept


def _sorts(row: Row, options: Options) -> str:
    """A letter for each cell: empty ( ), missing (-), a number (9), a date (d) or a word (w)."""

    def sort(cell: str) -> str:
        if cell.lower() in _ABSENT or cell in options.na:
            return "-" if cell else " "
        shape = shape_of(cell[:60])
        infinite = cell.lower().lstrip("+-") in ("inf", "infinity")
        return "d" if date_shaped(shape) else "9" if infinite or number_shaped(shape) else "w"

    return "".join(sort(cell.strip()) for cell in row.cells)


def find_layout(rows: Sequence[Row], options: Options, name: str, unit: str = "line") -> Layout:
    """The layout that the first rows show. `unit` is what messages call a row's place."""
    if not rows:
        raise LeastwiseError(f"{name} is empty: there is no header at {unit} 1, and no row.")
    widest = max(rows, key=lambda row: len(row.cells))
    width = len(widest.cells)
    if width > MOST_COLUMNS:
        raise LeastwiseError(
            f"{name}, {unit} {widest.line} has {width:,} columns. The limit is {MOST_COLUMNS:,}."
        )
    if options.header is None:
        at, start = _guess(rows, [_sorts(row, options).ljust(width) for row in rows])
    elif options.header == 0:
        at, start = None, 0
    else:
        at = next((i for i, row in enumerate(rows) if row.line == options.header), None)
        if at is None:
            raise LeastwiseError(f"{name}, {unit} {options.header} holds no column names.")
        start = at + 1
    above, body = rows[: start if at is None else at], rows[start:]
    notes = [f"{_span(above, unit)} above the table skipped"] if above else []
    if at is None:
        names = list(default_names(len(body[0].cells)))
        if options.header is None:
            notes.append(
                f"{unit} {body[0].line} holds values, so the columns are called x0, x1 and so on; "
                f"if it holds their names, give {flag('header', body[0].line)}"
            )
        return Layout(names, body[0].line, body, None, above, notes)
    header = rows[at]
    if units := rows[at + 1 : start]:
        notes.append(f"{_span(units, unit)} skipped, as units; --header chooses another header")
    names = [tidy(cell) for cell in header.cells]
    names[0] = names[0].removeprefix("# ")
    for repeated, count in Counter(filter(None, names)).most_common(1):
        if count > 1:
            raise LeastwiseError(
                f"{name}, {unit} {header.line}: {count} columns are called {repeated!r}. Rename "
                f"them or, if the names are on another {unit}, give it with --header."
            )
    last = rows[start - 1]
    after = last.line + 1 + sum(len(re.findall(r"\r\n?|\n", cell)) for cell in last.cells)
    return Layout(names, body[0].line if body else after, body, header, above, notes)


def _span(rows: Sequence[Row], unit: str) -> str:
    first, last = rows[0].line, rows[-1].line
    return f"{unit} {first} is" if first == last else f"{unit}s {first} to {last} are"


def _guess(rows: Sequence[Row], sorts: Sequence[str]) -> tuple[int | None, int]:
    """Which row is the header, if any, and which is the first of the data."""
    plain = [i for i, row in enumerate(rows) if not _COMMENT.match(row.cells[0])]
    later = [sorts[i] for i in plain[len(plain) // 2 :]] or sorts
    columns = ["".join(column) for column in zip(*later, strict=True)]
    commonest = [max("w9d", key=column.count) for column in columns]
    numeric = [j for j, sort in enumerate(commonest) if sort != "w"]
    usual = sorted(len(sort) - sort.count(" ") for sort in later)[len(later) // 2]
    wide = [i for i, sort in enumerate(sorts) if 2 * (len(sort) - sort.count(" ")) > usual]
    if usual == 2:  # with a nameless index column, the header has one name
        wide = sorted({*wide, *(i for i, sort in enumerate(sorts[:1]) if sort.startswith(" w"))})
    if not numeric:
        first = next((i for i in wide if i in plain), wide[0])
        return first, first + 1
    # In the columns of numbers or dates: 9 for a cell of that sort, and w for one of another.
    figures = [
        "".join("9" if s[j] == commonest[j] else " " if s[j] in " -" else "w" for j in numeric)
        for s in sorts
    ]
    lead = []
    for i in range(len(rows)):
        if i in wide and _counts_columns(rows, i, numeric):
            figures[i] = "w"
        clean = i in wide and i in plain and "9" in figures[i] and "w" not in figures[i]
        if clean and not _introduces(rows, figures, sorts, i, wide):
            break
        lead.append(i)
    first_clean = len(lead)
    heads = [i for i in lead if i in wide and "w" in figures[i]]
    heads = [i for i in heads if "9" not in figures[i]] or heads[:1]
    heads = [i for n, i in enumerate(heads) if not n or not _recurs(rows, i, sorts[i], numeric)]
    if not heads:
        named = [i for i in lead if i in wide and "w" in sorts[i]]
        return (named[0], named[0] + 1) if named else (None, min(first_clean, len(rows) - 1))

    def merit(i: int) -> tuple[int, bool, int]:
        names = {cell.strip() for cell in rows[i].cells[: len(sorts[i])]} - {""}
        opens = max((k for k in range(1, i + 1) if rows[k].line > rows[k - 1].line + 1), default=0)
        return min(len(names), sum(map(bool, map(str.strip, columns)))), i in plain, opens

    header = max(heads, key=merit)
    start = header + 1
    while start < first_clean and _is_units(rows[start], sorts[start], figures[start]):
        start += 1
    return header, start


def _introduces(
    rows: Sequence[Row], figures: Sequence[str], sorts: Sequence[str], i: int, wide: Sequence[int]
) -> bool:
    """Whether a row like "Rows, 40" is one of the details that a gap parts from a header below."""
    for k in range(i + 1, min(i + 12, len(rows))):
        if not sorts[k - 1].startswith("w") or len(sorts[k - 1].rstrip()) > 3:
            return False
        if rows[k].line > rows[k - 1].line + 1:
            return k in wide and set(figures[k]) == {"w"}
    return False


def _counts_columns(rows: Sequence[Row], i: int, numeric: Sequence[int]) -> bool:
    """Whether a row's numbers are names: years, wavelengths, or 0, 1, 2."""

    def numbers(row: Row) -> list[float]:
        found = (number_in(row.cells[j][:60]) for j in numeric[:40] if j < len(row.cells))
        return [number for number in found if number is not None]

    def steady(values: Sequence[float]) -> bool:
        return {(a < b) - (a > b) for a, b in pairwise(values)} in ({1}, {-1}, set())

    def years(values: Sequence[float]) -> bool:
        return all(1800 <= value <= 2200 and value.is_integer() for value in values)

    own, below = numbers(rows[i]), [numbers(row) for row in rows[i + 1 : i + 6]]
    if i and len(rows[i - 1].cells) == len(rows[i].cells) and all(rows[i - 1].cells):
        return False
    if not own or not below or not steady(own):
        return False
    if years(own):
        return not any(map(years, below))
    if len(own) > 1 and own == list(range(len(own))):
        fractions = any(not value.is_integer() for row in below for value in row)
        return fractions or not all(map(steady, below))
    return len(own) >= 8 and not all(map(steady, below))


def _recurs(rows: Sequence[Row], i: int, sorts: str, numeric: Sequence[int]) -> bool:
    """Whether a row has a label that comes again below it, as a header's do not."""
    places = [j for j, sort in enumerate(sorts) if sort == "w" and j not in numeric]
    return any(row.cells[j : j + 1] == [rows[i].cells[j]] for row in rows[i + 1 :] for j in places)


def _is_units(row: Row, sorts: str, figures: str) -> bool:
    """Whether a row under the header holds units. One word alone may be a bad value instead."""
    cells = [cell.strip() for cell in row.cells if cell.strip()]
    if "9" in figures or "w" not in figures:
        return set(cells) == {"-"}
    marked = any(re.fullmatch(r"[(\[].*[)\]]|[^\w?]", cell) for cell in cells)
    return marked or figures.count("w") > 1 or (len(cells) == 1 and len(sorts) > 1)


def _sums_up(row: Row, j: int, sampled: Sequence[Row]) -> bool:
    """Whether a row labelled "Total" or "Average" in column j is that, and not one more case."""
    others = list({other.line: other for other in sampled if other.line < row.line}.values())
    if any(other.cells[j : j + 1] == [row.cells[j]] for other in others):
        return False
    if _sorts(row, Options()).rstrip() not in {_sorts(o, Options()).rstrip() for o in others}:
        return True
    average = row.cells[j].strip().lower().startswith(("average", "mean"))
    for k, cell in enumerate(row.cells):
        found = (number_in(other.cells[k][:60]) for other in others if k < len(other.cells))
        column, value = [x for x in found if x is not None], number_in(cell[:60])
        if value is None or len(column) < 2:
            continue
        if average and abs(value - np.mean(column)) > np.std(column) / 4:
            return False
        if not average and (abs(value) > max(map(abs, column)) or np.isclose(value, sum(column))):
            return True
    return average


def footer(tail: Sequence[Row], layout: Layout) -> tuple[int, list[str]]:
    """How many of the last rows are totals or notes, and what to say of them."""
    count, notes = 0, list[str]()
    if sum(map(bool, layout.names)) < 2:
        tail = [row for row in tail[-1:] if _FOOTNOTE.match(row.cells[0])]
    for i in reversed(range(len(tail))):
        filled = [(j, cell.strip()) for j, cell in enumerate(tail[i].cells) if cell.strip()]
        j, label = filled[0]
        if _TOTAL.fullmatch(label) and _sums_up(tail[i], j, [*layout.body, *tail[:i]]):
            notes.insert(0, f"the closing row {label!r} is left out")
            count = len(tail) - i
        elif len(filled) > 1 or not re.search(r"[^\W\d]|```", label):
            break
        elif _FOOTNOTE.match(label) or (
            " " in label and i and tail[i].line > tail[i - 1].line + 1 and len(layout.names) > 2
        ):
            notes.insert(0, f"the text below the table, from {label[:40]!r}, is skipped")
            count = len(tail) - i
    return count, notes
