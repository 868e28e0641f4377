"""A least-squares fit's summary, which can be saved, merged and solved without its rows."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, NamedTuple, NoReturn, Unpack

import numpy as np

from leastwise.data import doubled
from leastwise.data.dataset import Dataset
from leastwise.data.design import Design, Levels
from leastwise.data.doubled import Doubled
from leastwise.data.preparing import natural_order, prepare
from leastwise.data.problem import Choices, Problem, pose
from leastwise.data.survey import PartCount, Scope, Survey
from leastwise.data.table import Array, Column, Table, folded
from leastwise.data.terms import columns_of, term_name
from leastwise.errors import LeastwiseError, counted, listing, unknown
from leastwise.models import saving
from leastwise.models.base import rows_of
from leastwise.models.fitted import Fit
from leastwise.models.fitting import matched
from leastwise.models.linear import Linear
from leastwise.results.fit import Rows
from leastwise.solvers.least_squares import refuse_extremes, solve_precisely
from leastwise.summaries.aligning import central, column_keys, complete, rearranged, reshifted
from leastwise.summaries.products import (
    Products,
    log_weights_plan,
    precise_cross_products,
    products_plan,
    refuse_too_wide,
)

_CONSTANT = "is constant"
#: A larger job tries float64 first, and keeps it if about 12 digits remain.
_SMALL_JOB, _LEAST_EIGENVALUE = 4e6, 1e-3


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """All that least squares needs of some rows. Its size depends on the columns alone.

    `high + low` is Z' W Z in double-double, for the complete design less `shift`. A column that is
    `optional` is left out of the fit if it is still constant then. `marks` tell the summaries that
    were merged into this one.
    """

    model: Linear
    design: Design
    high: Array
    low: Array
    shift: Array
    rows: Rows
    counted: float
    log_weights: float
    weighting: tuple[str, ...]
    rounding: Mapping[str, float]
    optional: tuple[str, ...]
    left_out: Mapping[str, str]
    marks: tuple[str, ...]
    #: The files that were read, which saving must not replace.
    sources: list[str] = field(default_factory=list, init=False)

    def __repr__(self) -> str:
        design = self.design
        return (
            f"A summary of {listing(design.target_names)} from "
            f"{counted(len(design.columns), 'column')}, in {self.rows.used:,} of "
            f"{counted(self.rows.read, 'row')}"
        )

    def merge(self, other: "Summary") -> "Summary":
        """The summary of both sets of rows. Neither is changed."""
        _require_alike(self, other)
        levels, respelt = _levels_of_both(self.design, other.design)
        ranges = {
            name: (min(low, other.design.ranges[name][0]), max(high, other.design.ranges[name][1]))
            for name, (low, high) in self.design.ranges.items()
        }
        design = replace(self.design, levels=levels, ranges=ranges)
        refuse_too_wide(whole := complete(design))
        matrix, shift = _as_design(whole, [self, other], respelt)
        mine, theirs = self.rows, other.rows
        missing = dict(Counter(mine.missing) + Counter(theirs.missing))
        rows = Rows(mine.read + theirs.read, mine.used + theirs.used, missing)
        both = replace(
            self,
            design=design,
            high=matrix.high,
            low=matrix.low,
            shift=shift,
            rows=replace(rows, weightless=mine.weightless + theirs.weightless),
            counted=self.counted + other.counted,
            log_weights=self.log_weights + other.log_weights,
            rounding={name: max(x, other.rounding[name]) for name, x in self.rounding.items()},
            optional=tuple(name for name in self.optional if name in other.optional),
            left_out={**other.left_out, **self.left_out},
            marks=self.marks + other.marks,
        )
        both.sources.extend(self.sources + other.sources)
        return both

    def fit(self) -> Fit:
        """The fit that `lw.fit` would give on all the rows, with classical standard errors."""
        data = _as_dataset(self)
        self.model.check(data)
        matrix, shift = _as_design(data.design, [self])
        products = Products(matrix.high.copy(), shift, self.log_weights)
        refuse_extremes(data, np.sqrt(products.matrix.diagonal()))
        return self.model.fit_solved(data, solve_precisely(data, products, matrix))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as one JSON file, which `Summary.load` opens."""
        saving.save(self, path, self.sources, "summary")

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Summary":
        return saving.opened(path, Summary, "summary", "leastwise summarise")


