"""What the user asked for: a table, a target, and the part that each column plays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypedDict

import numpy as np

from leastwise.data.expressions import Expression, columns_in
from leastwise.data.frames import is_lazy
from leastwise.data.opening import read, read_column
from leastwise.data.selection import widened
from leastwise.data.table import Column, Labels, Part, Table, Values
from leastwise.engine.loop import summarise
from leastwise.errors import LeastwiseError, counted, unknown, whole_number

if TYPE_CHECKING:
    from leastwise.data.formula import Formula


class Choices(TypedDict, total=False):
    """The options that every modelling function shares."""

    weights: Any
    counts: Any
    use: str | Sequence[str] | None
    drop: str | Sequence[str] | None
    missing: Literal["drop", "impute"]
    group: Any
    time: Any
    seed: int
    formula: str | None
    client: Any


@dataclass(frozen=True)
class Problem:
    """`offered` predictors may yet be left out, with a note; `named` ones stay.

    `roles` gives the column for each part other than predictor and target, such as "weights" or
    "group". `classes` is None for a numeric target, and else lists the classes, once known.
    """

    table: Table
    targets: tuple[Expression, ...]
    offered: tuple[str, ...]
    named: tuple[str, ...]
    roles: Mapping[str, str]
    formula: "Formula | None" = None
    impute: bool = False
    seed: int = 0
    classes: tuple[str, ...] | None = None


def pose(data: Any, target: Any, choices: Choices, **roles: Any) -> Problem:
    """Resolve the user's arguments. A target or a role is a column's name, or values of its own."""
    for option in choices.keys() - Choices.__optional_keys__:
        raise unknown("option", option, sorted(Choices.__optional_keys__))
    missing = choices.get("missing", "drop")
    if missing not in ("drop", "impute"):
        raise unknown("treatment of missing values", missing, ["drop", "impute"])
    seed = choices.get("seed", 0)
    whole_number("seed", seed, 0)
    roles |= {role: choices.get(role) for role in ("weights", "counts", "group", "time")}
    if is_lazy(data):
        from leastwise.data.partitions import with_roles

        data, roles = with_roles(data, {"y": target, **roles})
        target = roles.pop("y")
    table = read(data, client=choices.get("client"))
    if table.rows == 0:
        raise LeastwiseError(f"There are no rows in {table.name}.")
    extra: dict[str, tuple[Column, Values]] = {}

    def column(given: Any, role: str) -> str:
        if isinstance(given, str):
            return table.find(given)
        name = role
        while name in table.columns:
            name += "_"
        extra[name] = own_column(table, given, role)
        return name

    formula, use, drop = None, _names(table, choices.get("use")), _names(table, choices.get("drop"))
    targets: tuple[Expression, ...]
    text = choices.get("formula")
    if isinstance(target, str) and "~" in target and target not in table.columns:
        text, target = target, None
    targets = tuple(column(given, role) for role, given in _targets(target, table))
    if text is not None:
        from leastwise.data.formula import parse

        formula = parse(text, widened(table, extra))
        if len(targets) > 1 and formula.target != targets[0]:
            raise LeastwiseError(
                f"With several targets, the formula's left side is the first, {targets[0]!r}."
            )
        if not set(targets[:1]) <= set(columns_in(formula.target)):
            raise LeastwiseError(f"The formula's left side must name the target, {targets[0]!r}.")
        if use:
            raise LeastwiseError("A formula names its own columns: leave out --use.")
        targets, use = (formula.target, *targets[1:]), formula.named
    roles = {role: column(given, role) for role, given in roles.items() if given is not None}

    predicted = [name for expression in targets for name in columns_in(expression)]
    for name in use:
        if name in predicted or name in drop:
            reason = "is the target" if name in predicted else "is also dropped"
            raise LeastwiseError(f"{name!r} {reason}, so it cannot be a predictor.")
    spoken_for = {*predicted, *roles.values(), *drop}
    open_ended = formula.has_dot if formula else choices.get("use") is None
    offered = tuple(name for name in table.columns if name not in spoken_for) if open_ended else ()
    table = widened(table, extra) if extra else table
    return Problem(table, targets, offered, use, roles, formula, missing == "impute", seed)


def own_column(table: Table, given: Any, role: str) -> tuple[Column, Values]:
    """Values given apart from a table, one for each of its rows."""
    column, values = read_column(given, role)
    length = len(values.codes if isinstance(values, Labels) else values)
    if length != table.rows:
        raise LeastwiseError(
            f"There are {counted(length, 'value')} for {role}, but {table.name} has "
            f"{counted(table.rows, 'row')}. Give one for each row."
        )
    return column, values


def _names(table: Table, names: str | Sequence[str] | None) -> tuple[str, ...]:
    listed = [names] if isinstance(names, str) else [] if names is None else list(map(str, names))
    return tuple(dict.fromkeys(map(table.find, listed)))


def _targets(target: Any, table: Table) -> list[tuple[str, Any]]:
    """Each target, with what to call it if it is not a column."""
    if target is None:
        return []
    if isinstance(target, list | tuple) and target:
        # Text is a list of columns, unless there is one label for each row.
        names = all(isinstance(item, str) for item in target)
        if names and (len(target) != table.rows or all(x in table.columns for x in target)):
            return [("y", name) for name in dict.fromkeys(target)]
        if isinstance(target[0], list | tuple):
            target = np.asarray(target)
    shape: Sequence[int] = getattr(target, "shape", ())
    if len(shape) == 2 and shape[1] > 1:
        names_of = getattr(target, "columns", [f"y{at}" for at in range(shape[1])])
        return list(zip(map(str, names_of), np.asarray(target).T, strict=True))
    name = getattr(target, "name", None)
    if isinstance(name, str) and name in table.columns and _same(table, name, target):
        return [("y", name)]
    return [(name if name and isinstance(name, str) else "y", target)]


def _same(table: Table, name: str, series: Any) -> bool:
    """Whether a series is the table's own column, which must then not predict itself."""
    own = table.parts[0].read([name]).values[name]
    given = read_column(series, name)[1]
    if isinstance(own, Labels) or isinstance(given, Labels):
        return isinstance(own, Labels) and isinstance(given, Labels)
    return np.array_equal(own, given[: len(own)], equal_nan=True)


def has_classes(problem: Problem) -> bool:
    """Whether the target is text, boolean, or nothing but zeros and ones."""
    name = problem.targets[0]
    if len(problem.targets) > 1 or not isinstance(name, str):
        return False
    if problem.table.columns[name].kind in ("text", "boolean"):
        return True

    def others(part: Part) -> int:
        values = part.read([name]).numbers(name)
        if len(values) and values[0] == values[0] and values[0] not in (0, 1):
            return 1
        return int(np.count_nonzero((values != 0) & (values != 1) & (values == values)))

    parts = problem.table.parts
    return not others(parts[0]) and not summarise(parts, others)
