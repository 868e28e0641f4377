"""Each row's class and prediction, checked and numbered."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from leastwise.data.table import Array, Labels, spell
from leastwise.errors import LeastwiseError, listing
from leastwise.measure.batches import Batch, as_labels
from leastwise.measure.class_losses import brier_losses, decisions, log_losses, probabilities

IF_LOGITS = "If these are raw scores, pass logits=True (--logits)."
IF_NUMBERS = ' If they are amounts, not classes, pass kind="numbers" (--kind numbers).'
_TRUTHS = {"false": "0", "no": "0", "true": "1", "yes": "1"}


@dataclass(frozen=True)
class Classes:
    """The classes in order, and how to read predictions. Roles in `hard` predict a class by name.

    `shares` says that the actual values are each row's share of class 1, and `assumed` that nothing
    but the order of their names says which class a single probability is for.
    """

    names: tuple[str, ...]
    hard: frozenset[str] = frozenset()
    logits: bool = False
    threshold: float = 0.5
    clip: float = 0.0
    shares: bool = False
    assumed: bool = False
    advice: str = IF_LOGITS

    def __post_init__(self) -> None:
        if not (0 <= self.threshold <= 1 and 0 <= self.clip < 0.5):
            raise LeastwiseError("threshold must lie from 0 to 1, and clip from 0 to below 0.5.")
        if self.threshold != 0.5 and (len(self.names) > 2 or self.hard):
            raise LeastwiseError("A threshold needs two classes and predicted probabilities.")

    def encoded(self, batch: Batch) -> Batch:
        """A clean batch with classes as their numbers, once its probabilities are checked."""
        columns = dict(batch.columns)
        for role, values in batch.columns.items():
            named = role == "actual" and not self.shares
            if role in self.hard or (named and (isinstance(values, Labels) or values.ndim == 1)):
                columns[role] = self._numbered(batch, role)
            elif role == "actual":
                _check_probabilities(batch, role, "For yes-or-no outputs, pass multilabel=True.")
            elif role.startswith("predicted") and not self.logits:
                _check_probabilities(batch, role, self.advice)
            elif role.startswith("predicted") and values.ndim == 2:
                top = values.max(axis=1)
                batch.refuse(role, np.isinf(top), "A row's highest logit must be finite.", top)
        return replace(batch, columns=columns, fine={})

    def _numbered(self, batch: Batch, role: str) -> Array:
        codes, levels = as_labels(batch.columns[role])
        found = positions(levels, self.names)
        if found == list(range(len(found))):
            return codes.astype(np.intp, copy=False)
        numbers = np.array(found)[codes]
        if numbers.min() < 0:
            known = listing(map(repr, self.names))
            advice = f"The classes are {known}: list them all in labels= (--labels)."
            batch.refuse(role, numbers < 0, advice, np.array([*map(repr, levels)])[codes])
        return np.asarray(numbers)

    def actual(self, batch: Batch) -> Array:
        """Each row's class, in an encoded batch."""
        values = batch.columns["actual"]
        return np.asarray(values if values.ndim == 1 else values.argmax(axis=1))

    def chances(self, batch: Batch, role: str) -> Array:
        return probabilities(batch.columns[role], self.logits)

    def decided(self, batch: Batch, role: str) -> Array:
        """The class that is predicted for each row."""
        if role in self.hard:
            return np.asarray(batch.columns[role])
        return decisions(self.chances(batch, role), self.threshold)

    def misses(self, batch: Batch, role: str) -> Array:
        if self.shares:
            raise LeastwiseError(f"The actual values are fractions, not classes.{IF_NUMBERS}")
        return np.asarray(self.decided(batch, role) != self.actual(batch))

    def brier_losses(self, batch: Batch, role: str) -> Array:
        return brier_losses(batch.columns["actual"], self.chances(batch, role))

    def log_losses(self, batch: Batch, role: str) -> Array:
        actual = batch.columns["actual"]
        if not self.clip:
            return log_losses(actual, batch.columns[role], self.logits)
        return log_losses(actual, self.chances(batch, role).clip(self.clip, 1 - self.clip))


def _check_probabilities(batch: Batch, role: str, advice: str) -> None:
    values = batch.columns[role]
    if values.min() < 0 or values.max() > 1:
        batch.refuse(role, (values < 0) | (values > 1), f"Probabilities lie from 0 to 1. {advice}")
    if values.ndim == 2:
        totals = values.dot(np.ones(values.shape[1]))
        off = np.abs(totals - 1) > slack_for(values.shape[1])
        if off.any():
            words = np.broadcast_to(f"a row that sums to {totals[off][0]:.4g}", off.shape)
            batch.refuse(role, off, f"Each row must sum to 1. {advice}", words)


def slack_for(classes: int) -> float:
    """How far from 1 a row may sum, so that probabilities rounded to two decimals still pass."""
    return min(0.00501 * classes, 0.05)


def _folded(name: str) -> str:
    """A class's name as it would be read from any source: 1, 1.0, True and "yes" are one."""
    with suppress(ValueError):
        return spell(float(name))
    return _TRUTHS.get(name.strip().casefold(), name.strip())


def positions(levels: Sequence[str], names: Sequence[str]) -> list[int]:
    """Where each level stands among the names; -1 where it does not."""
    exact = {name: at for at, name in enumerate(names)}
    if all(level in exact for level in levels):
        return [exact[level] for level in levels]
    folded = {_folded(name): at for at, name in enumerate(names)}
    return [exact.get(level, folded.get(_folded(level), -1)) for level in levels]
