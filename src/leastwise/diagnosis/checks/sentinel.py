"""A code for a missing value, such as -999, that is read as a number."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from leastwise.data.dataset import Batch, Dataset
from leastwise.data.options import flag
from leastwise.data.selection import positions
from leastwise.data.table import Array, spell
from leastwise.diagnosis.checks.evidence import Evidence
from leastwise.diagnosis.checks.wording import place, share
from leastwise.errors import counted, listing
from leastwise.results.fit import Finding

_CODE = re.compile(
    r"-1|-9|-?9+[789]0*|-?9+\.9+|-?(77+|88+)|-[1-9]00+|-999\.25"
    r"|-3276[78]|32767|65535|-214748364[78]|2147483647|4294967295"
)
#: Each column's ordinary values are judged from about this many rows.
_ROWS, _GLANCE = 20_000, 1_000


class _Suspect(NamedTuple):
    """A code at one end of a column. `inward` is the sign of the way to the other values."""

    name: str
    code: float
    inward: int


class Code(NamedTuple):
    """A column's code, how many rows have it, the first of them, and the other values' range."""

    name: str
    value: float
    rows: int
    first: int
    low: float
    high: float


def check(evidence: Evidence) -> Iterator[Finding]:
    return find(evidence.data)


def find(data: Dataset) -> Iterator[Finding]:
    """One finding for each code, however many columns have it."""
    by_spelling: dict[str, list[Code]] = {}
    for code in codes(data):
        by_spelling.setdefault(_spelt(code.value), []).append(code)
    for spelt, alike in by_spelling.items():
        name, _, count, first, low, high = max(alike, key=lambda code: code.rows)
        rest = listing((code.name for code in alike if code.name != name), 4)
        yield Finding(
            "sentinel",
            tuple(code.name for code in alike),
            f"{spelt} looks like a code for a missing value, but is read as a number: {name} has "
            f"it in {counted(count, 'row')} ({share(count / data.rows)}; the first is "
            f"{place(data, first)}) and otherwise runs from {low:g} to {high:g}"
            f"{rest and f', and it is also in {rest}'}. Mark it as missing with "
            f"{flag('na', float(spelt) if '.' in spelt else int(spelt))}.",
            serious=True,
            rows=(first,),
        )


def codes(data: Dataset) -> Iterator[Code]:
    """It reads no row unless a column's least or greatest value is spelt like a code."""
    suspects = [
        _Suspect(name, end, inward)
        for name, ends in data.design.ranges.items()
        for end, inward in zip(ends, (1, -1), strict=True)
        if (end == -1 or not -9 < end < 9) and _is_code(end) and name not in data.scope.weights
    ]
    if suspects:
        block = next(data.batches()).take(slice(0, _GLANCE)).block
        suspects = [s for s in suspects if not _is_ordinary(s, block.numbers(s.name))]
    if not suspects:
        return
    step = -(-data.rows // _ROWS)
    seen = data.summarise(lambda b: tuple(_look(b, s, step) for s in suspects), "Checking")
    for suspect, (count, firsts, pieces) in zip(suspects, seen, strict=True):
        others = _others(suspect, np.concatenate(pieces))
        if _stands_apart(suspect, others, count, step):
            yield Code(suspect.name, suspect.code, count, min(firsts), others.min(), others.max())


def _spelt(value: float) -> str:
    """A code as it was written, though it may have been stored in float32."""
    return spell(value) if value.is_integer() and abs(value) < 1e15 else f"{value:.7g}"


def _is_code(value: float) -> bool:
    # Few measured values end so, which saves spelling them.
    likely = abs(value) % 1 in (0, 0.25) or abs(value) % 10 > 9.899
    return likely and bool(_CODE.fullmatch(_spelt(value)))


def _look(batch: Batch, suspect: _Suspect, step: int) -> tuple[Any, ...]:
    """How many rows have the code, the first of them, and some other values with their ends."""
    values = np.asarray(batch.block.numbers(suspect.name), float)
    coded = values == suspect.code
    others = values[~coded & (values == values)]
    ends = [others.min(), others.max()] if len(others) and step > 1 else []
    first = positions(batch.block)[coded][:1].tolist()
    return int(np.count_nonzero(coded)), first, [np.append(others[::step], ends)]


def _others(suspect: _Suspect, values: Array) -> Array:
    """The values that remain without the code, and without its kin, such as 98 beside 99."""
    distinct = np.unique(values[values == values])[:: suspect.inward]
    kin = [x for x in distinct[:4].tolist() if abs(x - suspect.code) <= 2 and _is_code(x)]
    others: Array = values[~np.isin(values, kin) & (values == values)]
    return others


def _is_ordinary(suspect: _Suspect, values: Array) -> bool:
    """Whether a few rows already show values so near the code that it belongs among them."""
    distances = np.abs(values - np.float64(suspect.code))
    if suspect.code != -1:
        return bool(((distances > 2) & (distances <= 4)).any())
    # Signs, and whole numbers that run on through 0, are scales of their own.
    scale = (distances == 1).any() or values.max() == 1
    return bool(scale and not (distances % 1).any()) or bool((values[distances > 0] < 0).any())


def _stands_apart(suspect: _Suspect, others: Array, count: int, step: int) -> bool:
    """Whether a code lies far out, or is a pile beyond a gap, or alone is negative."""
    distances, counts = np.unique((others - suspect.code) * suspect.inward, return_counts=True)
    if len(distances) < 2:
        return False
    gap, spacings = distances[0], np.diff(distances[:10])
    spacing = np.median(spacings)
    # Another code further in, such as -99 beside -999, must not pass for spread.
    spread = np.subtract(*np.quantile(others, [0.95, 0.05])) / 3.3 or others.std()
    small = abs(suspect.code) < 10
    if gap > 3 * spread and gap > 4 * spacing and not (small and others.min() < 0):
        return True
    if len(distances) < 5:
        return False
    if suspect.code < 0 <= others.min() and not np.isclose(gap, spacings[:3]).any():
        return bool(count >= 3 or gap > spread)
    piled = count > 3 * step * counts[:3].mean() and count >= 5
    return bool(piled and gap > spread / 2 and gap > 4 * spacing and not small)
