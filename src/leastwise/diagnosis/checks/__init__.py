"""Checks of the data and the residuals, one to a file."""

from importlib import import_module

import numpy as np

from leastwise.diagnosis.checks.evidence import Evidence
from leastwise.errors import LeastwiseError, listing
from leastwise.results.fit import Finding

__all__ = ["CHECKS", "Evidence", "run_checks"]

#: Each is a module here, whose `check(evidence)` yields findings, or raises why it cannot run.
CHECKS = (
    "sentinel",
    "leak",
    "autocorrelation",
    "duplicates",
    "identifier",
    "missing",
    "capped_target",
    "imbalance",
    "calibration",
    "nonlinearity",
    "influence",
    "unequal_variance",
    "heavy_tails",
    "collinearity",
)


def run_checks(evidence: Evidence) -> tuple[list[Finding], list[str]]:
    """All findings, the serious ones first, and notes on the checks that could not run."""
    findings = list(evidence.fit.findings)
    unable: dict[str, list[str]] = {}
    for name in CHECKS:
        try:
            # An undefined figure is NaN, which passes no threshold.
            with np.errstate(all="ignore"):
                findings += import_module(f"{__name__}.{name}").check(evidence)
        except LeastwiseError as reason:
            unable.setdefault(str(reason), []).append(name.replace("_", " "))
    notes = [f"Could not check for {listing(names, 20)}. {why}" for why, names in unable.items()]
    return sorted(dict.fromkeys(findings), key=lambda finding: not finding.serious), notes
