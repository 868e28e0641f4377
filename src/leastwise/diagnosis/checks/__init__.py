"""Checks of the data and the residuals, one to a file."""

from dataclasses import dataclass
from importlib import import_module

from leastwise.data.dataset import Dataset
from leastwise.diagnosis.challenging import Challenger
from leastwise.diagnosis.sample import Sample
from leastwise.errors import LeastwiseError
from leastwise.models.base import Model
from leastwise.models.fitted import Fit
from leastwise.results.fit import Finding
from leastwise.results.validation import Errors
from leastwise.validation.held_out import HeldOut
from leastwise.validation.plan import Plan

#: Each is a module here, whose `check(evidence)` yields findings.
CHECKS: tuple[str, ...] = ()


@dataclass(frozen=True)
class Evidence:
    """What a check may look at. `data` may be of any length; `sample` is in memory."""

    model: Model
    data: Dataset
    plan: Plan
    fit: Fit
    held_out: HeldOut
    errors: Errors
    sample: Sample
    #: The challengers whose gain is real, best first.
    winners: tuple[Challenger, ...]
    exact: bool


def run_checks(evidence: Evidence) -> tuple[list[Finding], list[str]]:
    """All findings, the serious ones first, and a note for each check that could not run."""
    findings, notes = list(evidence.fit.findings), []
    for name in CHECKS:
        try:
            findings += import_module(f"{__name__}.{name}").check(evidence)
        except LeastwiseError as reason:
            notes.append(f"The {name.replace('_', ' ')} check could not run. {reason}")
    return sorted(dict.fromkeys(findings), key=lambda finding: not finding.serious), notes
