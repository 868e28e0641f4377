"""A dataset: the used rows of a table under a design, to be summarised batch by batch."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from operator import add
from typing import NamedTuple, TypeVar

import numpy as np

from leastwise.data.design import Design, recoded
from leastwise.data.encoding import encode, shifted
from leastwise.data.expressions import evaluate, solved
from leastwise.data.problem import Problem
from leastwise.data.selection import by_code, select
from leastwise.data.survey import Scope, Survey
from leastwise.data.table import Array, Block, Part
from leastwise.engine.loop import summarise
from leastwise.engine.threads import between_passes

Summary = TypeVar("Summary")


class Form(NamedTuple):
    """What a model asks of its design. `centred` is for penalised powers and products.

    A penalty acts on standardised coefficients if they are `scaled`, and else on raw ones.
    """

    degree: int = 1
    intercept: bool = True
    centred: bool = False
    scaled: bool = True


class Batch:
    """The used rows of one part. `earlier` counts those of each class in the parts before it."""

    def __init__(self, block: Block, design: Design, scope: Scope, earlier: Sequence[int] = ()):
        self.block, self.design, self.scope, self.earlier = block, design, scope, earlier
        self.rows = block.rows
        #: What has been worked out for these rows, such as their folds.
        self.known: dict[object, Array] = {}

    def take(self, rows: Array | slice) -> "Batch":
        """Some rows, by position. They have no ranks."""
        return Batch(select(self.block, rows), self.design, self.scope)

    @property
    def columns(self) -> Array:
        """The design's columns, with no intercept, in some real dtype. Never write to it."""
        return encode(self.design, self.block)

    @property
    def target(self) -> Array:
        """What the model learns: floats (a column each, for several targets), or class codes."""
        if self.design.classes:
            codes = {name: code for code, name in enumerate(self.design.classes)}
            return recoded(self.block, str(self.design.targets[0]), codes)
        each = [np.asarray(evaluate(t, self.block.numbers), float) for t in self.design.targets]
        return each[0] if len(each) == 1 else np.column_stack(each)

    @property
    def actual(self) -> Array:
        """What predictions are scored against: the target, before any transformation."""
        if is_transformed(self.design):
            return np.asarray(self.block.numbers(self.design.target_columns[0]), float)
        return self.target

    @property
    def weights(self) -> Array | None:
        """Each row's weight times its count, if there are either."""
        each = [np.asarray(self.block.numbers(name), float) for name in self.scope.weights]
        return None if not each else each[0] if len(each) == 1 else each[0] * each[1]

    def ranks(self) -> Iterator[tuple[Array | slice, Array]]:
        """For each class (one, for a numeric target), its rows and their ranks among all of its."""
        if not self.design.classes:
            yield slice(None), np.arange(self.earlier[0], self.earlier[0] + self.rows)
            return
        for rows, first in zip(by_code(self.target, len(self.earlier)), self.earlier, strict=True):
            yield rows, np.arange(first, first + len(rows))


def is_transformed(design: Design) -> bool:
    """Whether the target is a function of one column that can be undone, such as log(y)."""
    first = design.targets[0] if design.targets else None
    return isinstance(first, tuple) and solved(first, np.ones(1)) is not None


@dataclass(frozen=True)
class UsedPart:
    """A part of a table, with what it takes to find its used rows and their ranks."""

    part: Part
    rows: int
    gappy: tuple[str, ...]
    earlier: tuple[int, ...]

    def batch(self, design: Design, scope: Scope, more: Sequence[str] = ()) -> Batch:
        block = self.part.read(
            list(dict.fromkeys([*scope.columns, *more])) if more else scope.columns
        )
        return Batch(scope.used(block, self.gappy), design, scope, self.earlier)


@dataclass(frozen=True, eq=False)
class Dataset:
    """`problem` names just the predictors that stayed; `left_out` says why each other went."""

    problem: Problem
    form: Form
    design: Design
    scope: Scope
    survey: Survey
    left_out: Mapping[str, str]

    @property
    def rows(self) -> int:
        return self.survey.used

    @cached_property
    def strata(self) -> Array:
        """How many used rows each part has of each class (one, for a numeric target)."""
        return np.array([count.by_class(self.design.classes) for count in self.survey.parts])

    @cached_property
    def parts(self) -> list[UsedPart]:
        classes, parts = self.design.classes, []
        earlier = (0,) * max(1, len(classes))
        for part, count in zip(self.problem.table.parts, self.survey.parts, strict=True):
            if count.used:
                parts.append(UsedPart(part, count.used, count.gappy, earlier))
                earlier = tuple(map(add, earlier, count.by_class(classes)))
        return parts

    def summarise(self, summary_of: Callable[[Batch], Summary], doing: str = "Fitting") -> Summary:
        """The merged summaries of all batches. None of them is empty."""
        design, scope = self.design, self.scope
        return summarise(self.parts, lambda part: summary_of(part.batch(design, scope)), doing)

    def batches(self) -> Iterator[Batch]:
        """The batches one after another, for work that cannot be merged."""
        return (part.batch(self.design, self.scope) for part in self.parts)

    def between_passes(self) -> AbstractContextManager[None]:
        """For algebra on the summaries, which BLAS's threads repay only if those are very wide."""
        return between_passes(len(self.parts) if self.design.width <= 1000 else 1)

    def with_design(self, design: Design) -> "Dataset":
        """The same rows under another design on the same columns."""
        return replace(self, design=design)

    @cached_property
    def shift(self) -> Array:
        """Values near the means of the columns, then of the numeric targets.

        They are subtracted before any product. Their choice changes nothing but rounding.
        """
        design, batch = self.design, next(self.batches())
        targets = 0 if design.classes else len(design.targets)
        shift = np.zeros(design.width + targets)
        if not design.intercept:
            return shift
        few = batch if batch.rows <= 1024 else batch.take(slice(0, 1024))
        mean = np.full(few.rows, 1 / few.rows)
        view = design.plain and few.block.side_by_side(design.plain)
        large = design.width > 128 and self.problem.table.rows > 4000
        with np.errstate(all="ignore"), between_passes(1 + large):
            if isinstance(view, np.ndarray):
                shift[: design.width] = means = mean @ view
                # In a large job, a copy costs more than the digit or two that it would save.
                if large and np.sum(means**2 / view[::4].var(axis=0, dtype=float)) < 3000:
                    shift[:] = 0
            else:
                shift[design.dense] = mean @ shifted(design, few.block, shift[design.dense])
            if targets:
                shift[design.width :] = mean @ few.target
        return shift
