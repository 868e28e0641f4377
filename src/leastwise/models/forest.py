"""The predictor of boosted trees. It holds plain arrays, and needs no LightGBM."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from leastwise.data.design import Design
from leastwise.data.encoding import encode
from leastwise.data.table import Array, Block
from leastwise.data.terms import Term
from leastwise.engine.compiled import kernel, worth_compiling
from leastwise.errors import LeastwiseError
from leastwise.models.scores import chances_of

#: What a kernel saves on one step down a tree, and on a call, in seconds.
_SAVED, _SAVED_ON_CALL = 8e-9, 2e-4


class Inputs:
    """The columns that trees split: the design's numbers, then each category as one of codes."""

    def __init__(self, design: Design) -> None:
        def is_category(term: Term) -> bool:
            return len(term) == 1 and term[0].kind == "category"

        self.design = design
        self.categories = [str(term[0].of) for term in design.terms if is_category(term)]
        self.numbers = replace(design, terms=tuple(t for t in design.terms if not is_category(t)))
        self.names = [*self.numbers.names, *self.categories]
        sizes = [len(design.levels[name].names) for name in self.categories]
        self.levels = [0] * self.numbers.width + sizes

    def of(self, block: Block) -> Array:
        out = np.empty((block.rows, len(self.levels)))
        out[:, : self.numbers.width] = encode(self.numbers, block)
        for at, name in enumerate(self.categories, self.numbers.width):
            out[:, at] = self.design.codes(block, name)
        return out


@dataclass(frozen=True, eq=False)
class Forest:
    """Each score is its `start` plus the values of the leaves that a row reaches.

    The arrays are those of `solvers.boosting.Grown`. `unseen` is empty for a numeric target.
    """

    design: Design
    start: Array
    unseen: Array
    roots: Array
    depths: Array
    columns: Array
    thresholds: Array
    children: Array
    sets: Array
    rightward: Array
    values: Array

    def __post_init__(self) -> None:
        # The kernel checks no index, and these arrays may come from a file.
        nodes, levels = len(self.values), np.array(self._inputs.levels, int)
        sound = (
            {x.shape for x in (self.columns, self.thresholds, self.sets)} == {(nodes,)}
            and (self.children.shape, self.depths.shape) == ((nodes, 2), self.roots.shape)
            and len(self.start) > 0
            and _below(self.roots, nodes)
            and _below(self.children, nodes)
            and _below(self.depths, nodes)
            and _below(self.columns, len(levels))
            and _below(self.sets, len(self.rightward))
            and _below((spans := levels[self.columns[self.sets > 0]]) - 1, 2**31)
            and _below(self.sets[self.sets > 0] + spans - 1, len(self.rightward))
        )
        if not sound:
            raise LeastwiseError("These trees are damaged. Fit the model again.")

    @cached_property
    def _inputs(self) -> Inputs:
        return Inputs(self.design)

    @cached_property
    def _arrays(self) -> tuple[Array, ...]:
        """In the one form that the kernel is compiled for. Unsigned indices need no test."""
        whole = self.roots, self.depths, self.columns, self.children.ravel(), self.sets
        floats = (np.array(x, float) for x in (self.thresholds, self.values))
        return *(x.astype(np.uint32) for x in whole), np.array(self.rightward, bool), *floats

    def predict(self, block: Block) -> Array:
        inputs = self._inputs.of(block)
        scores = np.repeat(self.start[:, None], block.rows, axis=1)
        compiled = worth_compiling(_SAVED_ON_CALL + _SAVED * block.rows * float(self.depths.sum()))
        (_add_leaves if compiled else _add_leaves_at_once)(scores, inputs, *self._arrays)
        scores[:, np.isnan(inputs).any(axis=1)] = np.nan
        return chances_of(scores.T, self.unseen) if self.design.classes else scores[0]


def _below(indices: Array, stop: int) -> bool:
    return not indices.size or bool(indices.min() >= 0 and indices.max() < stop)


@kernel()
def _add_leaves(
    scores: Array,
    inputs: Array,
    roots: Array,
    depths: Array,
    columns: Array,
    children: Array,
    sets: Array,
    rightward: Array,
    thresholds: Array,
    values: Array,
) -> None:
    """Many rows step down a tree together, so that no step waits for the one before."""
    nodes = np.empty(64, np.uint32)
    for first in range(0, len(inputs), 64):
        rows = inputs[first : first + 64]
        for tree in range(len(roots)):
            for row in range(len(rows)):
                nodes[row] = roots[tree]
            for _ in range(depths[tree]):
                for row in range(len(rows)):
                    node = nodes[row]
                    value = rows[row, columns[node]]
                    if sets[node]:
                        right = rightward[sets[node] + int(value)]
                    else:
                        right = value > thresholds[node]
                    nodes[row] = children[np.uint32(2 * node + right)]
            score = scores[tree % len(scores), first:]
            for row in range(len(rows)):
                score[row] += values[nodes[row]]


def _add_leaves_at_once(scores: Array, inputs: Array, *arrays: Array) -> None:
    """The same sums in the same order, for jobs too small to be worth loading a kernel."""
    roots, depths, columns, children, sets = (x.astype(np.intp) for x in arrays[:5])
    rightward, thresholds, values = arrays[5:]
    flat, places = inputs.ravel(), np.arange(len(inputs)) * inputs.shape[1]
    count, any_sets = len(scores), sets.any()
    step = count * max(1, 2**15 // max(1, scores.size))
    for first in range(0, len(roots), step):
        nodes = np.repeat(roots[first : first + step, None], len(inputs), axis=1)
        for _ in range(depths[first : first + step].max()):
            found = flat[places + columns[nodes]]
            right = found > thresholds[nodes]
            if any_sets:
                at = np.flatnonzero((own := sets[nodes]) > 0)
                right.ravel()[at] = rightward[own.take(at) + found.take(at).astype(np.intp)]
            nodes = children[2 * nodes + right]
        for leaves in values[nodes].reshape(len(nodes) // count, count, -1):
            scores += leaves
