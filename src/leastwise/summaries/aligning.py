"""Precise cross-products that carry their own shift and name their columns, so any two merge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import product
from math import prod

import numpy as np

from leastwise.data import doubled
from leastwise.data.design import Design, Placed
from leastwise.data.doubled import Doubled
from leastwise.data.table import Array


@dataclass(frozen=True, eq=False)
class _Complete(Design):
    @cached_property
    def placed(self) -> list[Placed]:
        start, placed = 0, []
        for term in self.terms:
            width = prod(map(self._size, term))
            placed.append(Placed(term, slice(start, start + width), (None,) * len(term)))
            start += width
        return placed


def complete(design: Design) -> Design:
    """A design with a column for every level, since later rows may change the reference."""
    return _Complete(**{field.name: getattr(design, field.name) for field in fields(Design)})


def column_keys(design: Design, respelt: Mapping[tuple[str, str], str] = {}) -> list[object]:
    """What each column of Z is, whatever the order of terms, factors and levels."""
    keys: list[object] = ["ones"]
    for term, _, omitted in design.placed:
        each = [
            [
                (factor, respelt.get((str(factor.of), level), level))
                for at, level in enumerate(design.levels[str(factor.of)].names)
                if at != reference
            ]
            if factor.kind == "category"
            else [(factor, "")]
            for factor, reference in zip(term, omitted, strict=True)
        ]
        keys += map(frozenset, product(*each))
    return [*keys, *(("target", target) for target in design.targets)]


def rearranged(
    matrix: Doubled, shift: Array, keys: Sequence[object], wanted: Sequence[object]
) -> tuple[Doubled, Array]:
    """The matrix and shift for other columns. One that is new was 0 in every row."""
    places = {key: at for at, key in enumerate(keys)}
    at = np.array([places.get(key, -1) for key in wanted])
    padded = (np.pad(half, (0, 1))[np.ix_(at, at)] for half in matrix)
    return Doubled(*padded), np.pad(shift, 1)[at][1:]


def reshifted(matrix: Doubled, old: Array, new: Array) -> Doubled:
    """The matrix for another shift. Each column of Z gains `old - new` times the column of ones."""
    gain = doubled.two_sum(np.pad(old, (1, 0)), -np.pad(new, (1, 0)))
    rows = doubled.add(matrix, doubled.multiply(gain.at(np.s_[:, None]), matrix.at(np.s_[:1])))
    both = doubled.add(rows, doubled.multiply(rows.at(np.s_[:, :1]), gain.at(np.s_[None])))
    return Doubled(*(np.triu(half) + np.triu(half, 1).T for half in both))


def central(design: Design, pieces: Sequence[tuple[Doubled, Array]]) -> Array:
    """The best shift for several matrices together: the means, but 0 wherever a level enters."""
    total = sum(matrix.high[0, 0] for matrix, _ in pieces)
    means: Array = np.sum([m.high[0, 1:] + m.high[0, 0] * old for m, old in pieces], 0) / total
    for term, span, _ in design.placed:
        if any(factor.kind == "category" for factor in term):
            means[span] = 0
    return means * design.intercept
