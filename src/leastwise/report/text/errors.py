"""Training, cross-validated and test errors as text."""

from collections.abc import Iterator

from leastwise.errors import counted
from leastwise.report.text.layout import interval, number, paragraph, section, table
from leastwise.results.validation import Errors

METRIC_LABELS = {"rmse": "RMSE", "log_loss": "log loss", "error_rate": "error rate"}
CONSTANTS = {"rmse": "mean", "log_loss": "class shares", "error_rate": "majority"}


def render(errors: Errors) -> Iterator[list[str]]:
    test = f", and {counted(errors.test_rows, 'test row')}" if errors.test else ""
    yield paragraph(f"{counted(errors.rows, 'row')}, {errors.folds}{test}")
    yield from side_by_side(errors)
    yield section("Notes", errors.notes)


def side_by_side(errors: Errors, forward: Errors | None = None) -> Iterator[list[str]]:
    """A table for each headline metric."""
    for metric in (name for name in METRIC_LABELS if name in errors.cv):
        baseline = errors.baseline[metric].value
        rows = [
            ["", METRIC_LABELS[metric], "95% interval", ""],
            [f"always the {CONSTANTS[metric]}", number(baseline, 3), "", ""],
            ["training", number(errors.train[metric].value, 3), "", ""],
        ]
        held = {"cross-validated": errors.cv, "forward in time": forward and forward.cv}
        for label, found in (held | {"test": errors.test}).items():
            if found:
                estimate = found[metric]
                gap = versus(estimate.value, baseline) if found is errors.cv else ""
                rows.append([label, number(estimate.value, 3), interval(estimate, 3), gap])
        yield table(rows, "<><<")


def versus(error: float, baseline: float) -> str:
    if not (baseline > 0 and error + baseline < float("inf")):
        return ""
    if error > 2 * baseline:
        return f"{number(error / baseline, 2)} times the baseline"
    return (
        f"{abs(1 - error / baseline):.0%} {'below' if error <= baseline else 'above'} the baseline"
    )
