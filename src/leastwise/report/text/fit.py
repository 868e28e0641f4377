"""A fit as text."""

import math
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module

from leastwise.errors import counted, listing
from leastwise.report.text.layout import number, paragraph, section, table
from leastwise.results.base import Result
from leastwise.results.classes import ClassCoefficient, Odds
from leastwise.results.fit import Coefficient, FitReport, FTest

_LABELS = {
    "r2": "R²",
    "adjusted_r2": "adjusted R²",
    "residual_sd": "residual SD",
    "correlation": "correlation r",
    "f_statistic": "F",
    "f_p_value": "p of F",
    "pseudo_r2": "McFadden's R²",
    "lr_statistic": "likelihood-ratio χ²",
    "lr_p_value": "p of χ²",
    "log_likelihood": "log-likelihood",
    "aic": "AIC",
    "bic": "BIC",
    "mse": "training MSE",
    "rmse": "training RMSE",
    "mae": "training MAE",
    "log_loss": "training log loss",
    "error_rate": "training error rate",
    "brier": "training Brier score",
}
#: More coefficients than this are cut short on the screen. The JSON has them all.
_MOST = 200


def render(fit: FitReport) -> Iterator[list[str]]:
    yield heading(fit)
    yield section("Warning", (finding.message for finding in fit.findings))
    for name, one in fit.details.get("targets", {None: fit}).items():
        yield [] if name is None else [name]
        yield _coefficients(one)
        yield f_tests(one.details.get("f_tests", ()))
        yield _statistics(one)
    # A detail that is a result of its own, such as a training history, prints itself.
    for detail in fit.details.values():
        if isinstance(detail, Result):
            yield from import_module(f"leastwise.report.text.{detail.view}").render(detail)
    yield section("Notes", remaining_notes(fit))


def heading(fit: FitReport) -> list[str]:
    """What was predicted from what, on which rows, and what was left out."""
    rows, columns = fit.rows, counted(len(fit.columns.used), "column")
    subject = f"{fit.target} from {columns}" if fit.target else columns
    used = (
        counted(rows.used, "row")
        if rows.used == rows.read
        else f"{rows.used:,} of {rows.read:,} rows"
    )
    worst_first = sorted(rows.missing.items(), key=lambda pair: -pair[1])
    lacking = [f"{count:,} lack{'s' * (count == 1)} {name}" for name, count in worst_first]
    remarks = [
        listing(lacking, most=4)
        + (", imputed where a predictor" if rows.imputed and lacking else ""),
        rows.weightless and f"{rows.weightless:,} of weight zero",
        rows.test and f"{rows.test:,} locked away as a test",
    ]
    left_out = [f"{name}, which {why}" for name, why in fit.columns.left_out.items()]
    if left_out:
        remarks.append("left out: " + "; ".join(left_out[:4]) + "; and more" * (len(left_out) > 4))
    remark = "; ".join(str(remark) for remark in remarks if remark)
    return [
        *paragraph(" ".join(note for note in fit.notes if _is_loss(note))),
        *paragraph(f"{subject}, {used}" + (f" ({remark})" if remark else "")),
    ]


def _is_loss(note: str) -> bool:
    return "% of the rows were left out" in note


def remaining_notes(fit: FitReport) -> list[str]:
    """The notes that the heading has not already given."""
    said = {
        f"{name} was left out: it {why}." for name, why in list(fit.columns.left_out.items())[:4]
    }
    return [note for note in fit.notes if note not in said and not _is_loss(note)]


def p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else "-" if math.isnan(value) else f"{value:.3f}"


def f_tests(tests: Sequence[FTest]) -> list[str]:
    rows = [
        (t.terms, number(t.statistic, 3), f"{t.added:,} and {t.freedom:,.0f}", p_value(t.p_value))
        for t in tests
    ]
    return table([("test of", "F", "degrees of freedom", "p"), *rows], "<>>>") if rows else []


