"""What a design learns from its rows beyond levels: imputed values, centres and knots."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from leastwise.data.dataset import Batch, Dataset
from leastwise.data.design import Design
from leastwise.data.expressions import Expression
from leastwise.data.splines import place_knots
from leastwise.data.table import Array

#: Inner knots come from about this many evenly spaced rows.
_KNOT_ROWS = 20_000


def learn(data: Dataset) -> Dataset:
    """Complete a dataset's design. Most designs need nothing, and cost no pass."""
    if data.problem.impute:
        names = [name for name in data.design.columns if name in data.design.ranges]
        fills = dict(zip(names, _means(data, names), strict=True))
        data = data.with_design(replace(data.design, fills=fills))
    if data.design.plain is not None:
        return data
    design = data.design
    if data.form.centred and design.intercept:
        composite = (term for term in design.terms if len(term) > 1 or term[0].size > 1)
        sources = list(dict.fromkeys(f.of for t in composite for f in t if f.kind == "number"))
        design = replace(design, centres=dict(zip(sources, _means(data, sources), strict=True)))
    return data.with_design(_with_knots(data, design))


def _means(data: Dataset, sources: Sequence[Expression]) -> list[float]:
    """Weighted means over the rows that have a value."""

    def sums(batch: Batch) -> Array:
        out = np.empty((2, len(sources)))
        weights = np.ones(batch.rows) if batch.weights is None else batch.weights
        for at, source in enumerate(sources):
            values = batch.design.values(batch.block, source)
            present = values == values
            out[:, at] = weights @ np.where(present, values, 0), weights @ present
        return out

    if not sources:
        return []
    totals, weights = data.summarise(sums, "Reading")
    means: list[float] = (totals / np.where(weights > 0, weights, 1)).tolist()
    return means


def _with_knots(data: Dataset, design: Design) -> Design:
    splines = list(dict.fromkeys(f for term in design.terms for f in term if f.kind == "spline"))
    if not splines:
        return design
    sources = list(dict.fromkeys(factor.of for factor in splines))
    step = -(-data.rows // _KNOT_ROWS)

    def sample(batch: Batch) -> tuple[list[Array], list[Array]]:
        values = np.array([batch.design.values(batch.block, source) for source in sources], float)
        ends = np.column_stack([values.min(axis=1), values.max(axis=1)])
        return [values[:, -sum(batch.earlier) % step :: step].copy()], [ends]

    inner, ends = (dict(zip(sources, np.hstack(x), strict=True)) for x in data.summarise(sample))
    knots = {
        f: place_knots(inner[f.of], f.size, ends[f.of].min(), ends[f.of].max()) for f in splines
    }
    return replace(design, knots=knots)
