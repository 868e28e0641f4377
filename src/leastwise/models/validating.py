"""`cross_validate` and the curves: from the user's arguments to a model's error on new rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

from leastwise.data.dataset import Dataset
from leastwise.data.problem import Choices, pose
from leastwise.errors import LeastwiseError
from leastwise.models.base import Model
from leastwise.models.complexity import complexity
from leastwise.models.fitting import matched
from leastwise.results.validation import Curve, Errors
from leastwise.validation.crossing import cross_validated
from leastwise.validation.curves import learning
from leastwise.validation.held_out import hold_out
from leastwise.validation.plan import Plan, Together, fold_column, lock_away, plan


@dataclass(frozen=True)
class Study:
    """A model, the rows that it may learn from, their folds, and any test rows."""

    model: Model
    data: Dataset
    plan: Plan
    test: Dataset | None
    #: The rows before any were locked away.
    whole: Dataset


def study(
    data: Any,
    target: Any,
    model: Any,
    folds: Any,
    choices: Choices,
    test: Any = None,
    repeats: int = 1,
    together: Together | None = None,
) -> Study:
    """Resolve the arguments that the validating functions share."""
    problem, chosen = matched(pose(data, target, choices, fold=fold_column(folds)), model)
    if chosen.predicts == "nothing":
        raise LeastwiseError(f"The {chosen.name} model has no target, so it has no such error.")
    whole = chosen.prepare(problem)
    learning_rows, test_rows = lock_away(whole, test, together)
    if learning_rows is not whole:
        chosen.check(learning_rows)
    return Study(chosen, learning_rows, plan(learning_rows, folds, repeats), test_rows, whole)


def cross_validate(
    data: Any,
    target: Any,
    *,
    model: Any = None,
    folds: Any = 5,
    test: Any = None,
    repeats: int = 1,
    **choices: Unpack[Choices],
) -> Errors:
    """A model's errors on its training rows and on rows that it has not seen, pooled over rows.

    `folds` is a count, "loo" to leave out each row in turn, a column or array of each row's fold,
    or a scikit-learn splitter. `group` names a column whose values stay in one fold, and `time`
    one by which each fold is predicted from earlier rows only. `test` is a share of the rows to
    lock away, another table, or a pair of a table and its target. `repeats` reshuffles the folds,
    and `seed` (0 by default) sets every shuffle. The other arguments are those of `fit`.

    >>> import leastwise as lw
    >>> errors = lw.cross_validate([1, 2, 3, 4, 5, 6], [2, 3, 7, 8, 9, 13], folds="loo")
    >>> round(errors.cv["r2"].value, 3)
    0.897
    """
    s = study(data, target, model, folds, choices, test, repeats)
    return cross_validated(s.model, s.data, s.plan, hold_out(s.model, s.data, s.plan), s.test)


def learning_curve(
    data: Any,
    target: Any,
    *,
    model: Any = None,
    folds: Any = 5,
    sizes: int | Sequence[float] = 10,
    **choices: Unpack[Choices],
) -> Curve:
    """Training and validation error as the training rows grow.

    `sizes` is a number of equal steps, or shares of each fold's training rows. The other arguments
    are those of `cross_validate`, whose error is this curve's last point.

    >>> import leastwise as lw
    >>> curve = lw.learning_curve(range(100), [x % 7 + x for x in range(100)], sizes=4)
    >>> [point.at for point in curve.points]
    [20.0, 40.0, 60.0, 80.0]
    """
    s = study(data, target, model, folds, choices)
    return learning(s.model, s.data, s.plan, sizes)


def complexity_curve(
    data: Any,
    target: Any,
    *,
    model: Any = None,
    folds: Any = 5,
    against: str | None = None,
    values: int | Iterable[float] | None = None,
    **choices: Unpack[Choices],
) -> Curve:
    """Training and validation error as one of a model's settings changes, with the best marked.

    `against` is "penalty", "terms", "degree" or any other numeric setting. By default it is the
    one that the model can choose for itself, or else the degree. `values` are those to try, or how
    many. Each point has the errors that `cross_validate` gives for that value.

    >>> import leastwise as lw
    >>> x = range(40)
    >>> curve = lw.complexity_curve(x, [(i - 9) ** 2 + i * 7 % 5 for i in x], values=[1, 2, 9])
    >>> curve.against, curve.points[curve.best].at
    ('degree', 2)
    """
    s = study(data, target, model, folds, choices)
    return complexity(s.model, s.data, s.plan, against, values)
