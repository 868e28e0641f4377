"""Errors of which a few are far larger than a normal law allows."""

import math
from collections.abc import Iterator

import numpy as np

from leastwise.data.table import Array
from leastwise.diagnosis.checks.evidence import Evidence
from leastwise.diagnosis.checks.unequal_variance import drift
from leastwise.diagnosis.checks.wording import place
from leastwise.results.fit import Finding

#: Geary's ratio, of the mean absolute deviation to the SD, for a normal law, and its standard
#: error times the root of the rows.
_NORMAL, _ERROR = math.sqrt(2 / math.pi), 0.2125
#: The share of the squared error in the worst 2% of the rows: under Laplace's law, whose tails do
#: no harm to an interval or to least squares, and the least that is material.
_HARMLESS, _MATERIAL = 0.25, 0.3


def check(evidence: Evidence) -> Iterator[Finding]:
    if evidence.data.design.classes:
        return
    evidence.require_residuals(20)
    noise = evidence.noise
    sizes = np.abs(noise.values - noise.values.mean())
    # Normal errors of unequal spread look heavy-tailed when they are pooled.
    if not _is_heavy(sizes) or (
        (found := drift(evidence)) and not _is_heavy(sizes / found.spreads)
    ):
        return
    worst = np.argsort(-sizes)[: math.ceil(0.02 * len(sizes))]
    rows = evidence.sample.positions[noise.rows[worst[:5]]].tolist()
    robust = ", or fit with --loss huber" * (evidence.model.name in ("linear", "ridge"))
    yield Finding(
        "heavy_tails",
        (),
        f"The worst 2% of the rows hold {_worst_share(sizes):.0%} of the "
        f"squared error that no pattern explains, where normal errors would hold 14%. Look at "
        f"them, starting with {place(evidence.data, rows[0])}; judge by the MAE "
        f"too{robust}.",
        rows=tuple(rows),
    )


def _is_heavy(sizes: Array) -> bool:
    """Whether the tails are surely heavier than normal ones, and heavy enough to do harm."""
    root = math.sqrt(len(sizes))
    surely = sizes.mean() / np.sqrt(np.mean(sizes**2)) < _NORMAL - 3.2 * _ERROR / root
    return bool(surely and _worst_share(sizes) > max(_MATERIAL, _HARMLESS + 1 / root))


def _worst_share(sizes: Array) -> float:
    totals = np.cumsum(np.append(0, np.sort(sizes)[::-1] ** 2))
    return float(np.interp(0.02 * len(sizes), np.arange(len(totals)), totals) / totals[-1])
