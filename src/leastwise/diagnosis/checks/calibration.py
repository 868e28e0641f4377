"""Probabilities that do not come true as often as they say."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from leastwise.data.table import Array
from leastwise.diagnosis.checks.evidence import FALSE_ALARM, Evidence
from leastwise.diagnosis.checks.wording import share
from leastwise.errors import LeastwiseError
from leastwise.results.fit import Finding

#: The typical gap between a probability and how often it comes true.
_MATERIAL = 0.05


class _Gap(NamedTuple):
    """The typical gap beyond chance, its p-value, and the band of rows where it is clearest."""

    size: float
    p_value: float
    said: float
    seen: float


def check(evidence: Evidence) -> Iterator[Finding]:
    sample, classes = evidence.sample, evidence.data.design.classes
    if not classes:
        return
    if not evidence.model.probabilistic:
        raise LeastwiseError("The model gives classes, not probabilities.")
    evidence.require_residuals(50)
    chances, actual = sample.held_out[sample.held], sample.actual[sample.held]
    weights = np.ones(len(actual)) if sample.weights is None else sample.weights[sample.held]
    # Too much or too little confidence shows best in the likeliest class.
    gaps = {"its likeliest class": _gap(chances.max(1), chances.argmax(1) == actual, weights)}
    for at in [1] if len(classes) == 2 else np.argsort(-np.bincount(actual))[:10]:
        gaps[f"{evidence.target} = {classes[at]}"] = _gap(chances[:, at], actual == at, weights)
    real = {
        what: gap
        for what, gap in gaps.items()
        if gap.size >= _MATERIAL and gap.p_value < FALSE_ALARM / len(gaps)
    }
    if not real:
        return
    what, gap = min(real.items(), key=lambda item: item[1].p_value)
    if best := next((winner.action for winner in evidence.winners if winner.attempt), None):
        remedy = f"Try this first: {best}."
    elif evidence.model.name == "logistic":
        remedy = "Let validation choose the penalty, with --penalty cv."
    else:
        remedy = "Recalibrate them on held-out rows, or use --model logistic."
    yield Finding(
        "calibration",
        (evidence.target,),
        f"The probabilities are off by about {100 * gap.size:.0f} points: where the model gives "
        f"{what} {gap.said:.0%}, that comes true in {share(gap.seen)} of new rows. {remedy}",
    )


def _gap(said: Array, seen: Array, weights: Array) -> _Gap:
    """Hosmer and Lemeshow's test, on bands of equal size."""
    from scipy.special import chdtrc

    count = min(10, max(3, len(said) // 100))
    cuts = np.quantile(said, np.arange(1, count) / count)
    bands = np.unique(np.searchsorted(cuts, said), return_inverse=True)[1]
    weight = np.bincount(bands, weights)
    rows = weight**2 / np.bincount(bands, weights**2)
    expected, observed = (np.bincount(bands, weights * x) / weight for x in (said, seen))
    # Near 0 and 1 the stated variance vanishes, and one surprise would decide the test.
    middle = (rows * (expected + observed) / 2 + 0.5) / (rows + 1)
    variances, squares = middle * (1 - middle) / rows, (observed - expected) ** 2
    size = np.sqrt(max(np.average(squares - variances, weights=weight), 0))
    worst, p_value = np.argmax(squares / variances), chdtrc(len(rows), np.sum(squares / variances))
    return _Gap(float(size), float(p_value), expected[worst], observed[worst])
