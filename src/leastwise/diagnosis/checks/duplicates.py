"""Rows that are copies of others."""

from collections.abc import Iterator

from leastwise.diagnosis.checks.evidence import Evidence
from leastwise.diagnosis.checks.wording import share
from leastwise.diagnosis.repeats import TOGETHER, repeats
from leastwise.results.fit import Finding


def check(evidence: Evidence) -> Iterator[Finding]:
    data = evidence.data
    if not (found := repeats(data)):
        return
    original, copy = map(data.problem.table.locate, found.pair)
    count = f"About {float(f'{found.rows:.2g}'):,.0f}" if found.estimated else f"{found.rows:,}"
    if TOGETHER not in evidence.plan.description:
        effect = "Copies in different folds flatter the model"
    elif evidence.errors.test:
        effect = "The folds keep copies together, but the test rows may hold copies too"
    else:
        effect = "The folds keep copies together, but standard errors count each as new"
    yield Finding(
        "duplicates",
        (),
        f"{count} rows ({share(found.rows / data.rows)}) repeat an earlier row in every used "
        f"column; {copy} repeats {original}. {effect}: remove them unless each was observed.",
        serious=True,
        rows=found.pair,
    )