def summarise(
    data: Any, target: Any = None, *, model: Any = None, **choices: Unpack[Choices]
) -> Summary:
    """The cross-products Z' W Z of some rows, to merge with those of others and solve later.

    The arguments are those of `fit`, and the model is `Linear`. Z is n x (1 + terms + targets).

    >>> import leastwise as lw
    >>> monday = lw.summarise({"x": [1, 2], "y": [3, 5]}, "y")
    >>> tuesday = lw.summarise({"x": [4], "y": [9]}, "y")
    >>> [round(c.estimate, 9) for c in monday.merge(tuesday).fit().coefficients]
    [1.0, 2.0]
    """
    problem, chosen = matched(pose(data, target, choices), model or Linear())
    if type(chosen) is not Linear:
        raise LeastwiseError("Only least squares has an exact summary. Use --model linear.")
    if problem.impute:
        raise _inexact("Imputed values", "Leave out --missing impute, or fill the gaps beforehand")
    rows = prepare(problem, chosen.form)
    # What is constant in one day's file, such as the day, varies among several.
    if constant := [name for name, why in rows.left_out.items() if why == _CONSTANT]:
        rows = prepare(replace(problem, named=(*problem.named, *constant)), chosen.form)
    if rows.design.learnt:
        raise _inexact("A spline's knots", "Use poly(x, 3) instead")
    refuse_too_wide((whole := rows.with_design(complete(rows.design))).design)
    with np.errstate(all="ignore"):
        shift, (matrix, logs) = whole.shift, _products(whole)
        refuse_extremes(whole, np.sqrt(matrix.high.diagonal()))
    found = Summary(
        chosen,
        rows.design,
        *matrix,
        shift,
        rows_of(rows),
        rows.survey.counted,
        logs,
        weighting=tuple(role for role in ("weights", "counts") if role in problem.roles),
        rounding={name: problem.table.columns[name].rounding for name in rows.scope.numbers},
        optional=tuple(name for name in rows.problem.offered if name not in problem.named),
        left_out=rows.left_out,
        marks=(_mark(rows.design, matrix, shift),),
    )
    found.sources.extend(problem.table.sources)
    return found


def _products(data: Dataset) -> tuple[Doubled, float]:
    """The cross-products, and the sum of the weights' logarithms."""
    shift, log_weights = data.shift, log_weights_plan(data)
    # Where no direction cancels, rounding is small in every direction, and stays so in any merge.
    if not data.design.levels and data.rows * len(shift) ** 2 > _SMALL_JOB:
        plain = data.summarise(products_plan(data), "Summarising")
        norms = np.sqrt(plain.matrix.diagonal())
        unit = plain.matrix / np.outer(norms, norms)
        if np.isfinite(unit).all() and np.linalg.eigvalsh(unit)[0] > _LEAST_EIGENVALUE:
            return doubled.exactly(plain.matrix), plain.log_weights
    return data.summarise(
        lambda batch: (precise_cross_products(batch, shift), log_weights(batch)), "Summarising"
    )


def _mark(design: Design, matrix: Doubled, shift: Array) -> str:
    return hashlib.sha256(
        repr(design.levels).encode() + matrix.high.tobytes() + shift.tobytes()
    ).hexdigest()[:24]


def _inexact(what: str, advice: str) -> LeastwiseError:
    return LeastwiseError(
        f"{what} are learnt from all the rows together, so summaries that have them cannot be "
        f"merged exactly. {advice}."
    )


