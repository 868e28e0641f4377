"""The choice of standard errors, and those that allow for unequal or dependent errors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from leastwise.data.dataset import Dataset
from leastwise.data.folds import Groups, keys, time_key
from leastwise.data.problem import Problem
from leastwise.errors import LeastwiseError, counted, unknown, whole_number
from leastwise.models.covariance import Covariance
from leastwise.solvers import sandwich
from leastwise.solvers.basis import Basis, Measured
from leastwise.solvers.least_squares import Solution

KINDS = ("classical", "hc1", "hc3", "clustered", "newey-west")
_ALSO_CALLED = {"robust": "hc3", "cluster": "clustered", "hac": "newey-west"}
MAX_LAGS = 5_000
#: With fewer clusters than this, clustered intervals are known to be too narrow.
_FEW_CLUSTERS = 30


class Estimated(NamedTuple):
    """A covariance, with the figures and notes that say how, and any rows measured on the way."""

    kind: str
    covariance: Covariance
    statistics: dict[str, float]
    notes: list[str]
    measured: Sequence[Measured] = ()


@dataclass(frozen=True)
class StandardErrors:
    """One of `KINDS`. Newey and West's reach back some `lags`."""

    kind: str = "classical"
    lags: int | None = None

    @staticmethod
    def of(errors: Any, lags: int | None, problem: Problem) -> "StandardErrors":
        """From the user's arguments."""
        given = "newey-west" if errors is None else str(errors).lower().replace("_", "-")
        kind, roles = _ALSO_CALLED.get(given, given), problem.roles
        if kind not in KINDS:
            raise unknown("kind of standard error", errors, [*KINDS, "robust"])
        if lags is not None:
            whole_number("lags", lags, 0, MAX_LAGS)
            if kind != "newey-west":
                raise LeastwiseError("--lags applies only to --errors newey-west.")
        if kind == "clustered" and "group" not in roles:
            raise LeastwiseError("Clustered errors need each row's cluster. Name it with --group.")
        if kind == "newey-west" and "counts" in roles:
            raise LeastwiseError(
                "Newey-West errors need each row's place in time, which counted rows lack. "
                "Repeat the rows instead of giving --counts."
            )
        return StandardErrors(kind, lags)

    def estimate(self, data: Dataset, solution: Solution) -> Estimated:
        rows = data.survey.counted
        freedom = rows - solution.rank
        variances = solution.residual_squares / freedom
        classical = Covariance(solution.products.shift, solution.root, variances, freedom)
        if self.kind == "classical":
            return Estimated(self.kind, classical, {}, _assumptions(data.problem))
        basis = Basis(data.design, solution)
        if self.kind == "clustered":
            return _clustered(data, basis, classical)
        if self.kind == "newey-west":
            return _newey_west(data, basis, classical, self.lags)
        notes = [f"The standard errors are {self.kind.upper()}: they allow for unequal variances."]
        if self.kind == "hc1":
            middles = tuple(x * rows / freedom for x in sandwich.independent(data, basis))
            return Estimated(self.kind, replace(classical, middles=middles), {}, notes)
        middles, alone, measured = sandwich.corrected(data, basis, variances)
        if alone:
            notes.append(
                f"The common variance stands in for {counted(alone, 'row')} of leverage 1, which "
                "the fit must pass through, such as the only row of a level."
            )
        return Estimated(self.kind, replace(classical, middles=middles), {}, notes, measured)


def _assumptions(problem: Problem) -> list[str]:
    remedies = {"group": ("within", "clustered"), "time": ("along", "newey-west")}
    return [
        f"The standard errors take the rows as independent. To allow for dependence {how} "
        f"{problem.roles[role]}, use --errors {kind}."
        for role, (how, kind) in remedies.items()
        if role in problem.roles
    ]


def _clustered(data: Dataset, basis: Basis, classical: Covariance) -> Estimated:
    name = data.problem.roles["group"]
    groups = Groups.of(data, key := lambda batch: keys(batch.block, name))
    count = len(groups.keys)
    if count < 2:
        raise LeastwiseError(
            f"Clustered errors need at least 2 clusters, but {name!r} has the same value in all "
            "used rows. Choose another --group, or use --errors robust."
        )
    factor = count / (count - 1) * (data.survey.counted - 1) / classical.freedom
    middles = tuple(factor * middle for middle in sandwich.by_key(data, basis, key, groups, 0))
    note = (
        f"The standard errors are clustered by {name}, and the tests have "
        f"{counted(count - 1, 'degree')} of freedom."
        + " With so few clusters they may be too small."
        * (count < _FEW_CLUSTERS)
    )
    return Estimated(
        "clustered",
        replace(classical, middles=middles, freedom=count - 1),
        {"clusters": count},
        [note],
    )


def _newey_west(data: Dataset, basis: Basis, classical: Covariance, lags: int | None) -> Estimated:
    name = data.problem.roles.get("time")
    key = time_key(data, name)
    groups = None if name is None or sandwich.rises(data, key) else Groups.of(data, key)
    times = data.rows if groups is None else len(groups.keys)
    # Newey and West's rule of thumb.
    lags = int(4 * (times / 100) ** (2 / 9)) if lags is None else int(lags)
    if lags >= times:
        raise LeastwiseError(
            f"Newey-West errors need more times than lags, but there are {counted(lags, 'lag')} "
            f"and {counted(times, 'time')}. Give fewer --lags, or add rows."
        )
    if times == 1:
        raise LeastwiseError(f"All used rows have the same {name!r}. Choose another --time.")
    middles = (
        sandwich.by_key(data, basis, key, groups, lags)
        if groups
        else sandwich.in_order(data, basis, lags)
    )
    note = (
        f"The standard errors are Newey and West's, with {counted(lags, 'lag')} in the order of "
        f"{name or 'the rows'}." + " Rows of one time count as one step." * (times < data.rows)
    )
    covariance = replace(classical, middles=middles, freedom=min(classical.freedom, times - 1))
    return Estimated("newey-west", covariance, {"lags": lags}, [note])
