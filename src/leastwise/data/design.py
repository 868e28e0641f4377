"""A design: the terms of a model, with all that was learnt from rows to turn them into numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product, repeat
from typing import NamedTuple

import numpy as np

from leastwise.data.expressions import Expression, columns_in, evaluate, written
from leastwise.data.table import Array, Block, Table
from leastwise.data.terms import Factor, Term, columns_of, factor_name
from leastwise.errors import LeastwiseError

MISSING_LEVEL = "(missing)"
#: A category with more levels is held as codes, not as columns of zeros and ones.
DENSE_LEVELS = 48


class Levels(NamedTuple):
    """A category's levels, and how many training rows had each."""

    names: tuple[str, ...]
    counts: tuple[float, ...]


class Placed(NamedTuple):
    """A term and its columns. `omitted` gives each factor's reference level, if it has one."""

    term: Term
    span: slice
    omitted: tuple[int | None, ...]


@dataclass(frozen=True, eq=False)
class Design:
    """The columns of a model, without the intercept, and its targets.

    `classes` lists a categorical target's levels. `ranges` holds each numeric column's least and
    greatest training value, and `fills` what stands in for its missing ones, where they are
    imputed. `centres` are taken from numbers before they are raised to a power or multiplied.
    """

    terms: tuple[Term, ...]
    intercept: bool
    targets: tuple[Expression, ...]
    classes: tuple[str, ...] = ()
    levels: Mapping[str, Levels] = field(default_factory=dict)
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    fills: Mapping[str, float] | None = None
    centres: Mapping[Expression, float] = field(default_factory=dict)
    knots: Mapping[Factor, Array] = field(default_factory=dict)

    @cached_property
    def plain(self) -> list[str] | None:
        """The columns' names, where the terms are those columns as they stand."""
        names = [
            term[0].of
            for term in self.terms
            if len(term) == 1 and term[0][::2] == ("number", 1) and isinstance(term[0].of, str)
        ]
        return names if len(names) == len(self.terms) and self.fills is None else None

    @cached_property
    def near_zero(self) -> bool:
        """Whether no column lies so far from zero, for its range, that sums would cancel."""
        return all(abs(low) <= 16 * (high - low) for low, high in self.ranges.values())

    @property
    def learnt(self) -> bool:
        """Whether the encoding of a row depends on other rows, beyond the list of levels."""
        return bool(self.fills is not None or self.centres or self.knots)

    @cached_property
    def columns(self) -> list[str]:
        """The table's columns that a prediction reads."""
        return self.plain or columns_of(self.terms)

    @cached_property
    def placed(self) -> list[Placed]:
        """Where each term's columns lie."""
        present = {frozenset(_bare(term)) for term in self.terms} if self.levels else set()
        # A spline holds its own straight line.
        present |= {
            frozenset([Factor("number", factor.of)])
            for factor in self.knots
            if frozenset([factor]) in present
        }
        constant_spanned, start, placed = self.intercept, 0, []
        for term in self.terms:
            omitted, width = [], 1
            for factor in term:
                reference = None
                if factor.kind == "category":
                    # A level is left out only where the term without the category stands in for it.
                    rest = frozenset(_bare(term)) - set(_bare((factor,)))
                    if rest in present if rest else constant_spanned:
                        names = self.levels[str(factor.of)].names
                        known = factor.reference in names
                        reference = names.index(str(factor.reference)) if known else 0
                    constant_spanned = constant_spanned or not rest
                omitted.append(reference)
                width *= self._size(factor) - (reference is not None)
            placed.append(Placed(term, slice(start, start + width), tuple(omitted)))
            start += width
        return placed

    def _size(self, factor: Factor) -> int:
        if factor.kind == "category":
            return len(self.levels[str(factor.of)].names)
        return max(1, len(self.knots[factor]) - 1) if factor.kind == "spline" else 1

    @cached_property
    def width(self) -> int:
        return (
            len(self.terms)
            if self.plain is not None
            else self.placed[-1].span.stop
            if self.terms
            else 0
        )

    @cached_property
    def coded(self) -> list[Placed]:
        """The large categories that stand alone, and so can be held as codes."""
        if not self.levels:
            return []
        alone = (p for p in self.placed if len(p.term) == 1 and p.term[0].kind == "category")
        return [p for p in alone if p.span.stop - p.span.start > DENSE_LEVELS]

    @cached_property
    def dense(self) -> Array:
        """The positions of the columns that are not held as codes."""
        held = np.ones(self.width, bool)
        for placed in self.coded:
            held[placed.span] = False
        return np.flatnonzero(held)

    @cached_property
    def names(self) -> list[str]:
        """Each column's name, such as `weight`, `weight^2` or `origin[Japan]:weight`."""
        if self.plain is not None:
            return self.plain
        return [
            ":".join(parts)
            for term, _, omitted in self.placed
            for parts in product(*map(self._labels, term, omitted))
        ]

    def _labels(self, factor: Factor, omitted: int | None) -> list[str]:
        name = factor_name(factor)
        if factor.kind == "category":
            levels = self.levels[str(factor.of)].names
            return [f"{name}[{level}]" for at, level in enumerate(levels) if at != omitted]
        if factor.kind == "spline" and factor.size > 1:
            return [f"{name}[{at + 1}]" for at in range(self._size(factor))]
        if factor.of in self.centres and factor.size > 1:
            return [f"({written(factor.of)} - mean)^{factor.size}"]
        return [name]

    @property
    def target_names(self) -> list[str]:
        return [written(target) for target in self.targets]

    @property
    def target_columns(self) -> list[str]:
        return [name for target in self.targets for name in columns_in(target)]

    def values(self, block: Block, expression: Expression) -> Array:
        """An expression's values, with missing ones filled in where the design imputes."""

        def column(name: str) -> Array:
            values = block.numbers(name)
            if self.fills is not None and name in self.fills and values.dtype.kind == "f":
                return np.where(np.isnan(values), np.float64(self.fills[name]), values)
            return values

        found: Array = evaluate(expression, column)
        return found

    @cached_property
    def _codes(self) -> dict[str, dict[str, int]]:
        return {
            name: {level: at for at, level in enumerate(levels.names) if levels.counts[at]}
            for name, levels in self.levels.items()
        }

    def codes(self, block: Block, name: str) -> Array:
        """Each row's level of a category; -1 where no training row had it."""
        return recoded(block, name, self._codes[name], self.fills is not None)

    def counted(self, counts: Mapping[str, Sequence[float]]) -> "Design":
        """The same columns for a subset of the rows, in which some levels may not occur."""
        if all(min(found) > 0 for found in counts.values()):
            return self
        levels = {n: Levels(self.levels[n].names, tuple(found)) for n, found in counts.items()}
        return replace(self, levels=levels)


def recoded(block: Block, name: str, codes: Mapping[str, int], imputed: bool = False) -> Array:
    """A column as the given codes of its levels; -1 for any other."""
    labels = block.labels(name)
    missing = codes.get(MISSING_LEVEL, -1) if imputed else -1
    found: Array = np.array([*map(codes.get, labels.levels, repeat(-1)), missing])[labels.codes]
    return found


def refuse_text(design: Design, table: Table, names: Sequence[str]) -> None:
    """Refuse a new table that has text where the training rows had numbers."""
    for name in names:
        if table.columns[name].kind == "text" and name in design.ranges:
            raise LeastwiseError(
                f"{name!r} holds text in {table.name}, but held numbers when the model was fitted."
            )


def _bare(term: Term) -> list[Factor]:
    return [factor._replace(reference=None) for factor in term]
