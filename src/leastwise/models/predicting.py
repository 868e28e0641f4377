"""Predictions as a table: one row for each row read, with the reason wherever there is none."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from leastwise.data.table import Array, Block, Labels, Part, Table, Values
from leastwise.engine import progress
from leastwise.engine.threads import map_in_order
from leastwise.models.applying import outside, screen
from leastwise.models.fitted import Fit
from leastwise.models.spread import Kind

Columns = dict[str, Values]


def predicted_columns(
    fit: Fit, table: Table, keep: Sequence[str], intervals: Sequence[Kind], level: float
) -> Callable[[Part], Columns]:
    """The function that gives a part's output: the columns to `keep`, then the model's."""
    design, predictor, kinds = fit.design, fit.predictor, {n: table.columns[n].kind for n in keep}
    bounds = {kind: fit.bounds(level, kind) for kind in intervals}
    suffixes = [""] if len(design.targets) == 1 else [f"_{name}" for name in design.target_names]

    def outputs(block: Block) -> dict[str, Array]:
        if hasattr(predictor, "outputs"):
            return dict(predictor.outputs(block))
        found = {"predicted": predictor.predict(block)}
        if design.classes:
            chances = zip(design.classes, found["predicted"].T, strict=True)
            each = {f"probability_{name}": chance for name, chance in chances}
            likeliest = {"predicted": found["predicted"].argmax(axis=1)}
            return likeliest | each if fit.specification.probabilistic else likeliest
        for kind, bounded in bounds.items():
            _, found[f"{kind}_low"], found[f"{kind}_high"] = bounded(block)
        return {
            name + suffix: values.reshape(block.rows, len(suffixes))[:, at]
            for at, suffix in enumerate(suffixes)
            for name, values in found.items()
        }

    def columns(part: Part) -> Columns:
        block = part.read(list(dict.fromkeys([*design.columns, *keep])))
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
        kept = {n + "_input" * (n in made): _as_read(block.values[n], k) for n, k in kinds.items()}
        return kept | made

    return columns


def _as_read(values: Any, kind: str) -> Values:
    if kind != "date":
        return values  # type: ignore[no-any-return]
    whole = np.where(values == values, np.round(values * 1000), 0).astype("datetime64[ms]")
    return np.where(values == values, whole, np.datetime64("NaT"))


def stream(table: Table, columns: Callable[[Part], Columns]) -> Iterator[Columns]:
    """Each part's output, in order."""
    with progress.task("Predicting", table.rows) as advance:
        for part, made in zip(table.parts, map_in_order(columns, table.parts), strict=True):
            yield made
            advance(part.rows)
