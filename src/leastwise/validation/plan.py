"""From the user's choice of folds and test rows to a plan of validation."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from leastwise.data import folds as splits
from leastwise.data.dataset import Batch, Dataset
from leastwise.data.design import refuse_text
from leastwise.data.folds import Folds, Groups, Places, remembered
from leastwise.data.opening import read
from leastwise.data.preparing import prepare
from leastwise.data.problem import own_column
from leastwise.data.selection import widened
from leastwise.data.subsets import PerRow, on_table, subset
from leastwise.data.table import Array
from leastwise.errors import LeastwiseError, listing, whole_number
from leastwise.validation.losses import Units

#: The most folds that are fitted one by one. Least squares leaves one out at any size.
MAX_FOLDS = 5_000
LEAVE_ONE_OUT = ("loo", "leave-one-out")
#: Apart from the random streams of repeated folds, so that the test rows are independent of those.
_TEST_STREAM = 1000
#: Given a random stream, depths that are equal for rows which must not be parted, if any must not.
Together = Callable[[Dataset, int], PerRow | None]


@dataclass(frozen=True)
class Plan:
    """Rounds of folds. With none, each row is left out in turn."""

    rounds: tuple[Folds, ...]
    seed: int
    units: Units | None = None

    @property
    def description(self) -> str:
        if not self.rounds:
            return "leaving out each row in turn"
        again = f", in {len(self.rounds)} rounds" if len(self.rounds) > 1 else ""
        return self.rounds[0].description + again

    @property
    def at_random(self) -> str | None:
        return self.rounds[0].at_random if self.rounds else None

    def explicit(self, data: Dataset) -> tuple[Folds, ...]:
        """The rounds, with a fold for each row in place of leave-one-out."""
        if not self.rounds:
            _refuse_too_many(data.rows)
        return self.rounds or (splits.shuffled(data, data.rows, self.seed),)


def fold_column(folds: Any) -> Any:
    """The user's own fold numbers, as a column's name or its values, if that is what `folds` is."""
    if isinstance(folds, str):
        return None if folds in LEAVE_ONE_OUT else folds
    return folds if hasattr(folds, "__len__") and not hasattr(folds, "split") else None


def plan(data: Dataset, folds: Any = 5, repeats: int = 1) -> Plan:
    """Plan validation, by the dataset's "fold", "group" and "time" roles where it has them."""
    whole_number("repeats", repeats, 1, 100)
    seed = data.problem.seed
    roles, each = data.problem.roles, isinstance(folds, str) and folds in LEAVE_ONE_OUT
    if "group" in roles and "time" in roles:
        raise LeastwiseError("Folds keep groups together or run forward in time: choose one.")
    if "fold" in roles:
        rounds = [splits.numbered(data, roles["fold"], seed)]
    elif hasattr(folds, "split") and not isinstance(folds, str):
        rounds = splits.from_splitter(data, folds.split, seed)
    elif not each and (isinstance(folds, bool) or not isinstance(folds, Integral)):
        raise LeastwiseError(
            f"folds must be a count, 'loo', each row's fold or a splitter, not {folds!r}."
        )
    elif "time" in roles:
        if each:
            raise LeastwiseError(
                "Leaving one row out would train on its future. Give --folds a count."
            )
        _refuse_too_many(int(folds))
        rounds = [splits.forward(data, splits.time_key(data, roles["time"]), int(folds), seed)]
    elif "group" in roles:
        count, what = None if each else int(folds), f"each {roles['group']}"
        groups = Groups.by(data, roles["group"])
        rounds = [splits.grouped(groups, what, count, seed, at) for at in range(repeats)]
        return Plan(tuple(rounds), seed, Units.among(groups))
    elif each or folds == data.rows:
        rounds = []
    else:
        splits.refuse_too_few(int(folds), data.rows, "row")
        _refuse_too_many(int(folds))
        rounds = [splits.shuffled(data, int(folds), seed, at) for at in range(repeats)]
    return Plan(tuple(rounds), seed, units(data))


