"""The error forward in time, for rows that were found to be in order."""

from collections.abc import Iterable
from dataclasses import replace

from leastwise.data import folds as splits
from leastwise.data.dataset import Dataset
from leastwise.data.preparing import prepare
from leastwise.data.subsets import on_table
from leastwise.errors import LeastwiseError
from leastwise.models.base import Model
from leastwise.results.fit import Finding
from leastwise.results.validation import Errors
from leastwise.validation.crossing import cross_validated
from leastwise.validation.held_out import hold_out
from leastwise.validation.plan import Plan, time_units

_FOLDS = 5


def forward_errors(
    model: Model, data: Dataset, findings: Iterable[Finding]
) -> tuple[Errors | None, list[str]]:
    """The errors when each span of ordered rows is predicted from earlier ones, and any notes."""
    found = next((f for f in findings if f.check == "autocorrelation" and f.serious), None)
    if found is None:
        return None, []
    problem, clock = data.problem, next(iter(found.columns), None)
    try:
        if clock:
            timed = replace(problem, roles={**problem.roles, "time": clock})
            data = prepare(on_table(timed, problem.table), data.form)
        key, seed = splits.time_key(data, clock), problem.seed
        plan = Plan((splits.forward(data, key, _FOLDS, seed),), seed, time_units(data, key))
        return cross_validated(model, data, plan, hold_out(model, data, plan)), []
    except LeastwiseError as error:
        return None, [f"There is no error forward in time. {error}"]
