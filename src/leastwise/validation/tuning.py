"""The folds on which a model chooses its own complexity, and the rules by which it chooses."""

from dataclasses import replace

import numpy as np

from leastwise.data import folds as splits
from leastwise.data.dataset import Dataset
from leastwise.data.folds import Folds, Groups
from leastwise.data.table import Array
from leastwise.validation.plan import plan

RULES = ("min", "1se")


def most_folds(data: Dataset) -> int:
    """How many folds the rows, their groups or their times allow."""
    roles = data.problem.roles
    if "time" in roles:
        ordered = splits.times(data, splits.time_key(data, roles["time"]))
        return int(np.count_nonzero(ordered[1:] != ordered[:-1]))
    if "group" in roles:
        return len(Groups.by(data, roles["group"]).keys)
    return data.rows


def inner_folds(data: Dataset, count: int) -> Folds | None:
    """Up to `count` folds that respect groups and time; None for a single row.

    The user's own fold numbers are for the outer validation, whose models must be those of `fit`.
    """
    ignored, most = {"fold"}, most_folds(data)
    if most < 2:
        # A training fold of one group, or of two times, has only its rows to go by.
        ignored, most = {"fold", "group", "time"}, data.rows
    if most < 2:
        return None
    roles = data.problem.roles
    if ignored & roles.keys():
        kept = {role: name for role, name in roles.items() if role not in ignored}
        data = replace(data, problem=replace(data.problem, roles=kept))
    return plan(data, min(count, most)).explicit(data)[0]


def pooled(errors: Array, weights: Array) -> tuple[Array, Array]:
    """From errors as folds by candidates, each candidate's pooled error and its standard error."""
    shares = weights / weights.sum()
    means = shares @ errors
    # Relative to the largest, so that no fourth power of the target's units is formed.
    unit = errors.max() or 1.0
    return means, unit * np.sqrt(shares @ ((errors - means) / unit) ** 2 / (len(errors) - 1))


def choose(errors: Array, standard_errors: Array, rule: str) -> int:
    """The candidate to take, of some that run from the simplest to the most complex.

    >>> errors, spread = np.array([9, 5.5, 5, 6]), np.ones(4)
    >>> choose(errors, spread, "min"), choose(errors, spread, "1se")
    (2, 1)
    """
    least = int(np.argmin(errors))
    # Errors that differ by rounding alone are equal, and the simpler model wins.
    slack = 1e-13 * errors[0] + (standard_errors[least] if rule == "1se" else 0)
    return int(np.argmax(errors <= errors[least] + slack))
