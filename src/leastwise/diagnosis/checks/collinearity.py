"""Columns so like the others that their coefficients cannot be told apart."""

import math
from collections.abc import Iterator

import numpy as np

from leastwise.data.table import Array
from leastwise.diagnosis.checks.evidence import ENOUGH_ROWS, Evidence
from leastwise.diagnosis.checks.wording import leave_out, share
from leastwise.diagnosis.excerpt import evenly
from leastwise.errors import LeastwiseError, listing
from leastwise.results.fit import Finding

#: The variance inflation that is material, and the one that it must exceed beyond doubt.
_MATERIAL, _CERTAIN = 20, 15
_MOST_COLUMNS, _EXACT = 1_000, 1e10


def check(evidence: Evidence) -> Iterator[Finding]:
    data, names, batch = evidence.data, evidence.numbers, evidence.sample.batch
    # A penalty is the cure, and trees and networks have no coefficients to read.
    immune = evidence.model.name in ("trees", "network") or evidence.fit.statistics.get("penalty")
    if immune or len(names) < 2:
        return
    if len(names) > min(_MOST_COLUMNS, batch.rows - 3):
        raise LeastwiseError(f"It takes more rows than columns, and at most {_MOST_COLUMNS:,}.")
    batch = batch.take(evenly(batch.rows, ENOUGH_ROWS))
    columns = np.array([data.design.values(batch.block, name) for name in names], float)
    factors, freedom = inflation(columns, batch.weights), batch.rows - len(names)
    # With few rows for each column, any columns explain much of each other by chance.
    fair = factors * freedom / (batch.rows - 1)
    high = fair >= max(_MATERIAL, _CERTAIN * math.exp(2.5 * math.sqrt(4 / freedom)))
    if not high.any():
        return
    worst = int(np.flatnonzero(factors >= min(0.999 * factors.max(), _EXACT))[-1])
    # Once one column is in doubt, those that are nearly as tangled belong with it.
    tangled = tuple(name for name, x in zip(names, fair, strict=True) if x >= _MATERIAL / 2)
    size = (
        f"the others determine {names[worst]} exactly"
        if factors[worst] >= _EXACT
        else f"the others explain {share(1 - 1 / factors[worst])} of {names[worst]}, which makes "
        f"its coefficient {math.sqrt(factors[worst]):,.0f} times less certain (variance inflation "
        f"{factors[worst]:,.0f})"
    )
    penalty = "--penalty cv" if data.design.classes else "--model ridge"
    yield Finding(
        "collinearity",
        tangled,
        f"{listing(tangled, 5)} overlap{'s' * (len(tangled) == 1)}: {size}. Predictions do not "
        f"suffer, but to read the coefficients, {leave_out(data, [names[worst]])}, "
        f"or use {penalty}.",
    )


def inflation(columns: Array, weights: Array | None = None) -> Array:
    """For each column (a row of the array), 1 / (1 - R²) when it is predicted from the others.

    >>> inflation(np.array([[101, 99, 101, 99], [101, 101, 99, 99]])).round(9)
    array([1., 1.])
    """
    products = np.cov(columns, aweights=weights)
    norms = np.sqrt(products.diagonal()) + (products.diagonal() == 0)
    correlations = products / norms / norms[:, None]
    np.fill_diagonal(correlations, 1)
    values, vectors = np.linalg.eigh(correlations)
    factors: Array = vectors**2 @ (1 / np.maximum(values, 1e-15))
    return factors
