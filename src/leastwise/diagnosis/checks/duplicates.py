"""Rows that are copies of others."""

from collections.abc import Iterator

from leastwise.diagnosis.checks.evidence import Evidence
from leastwise.diagnosis.checks.wording import place, share
from leastwise.diagnosis.repeats import repeats
from leastwise.results.fit import Finding


def check(evidence: Evidence) -> Iterator[Finding]:
    data = evidence.data
    if not (found := repeats(data)):
        return
    original, copy = (place(data, row) for row in found.pair)
    count = f"About {float(f'{found.rows:.2g}'):,.0f}" if found.estimated else f"{found.rows:,}"
    # A share of the rows for a test leaves fewer in the table; another table does not.
    another_table = evidence.errors.test and data.problem.table.rows == evidence.fit.rows.read
    if evidence.plan.at_random != "copies":
        effect = "Copies in different folds flatter the model"
    elif another_table:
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
