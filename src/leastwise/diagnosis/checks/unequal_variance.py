"""Errors that are much larger for some rows than for others."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from leastwise.data.dataset import is_transformed
from leastwise.data.expressions import quoted
from leastwise.data.table import Array
from leastwise.diagnosis.checks.evidence import FALSE_ALARM, Evidence
from leastwise.results.fit import Finding

#: How many times the widest band's spread must be the narrowest's.
_MATERIAL = 1.5
_FEWEST_IN_BAND = 8


class Drift(NamedTuple):
    """How the spread changes with a column, or with the predictions, and each row's own spread."""

    name: str | None
    ratio: float
    p_value: float
    wide: str
    narrow: str
    spreads: Array


def check(evidence: Evidence) -> Iterator[Finding]:
    design = evidence.data.design
    if design.classes:
        return
    evidence.require_residuals(20)
    if not (found := drift(evidence)):
        return
    remedies = ["weight the rows by their precision with --weights"]
    if evidence.model.name == "linear":
        remedies.insert(0, "fit with --errors robust")
    rising = found.name is None and found.wide.startswith("high ")
    if rising and not is_transformed(design) and design.ranges[evidence.target][0] > 0:
        remedies[-1] = f"predict log({quoted(evidence.target)}) in a --formula"
    yield Finding(
        "unequal_variance",
        () if found.name is None else (found.name,),
        f"The errors are {found.ratio:.1f} times as large for {found.wide} as for {found.narrow}. "
        f"One interval cannot suit both: {', or '.join(remedies)}.",
    )


def drift(evidence: Evidence) -> Drift | None:
    """The clearest change in the spread that is both material and significant."""
    noise, design = evidence.noise, evidence.data.design
    sizes = np.abs(noise.values - np.median(noise.values))
    sizes = np.minimum(sizes, np.quantile(sizes, 0.98))
    count, found = 5 if len(sizes) >= 150 else 3, []
    for name, values in evidence.against(noise):
        cuts = np.unique(np.quantile(values, np.arange(1, count) / count, method="lower"))
        # A value that many rows share is a band of its own, at either end.
        bands = np.searchsorted(cuts, values) + (values == values.max()) * (
            cuts[-1] == values.max()
        )
        found.append(_compare(name, bands, sizes, values))
    for name, levels in design.levels.items():
        found.append(_compare(name, design.codes(noise.batch.block, name), sizes, levels.names))
    real = [d for d in found if d and d.ratio >= _MATERIAL and d.p_value < FALSE_ALARM / len(found)]
    return min(real, key=lambda d: (d.p_value, -d.ratio), default=None)


def _compare(
    name: str | None, bands: Array, sizes: Array, values: Array | tuple[str, ...]
) -> Drift | None:
    """Levene's test on bands of a number's values, with a test for trend, or on some levels."""
    from scipy.special import chdtrc

    counts = np.bincount(bands)
    means = np.bincount(bands, sizes) / counts
    full = np.flatnonzero(counts >= max(_FEWEST_IN_BAND, 0.02 * len(sizes)))
    if len(full) < 2:
        return None
    gaps = means[full] - np.average(means[full], weights=counts[full])
    p_value = chdtrc(len(full) - 1, counts[full] @ gaps**2 / sizes.var())
    if not isinstance(values, tuple):
        p_value = 2 * min(p_value, chdtrc(1, len(sizes) * np.corrcoef(bands, sizes)[0, 1] ** 2))
    wide, narrow = full[gaps.argmax()], full[gaps.argmin()]

    def words(band: int) -> str:
        if isinstance(values, tuple):
            return f"{name} = {values[band]}"
        if band in (full[0], full[-1]):
            return f"{'low' if band == full[0] else 'high'} {name or 'predictions'}"
        # To a place that tells this band from its neighbours, wherever the column's zero lies.
        middle, span = np.median(own := values[bands == band]), np.ptp(own)
        near = round(float(middle), 1 - math.floor(math.log10(2 * span))) if span else middle
        return f"{name or 'predictions'} near {near:,.12g}"

    spreads = np.where(counts >= _FEWEST_IN_BAND, means, sizes.mean())[bands]
    ratio = min(means[wide] / means[narrow], 1000)
    return Drift(name, float(ratio), float(p_value), words(wide), words(narrow), spreads)
