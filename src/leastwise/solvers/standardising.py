"""From a dataset to the standardised form of its rows, of its folds or of any subsets."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain

import numpy as np

from leastwise.data.dataset import Batch, Dataset
from leastwise.data.folds import Folds
from leastwise.data.subsets import Subsets, subset
from leastwise.data.table import Array
from leastwise.solvers.least_squares import refuse_extremes
from leastwise.solvers.standardised import Standard, Tall
from leastwise.solvers.wide import Rows, Wide
from leastwise.summaries.products import MAX_COLUMNS, Products, products_plan
from leastwise.summaries.subsets import subset_products


def is_wide(data: Dataset) -> bool:
    return data.design.width > min(max(data.rows, 100), MAX_COLUMNS)


def tall_plan(data: Dataset) -> Callable[[Batch], Products | None]:
    """What `standardised` would take of each batch, with no folds, unless the data are wide."""
    return (lambda batch: None) if is_wide(data) else products_plan(data)


def standardised(
    data: Dataset, folds: Folds | None = None, known: Products | None = None
) -> Iterator[Standard]:
    """All rows, whose products may be `known`, and then each fold's training and held-out rows."""
    design = data.design
    if is_wide(data):
        rows, every = Rows(data, folds), np.ones(data.rows, bool)
        yield Wide(design, rows, every, every)
        for fold, trains in enumerate(folds.trains if folds else ()):
            yield Wide(design, rows, trains[rows.cells], rows.cells == fold)
        return
    if folds is None:
        matrices = iter([(known or data.summarise(products_plan(data))).matrix])
    else:
        pairs = zip(
            folds.trains, np.eye(len(folds.trains.T), dtype=bool)[: folds.count], strict=True
        )
        masks = np.array([np.ones_like(folds.trains[0]), *chain(*pairs)])
        stacks = subset_products(data, Subsets(folds.cell_of, masks))
        matrices = chain.from_iterable(stack.matrices for stack in stacks)
    whole = next(matrices)
    refuse_extremes(data, np.sqrt(whole.diagonal()))
    yield Tall(data, whole)
    for training in matrices:
        yield Tall(data, training, next(matrices))


#: Gives a subset of the rows, and the dataset whose design and shift it has. It may take a pass.
Pending = Callable[[], tuple[Dataset, Standard]]


def standardised_each(data: Dataset, subsets: Subsets) -> Iterator[Pending]:
    """Each subset as it would be on its own: from the cells' summaries, where those show it."""

    def alone(index: int, products: Array | None = None) -> tuple[Dataset, Standard]:
        if products is not None and 1e-280 < products.diagonal().min() <= products.max() < 1e280:
            standard = Tall(data, products)
            if not standard.cancels:
                return data, standard
        rows = data if subsets.masks[index].all() else subset(data, subsets.member(index))
        return rows, next(standardised(rows))

    if data.design.learnt or is_wide(data):
        return (partial(alone, index) for index in range(len(subsets.masks)))
    stacks = subset_products(data, subsets)
    each = chain.from_iterable(zip(s.matrices, s.designs, strict=True) for s in stacks)
    # Rows that lack a level may have another reference level, which changes what is penalised.
    return (
        partial(alone, index, products if design is data.design else None)
        for index, (products, design) in enumerate(each)
    )
