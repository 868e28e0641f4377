"""Cross-products of many overlapping subsets of rows, from one summary for each cell."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from leastwise.data.dataset import Batch, Dataset
from leastwise.data.design import Design
from leastwise.data.subsets import Subsets
from leastwise.data.table import Array
from leastwise.engine.threads import between_passes
from leastwise.summaries.products import cell_products, refuse_too_wide

#: Bytes of summaries in one pass. Beyond it, more passes are made.
BUDGET = 100 * 2**20


class Stack(NamedTuple):
    """For some subsets: their cross-products, their numbers of rows, and their designs."""

    matrices: Array
    rows: Array
    designs: list[Design]


def subset_products(
    data: Dataset, subsets: Subsets, rotation: Array | None = None
) -> Iterator[Stack]:
    """The summaries of all subsets, in order, as many at a time as the budget allows."""
    refuse_too_wide(data.design)
    most = max(1, BUDGET // (8 * (1 + len(data.shift)) ** 2))
    masks = subsets.masks
    while len(masks):
        count = min(len(masks), 2 * most)
        while len((atoms := _atoms(masks[:count]))[0].T) > most:
            count -= max(1, count // 8)
        yield _one_pass(data, subsets, *atoms, rotation)
        masks = masks[count:]


def _atoms(masks: Array) -> tuple[Array, Array]:
    """Join the cells that no subset tells apart: the subsets' masks, and each cell's new number."""
    numbers: dict[bytes, int] = {}
    patterns = np.ascontiguousarray(masks.T)
    atom = np.array(
        [numbers.setdefault(p.tobytes(), len(numbers)) if p.any() else -1 for p in patterns]
    )
    return np.frombuffer(b"".join(numbers), bool).reshape(-1, len(masks)).T, atom


def _one_pass(
    data: Dataset, subsets: Subsets, masks: Array, atom_of: Array, rotation: Array | None
) -> Stack:
    design, shift, cell_of, count = data.design, data.shift, subsets.cell_of, masks.shape[1]
    size = 1 + len(shift) if rotation is None else rotation.shape[1]

    def summary_of(batch: Batch) -> tuple[Array, ...]:
        atoms = atom_of[cell_of(batch)]
        matrices = cell_products(batch, shift, atoms, count, rotation)
        lengths = np.bincount(atoms + 1, minlength=count + 1)[1:]
        level_counts = []
        for name, levels in design.levels.items():
            width = len(levels.names)
            pairs = (atoms + 1) * width + design.codes(batch.block, name)
            level_counts.append(np.bincount(pairs, minlength=(count + 1) * width)[width:])
        return matrices, lengths, *level_counts

    # Each subset is the sum of its cells. Subtracting a fold from the whole would cancel.
    # Squares that overflowed are refused by the solver, which can name their column.
    with between_passes(len(data.parts)), np.errstate(over="ignore", invalid="ignore"):
        sums = (masks.astype(float) @ x.reshape(count, -1) for x in data.summarise(summary_of))
        matrices, rows, *level_counts = sums
    designs = [
        design.counted(
            {n: x[at].tolist() for n, x in zip(design.levels, level_counts, strict=True)}
        )
        for at in range(len(masks))
    ]
    return Stack(matrices.reshape(-1, size, size), rows[:, 0], designs)
