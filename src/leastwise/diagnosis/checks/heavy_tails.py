"""Errors of which a few are far larger than a normal law allows."""

import math
from collections.abc import Iterator

import numpy as np

from leastwise.diagnosis.checks.evidence import Evidence
from leastwise.diagnosis.checks.unequal_variance import drift
from leastwise.results.fit import Finding

#: Geary's ratio, of the mean absolute deviation to the SD: for a normal law, its standard error
#: times the root of the rows, and about that of Student's law with 6 degrees of freedom.
_NORMAL, _ERROR, _MATERIAL = math.sqrt(2 / math.pi), 0.2125, 0.75


def check(evidence: Evidence) -> Iterator[Finding]:
    if evidence.data.design.classes:
        return
    evidence.require_residuals(20)
    noise = evidence.noise
    sizes = np.abs(noise.values - noise.values.mean())
    limit = min(_MATERIAL, _NORMAL - 3.2 * _ERROR / math.sqrt(len(sizes)))
    if not sizes.mean() / np.sqrt(np.mean(sizes**2)) < limit:
        return
    # Normal errors of unequal spread look heavy-tailed when they are pooled.
    if found := drift(evidence):
        scaled = sizes / found.spreads
        if not scaled.mean() / np.sqrt(np.mean(scaled**2)) < limit - 0.02:
            return
    worst = np.argsort(-sizes)[: math.ceil(0.02 * len(sizes))]
    rows = evidence.sample.positions[noise.rows[worst[:5]]].tolist()
    robust = ", or fit with --loss huber" * (evidence.model.name in ("linear", "ridge"))
    yield Finding(
        "heavy_tails",
        (),
        f"The worst 2% of the rows hold {np.sum(sizes[worst] ** 2) / np.sum(sizes**2):.0%} of the "
        f"squared error that no pattern explains, where normal errors would hold 14%. Look at "
        f"them, starting with {evidence.data.problem.table.locate(rows[0])}; judge by the MAE "
        f"too{robust}.",
        rows=tuple(rows),
    )
