"""What a score of numbers needs of a long batch, from one compiled pass."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from leastwise.data.table import Array, read_only
from leastwise.measure import kernels, means
from leastwise.measure.batches import Batch
from leastwise.measure.tasks import WORST_ROWS
from leastwise.summaries.moments import Moments
from leastwise.summaries.spread import Spread
from leastwise.summaries.tally import Tally


class Scan(NamedTuple):
    """Every row that a score names is among `notable`: a few blocks, to be looked at again."""

    moments: Moments
    spread: Spread
    sizes: Tally
    notable: Array


def scan(batch: Batch, terms: Iterable[tuple[int, float]]) -> Scan | None:
    """The batch may be raw. None if it holds anything odd."""
    if batch.fine or (arrays := kernels.arguments(batch)) is None:
        return None
    actual, predicted, weights = arrays
    if weights is not None and not weights.all():
        return None
    codes, parameters = map(np.array, zip(*terms, strict=True))
    centre = means.rough_centre(actual)
    # Bins reach from 2^-100 to 2^28 times the size of the values.
    size = max(abs(centre), abs(float(actual[0]) - float(predicted[0])), abs(float(actual[-1])))
    base = (math.frexp(size)[1] + 1023 - 100) << (52 - kernels.SIZE_SHIFT)
    blocks, sums, largest, bins, seen = kernels.scan(codes, parameters, centre, base, *arrays)
    moments, spread, sound = _centred(batch.rows, centre, blocks.sum(axis=0).T, sums.sum(axis=0))
    if not sound or bins[1] or bins[-1] or base < 0:
        return None
    used = np.flatnonzero(bins > 0)
    binned = bool(seen % 2**kernels.SIZE_SHIFT)
    keys = np.where(used, used + base, 0)
    sizes = Tally(keys, bins[None, used], means.MOST_DISTINCT, kernels.SIZE_SHIFT, binned)
    flawed = [*np.isfinite(blocks[:, :, 0]).argmin(axis=0), (sums[:, 17] > 0).argmax()]
    worst = np.argsort(-largest[0], kind="stable")[:WORST_ROWS]
    notable = np.array(sorted({*worst, *flawed, largest[1].argmax()}))
    rows = (notable[:, None] * kernels.BLOCK + np.arange(kernels.BLOCK)).ravel()
    return Scan(moments, spread, sizes, rows[rows < batch.rows])


def scan_levels(
    batch: Batch, levels: Array, terms: Iterable[tuple[int, float]]
) -> tuple[Moments, Spread, Array]:
    """For a clean batch in which each level occurs: stacks by level, and which are sound."""
    counts = np.bincount(levels)
    cuts = np.append(0, counts.cumsum())
    arrays: Any = [
        x if x is None else read_only(kernels.regrouped(read_only(x), read_only(levels), cuts))
        for x in map(batch.columns.get, ("actual", "predicted", "weights"))
    ]
    codes, parameters = map(np.array, zip(*terms, strict=True))
    centres = np.add.reduceat(arrays[0], cuts[:-1]) / counts
    totals, own = kernels.run_sums(codes, parameters, centres, cuts, *arrays)
    return _centred(counts, centres, totals.T, own.T)


def _centred(rows: Any, centre: Any, totals: Array, own: Array) -> tuple[Moments, Spread, Any]:
    ones = np.ones(totals.shape[1:])
    powers = np.array([own[6] * ones, *totals[1:3], own[16] * ones, *totals[3:]])
    spread, sound = Spread.from_sums(centre, own[:16])
    moments, fit = Moments.from_sums(rows, own[0], totals[0], powers)
    return moments, spread, sound & fit
