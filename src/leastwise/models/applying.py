"""Apply a trained model to new rows, some of which it may be unable to take."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from leastwise.data.arrays import default_names, matrix_table
from leastwise.data.design import Design, refuse_text
from leastwise.data.encoding import in_place
from leastwise.data.expressions import written
from leastwise.data.opening import read
from leastwise.data.selection import select
from leastwise.data.survey import gaps
from leastwise.data.table import Array, Block, Labels, Part, Table, folded, spell
from leastwise.engine.loop import each
from leastwise.errors import LeastwiseError, LeastwiseWarning, counted, listing
from leastwise.models.affine import Affine
from leastwise.models.scores import LogOdds
from leastwise.results.fit import Columns


def open_rows(design: Design, columns: Columns, data: Any, **options: Any) -> Table:
    """New rows as a table that has the design's columns, by their names."""
    if not isinstance(data, Table):
        # Read alone, a column of "01" and "02" would become numbers, and match no level.
        spelt = [n for n, levels in design.levels.items() if any(map(_delicate, levels.names))]
        options["text"] = [*(options.get("text") or ()), *spelt]
    table = read(data, **options)
    fitted = [*columns.used, *columns.left_out]
    if table.name == "the array":
        table = _as_fitted(table, fitted)
    try:
        names = {name: table.find(name) for name in design.columns if name not in table.columns}
    except LeastwiseError as error:
        raise LeastwiseError(
            f"The model needs {listing(map(repr, design.columns))}. {error}"
        ) from None
    if names:
        names = {name: names.get(name, name) for name in design.columns}
        renamed = {name: table.columns[found] for name, found in names.items()}
        parts = [_Renamed(part.start, part.rows, part, names) for part in table.parts]
        table = replace(table, columns={**table.columns, **renamed}, parts=parts)
    refuse_text(design, table, design.columns)
    return table


def _delicate(level: str) -> bool:
    """Whether a reader could take a level for a number, date or truth, and spell it otherwise."""
    has_digit = any(character.isdigit() for character in level)
    plain_number = _as_number(level) == level
    return (has_digit and not plain_number) or level.lower() in ("true", "false")


def _as_number(level: str) -> str:
    try:
        return spell(float(level))
    except ValueError:
        return ""


def _as_fitted(table: Table, fitted: list[str]) -> Table:
    """An array has no names, so it must have the shape of the array that was fitted."""
    width = len(table.columns)
    if tuple(fitted) == default_names(width):
        return table
    numbers = [int(name[1:]) for name in fitted if name[0] == "x" and name[1:].isdecimal()]
    if len(numbers) < len(fitted):
        raise LeastwiseError(
            f"An array has no column names, but the model needs {listing(map(repr, fitted))}. "
            "Give a frame, or a dict of columns."
        )
    expected = max(numbers, default=-1) + 1
    if width == 1 and table.rows == expected > 1 and table.columns["x0"].kind != "text":
        return matrix_table(table.parts[0].read(["x0"]).numbers("x0")[None])
    if width != expected and (width < expected or set(fitted) == set(default_names(expected))):
        raise LeastwiseError(
            f"The array has {counted(width, 'column')}, but the model was fitted on {expected:,}."
        )
    return table


class _Renamed(NamedTuple):
    start: int
    rows: int
    part: Part
    names: Mapping[str, str]

    def read(self, names: Any) -> Block:
        block = self.part.read(list(dict.fromkeys(self.names.get(name, name) for name in names)))
        values = {name: block.values[self.names.get(name, name)] for name in names}
        return Block(block.start, block.rows, values)


class Screened(NamedTuple):
    """The rows of a block that a design can take, and for each row why not, if any cannot."""

    block: Block
    reasons: Labels | None

    def spread(self, values: Array, missing: Any = np.nan) -> Array:
        """Values for the rows that were taken, as values for all."""
        if self.reasons is None:
            return values
        shape = (len(self.reasons.codes), *values.shape[1:])
        out = np.full(shape, missing, np.result_type(values, type(missing)))
        out[self.reasons.codes < 0] = values
        return out