def _require_alike(first: Summary, second: Summary) -> None:
    if not isinstance(second, Summary):
        raise LeastwiseError(f"A summary merges only with another, not a {type(second).__name__}.")
    a, b = first.design, second.design
    differences = {
        "targets": set(a.targets) != set(b.targets),
        "intercept": a.intercept != b.intercept,
        "use of weights or counts": first.weighting != second.weighting,
    }
    if differing := [what for what, differs in differences.items() if differs]:
        raise LeastwiseError(
            f"The summaries differ in their {listing(differing)}. Make both with the same options."
        )
    for name in sorted({*a.columns} & {*b.columns} & ({*a.levels} ^ {*b.levels})):
        raise LeastwiseError(
            f"{name!r} is a category in one summary, and a number in the other. Make both with "
            "--text for it, or correct the file."
        )
    terms = {frozenset(term): term for term in (*a.terms, *b.terms)}
    if odd := {*map(frozenset, a.terms)} ^ {*map(frozenset, b.terms)}:
        left_out = {**first.left_out, **second.left_out}
        names = sorted(term_name(terms[key]) for key in odd)
        said = (f"{x} (which {left_out[x]} in the other)" if x in left_out else x for x in names)
        raise LeastwiseError(
            f"Only one of the summaries has {listing(said)}. Make both with the same --use or "
            "--formula, which keeps every column that it names."
        )
    if {*first.marks} & {*second.marks}:
        raise LeastwiseError(
            "The summaries share some rows, which would count twice. Merge each one only once."
        )


def _levels_of_both(
    first: Design, second: Design
) -> tuple[dict[str, Levels], dict[tuple[str, str], str]]:
    """Each category's levels, and those of `second` that `first` spells in another letter case."""
    levels, respelt = {}, {}
    for name, mine in first.levels.items():
        counts, theirs = dict(zip(*mine, strict=True)), second.levels[name]
        # As in one file, a code of one or two letters may differ from another by its case.
        alike = {folded(x): x for x in mine.names if len(x) > 2 and x not in theirs.names}
        for level, count in zip(*theirs, strict=True):
            if level not in counts and folded(level) in alike:
                respelt[name, level] = level = alike.pop(folded(level))
            counts[level] = counts.get(level, 0) + count
        names = tuple(sorted(counts, key=natural_order))
        levels[name] = Levels(names, tuple(map(counts.__getitem__, names)))
    return levels, respelt


def _as_design(
    design: Design, summaries: Iterable[Summary], respelt: Mapping[tuple[str, str], str] = {}
) -> tuple[Doubled, Array]:
    """The summaries' matrices as one, for the columns of a design, and its shift."""
    wanted = column_keys(design)
    pieces = [
        rearranged(
            Doubled(s.high, s.low), s.shift, column_keys(complete(s.design), respelt), wanted
        )
        for s in summaries
    ]
    shift = central(design, pieces)
    return reduce(doubled.add, (reshifted(matrix, old, shift) for matrix, old in pieces)), shift


class _Absent(NamedTuple):
    start: int
    rows: int

    def read(self, names: Sequence[str]) -> NoReturn:
        raise LeastwiseError(
            "This needs the rows, which a summary lacks. Fit on the files instead."
        )


def _as_dataset(summary: Summary) -> Dataset:
    """What a pass over the rows would have found, with no means to read them."""
    design, rows = summary.design, summary.rows
    varied = {name for name, (low, high) in design.ranges.items() if low < high}
    varied |= {name for name, levels in design.levels.items() if levels.names[1:]}
    # One with gaps has already cost rows, so it stays, and is named as redundant.
    idle = {*summary.optional} - varied - {*rows.missing} if design.intercept else set()
    terms = tuple(term for term in design.terms if idle.isdisjoint(columns_of([term])))
    levels = {name: found for name, found in design.levels.items() if name not in idle}
    for factor in (factor for term in terms for factor in term if factor.reference is not None):
        if factor.reference not in (known := levels[str(factor.of)].names):
            raise unknown("level", str(factor.reference), known, f"column {factor.of!r}")
    design = replace(design, terms=terms, levels=levels)
    columns = {name: Column("number", rounding) for name, rounding in summary.rounding.items()}
    columns |= dict.fromkeys(levels.keys() - columns.keys(), Column("text"))
    table = Table("the summary", columns, [_Absent(0, rows.read)], sources=(*summary.sources,))
    problem = Problem(table, design.targets, (), tuple(design.columns), {})
    scope = Scope(
        (list(summary.rounding),), tuple(levels), (), (), frozenset(), (), None, None, False
    )
    low, high = np.array([design.ranges[name] for name in scope.numbers]).T
    parts = [PartCount(rows.used, Counter(), ())]
    survey = Survey(parts, dict(rows.missing), rows.weightless, summary.counted, low, high, {})
    left_out = {**summary.left_out, **{n: _CONSTANT for n in summary.optional if n in idle}}
    return Dataset(problem, summary.model.form, design, scope, survey, left_out)
