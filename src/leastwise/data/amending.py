"""What is settled for whole columns, applied to each part as it is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from leastwise.data.options import Options
from leastwise.data.table import Array, Block, Labels, Part, Table
from leastwise.errors import LeastwiseError

if TYPE_CHECKING:
    from leastwise.data.cells.settling import Ruling


def amended(table: Table, rulings: Mapping[str, "Ruling"], options: Options) -> Table:
    """A table with its rulings' notes. A column at fault stops only the job that reads it."""
    for name in options.text:
        table.column(name)
    codes = options.missing_numbers()
    if not rulings and not codes:
        return table
    faults = {name: r.complaint(name, table.locate) for name, r in rulings.items() if r.fault}
    respelt = {name: ruling.respelt for name, ruling in rulings.items() if ruling.respelt}
    coded = {name: codes for name, c in table.columns.items() if codes and c.kind == "number"}
    parts = table.parts
    if faults or respelt or coded:
        parts = [_Amended(part.start, part.rows, part, faults, respelt, coded) for part in parts]
    notes = [ruling.note for ruling in rulings.values() if ruling.note]
    return replace(table, parts=parts, notes=(*table.notes, *notes))


@dataclass(frozen=True)
class _Amended:
    start: int
    rows: int
    part: Part
    faults: Mapping[str, str]
    respelt: Mapping[str, Mapping[str, str]]
    coded: Mapping[str, Sequence[float]]

    def read(self, names: Sequence[str]) -> Block:
        for name in names:
            if name in self.faults:
                raise LeastwiseError(self.faults[name])
        block = self.part.read(names)
        if not any(name in self.respelt or name in self.coded for name in names):
            return block
        values = {name: block.values[name] for name in names}
        for name in names:
            if name in self.respelt:
                values[name] = _respell(block.labels(name), self.respelt[name])
            elif name in self.coded:
                values[name] = _blank(block.numbers(name), self.coded[name])
        return Block(self.start, self.rows, values)


def _respell(labels: Labels, respelt: Mapping[str, str]) -> Labels:
    levels: dict[str, int] = {}
    codes = [levels.setdefault(respelt.get(level, level), len(levels)) for level in labels.levels]
    return Labels(np.array([*codes, -1], np.int32)[labels.codes], list(levels))


def _blank(numbers: Array, codes: Sequence[float]) -> Array:
    # Python's floats compare in the column's own precision, so that -99.9 is found in float32.
    missing = np.logical_or.reduce([numbers == code for code in codes])
    return np.where(missing, np.nan, numbers) if missing.any() else numbers
