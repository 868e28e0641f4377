"""Each row's prediction from the model that was trained without it."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Unpack

import numpy as np

from leastwise.data.dataset import UsedPart
from leastwise.data.problem import Choices
from leastwise.data.selection import joined, positions
from leastwise.data.table import Array, Labels, Values
from leastwise.engine.loop import each
from leastwise.errors import LeastwiseError
from leastwise.models.validating import Study, study
from leastwise.validation.held_out import HeldOut, hold_out


def out_of_fold(
    data: Any, target: Any = None, *, model: Any = None, folds: Any = 5, **choices: Unpack[Choices]
) -> dict[str, Array]:
    """Columns with a value for each validated row, from the folds that `cross_validate` uses.

    `row` is its position in the table, from 0. Then come `fold`, `actual`, `predicted`, and either
    `residual` or each class's probability. `pandas.DataFrame` and its like take the result.

    >>> import leastwise as lw
    >>> lw.out_of_fold([1, 2, 3, 4], [2, 4, 6, 11], folds="loo")["residual"].round(6).tolist()
    [2.0, -0.428571, -1.714286, 3.0]
    """
    parts = list(out_of_fold_parts(study(data, target, model, folds, choices), None))
    columns = {name: joined([part[name] for part in parts]) for name in parts[0]}
    return {
        name: np.array(x.levels, object)[x.codes] if isinstance(x, Labels) else x
        for name, x in columns.items()
    }


def out_of_fold_parts(s: Study, trained: HeldOut | None) -> Iterator[dict[str, Values]]:
    """The columns, one batch at a time, for each round in turn. The folds may be `trained`."""
    design, rounds = s.data.design, s.plan.rounds
    if len(design.targets) > 1:
        raise LeastwiseError("Out-of-fold predictions are written for one target at a time.")
    scope, routers = s.data.scope, (trained or hold_out(s.model, s.data, s.plan)).rounds

    def of_part(at: int, part: UsedPart) -> dict[str, Values]:
        (predicted,), held = routers[at](batch := part.batch(design, scope))
        kept = slice(None) if held is None else held
        where, actual, predicted = positions(batch.block), batch.actual[kept], predicted[kept]
        cells = rounds[at].cell_of(batch) + sum(r.count for r in rounds[:at]) if rounds else where
        columns: dict[str, Values] = {"row": where[kept], "fold": cells[kept]}
        if design.classes:
            columns["actual"] = Labels(actual, design.classes)
            columns["predicted"] = Labels(predicted.argmax(axis=1), design.classes)
            chances = zip(design.classes, predicted.T, strict=True)
            return columns | {f"probability_{name}": chance for name, chance in chances}
        return columns | {"actual": actual, "predicted": predicted, "residual": actual - predicted}

    for at in range(len(routers)):
        yield from each(s.data.parts, partial(of_part, at), "Predicting")