def screen(design: Design, block: Block) -> Screened:
    """Set aside the rows with a missing, infinite or undefined value, or an unseen level."""
    view = in_place(design, block)
    with np.errstate(all="ignore"):
        if view is not None and np.isfinite((view @ np.ones(design.width)).sum()):
            return Screened(block, None)
    block = _respelt(design, block)
    codes, texts = np.full(block.rows, -1), list[str]()
    for rows, reason in _faults(design, block):
        codes[rows & (codes < 0)] = len(texts)
        texts.append(reason)
    if not texts:
        return Screened(block, None)
    return Screened(select(block, np.flatnonzero(codes < 0)), Labels(codes, texts))


def _respelt(design: Design, block: Block) -> Block:
    """Levels that differ from known ones only in case, spacing or a number's form, as those."""
    values = {}
    for name, levels in design.levels.items():
        labels, known = block.labels(name), set(levels.names)
        if not known.issuperset(labels.levels):
            alike = {folded(level): level for level in levels.names}
            spelt = [
                x if x in known else alike.get(folded(x)) or alike.get(_as_number(x)) or x
                for x in labels.levels
            ]
            values[name] = Labels(labels.codes, spelt)
    return replace(block, values={**block.values, **values}) if values else block


def _faults(design: Design, block: Block) -> Iterator[tuple[Array, str]]:
    for name in design.columns:
        values = block.values[name]
        if (
            name not in design.levels
            and not isinstance(values, Labels)
            and np.isfinite(values).all()
        ):
            continue
        lacking = gaps(block, name)
        if design.fills is None and lacking.any():
            yield lacking, f"{name} is missing"
        if name in design.levels:
            labels = block.labels(name)
            unseen = (design.codes(block, name) < 0) & ~lacking
            distinct = np.unique(labels.codes[unseen]).tolist()
            for code in distinct[:20]:
                yield labels.codes == code, f"{name} has the unseen level {labels.levels[code]!r}"
            if len(distinct) > 20:
                yield unseen, f"{name} has an unseen level"
        elif (infinite := np.isinf(block.numbers(name))).any():
            yield infinite, f"{name} is infinite"
    for source in {f.of: None for term in design.terms for f in term if not isinstance(f.of, str)}:
        if (undefined := ~np.isfinite(design.values(block, source))).any():
            yield undefined, f"{written(source)} is undefined"


def outside(design: Design, block: Block) -> Labels:
    """For each row, the first column that lies outside its training range, if any does."""
    codes, names = np.full(block.rows, -1), [n for n in design.columns if n in design.ranges]
    for at in reversed(range(len(names))):
        values, (low, high) = block.numbers(names[at]), design.ranges[names[at]]
        codes[(values < low) | (values > high)] = at
    return Labels(codes, names)


def apply(
    design: Design, table: Table, function: Callable[[Block], Array], missing: Any = np.nan
) -> Array:
    """A function's values for every row. One that cannot be taken is `missing`, with a warning."""
    # Any fault in a plain column shows in a weighted sum, so that needs no test of its own first.
    summed = design.plain and isinstance(getattr(function, "__self__", None), Affine | LogOdds)

    def one(part: Part) -> tuple[Array, Labels | None]:
        block = part.read(design.columns)
        if summed:
            with np.errstate(all="ignore"):
                if math.isfinite((values := function(block)).sum()):
                    return values, None
        screened = screen(design, block)
        return screened.spread(function(screened.block), missing), screened.reasons

    parts = table.parts
    pieces = [one(parts[0])] if len(parts) == 1 else list(each(parts, one, "Predicting"))
    count, places = 0, dict[str, str]()
    for part, (_, reasons) in zip(table.parts, pieces, strict=True):
        if reasons:
            rows = np.flatnonzero(reasons.codes >= 0)
            count += len(rows)
            for first in rows[np.unique(reasons.codes[rows], return_index=True)[1]].tolist():
                text = reasons.levels[reasons.codes[first]]
                places[text] = places.get(text) or f"{text} ({table.locate(part.start + first)})"
    if count:
        message = f"No prediction for {counted(count, 'row')}: {listing(places.values())}."
        warnings.warn(message, LeastwiseWarning, stacklevel=4)
    return pieces[0][0] if len(pieces) == 1 else np.concatenate([values for values, _ in pieces])