def scaled(fit: FitReport) -> list[str]:
    """The standardised coefficients of least squares, with their variance inflation."""
    each = fit.details.get("targets", {"standardised": fit})
    inflation = next(iter(each.values())).variance_inflation
    rows = [
        (term, *(number(one.standardised[term], 3) for one in each.values()), number(factor, 3))
        for term, factor in inflation.items()
    ]
    return table([("", *each, "variance inflation"), *rows[:_MOST]], "<>" + ">" * len(each))


def _coefficients(fit: FitReport) -> list[str]:
    sparse = "selected" in fit.details
    kept = [c for c in fit.coefficients if c.estimate or not sparse or c.term == "intercept"]
    zeros, shown = len(fit.coefficients) - len(kept), kept[:_MOST]
    at_zero = [f"  and {counted(zeros, 'term')} at zero"] * (zeros > 0)
    if not shown:
        return at_zero
    only_mean = [c.term for c in shown] == ["intercept"] and fit.model == "linear"
    names = ["mean"] if only_mean else [c.term for c in shown]
    columns = [["", *names], ["estimate", *(number(c.estimate) for c in shown)]]
    if not all(math.isnan(c.std_error) for c in shown):
        columns += [
            ["std error", *(number(c.std_error, 3) for c in shown)],
            [
                "t" if "degrees_of_freedom" in fit.statistics else "z",
                *(number(c.statistic, 3) for c in shown),
            ],
            ["p", *(p_value(c.p_value) for c in shown)],
        ]
    columns += _ratios_and_intervals(shown, tested=len(columns) > 2)
    # Odds ratios leave no room for z, which adds nothing to the estimate and its error.
    columns = [column for column in columns if column[0] != "z" or len(columns) < 8]
    rows = list(zip(*columns, strict=True))
    outcomes = [c.outcome for c in shown if isinstance(c, ClassCoefficient)]
    if len(set(outcomes)) > 1:
        rows[1:] = _under_headings(rows[1:], outcomes)
    lines = table(rows, "<" + ">" * (len(columns) - 1))
    hidden = len(kept) - len(shown)
    return lines + [f"  and {hidden:,} more, which --json lists"] * (hidden > 0) + at_zero


def _ratios_and_intervals(shown: Sequence[Coefficient], tested: bool) -> list[list[str]]:
    """The last columns. An odds ratio is followed by its own interval, not the estimate's."""
    odds = [c for c in shown if isinstance(c, Odds)]
    if odds:
        names, rows = ["odds ratio", "95% from", "to"], map(_ratio_cells, odds)
        return [list(column) for column in zip(names, *rows, strict=True)][: 3 if tested else 1]
    lows, highs = (number(c.low, 3) for c in shown), (number(c.high, 3) for c in shown)
    return [["95% from", *lows], ["to", *highs]] * tested


def _ratio_cells(c: Odds) -> list[str]:
    if c.term == "intercept":
        return ["", "", ""]
    # Near 1, the first digits say nothing.
    digits = 5 if abs(c.estimate) < 0.01 else 4 if abs(c.estimate) < 0.1 else 3
    return [
        f"{x:.0e}" if x > 1e5 or 0 < x < 1e-3 else number(x, digits - (x < 1))
        for x in (c.odds_ratio, c.odds_low, c.odds_high)
    ]


def _under_headings(rows: list[tuple[str, ...]], headings: list[str]) -> Iterator[tuple[str, ...]]:
    for at, (name, *cells) in enumerate(rows):
        if at == 0 or headings[at] != headings[at - 1]:
            yield headings[at], *[""] * len(cells)
        yield f"  {name}", *cells


def labelled(statistics: Mapping[str, float]) -> list[tuple[str, str]]:
    def cell(name: str, value: float) -> str:
        if name.endswith("p_value"):
            return p_value(value)
        return f"{value:,.0f}" if float(value).is_integer() and abs(value) < 1e9 else number(value)

    return [(_LABELS.get(n, n.replace("_", " ")), cell(n, x)) for n, x in statistics.items()]


def _statistics(fit: FitReport) -> list[str]:
    pairs = labelled(fit.statistics)
    half = -(-len(pairs) // 2)
    halves = zip(pairs[:half], [*pairs[half:], ("", "")], strict=False)
    return table(((*left, " ", *right) for left, right in halves), "<><<>")
