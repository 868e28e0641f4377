"""Predictions as a table: one row for each row read, with the reason wherever there is none."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from leastwise.data.amending import with_plain_numbers
from leastwise.data.folders import inside, is_folder, whole_folder
from leastwise.data.table import (
    AS_STORED,
    Array,
    Block,
    Labels,
    Part,
    Table,
    Values,
    spelling_among,
)
from leastwise.data.writing import is_parquet, table_writer
from leastwise.engine.loop import each, summarise
from leastwise.engine.places import Place, place_of
from leastwise.errors import LeastwiseError
from leastwise.models.applying import open_rows, outside, screen
from leastwise.models.fitted import Fit
from leastwise.models.spread import Kind

Columns = dict[str, Values]

#: About how many rows a file in a folder has. On a cluster, each task writes one.
_FILE_ROWS = 2**20


def rows_to_predict(
    fit: Fit, data: Any, keep: Sequence[str], output: str | None, **options: Any
) -> Table:
    """New rows. Read as a number, a key such as 00501 would not be kept as it is."""
    known = {*fit.design.columns, *fit.design.target_names, *(options.get("text") or ())}
    unused = [name for name in keep if spelling_among(known, name) not in known]
    copied = [] if isinstance(data, Table) else unused
    table = open_rows(fit.design, fit.columns, data, copied=copied, **options)
    if not (table.sources and output and (is_folder(output) or is_parquet(output))):
        return table
    texts = [name for name, column in table.columns.items() if column.kind == "text"]
    written = {spelling_among(texts, name) for name in copied} & {*texts}
    return with_plain_numbers(table, [*written.difference(table.stored)])


def predicted_columns(
    fit: Fit, table: Table, keep: Sequence[str], intervals: Sequence[Kind], level: float
) -> Callable[[Part], Columns]:
    """The function that gives a part's output: the columns to `keep`, then the model's."""
    probabilistic = fit.specification.probabilistic
    design, predictor, kinds = fit.design, fit.predictor, {n: table.columns[n].kind for n in keep}
    stored = {name: table.stored[name] for name in keep if name in table.stored}
    asked = {name: AS_STORED * (name in stored) + name for name in keep}
    bounds = {kind: fit.bounds(level, kind) for kind in intervals}
    suffixes = [""] if len(design.targets) == 1 else [f"_{name}" for name in design.target_names]

    def outputs(block: Block) -> dict[str, Array]:
        if hasattr(predictor, "outputs"):
            return dict(predictor.outputs(block))
        found = {"predicted": predictor.predict(block)}
        if design.classes:
            chances = zip(design.classes, found["predicted"].T, strict=True)
            named = {f"probability_{name}": chance for name, chance in chances}
            likeliest = {"predicted": found["predicted"].argmax(axis=1)}
            return likeliest | named if probabilistic else likeliest
        for kind, bounded in bounds.items():
            _, found[f"{kind}_low"], found[f"{kind}_high"] = bounded(block)
        return {
            name + suffix: values.reshape(block.rows, len(suffixes))[:, at]
            for at, suffix in enumerate(suffixes)
            for name, values in found.items()
        }

    def columns(part: Part) -> Columns:
        block = part.read(list(dict.fromkeys([*design.columns, *asked.values()])))
        copies = {
            name: _as_stored(name, block.values[key], stored[name])
            if name in stored
            else _as_read(block.values[key], kinds[name])
            for name, key in asked.items()
        }
        if stored:
            block = replace(block, values={name: block.values[name] for name in design.columns})
        screened = screen(design, block)
        made: Columns = {}
        for name, values in outputs(screened.block).items():
            is_class = bool(design.classes) and name == "predicted"
            made[name] = (
                Labels(screened.spread(values, -1), design.classes)
                if is_class
                else screened.spread(np.asarray(values, float))
            )
        made["outside_range"] = outside(design, block)
        made["reason"] = screened.reasons or Labels(np.full(block.rows, -1), [])
        return {name + "_input" * (name in made): copy for name, copy in copies.items()} | made

    return columns


def _as_stored(name: str, cells: Any, common: Any) -> Any:
    try:
        return cells if cells.type == common else cells.cast(common)
    except ValueError as error:
        raise LeastwiseError(
            f"The files store {name!r} in different types, so it cannot be kept exactly: {error}. "
            "Predict them one at a time."
        ) from None


def _as_read(values: Any, kind: str) -> Values:
    if kind != "date":
        return values  # type: ignore[no-any-return]
    whole = np.where(values == values, np.round(values * 1000), 0).astype("datetime64[ms]")
    return np.where(values == values, whole, np.datetime64("NaT"))


class Written(NamedTuple):
    """How many rows were written, had no prediction, and lay outside the training range."""

    rows: int
    refused: int
    beyond: int

    def merge(self, other: "Written") -> "Written":
        return Written(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))


def predict_to(
    fit: Fit,
    data: Any,
    output: str,
    keep: Sequence[str],
    intervals: Sequence[Kind],
    level: float,
    client: Any,
) -> Written:
    keep = [keep] if isinstance(keep, str) else keep
    table = rows_to_predict(fit, data, keep, output, client=client)
    kept = list(map(table.find, keep))
    kinds: Any = [intervals] if isinstance(intervals, str) else intervals
    trained_on = fit.origin.data.problem.table.sources if fit.origin else ()
    columns = predicted_columns(fit, table, kept, kinds, level)
    return write_predictions(table, columns, output, [*table.sources, *trained_on])


def write_predictions(
    table: Table, columns: Callable[[Part], Columns], output: str | None, inputs: Sequence[str]
) -> Written:
    """Write each part's columns to one file or, where they are made, to the files of a folder."""
    if output is None or not is_folder(output):
        return _write(each(table.parts, columns, "Predicting"), output, inputs)
    runs = _runs(table.parts)
    digits = max(5, len(str(len(runs))))
    with whole_folder(output) as draft:

        def write(run: _Run) -> Written:
            path = inside(draft, f"part-{run.number:0{digits}}.parquet")
            return _write(map(columns, run.parts), path, ())

        return summarise(runs, write, "Predicting")


def _write(blocks: Iterable[Any], output: str | None, inputs: Sequence[str]) -> Written:
    written = Written(0, 0, 0)
    with table_writer(output, inputs) as write:
        for block in blocks:
            write(block)
            marked = (block[name].codes >= 0 for name in ("reason", "outside_range"))
            counts = (int(np.count_nonzero(marks)) for marks in marked)
            written = written.merge(Written(len(block["reason"].codes), *counts))
    return written


class _Run(NamedTuple):
    """The parts whose output is one file."""

    number: int
    rows: int
    parts: Sequence[Part]
    place: Place | None


def _runs(parts: Sequence[Part]) -> list[_Run]:
    groups = groupby(parts, lambda part: place_of(part) or part.start // _FILE_ROWS)
    runs = (list(run) for _, run in groups)
    return [
        _Run(number, sum(part.rows for part in run), run, place_of(run[0]))
        for number, run in enumerate(runs)
    ]
