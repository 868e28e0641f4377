"""What is settled for whole columns, applied to each part as it is read."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from leastwise.data.options import Options
from leastwise.data.table import Array, Block, Column, Labels, Part, Table, Values
from leastwise.engine.loop import summarise
from leastwise.errors import LeastwiseError, listing, unknown

if TYPE_CHECKING:
    from leastwise.data.cells.settling import Ruling

#: With no leading zero, and no more whole digits than a float holds.
_PLAIN = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][-+][0-9]+)?")


def amended(table: Table, rulings: Mapping[str, "Ruling"], options: Options) -> Table:
    """A table with its rulings' notes. A column at fault stops only the job that reads it."""
    for name in options.text:
        if name not in table.columns:  # the cells are read by now, so a near name is too late
            raise unknown("column", name, table.columns, table.name)
    codes = options.missing_numbers()
    if not rulings and not codes:
        return table
    faults = {name: r.complaint(name, table.locate) for name, r in rulings.items() if r.fault}
    changes: dict[str, Callable[[Any], Values]] = {
        name: partial(_blank, codes)
        for name, column in table.columns.items()
        if codes and column.kind == "number"
    }
    for name, ruling in rulings.items():
        if ruling.respelt:
            changes[name] = partial(_respell, ruling.respelt)
        elif ruling.serial:
            changes[name] = _from_serial
    parts = table.parts
    if faults or changes:
        parts = [_Amended(part.start, part.rows, part, faults, changes) for part in parts]
    notes = [ruling.note for ruling in rulings.values() if ruling.note]
    for unit in dict.fromkeys(ruling.unit for ruling in rulings.values() if ruling.unit):
        names = [name for name, ruling in rulings.items() if ruling.unit == unit]
        notes.append(f"the unit {unit} is dropped from the numbers in {listing(names)}")
    return replace(table, parts=parts, notes=(*table.notes, *notes))


def with_plain_numbers(table: Table, names: Sequence[str]) -> Table:
    """The table with any of these text columns as numbers, where no cell would lose by it."""
    from leastwise.data.cells.survey import MISSING

    def unfit(part: Part) -> list[str]:
        block = part.read(names)
        cells = {name: {*block.labels(name).levels}.difference(MISSING) for name in names}
        return [name for name in names if not all(map(_PLAIN.fullmatch, cells[name]))]

    plain = {*names}.difference(summarise(table.parts, unfit) if names else ())
    changes = dict.fromkeys(plain, partial(_as_numbers, MISSING))
    parts = [_Amended(part.start, part.rows, part, {}, changes) for part in table.parts]
    columns = {**table.columns, **dict.fromkeys(plain, Column("number"))}
    return replace(table, columns=columns, parts=parts) if plain else table


def _as_numbers(missing: Sequence[str], labels: Labels) -> Array:
    numbers = [np.nan if level in missing else float(level) for level in labels.levels]
    return np.array([*numbers, np.nan]).take(labels.codes)


@dataclass(frozen=True)
class _Amended:
    start: int
    rows: int
    part: Part
    faults: Mapping[str, str]
    changes: Mapping[str, Callable[[Any], Values]]

    def read(self, names: Sequence[str]) -> Block:
        for name in names:
            if name in self.faults:
                raise LeastwiseError(self.faults[name])
        block = self.part.read(names)
        changed = {n: self.changes[n](block.values[n]) for n in names if n in self.changes}
        if not changed:
            return block
        return Block(self.start, self.rows, {n: block.values[n] for n in names} | changed)


def _from_serial(days: Array) -> Array:
    return np.asarray((days - 25569) * 86400)


def _respell(respelt: Mapping[str, str], labels: Labels) -> Labels:
    levels: dict[str, int] = {}
    codes = [levels.setdefault(respelt.get(level, level), len(levels)) for level in labels.levels]
    return Labels(np.array([*codes, -1], np.int32)[labels.codes], list(levels))


def _blank(codes: Sequence[float], numbers: Array) -> Array:
    # Python's floats compare in the column's own precision, so that -99.9 is found in float32.
    missing = np.logical_or.reduce([numbers == code for code in codes])
    return np.where(missing, np.nan, numbers) if missing.any() else numbers