def _refuse_too_many(count: int) -> None:
    if count > MAX_FOLDS:
        raise LeastwiseError(
            f"This would refit the model {count:,} times, and the limit is {MAX_FOLDS:,}. "
            "Use fewer folds: 5 or 10 give nearly the same error."
        )


def units(data: Dataset) -> Units | None:
    """The groups, or runs of time so long that their errors are nearly independent."""
    roles = data.problem.roles
    if "group" in roles:
        return Units.among(Groups.by(data, roles["group"]))
    return time_units(data, splits.time_key(data, roles["time"])) if "time" in roles else None


def time_units(data: Dataset, key: PerRow) -> Units:
    ordered, count = splits.times(data, key), min(24, max(6, math.isqrt(data.rows)))
    cuts = ordered[np.arange(1, count) * len(ordered) // count]
    return Units(remembered(data)(lambda batch: cuts.searchsorted(key(batch), "right")), count)


def lock_away(
    data: Dataset, test: Any, together: Together | None = None
) -> tuple[Dataset, Dataset | None]:
    """The rows to learn from, and the test rows: a share, another table, or (table, target)."""
    if test is None:
        return data, None
    if not isinstance(test, Real):
        return data, _other_table(data, test)
    share = float(test)
    if not 0 < share < 1:
        raise LeastwiseError(f"The test share must lie between 0 and 1, such as 0.2, not {test!r}.")
    roles, seed = data.problem.roles, data.problem.seed
    if "time" in roles:
        ordered = splits.times(data, depth := splits.time_key(data, roles["time"]))
        cut = ordered[min(round((1 - share) * len(ordered)), len(ordered) - 1)]
    elif "group" in roles:
        groups = Groups.by(data, roles["group"])
        order = np.random.default_rng([seed, _TEST_STREAM]).permutation(len(groups.keys))
        sizes, depths = groups.counts.sum(axis=1)[order], np.empty(len(order))
        depths[order] = (np.cumsum(sizes) - sizes / 2) / data.rows
        depth, cut = groups.lookup(depths), min(1 - share, depths.max())
    else:
        shared = together(data, _TEST_STREAM) if together else None
        depth, cut = shared or Places(data, seed, _TEST_STREAM).depth, 1 - share

    def is_test(batch: Batch) -> Array:
        found: Array = depth(batch) >= cut
        return found

    count = data.summarise(lambda batch: int(np.count_nonzero(is_test(batch))), "Reading")
    if not 0 < count < data.rows - 1:
        raise LeastwiseError(
            f"A test share of {share:g} puts {count:,} of the {data.rows:,} rows in the test. "
            "Both sides need rows: change the share."
        )
    return subset(data, lambda batch: ~is_test(batch)), subset(data, is_test)


def _other_table(data: Dataset, test: Any) -> Dataset:
    problem, design = data.problem, data.design
    given, target = test if isinstance(test, tuple) and len(test) == 2 else (test, None)
    table = read(given)
    if target is not None:
        names = design.target_columns
        each = np.asarray(target).T if len(names) > 1 else [target]
        table = widened(
            table, {n: own_column(table, x, "target") for n, x in zip(names, each, strict=False)}
        )
    lacking = [n for n in (*design.columns, *design.target_columns) if n not in table.columns]
    if lacking:
        raise LeastwiseError(
            f"The test rows in {table.name} lack {listing(map(repr, lacking))}. They need the "
            "columns that the model uses, and the target (for arrays, give test=(X, y))."
        )
    refuse_text(design, table, [*design.columns, *design.target_columns])
    roles = {role: name for role, name in problem.roles.items() if name in table.columns}
    held = prepare(replace(on_table(problem, table), roles=roles), data.form)
    if design.classes:
        for name in (
            held.survey.levels[design.target_columns[0]] or {"": 0}
        ).keys() - design.classes:
            raise LeastwiseError(f"The test rows have the class {name!r}, which no other row has.")
    return held
