"""Which classes there are, in what order, and whether predictions name them or give chances."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from leastwise.data.frames import as_array
from leastwise.data.table import Labels, spell
from leastwise.errors import LeastwiseError, counted, listing
from leastwise.measure.batches import Batch, as_labels
from leastwise.measure.classes import IF_LOGITS, IF_NUMBERS, Classes, positions
from leastwise.measure.sources import CHUNK, Role, Source

_MOST_LABELS = 100_000
_HEADING = re.compile(
    r"^(?:(?:p|pr|prob\w*?|chance|score|logit|class)(?:[\W_]+|(?=\d)))*(.+?)[\])]?$",
    re.IGNORECASE | re.DOTALL,
)


@dataclass(frozen=True)
class _Seen:
    """The labels in a column. `fractions` says that it holds numbers between 0 and 1 instead."""

    labels: frozenset[str]
    fractions: bool = False

    def merge(self, other: "_Seen") -> "_Seen":
        labels = self.labels | other.labels
        if len(labels) > _MOST_LABELS:
            raise LeastwiseError(f"There are over {_MOST_LABELS:,} classes.{IF_NUMBERS}")
        return _Seen(labels, self.fractions or other.fractions)


def _survey(roles: Sequence[str], batch: Batch) -> tuple[_Seen, ...]:
    def seen(role: str, values: Any) -> _Seen:
        whole = isinstance(values, Labels) or (values == np.rint(values)).all()
        if not whole and (role != "actual" or 0 <= values.min() <= values.max() <= 1):
            return _Seen(frozenset(), True)
        return _Seen(frozenset(as_labels(values).levels))

    return tuple(seen(role, batch.columns[role]) for role in roles)


def find_classes(
    source: Source,
    labels: Any = None,
    *,
    hard: bool | None = None,
    guessed: bool = False,
    **how: Any,
) -> Classes:
    """The classes of a source. Unless `hard` says, whole numbers and text are predicted classes.

    `guessed` says that the user did not ask for classes. `how` holds further fields of `Classes`.
    """
    actual, models = source.roles["actual"], [source.roles[role] for role in source.models]
    columns = _columns(source, actual, models)
    hard = False if how.get("logits") else hard
    single = [role for role in source.models if not source.roles[role].shape]
    roles = ["actual"] * (not actual.shape) + (single if hard is not False else [])
    survey = partial(_survey, roles)
    found = source.summarise(survey, chunk=4 * CHUNK, infinite=True) if roles else ()
    seen = dict(zip(roles, found, strict=True))
    own = seen.pop("actual", _Seen(frozenset()))
    given = None if labels is None else _given(labels)
    named = frozenset(
        role
        for role, theirs in seen.items()
        if hard or _names_classes(source.roles[role], theirs, actual, given or own.labels)
    )
    for role in source.models:
        if role not in named and source.roles[role].kind == "text":
            raise LeastwiseError(f"{source.roles[role].name} holds text, not probabilities.")
    columns = columns or (2 if set(single) - named else 0)
    if own.fractions and (given or columns != 2 or named):
        raise LeastwiseError(f"{actual.name} holds fractions, which are not classes.{IF_NUMBERS}")
    labelled = own.labels.union(*(seen[role].labels for role in named))
    stated = [source.roles[role] for role in source.models if role not in named]
    names = given or (("0", "1") if own.fractions else _ordered(labelled, columns, actual, stated))
    by_name = given or any(_from_headings(role, labelled, actual) for role in stated)
    how["assumed"] = not by_name and actual.kind == "text" and bool(set(single) - named)
    if len(names) != (columns or len(names)):
        raise LeastwiseError(
            f"There {'is' if len(names) == 1 else 'are'} {counted(len(names), 'class', 'classes')} "
            f"({listing(map(repr, names))}), but probabilities for {columns}. Give a column for "
            "each class, and list the classes in their order with labels= (--labels)."
        )
    advice = IF_LOGITS + IF_NUMBERS * guessed
    return Classes(tuple(names), named, shares=own.fractions, advice=advice, **how)


def _columns(source: Source, actual: Role, models: list[Role]) -> int:
    """How many classes the shapes imply; 0 where they do not say."""
    wide = [role for role in (actual, *models) if role.shape]
    for role in wide:
        if len(role.shape) > 1 or role.shape != wide[0].shape:
            raise LeastwiseError(
                f"{role.name} has shape {(source.rows, *role.shape)}, but must be rows by classes"
                + (f", like {wide[0].name}." if role is not wide[0] else ".")
            )
    if actual.shape and not all(model.shape for model in models):
        raise LeastwiseError(f"{actual.name} has a column for each class, so predictions must too.")
    return wide[0].shape[0] if wide else 0


def _given(labels: Any) -> list[str]:
    values = as_array(labels, "labels").ravel().tolist()
    names = [spell(value) if isinstance(value, float) else str(value) for value in values]
    if len(set(names)) < max(len(names), 2):
        raise LeastwiseError(f"labels must list two or more classes once each, but is {values}.")
    return names


def _names_classes(model: Role, seen: _Seen, actual: Role, known: Any) -> bool:
    if seen.fractions:
        return False
    if max(positions(sorted(seen.labels), sorted(known))) >= 0:
        return True
    if (model.kind == "text") == (actual.kind == "text"):
        return True
    if seen.labels <= {"0", "1"}:
        return False
    raise LeastwiseError(
        f"{actual.name} has the classes {listing(map(repr, sorted(known)))}, but {model.name} has "
        f"{listing(map(repr, sorted(seen.labels)))}. Name the classes in the same way in both."
    )


def _ordered(labels: frozenset[str], columns: int, actual: Role, models: list[Role]) -> list[str]:
    orders = {tuple(found) for role in models if (found := _from_headings(role, labels, actual))}
    titled = [r for r in models if r.shape and not all(map(str.isdecimal, r.headings))]
    if len(orders) > 1 or (titled and not orders and actual.kind == "text"):
        raise LeastwiseError(
            f"The names of the columns do not settle which of {listing(map(repr, sorted(labels)))} "
            "each probability is for. List the classes in order with labels= (--labels)."
        )
    if orders:
        return list(orders.pop())
    if actual.kind == "boolean" and labels <= {"0", "1"}:
        return ["false", "true"]
    if actual.shape and actual.headings:
        return list(actual.headings)
    if labels <= set(numbered := [str(number) for number in range(columns or 2)]):
        return numbered
    with suppress(ValueError):
        return sorted(labels, key=float)
    return sorted(labels)


def _from_headings(role: Role, labels: frozenset[str], actual: Role) -> list[str] | None:
    """The classes in order, if columns such as "cat" or "p_cat" are named for them."""
    names = [
        heading if heading in labels else _HEADING.sub(r"\1", heading) for heading in role.headings
    ]
    if len(names) == 1 and actual.kind == "text" and len(labels) == 2:
        others = [label for label in labels if label.casefold() != names[0].casefold()]
        names = others + names
    if len(names) != (role.shape or (2,))[0] or not labels:
        return None
    found = positions(sorted(labels), names)
    if -1 in found:
        found = positions([x.casefold() for x in sorted(labels)], [x.casefold() for x in names])
    if -1 in found or len(set(found)) < len(found) or len(set(names)) < len(names):
        return None
    own = dict(zip(found, sorted(labels), strict=True))
    return [own.get(at, name) for at, name in enumerate(names)]


def check_assumed(source: Source, classes: Classes) -> None:
    """Refuse a probability that was taken for the last class's but runs higher for the first."""
    roles = [role for role in source.models if role not in classes.hard]
    counts, totals = source.summarise(partial(_by_class, classes, roles), infinite=classes.logits)
    if (totals[:, 0] * counts[1] > totals[:, 1] * counts[0] * (1 + 1e-9)).all():
        first, second = classes.names
        raise LeastwiseError(
            f"Is this the probability of {first!r} or of {second!r}? It runs higher for {first!r}. "
            f"List the classes with that one last: labels={[second, first]} (--labels)."
        )


def _by_class(classes: Classes, roles: Sequence[str], batch: Batch) -> tuple[Any, Any]:
    batch = classes.encoded(batch)
    actual = classes.actual(batch)
    totals = [np.bincount(actual, classes.chances(batch, role), 2) for role in roles]
    return np.bincount(actual, minlength=2), np.array(totals)
