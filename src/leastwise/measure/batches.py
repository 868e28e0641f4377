"""A batch is some rows of everything that is scored, by role. Cleaning it finds bad values."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from leastwise.data.arrays import take
from leastwise.data.table import Array, Block, Labels, Values

#: Roles that tag rows. The others are "actual", "weights", and those that start with "predicted".
TAGS = ("by", "group", "time")
_EXACT_INTEGERS = 2**53


class Fault(Exception):
    """A bad value: its role, row and column, what it is, and what to do. A source words it."""


@dataclass(frozen=True)
class Batch:
    """Rows from `start` on. Once some are dropped, `kept` holds the positions of the others.

    `fine` holds what float64 could not, for columns of huge integers or long doubles.
    """

    start: int
    rows: int
    columns: Mapping[str, Any]
    kept: Array | None = None
    fine: Mapping[str, Array] = field(default_factory=dict)

    @property
    def weights(self) -> Array | None:
        return self.columns.get("weights")

    def weights_or_ones(self) -> Array:
        return np.ones(self.rows) if self.weights is None else self.weights

    def positions(self) -> Array:
        """The number of each row in the whole input."""
        return self.start + (np.arange(self.rows) if self.kept is None else self.kept)

    def subset(self, chosen: Array) -> "Batch":
        """The rows at some positions in this batch."""
        columns = {role: take(values, chosen) for role, values in self.columns.items()}
        fine = {role: values[chosen] for role, values in self.fine.items()}
        kept = chosen if self.kept is None else self.kept[chosen]
        return Batch(self.start, len(chosen), columns, kept, fine)

    def cut(self, size: int) -> Iterator["Batch"]:
        """Runs of at most `size` rows, of a batch from which none has been dropped."""
        for first in range(0, self.rows, size):
            rows = slice(first, min(first + size, self.rows))
            columns = {role: take(values, rows) for role, values in self.columns.items()}
            yield Batch(self.start + first, rows.stop - first, columns)

    def refuse(self, role: str, bad: Array, advice: str, values: Array | None = None) -> None:
        """Raise a fault for the first bad value, if there is one."""
        if not bad.any():
            return
        at = np.unravel_index(bad.argmax(), bad.shape)
        shown = (self.columns[role] if values is None else values)[at]
        what = shown if isinstance(shown, str) else f"{shown:.10g}"
        column = int(at[1]) if len(at) > 1 else None
        raise Fault(role, int(self.positions()[at[0]]), column, what, advice)


def joined(batches: Sequence[Batch]) -> Batch:
    """Clean batches as one. Some may lack weights."""
    if len(batches) == 1:
        return batches[0]
    columns: dict[str, Any] = {}
    for role in {role for batch in batches for role in batch.columns}:
        weights = role == "weights"
        pieces: Any = [b.weights_or_ones() if weights else b.columns[role] for b in batches]
        if isinstance(pieces[0], Labels):
            known: dict[str, int] = {}
            codes = [[known.setdefault(x, len(known)) for x in piece.levels] for piece in pieces]
            recoded = [
                np.array(own, x.codes.dtype).take(x.codes)
                for own, x in zip(codes, pieces, strict=True)
            ]
            columns[role] = Labels(np.concatenate(recoded), list(known))
        else:
            columns[role] = np.concatenate(pieces)
    fine = {
        role: np.concatenate([b.fine.get(role, np.zeros_like(b.columns[role])) for b in batches])
        for role in {role for batch in batches for role in batch.fine}
    }
    start, rows = batches[0].start, sum(batch.rows for batch in batches)
    unbroken = all(b.kept is None for b in batches) and all(
        one.start + one.rows == later.start for one, later in pairwise(batches)
    )
    kept = None if unbroken else np.concatenate([b.positions() for b in batches]) - start
    return Batch(start, rows, columns, kept, fine)


def cleaned(batch: Batch, drop_missing: bool, infinite: bool = False) -> Batch:
    """Numbers as float64 (rows, or rows by outputs), less the rows that do not count.

    `infinite` lets predictions be infinite, as logits may be.
    """
    columns: dict[str, Any] = {}
    fine, gaps, infinities = {}, {}, []
    for role, values in batch.columns.items():
        if isinstance(values, Labels):
            columns[role] = values
            if values.codes.min() < 0:
                gaps[role] = values.codes < 0
            continue
        values = values.reshape(batch.rows, -1) if values.ndim > 2 else values
        columns[role] = values if role in TAGS else values.astype(np.float64, copy=False)
        if values.dtype.kind == "f" and not np.isfinite(columns[role]).all():
            gaps[role] = np.isnan(values)
            infinities += [] if infinite and role.startswith("predicted") else [role]
        if role not in TAGS and role != "weights" and _is_wide(values):
            fine[role] = _remainder(values, columns[role])
    batch = Batch(batch.start, batch.rows, columns, batch.kept, fine)
    counts: Any = np.True_
    if batch.weights is not None and not batch.weights.min() > 0:
        batch.refuse("weights", batch.weights < 0, "A weight cannot be negative.")
        counts = batch.weights != 0
    if not gaps and counts.all():
        return batch
    counts = np.broadcast_to(counts, batch.rows)
    for role, missing in gaps.items():
        if not drop_missing:
            advice = 'Fill it in, or leave such rows out with missing="drop" (--missing drop).'
            words = np.broadcast_to("missing", missing.shape)
            batch.refuse(role, (missing.T & counts).T, advice, words)
        counts = counts & ~missing.reshape(batch.rows, -1).any(axis=1)
    batch = batch.subset(np.flatnonzero(counts))
    for role in infinities:
        batch.refuse(role, np.isinf(batch.columns[role]), "Values must be finite.")
    return batch


def _is_wide(values: Array) -> bool:
    """Whether float64 may fail to hold some of the values exactly."""
    if values.dtype.kind == "f" or values.dtype.itemsize < 8:
        return values.dtype.itemsize > 8
    return bool(values.max() > _EXACT_INTEGERS or values.min() < -_EXACT_INTEGERS)


def _remainder(values: Array, rounded: Array) -> Array:
    if values.dtype.kind == "f":
        return np.nan_to_num((values - rounded).astype(np.float64))
    low = values & 2047
    return np.asarray(((values - low).astype(np.float64) - rounded) + low)


def rescaled(batch: Batch, factor: float) -> Batch:
    """A clean batch in other units."""
    scaled = {role: batch.columns[role] * factor for role in ("actual", "predicted")}
    return replace(batch, columns={**batch.columns, **scaled}, fine={})


def as_labels(values: Values) -> Labels:
    """A clean column as labels, every one of which occurs."""
    if not isinstance(values, Labels):
        least, most = values.min(), values.max()
        whole = values.astype(np.intp, copy=False) if 0 <= least <= most < 1024 else None
        if whole is None or (values.dtype.kind == "f" and not (whole == values).all()):
            return Block(0, len(values), {"": values}).labels("")
        values = Labels(whole, [str(level) for level in range(int(most) + 1)])
        if (least, most) == (0, 1):
            return values
    used = np.flatnonzero(np.bincount(values.codes))
    if len(used) == len(values.levels):
        return values
    codes = np.zeros(used[-1] + 1, np.intp)
    codes[used] = np.arange(len(used))
    return Labels(codes[values.codes], [values.levels[level] for level in used.tolist()])
