"""One look at every row: what is missing, which rows can be used, and their ranges and levels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from leastwise.data.design import MISSING_LEVEL
from leastwise.data.expressions import Expression, columns_in, evaluate, written
from leastwise.data.extremes import extremes
from leastwise.data.selection import others, positions, select
from leastwise.data.table import Array, Block, Labels

MAX_LEVELS = 5_000


class BadValue(Exception):
    """A value that no fit can take. Its arguments are the row, and the message around its place."""


class PartCount(NamedTuple):
    """A part's used rows, in all and by class, and the columns that leave any out."""

    used: int
    classes: Counter[str]
    gappy: tuple[str, ...]

    def by_class(self, classes: Sequence[str]) -> list[int]:
        """With no classes, all rows count as one."""
        return [self.classes[name] for name in classes] or [self.used]


@dataclass(frozen=True)
class Scope:
    """What to look at. `runs` of numeric columns may lie side by side; `labels` have levels.

    A row is used unless it lacks a column that is not `imputed`, or one of `weights` is zero.
    A `large` table is worth loading compiled kernels for.
    """

    runs: tuple[Sequence[str], ...]
    labels: tuple[str, ...]
    carried: tuple[str, ...]
    derived: tuple[Expression, ...]
    imputed: frozenset[str]
    weights: tuple[str, ...]
    counts: str | None
    classes: str | None
    large: bool

    @cached_property
    def numbers(self) -> list[str]:
        return [name for run in self.runs for name in run]

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.numbers, *self.labels, *self.carried]))

    def used(self, block: Block, gappy: Sequence[str]) -> Block:
        """The block's used rows, given the columns that leave any out."""
        if not gappy:
            return block
        unusable = np.zeros(block.rows, bool)
        for name in gappy:
            unusable |= gaps(block, name)
            if name in self.weights:
                unusable |= block.numbers(name) == 0
        return select(block, np.flatnonzero(~unusable))


@dataclass(frozen=True)
class Survey:
    """`missing` and `weightless` count all rows; the rest speaks of the used rows.

    `low` and `high` follow the scope's numbers. A column's levels are None past `MAX_LEVELS`.
    """

    parts: list[PartCount]
    missing: dict[str, int]
    weightless: int
    counted: float
    low: Array
    high: Array
    levels: dict[str, Counter[str] | None]

    @cached_property
    def used(self) -> int:
        return sum(part.used for part in self.parts)

    def merge(self, other: "Survey") -> "Survey":
        levels: dict[str, Counter[str] | None] = {}
        for name, mine in self.levels.items():
            theirs = other.levels[name]
            both = None if mine is None or theirs is None else mine + theirs
            levels[name] = None if both is None or len(both) > MAX_LEVELS else both
        return Survey(
            self.parts + other.parts,
            dict(Counter(self.missing) + Counter(other.missing)),
            self.weightless + other.weightless,
            self.counted + other.counted,
            np.fmin(self.low, other.low),
            np.fmax(self.high, other.high),
            levels,
        )


def gaps(block: Block, name: str) -> Array:
    """Where a column is missing."""
    values = block.values[name]
    found: Array = values.codes < 0 if isinstance(values, Labels) else values != values
    return found


def survey_block(block: Block, scope: Scope, likely: Block | None = None) -> tuple[Survey, Block]:
    """A block's survey, and its used rows, which are the `likely` ones if those prove right.

    `likely` holds all of the used rows, and may know its extremes already.
    """
    likely = likely if likely and likely.rows else block
    # NaN spreads to a column's extremes, so a complete block needs no other test.
    ends = extremes(likely, scope.runs)
    low, high = ends[0], ends[1]
    finite = not block.rows or np.count_nonzero(np.isfinite(ends)) == ends.size
    suspects = []
    if not finite or likely.rows < block.rows:
        rest = others(block, likely)
        spoilt = np.isnan(low) | (rest.rows > 0) & np.isnan(extremes(rest, scope.runs)[0])
        suspects = [scope.numbers[at] for at in np.flatnonzero(spoilt)]
    lacking = {
        n: int(np.count_nonzero(gaps(block, n))) for n in (*suspects, *scope.labels, *scope.carried)
    }
    missing = {name: count for name, count in lacking.items() if count}
    zeros = {name: block.numbers(name) == 0 for name in scope.weights}
    weightless = int(np.count_nonzero(reduce(np.logical_or, zeros.values()))) if zeros else 0
    gappy = (*(n for n in missing if n not in scope.imputed), *(n for n in zeros if zeros[n].any()))
    used = scope.used(block, gappy)
    used = likely if used.rows == likely.rows else used
    if used is not likely or not finite:
        low, high = extremes(used, scope.runs, skip_missing=True)
    if not finite:
        for at in np.flatnonzero((low == -np.inf) | (high == np.inf)):
            name = scope.numbers[at]
            advice = "Correct it, or leave the cell empty to mark it as missing."
            _refuse(used, np.isinf(used.numbers(name)), f"{name!r} is infinite", advice)
    _check(used, scope)
    levels = {name: _levels(used, name) for name in scope.labels}
    classes = levels[scope.classes] if scope.classes else None
    counted = float(used.numbers(scope.counts).sum(dtype=float)) if scope.counts else used.rows
    part = PartCount(used.rows, classes or Counter(), gappy)
    return Survey([part], missing, weightless, counted, low, high, levels), used


def _check(used: Block, scope: Scope) -> None:
    for name in scope.weights:
        values = used.numbers(name)
        _refuse(used, values < 0, f"{name!r} is negative", "Weights and counts are zero or more.")
        if name == scope.counts:
            advice = "Counts are whole numbers; for other weights use --weights."
            _refuse(used, values % 1 != 0, f"{name!r} is not a whole number", advice)
    for expression in scope.derived:
        undefined = ~np.isfinite(evaluate(expression, used.numbers))
        for name in scope.imputed.intersection(columns_in(expression)):
            undefined &= ~gaps(used, name)
        advice = "Change the formula (log needs values above 0; try log1p), or remove the row."
        _refuse(used, undefined, f"{written(expression)} is undefined", advice)


def _refuse(block: Block, bad: Array, fault: str, advice: str) -> None:
    if bad.any():
        raise BadValue(int(positions(block)[bad.argmax()]), fault, advice)


def _levels(block: Block, name: str) -> Counter[str] | None:
    labels = block.labels(name)
    counts = np.bincount(labels.codes + np.intp(1), minlength=1)
    present = np.flatnonzero(counts)
    if len(present) > MAX_LEVELS:
        return None
    names = (labels.levels[at - 1] if at else MISSING_LEVEL for at in present.tolist())
    return Counter(dict(zip(names, counts[present].tolist(), strict=True)))
