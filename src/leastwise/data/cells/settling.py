"""From the evidence of whole columns to one way of reading each."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from leastwise.data.cells.dates import ORDERS
from leastwise.data.cells.numbers import CURRENCY, MARKS, number_in, number_shaped, shape_of
from leastwise.data.cells.survey import KIND_OF, Cell, Evidence
from leastwise.data.options import Options, flag
from leastwise.data.table import Kind, folded, usual_width
from leastwise.errors import counted, listing

_NOUNS = {"number": "a number", "date": "a date", "boolean": "true or false"}


@dataclass(frozen=True)
class Ruling:
    """How to read a column. A `fault` is a cell that forbids it, and the rest of the message."""

    style: str
    fault: tuple[Cell, str] | None = None
    note: str = ""
    respelt: Mapping[str, str] = field(default_factory=dict)
    unit: str = ""
    serial: bool = False  # the numbers are a spreadsheet's count of days

    @property
    def kind(self) -> Kind:
        return "date" if self.serial else KIND_OF.get(self.style, "text")

    def complaint(self, name: str, locate: Callable[[int], str]) -> str:
        assert self.fault
        (row, text), reason = self.fault
        return f"{locate(row)}: {text[:60]!r} in column {name!r} {reason}"


def settle(
    columns: Mapping[str, Evidence], options: Options, semicolons: bool = False
) -> dict[str, Ruling]:
    """Rule on each column. One that could have either decimal mark follows the others.

    Where none tells, 1.234 has a decimal point, except among the `semicolons` that are written
    where the decimal mark is a comma.
    """
    shown = {
        mark
        for evidence in columns.values()
        for mark, other in (MARKS, MARKS[::-1])
        if evidence.counts["unread", other] > evidence.counts["unread", mark] == 0
    }
    usual = options.decimal or (shown.pop() if len(shown) == 1 else None)
    return {
        name: _rule(name, evidence, options, usual, semicolons)
        for name, evidence in columns.items()
    }


def _rule(
    name: str, evidence: Evidence, options: Options, usual: str | None, semicolons: bool
) -> Ruling:
    counts, first = evidence.counts, evidence.first
    if not counts["filled"]:
        return Ruling("text" if len(evidence.labels or ()) > 1 else ".")
    marks = [options.decimal] if options.decimal else sorted(MARKS, key=lambda mark: mark != usual)
    styles = [*marks, *([options.dates] if options.dates else ORDERS), "boolean"]
    style = max(styles, key=lambda style: counts["read", style])
    kind, unread = KIND_OF[style], counts["unread", style]
    units = {key[1]: n for key, n in counts.items() if isinstance(key, tuple) and key[0] == "unit"}
    unit = max(units, key=units.__getitem__, default="")
    strays = _stray_units(units, unit) if kind == "number" else []
    if counts["long"] == counts["filled"]:
        return Ruling("text", note=f"{name} is read as labels: its numbers are too long to hold")
    # Cells in a rival style, or in one that the user ruled out, are at fault rather than text.
    fitting = counts["read", kind]
    fitting -= sum(units[stray] for stray in strays if not re.fullmatch(f"{CURRENCY}|%|", stray))
    if not _mostly(fitting, evidence, kind, unit):
        mixed = kind == "number" and 4 * counts["read", style] >= counts["filled"]
        return _as_labels(name, evidence, "it mixes numbers with other text" if mixed else "")
    as_text = f"or read the column as labels with {flag('text', name)}."
    if unread:
        cell = first["unread", style]
        like = {".": " with a decimal point", ",": " with a decimal comma"}.get(style, "")
        like = like if number_shaped(shape_of(cell.text[:400])) else ""
        others = f", nor are {counted(unread - 1, 'other cell')}" if unread > 2 else ""
        reason = (
            f"is not {_NOUNS[kind]}{like} like the rest{others}. Correct it, mark it as missing "
            f"with {flag('na', cell.text[:60])}, {as_text}"
        )
        return Ruling(style, (cell, reason))
    if strays:
        reason = f"is not in the unit of {first['unit', unit].text!r}. Use one unit, {as_text}"
        return Ruling(style, (first["unit", strays[0]], reason))
    if (
        kind == "date"
        and not options.dates
        and counts["either", "dmy"]
        and not (counts["unread", "dmy"] or counts["unread", "mdy"])
    ):
        reason = f"may have its day or its month first. Give {flag('dates', 'dmy')} or --dates mdy."
        return Ruling(style, (first["either", "dmy"], reason))
    if kind != "number":
        return Ruling(style)
    doubts = [] if counts["unread", "."] or counts["unread", ","] else [",", "."]
    doubts = [mark for mark in doubts if counts["either", mark] and not options.decimal]
    if style == "." and not (semicolons and not usual):
        doubts = [mark for mark in doubts if mark == ","]
    if doubts and not usual:
        reason = (
            f"may have a decimal mark or a thousands separator. Give {flag('decimal', '.')} if the "
            "decimal mark is a point, or --decimal , if it is a comma."
        )
        return Ruling(style, (first["either", doubts[0]], reason))
    if doubts:
        text = first["either", doubts[0]].text
        number = number_in(text, style)
        note = f"in {name}, {text!r} is read as {number:.15g}, by the other columns' decimal mark"
        return Ruling(style, note=note, unit=unit)
    return Ruling(style, unit=next(filter(None, units), ""))


def _stray_units(units: Mapping[str, int], unit: str) -> list[str]:
    """The units that cannot stand beside the commonest. A currency sign may be left off."""
    named = sorted(filter(None, units), key=lambda name: -units[name])
    if named and re.fullmatch(CURRENCY, named[0]):
        return named[1:]
    return [other for other in units if other != unit]


def _mostly(fitting: int, evidence: Evidence, kind: Kind, unit: str) -> bool:
    """Whether a column is of a kind but for some cells, rather than labels."""
    filled = evidence.counts["filled"]
    if 5 * fitting >= 4 * filled or not fitting or kind != "number":
        return 5 * fitting >= 4 * filled
    if evidence.labels is None:
        return False
    numbers = [number_shaped(shape_of(label[:400])) for label in evidence.labels]
    words = sum(number is None or number.unit != unit for number in numbers)
    # A few words, however often they recur, are codes for what could not be measured.
    return 0 < words <= 3 and (2 * fitting > filled or len(evidence.labels) > 10 + words)


def _as_labels(name: str, evidence: Evidence, because: str) -> Ruling:
    """Labels that differ only in case, width or a full stop take their commonest spelling."""
    labels = evidence.labels or Counter()
    spellings = defaultdict(list)
    for label in sorted(labels, key=lambda label: (-labels[label], label)):
        spellings[folded(label).removesuffix(".")].append(label)
    respelt = {
        other: usual
        for usual, *others in spellings.values()
        for other in others
        # In short codes, such as the genotypes Aa and aa, case matters unless one is a rare slip.
        if re.search(r"[^\W\d]{3}|^no$", usual, re.IGNORECASE)
        or 4 * labels[other] <= labels[usual]
        or usual_width(other) == usual_width(usual)
    }
    notes = [f"{name} is read as labels: {because}"] if because else []
    if respelt:
        changes = listing((f"{other!r} as {usual!r}" for other, usual in respelt.items()), most=3)
        notes.append(f"in {name}, spellings are merged, reading {changes}")
    return Ruling("text", note="; ".join(notes), respelt=respelt)
