"""One figure over all the values of a source: a mean, the spread, the median or the largest."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from leastwise.data.table import Array, read_only
from leastwise.losses import choice
from leastwise.measure import direct, kernels
from leastwise.measure.batches import Batch, rescaled
from leastwise.measure.sources import CHUNK, Source
from leastwise.measure.terms import SIGNED, row_terms, term, terms_of
from leastwise.summaries.moments import Moments
from leastwise.summaries.picks import First, Highest
from leastwise.summaries.spread import Spread
from leastwise.summaries.tally import Tally, ordered_keys

#: Up to this many distinct values, a tally of them is exact.
MOST_DISTINCT = 2**17


def mean_term(
    source: Source, code: int, parameter: float = 0.0, factor: float = 1.0
) -> tuple[float, int | None]:
    """The mean of a term, with the inputs multiplied by `factor`, and any row it fails at."""
    quick = quick_mean(source, code, parameter) if factor == 1 else None
    summary_of = partial(_mean, code, parameter, factor)
    moments, failed = source.summarise(summary_of, quick=quick)
    return float(moments.mean[0]), failed


def _mean(code: int, parameter: float, factor: float, batch: Batch) -> tuple[Moments, First | None]:
    if code == choice.SQUARED_LOG:
        for role in ("actual", "predicted"):
            batch.refuse(role, batch.columns[role] <= -1, "MSLE needs values above -1.")
    batch = batch if factor == 1 else rescaled(batch, factor)
    return mean_of_rows(batch, row_terms(batch, code, parameter))


def mean_of_rows(batch: Batch, losses: Array) -> tuple[Moments, First | None]:
    """The mean of some losses, and the first row whose loss is not finite."""
    moments = Moments.of(losses, batch.weights, spread=False)
    return moments, None if math.isfinite(moments.mean[0]) else first(batch, ~np.isfinite(losses))


def moments_of(series: list[Array], weights: Array | None) -> Moments:
    """`Moments.of`, in one compiled pass where that pays."""
    rows = len(series[0])
    if weights is None and rows > 8 * kernels.BLOCK and kernels.pays(rows * len(series), 3e-9):
        sums = np.array([kernels.series_sums(read_only(np.asarray(x, float))) for x in series]).T
        powers = np.array([np.full(len(series), rows), *sums[1:3]] * 2 + [sums[5]])
        moments, sound = Moments.from_sums(rows, float(rows), sums[0], powers)
        if sound:
            return moments
    return Moments.of(series, weights)


def first(batch: Batch, marked: Array) -> First | None:
    """The first row of a batch that has a mark."""
    rows = marked if marked.ndim == 1 else marked.any(axis=1)
    return First(batch.positions()[rows.argmax()]) if rows.any() else None


def quick_mean(source: Source, code: int, parameter: float) -> Callable[[Batch], Any] | None:
    """A way to `mean_of_rows` for a raw part: one pass, which any bad value spoils."""
    if source.width > 1:
        return None
    compiled = kernels.pays(source.rows, kernels.saving_for(code))
    return partial(_quick_mean, code, parameter, compiled)


def _quick_mean(
    code: int, parameter: float, compiled: bool, batch: Batch
) -> tuple[Moments, None] | None:
    if (arrays := kernels.arguments(batch)) is None:
        return None
    actual, predicted, weights = arrays
    weight = batch.rows if weights is None else weights.sum(dtype=np.float64)
    if not compiled:
        total = sum(map(partial(_total, code, parameter), batch.cut(2 * CHUNK)))
    elif code == choice.SQUARED and weights is None and actual.dtype == predicted.dtype == np.uint8:
        total = float(kernels.squared_bytes(actual, predicted))
    else:
        total = kernels.total(code, parameter, *arrays)
    if not (weight > 0 and math.isfinite(total)):
        return None
    return Moments(batch.rows, float(weight), np.array([total / weight])), None


def _total(code: int, parameter: float, batch: Batch) -> float:
    actual, predicted = (direct.vector(batch.columns[role]) for role in ("actual", "predicted"))
    if actual is None or predicted is None:
        return math.nan
    terms = term(code, actual, predicted, parameter)
    return float(terms.sum() if batch.weights is None else terms.dot(batch.weights))


def spread(source: Source, factor: float = 1.0) -> Spread:
    """The spread of a source, with the inputs multiplied by `factor`, but with no products."""
    worth = factor == 1 and source.width == 1 and kernels.pays(source.rows, 4e-9)
    return source.summarise(partial(_spread, factor), quick=_compiled_spread if worth else None)


def _spread(factor: float, batch: Batch) -> Spread:
    return spread_of(batch if factor == 1 else rescaled(batch, factor), products=False)


def spread_of(batch: Batch, products: bool) -> Spread:
    """The spread of a clean batch."""
    actual = batch.columns["actual"]
    shifted = (actual - actual[0]) + batch.fine.get("actual", 0.0)
    series = [np.atleast_2d(values.T) for values in (shifted, terms_of(batch, SIGNED))]
    return Spread.of(np.atleast_1d(actual[0]), series[0], series[1], batch.weights, products)


def rough_centre(actual: Array) -> float:
    """A value near the mean, even of sorted values, for a kernel to measure from."""
    return float(actual[:: max(len(actual) // 256, 1)].mean(dtype=np.float64))


def _compiled_spread(batch: Batch) -> Spread | None:
    if (arrays := kernels.arguments(batch)) is None:
        return None
    centre = rough_centre(arrays[0])
    found, sound = Spread.from_sums(centre, kernels.spread_sums(centre, *arrays).sum(axis=0)[:16])
    return replace(found, products=None) if sound else None


def largest_error(source: Source) -> float:
    worth = source.width == 1 and "weights" not in source.roles and kernels.pays(source.rows, 3e-9)
    largest = source.summarise(largest_of, quick=_compiled_largest if worth else None)
    return float(largest.chosen()[0, 0])


def _compiled_largest(batch: Batch) -> Highest | None:
    arrays = kernels.arguments(batch)
    size = kernels.largest_size(*arrays[:2]) if arrays else math.nan
    return Highest.of(1, np.array([size])) if math.isfinite(size) else None


def largest_of(batch: Batch) -> Highest:
    return Highest.of(1, terms_of(batch, choice.ABSOLUTE).max(keepdims=True).ravel())


def sizes_of(batch: Batch, shift: int, low: float = 0, high: float = math.inf) -> Tally:
    """The weight at each size of error, with those outside a window put just outside it."""
    sizes = terms_of(batch, choice.ABSOLUTE).ravel()
    weights = None if batch.weights is None else batch.weights.repeat(len(sizes) // batch.rows)
    if high == math.inf:
        # With no sign, the bits of floats are in order as they stand.
        series = None if weights is None else [weights]
        return Tally.of(sizes.view(np.int64), series, MOST_DISTINCT, shift)
    beyond = sizes < low, sizes > high
    inside = np.flatnonzero(beyond[0] == beyond[1])
    outside = list(map(np.count_nonzero if weights is None else weights.dot, beyond))
    sizes = np.append(sizes[inside], np.nextafter([low, high], [-math.inf, math.inf]))
    weights = np.append(np.ones(len(inside)) if weights is None else weights[inside], outside)
    return Tally.of(ordered_keys(sizes), [weights], MOST_DISTINCT, shift)


def middle_bins(below: Array) -> tuple[int, int]:
    """From the running weight, the bins of the two middle values, which are usually one bin."""
    half, rounding = below[-1] / 2, below[-1] * 1e-13
    return int(below.searchsorted(half - rounding)), int(below.searchsorted(half + rounding))


def median_error(source: Source) -> float:
    """The exact median in bounded memory: each pass looks closer at the bins that hold it."""
    shift = 0 if source.rows * source.width <= MOST_DISTINCT else kernels.SIZE_SHIFT
    low, high = 0.0, math.inf
    while True:
        sizes = source.summarise(partial(sizes_of, shift=shift, low=low, high=high), chunk=2**17)
        (lower, upper), (least, greatest) = middle_bins(sizes.sums[0].cumsum()), sizes.edges()
        if not sizes.binned or least[upper] == math.inf:
            return float(least[lower] / 2 + least[upper] / 2)
        shift, low, high = 0, least[lower], greatest[upper]
