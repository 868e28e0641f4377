"""Columns that, alone or in a small set, give the target away."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from leastwise.data.dataset import Dataset
from leastwise.data.table import Array, Labels
from leastwise.diagnosis.checks.evidence import Evidence
from leastwise.diagnosis.checks.wording import leave_out, share
from leastwise.diagnosis.excerpt import excerpt
from leastwise.diagnosis.giveaways import EXACT, Giveaway, by_classes, by_levels, by_sum
from leastwise.errors import LeastwiseError, listing
from leastwise.results.fit import Finding

_ROWS, _FEWEST_ROWS, _MOST_LEAKS = 2_000, 10, 4


class _Leak(NamedTuple):
    """What gives the target away, and words for how."""

    found: Giveaway
    how: str


def check(evidence: Evidence) -> Iterator[Finding]:
    if evidence.data.rows < _FEWEST_ROWS:
        raise LeastwiseError(f"It takes at least {_FEWEST_ROWS} rows.")
    return find(evidence.data)


def find(data: Dataset) -> Iterator[Finding]:
    """Each leak is set aside in turn, so that one cannot hide another."""
    if data.rows < _FEWEST_ROWS:
        return
    design, batch = data.design, excerpt(data, _ROWS)
    for target in design.target_columns:
        columns = {
            name: design.codes(batch.block, name)
            if isinstance(batch.block.values[name], Labels)
            else np.asarray(design.values(batch.block, name), float)
            for name in design.columns
        }
        actual = batch.target if design.classes else np.asarray(batch.block.numbers(target), float)
        for _ in range(_MOST_LEAKS):
            leaks = _of_classes(columns, actual) if design.classes else _of_numbers(columns, actual)
            if not (leak := min(leaks, key=_rank, default=None)):
                break
            yield _finding(data, target, leak, batch.rows)
            columns = {name: x for name, x in columns.items() if name not in leak.found.names}


def _rank(leak: _Leak) -> tuple[bool, int, float]:
    names, unexplained = leak.found
    # Another scale is worth naming only where it fits much better.
    return unexplained > EXACT, len(names), max(unexplained, EXACT) * (4 if leak.how else 1)


def _of_classes(columns: Mapping[str, Array], actual: Array) -> Iterator[_Leak]:
    for name, values in columns.items():
        if (unexplained := by_classes(values, actual)) < 0.05:
            yield _Leak(Giveaway((name,), unexplained), "")


def _of_numbers(columns: Mapping[str, Array], actual: Array) -> Iterator[_Leak]:
    numbers = {name: x for name, x in columns.items() if x.dtype.kind == "f" and np.ptp(x) > 0}
    if not np.ptp(actual) > 0:
        return
    for name, codes in columns.items():
        # A category that stands alone is the user's whole model, unless it is exact.
        limit = 1e-3 if len(columns) > 1 else EXACT
        if codes.dtype.kind != "f" and (unexplained := by_levels(codes, actual)) <= limit:
            yield _Leak(Giveaway((name,), unexplained), "")
    others = len(columns) - len(numbers)
    if found := by_sum(numbers, actual, others):
        yield _Leak(found, "")
    if actual.min() > 0:
        logs = {name: np.log(x) if x.min() > 0 else x for name, x in numbers.items()}
        if found := by_sum(logs, np.log(actual), others):
            yield _Leak(found, " on a log scale")
    # Any curve that only rises keeps the order of the rows. Alone, it is the user's whole model.
    if len(columns) > 1 and len(numbers) * len(actual) <= 500_000:
        ranks = {name: _ranks(x) for name, x in numbers.items()}
        if found := by_sum(ranks, _ranks(actual), others, most=1):
            yield _Leak(found, " in rank order")


def _ranks(values: Array) -> Array:
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Array = (np.cumsum(counts) - counts / 2)[codes]
    return ranks


def _finding(data: Dataset, target: str, leak: _Leak, rows: int) -> Finding:
    names, unexplained = leak.found
    one = len(names) == 1
    subject, s = listing(names) + (" alone" if one else " together"), "s" * one
    if unexplained <= EXACT:
        checked = f"all {rows:,} rows" + " that were checked" * (rows < data.rows)
        what = f"{subject} give{s} {target} exactly{leak.how}, in {checked}"
    else:
        what = f"{subject} explain{s} {share(1 - unexplained)} of {target}'s variation{leak.how}"
    return Finding(
        "leak",
        names,
        f"{'A leak' if unexplained <= EXACT else 'A possible leak'}: {what}. Unless "
        f"{'it is' if one else 'they are'} known before {target} is, {leave_out(data, names)}.",
        serious=True,
    )
