"""The command, or the Python call, that fits a candidate to the user's own data."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from leastwise.data.dataset import Dataset
from leastwise.data.expressions import quoted, written
from leastwise.data.formula import parse
from leastwise.data.problem import Problem
from leastwise.data.terms import plain_factor, term_text
from leastwise.diagnosis.candidates import Candidate
from leastwise.models.base import Model

#: A longer formula is written as "." with its differences.
_LONG = 12


class Source(NamedTuple):
    """A command's words for the user's files, if there are any, and the columns given as arrays."""

    words: Sequence[str]
    apart: frozenset[str] = frozenset()


def command(data: Dataset, candidate: Candidate, source: Source, classes: bool) -> str:
    """`classes` is whether `fit` would take the target for classes, if not told."""
    options, model = dict(_options(data, candidate)), candidate.model
    if not source.words:
        return _call(data, model, options, source.apart)
    if model.name != ("logistic" if classes else "linear"):
        options["model"] = model.name
    words = [word for pair in (options | model.settings()).items() for word in _flags(*pair)]
    return " ".join(["leastwise", "fit", *map(shell_word, [*source.words, *words])])


def _call(data: Dataset, model: Model, options: dict[str, Any], apart: frozenset[str]) -> str:
    """The user's own arrays are called `data`, `y`, `weights` and so on."""
    targets = options.pop("target", None)
    if apart.intersection(data.design.target_columns):
        first = ["y"]
    else:
        first = [repr(targets if len(targets) > 1 else targets[0])] if targets else []
    named = [
        f"{k}={k if isinstance(v, str) and v in apart else repr(v)}" for k, v in options.items()
    ]
    settings = ", ".join(f"{name}={value!r}" for name, value in model.settings().items())
    arguments = ["data", *first, *named, f"model=lw.{type(model).__name__}({settings})"]
    return f"lw.fit({', '.join(arguments)})"


def _options(data: Dataset, candidate: Candidate) -> Iterator[tuple[str, Any]]:
    problem, design = data.problem, data.design
    formula = candidate.formula or (problem.formula.text if problem.formula else None)
    used = {*problem.offered, *problem.named, *data.left_out, *problem.roles.values()}
    dropped = [n for n in problem.table.columns if n not in {*used, *design.target_columns}]
    open_ended = bool(problem.offered)
    if candidate.formula and open_ended and problem.formula is None:
        formula = _shortened(candidate.formula, problem)
        open_ended = formula != candidate.formula
    elif candidate.formula:
        open_ended = False
    if not formula or len(design.targets) > 1:
        yield "target", list(map(written, design.targets))
    if formula:
        yield "formula", formula
    if open_ended and dropped:
        yield "drop", dropped
    elif not formula and not open_ended:
        yield "use", list(problem.named)
    yield from ((role, name) for role, name in problem.roles.items() if role != "fold")
    if problem.impute:
        yield "missing", "impute"
    if problem.seed:
        yield "seed", problem.seed


def _shortened(text: str, problem: Problem) -> str:
    """A formula that keeps many columns as they stand, with "." for those."""
    formula, columns = parse(text, problem.table), problem.table.columns
    plain = [(plain_factor(name, columns[name].kind),) for name in problem.offered]
    kept = set(plain) & set(terms := formula.terms([]))
    if len(kept) <= _LONG:
        return text
    removed = "".join(f" - {quoted(str(term[0].of))}" for term in plain if term not in kept)
    added = "".join(f" + {term_text(term)}" for term in terms if term not in kept)
    return (
        f"{written(formula.target, quoted)} ~ .{removed}{added}{' - 1' * (not formula.intercept)}"
    )


def _flags(name: str, value: Any) -> Iterator[str]:
    flag = "--" + name.replace("_", "-")
    if isinstance(value, bool):
        yield flag if value else flag.replace("--", "--no-")
        return
    if isinstance(value, list) and not any("," in item for item in value):
        value = [",".join(value)]
    for item in map(str, value if isinstance(value, list) else [value]):
        yield from [f"{flag}={item}"] if item.startswith("-") else [flag, item]


def shell_word(text: str) -> str:
    r"""Text that a shell takes as one word, and that a terminal shows as it is.

    >>> print(shell_word("a b"), shell_word("a\x1b'b"))
    'a b' $'a\x1b\x27b'
    """
    if text.isprintable():
        return shlex.quote(text)
    spelt = (
        c
        if c.isprintable() and c not in "\\'"
        else "".join(f"\\x{b:02x}" for b in c.encode(errors="surrogateescape"))
        for c in text
    )
    return f"$'{''.join(spelt)}'"
