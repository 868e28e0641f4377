"""From a problem to a dataset: survey the table, settle its columns, and learn the design."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from leastwise.data.dataset import Batch, Dataset, Form
from leastwise.data.design import Design, Levels
from leastwise.data.expressions import Expression, columns_in, written
from leastwise.data.learning import learn
from leastwise.data.problem import Problem
from leastwise.data.selection import select
from leastwise.data.survey import MAX_LEVELS, BadValue, Scope, Survey, survey_block
from leastwise.data.table import Part
from leastwise.data.terms import Factor, Term, columns_of, plain_factor, polynomial, refuse_too_many
from leastwise.engine.loop import summarise
from leastwise.errors import LeastwiseError, listing, unknown

Summary = TypeVar("Summary")
_GLANCE = 4096
#: From so many values, in memory and in files, kernels are worth loading. A file is as a rule read
#: by a command, which loads them for one job. Size alone decides, so a repeated call rounds alike.
_LARGE = 2**20, 2**27


def prepare(problem: Problem, form: Form) -> Dataset:
    """The rows and columns that a model will use."""
    return _settle(problem, form, lambda scope: _survey(problem, scope)[0])


def prepare_with(
    problem: Problem,
    form: Form,
    plan: Callable[[Dataset], Callable[[Batch], Summary]],
    check: Callable[[Dataset], None],
) -> tuple[Dataset, Summary]:
    """A dataset and one summary of it, in a single pass where the first rows are typical.

    The design is guessed from the first rows, and the summary taken during the survey. If the
    survey bears the guess out, the summary stands; otherwise it is taken again.
    """
    guess = _guess(problem, form) if problem.table.rows > 4 * _GLANCE else None
    ahead: Summary | None = None

    def look(scope: Scope) -> Survey:
        nonlocal ahead
        if guess and set(guess.scope.columns) <= set(scope.columns):
            survey, ahead = _survey(problem, scope, guess, plan(guess))
        else:
            survey, ahead = _survey(problem, scope)
        return survey

    data = _settle(problem, form, look)
    check(data)
    if guess and ahead is not None and _outline(guess) == _outline(data):
        data.__dict__["shift"] = guess.shift  # which the summary was taken with
        return data, ahead
    return data, data.summarise(plan(data))


def _outline(data: Dataset) -> Any:
    return data.design.names, data.design.classes, data.left_out


def _guess(problem: Problem, form: Form) -> Dataset | None:
    first = problem.table.parts[0]
    glance = replace(problem, table=replace(problem.table, parts=[_Glance(first)]))
    try:
        guess = prepare(glance, form)
    except LeastwiseError:
        return None
    # Where some level came only once or twice, others have likely not come at all.
    rare = any(min(levels.counts) < 3 for levels in guess.design.levels.values())
    return None if guess.design.learnt or rare else guess


class _Glance:
    def __init__(self, part: Part) -> None:
        self.part, self.start, self.rows = part, 0, min(part.rows, _GLANCE)
        self._names: set[str] = set()

    def read(self, names: Any) -> Any:
        if not self._names.issuperset(names):
            self._names, self._block = set(names), self.part.read(names)
        return select(self._block, slice(0, self.rows))


def _survey(
    problem: Problem,
    scope: Scope,
    guess: Dataset | None = None,
    also: Callable[[Batch], Any] | None = None,
) -> tuple[Survey, Any]:
    design = guess and guess.design
    early = guess and guess.design.plain
    gappy = guess.survey.parts[0].gappy if guess else ()

    def look(part: Part) -> tuple[Survey, Any]:
        block = part.read(scope.columns)
        if not (also and design and block.rows):
            return survey_block(block, scope)[0], None
        # Arithmetic hides the wait for memory, so it goes first, on the rows likely to be used.
        likely, summary = scope.used(block, gappy) if early else block, None
        if early and likely.rows:
            with np.errstate(invalid="ignore", divide="ignore"):
                summary = also(Batch(likely, design, scope))
        survey, used = survey_block(block, scope, likely)
        if not early or used is not likely:
            summary = also(Batch(used, design, scope)) if used.rows else None
        return survey, summary

    try:
        return summarise(problem.table.parts, look)
    except BadValue as bad:
        row, fault, advice = bad.args
        raise LeastwiseError(f"{fault} in {problem.table.locate(row)}. {advice}") from None


def _settle(problem: Problem, form: Form, look: Callable[[Scope], Survey]) -> Dataset:
    """Leave columns out, and survey again whenever that brings rows back."""
    columns, formula = problem.table.columns, problem.formula
    intercept = form.intercept and (formula is None or formula.intercept)
    optional = set(problem.offered).difference(problem.named)
    left_out = {
        n: "is a date" for n in problem.offered if columns[n].kind == "date" and n in optional
    }
    terms = _terms(problem, form, left_out)
    while True:
        scope = _scope(problem, terms)
        survey = look(scope)
        found = _unfit(problem, scope, survey, optional.difference(left_out), intercept)
        if found:
            left_out |= found
            terms = _terms(problem, form, left_out)
        if not any(name in survey.missing for name in found):
            break
    if not survey.used:
        lacking = (f"{count:,} lack {name}" for name, count in survey.missing.items())
        reasons = listing(lacking) or "every weight is zero"
        raise LeastwiseError(
            f"No row of {problem.table.name} can be used: {reasons}. Leave out those columns with "
            "--drop, or keep incomplete rows with --missing impute."
        )
    design = _design(problem, terms, intercept, scope, survey)
    if found:
        scope = _scope(problem, terms)
    if left_out or problem.classes is not None:
        kept = tuple(name for name in problem.offered if name not in left_out)
        problem = replace(problem, offered=kept, classes=design.classes or None)
    data = learn(Dataset(problem, form, design, scope, survey, left_out))
    refuse_too_many(data.design.width)
    return data


def _terms(problem: Problem, form: Form, left_out: dict[str, str]) -> list[Term]:
    columns = problem.table.columns
    offered = [name for name in problem.offered if name not in left_out]
    if problem.formula is None:
        names = tuple(offered or problem.named)
        return list(_polynomial(names, tuple([columns[n].kind for n in names]), form.degree))
    if form.degree > 1:
        raise LeastwiseError(
            "A formula names its own powers and products: leave out --degree, and write "
            "poly(x, 2) or (a + b)^2."
        )
    return problem.formula.terms([plain_factor(n, columns[n].kind) for n in offered])


@lru_cache(maxsize=8)
def _polynomial(names: tuple[str, ...], kinds: tuple[str, ...], degree: int) -> tuple[Term, ...]:
    return tuple(polynomial(list(map(plain_factor, names, kinds)), degree))


def _scope(problem: Problem, terms: list[Term]) -> Scope:
    columns, roles = problem.table.columns, problem.roles
    factors = [factor for term in terms for factor in term]
    sources = [factor.of for factor in factors if factor.kind != "category"]
    labels = [str(factor.of) for factor in factors if factor.kind == "category"]
    predictors = _columns(sources := list(dict.fromkeys(sources)))
    imputed = frozenset([*predictors, *labels] if problem.impute else ())
    classes = None
    if problem.classes is None:
        sources += problem.targets
    else:
        labels.append(classes := str(problem.targets[0]))
    weights = tuple(roles[role] for role in ("weights", "counts") if role in roles)
    others = _columns([*(() if classes else problem.targets), *weights])
    for name in others:
        if columns[name].kind == "text":
            raise LeastwiseError(
                f"{name!r} holds text, where numbers are needed."
                + (" To predict classes, use --model logistic." if name not in weights else "")
            )
    return Scope(
        runs=(predictors, [name for name in others if name not in predictors]),
        labels=tuple(dict.fromkeys(labels)),
        carried=tuple(name for name in roles.values() if name not in weights),
        derived=tuple(dict.fromkeys([x for x in sources if type(x) is tuple])),
        imputed=imputed.difference(roles.values()),
        weights=weights,
        counts=roles.get("counts"),
        classes=classes,
        large=problem.table.rows * (len(terms) + 1) >= _LARGE[bool(problem.table.sources)],
    )


def _columns(sources: list[Expression]) -> list[str]:
    if set(map(type, sources)) <= {str}:
        return list(dict.fromkeys(sources))  # type: ignore[arg-type]
    return list(dict.fromkeys(name for source in sources for name in columns_in(source)))


def _unfit(
    problem: Problem, scope: Scope, survey: Survey, optional: set[str], intercept: bool
) -> dict[str, str]:
    """The columns to leave out, and why. Each reason is judged only once the earlier ones are."""
    half = problem.table.rows / 2
    found = {n: "is over half missing" for n, count in survey.missing.items() if count > half}
    if found := {name: why for name, why in found.items() if name in optional}:
        # The other columns were seen on too few rows to be judged.
        return found
    used = survey.used
    for name, levels in survey.levels.items():
        if name not in optional:
            continue
        if levels is None:
            found[name] = f"has over {MAX_LEVELS:,} distinct values"
        elif len(levels) > max(used / 2, min(10, 0.8 * used), 1):
            found[name] = "labels the rows"
        elif len(levels) == 1 and intercept:
            found[name] = "is constant"
    # Without an intercept, a constant column is the user's own intercept.
    for at in (survey.low == survey.high).nonzero()[0].tolist() if intercept else ():
        name = scope.numbers[at]
        if name in optional and not (problem.impute and name in survey.missing):
            found[name] = "is constant"
    return found


def _design(
    problem: Problem, terms: list[Term], intercept: bool, scope: Scope, survey: Survey
) -> Design:
    levels = {}
    factors = {f for term in terms for f in term if f.kind == "category"} if scope.labels else ()
    for name in scope.labels:
        if name != scope.classes and all(factor.of != name for factor in factors):
            continue
        counts = survey.levels[name]
        if counts is None:
            raise LeastwiseError(
                f"{name!r} has over {MAX_LEVELS:,} distinct values, the limit for a category. "
                "Leave it out, or merge its rare levels."
            )
        names = tuple(sorted(counts, key=natural_order))
        levels[name] = Levels(names, tuple(counts[level] for level in names))
    classes = problem.classes or ()
    if scope.classes:
        classes = problem.classes or levels[scope.classes].names
        del levels[scope.classes]
    if problem.impute:
        gappy = [n for n in columns_of(terms) if n in survey.missing and n in scope.numbers]
        terms = terms + [(Factor("missing", name),) for name in gappy]
    bounds = zip(survey.low.tolist(), survey.high.tolist(), strict=True)
    ranges = dict(zip(scope.numbers, bounds, strict=True))
    return Design(tuple(terms), intercept, problem.targets, classes, levels, ranges)


def natural_order(level: str) -> tuple[bool, float, str]:
    """Numbers by their value, then text by its characters."""
    number = re.fullmatch(r"-?\d+(\.\d+)?(e[-+]\d+)?", level)
    return number is None, float(level) if number else 0, level


def require_signal(data: Dataset) -> None:
    """Refuse rows from which nothing can be learnt."""
    if data.rows < 2:
        raise LeastwiseError(
            f"Only one row of {data.problem.table.name} can be used, and an error cannot be "
            "measured from one row. Add rows."
        )
    design = data.design
    for target in design.targets:
        if design.classes:
            constant = len(design.classes) == 1
        else:
            bounds = [design.ranges[name] for name in columns_in(target)]
            constant = all(low == high for low, high in bounds)
        if constant:
            raise LeastwiseError(
                f"The target {written(target)!r} has the same value in all {data.rows:,} used "
                "rows, so there is nothing to predict. Choose another target, or add rows."
            )
    for term in design.terms if data.problem.formula else ():
        for factor in term:
            known = design.levels[str(factor.of)].names if factor.reference is not None else ()
            if known and factor.reference not in known:
                raise unknown("level", str(factor.reference), known, f"column {factor.of!r}")
