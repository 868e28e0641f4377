"""A class so rare that the error rate says little about it."""

from collections.abc import Iterator

import numpy as np

from leastwise.diagnosis.checks.evidence import Evidence
from leastwise.diagnosis.checks.wording import share
from leastwise.errors import counted
from leastwise.measure.intervals import rate
from leastwise.results.fit import Finding

#: A class is rare below this share of an even split: 10% of the rows, for two classes.
_RARE = 0.2


def check(evidence: Evidence) -> Iterator[Finding]:
    data, sample, classes = evidence.data, evidence.sample, evidence.data.design.classes
    if not classes:
        return
    counts = data.strata.sum(axis=0)
    if column := data.scope.counts:
        counts = data.summarise(
            lambda b: np.bincount(b.target, b.block.numbers(column), len(classes)), "Checking"
        )
    rarest, total = int(counts.argmin()), counts.sum()
    part = rate(counts[rarest] / total, total)
    if part.value >= _RARE / len(classes) or part.high >= 1.75 * _RARE / len(classes):
        return
    found = sample.held_out[sample.held & (sample.actual == rarest)].argmax(axis=1) == rarest
    recall = (
        f", and out of fold the model finds {share(found.mean())} of them" if len(found) else ""
    )
    remedy = (
        "Judge by the log loss, and flag rows by a low threshold on that class's probability"
        if evidence.model.probabilistic
        else "Use --model logistic, whose probabilities allow a lower threshold"
    )
    yield Finding(
        "imbalance",
        (evidence.target,),
        f"Only {share(part.value)} of the rows have {evidence.target} = {classes[rarest]} "
        f"({counted(counts[rarest], 'row')}){recall}. The error rate hides this. {remedy}.",
    )
