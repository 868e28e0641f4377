"""A score as text."""

import math
from collections.abc import Iterator, Mapping

from leastwise.errors import counted
from leastwise.report.text.layout import interval, number, paragraph, section, table
from leastwise.results.base import Estimate
from leastwise.results.score import Baseline, Score

TITLES = {
    "rmse": "RMSE",
    "mse": "MSE",
    "mae": "MAE",
    "median_error": "median error",
    "mean_error": "mean error",
    "mape": "MAPE",
    "msle": "MSLE",
    "rmsle": "RMSLE",
    "huber": "Huber loss",
    "pinball": "pinball loss",
    "r2": "R²",
    "snr": "SNR, dB",
    "log_loss": "log loss",
    "error_rate": "error rate",
    "brier": "Brier score",
    "auc": "ROC area",
}
_MOST_CLASSES = 8
_MOST_GROUPS = 20
_MOST_ROWS = 5


def percent(share: float) -> str:
    """A share as a percentage, which reads 0% or 100% only when it is.

    >>> percent(0.5712), percent(0.0123), percent(0.99996), percent(12.5)
    ('57.1%', '1.23%', '99.996%', '1,250%')
    """
    if not math.isfinite(share):
        return "-"
    digits = 3 if not 0.999 < share < 1 else min(2 - math.floor(math.log10(1 - share)) - 2, 9)
    return f"{number(100 * share, digits)}%"


def cells(metric: str, estimate: Estimate) -> list[str]:
    """A metric's value and its interval."""
    if metric not in ("mape", "error_rate"):
        return [number(estimate.value), interval(estimate)]
    bounds = f"{percent(estimate.low)} to {percent(estimate.high)}"
    return [percent(estimate.value), "" if math.isnan(estimate.low) else bounds]


def tidied(metrics: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
    """The metrics, with a mean error of 0 where errors cancel but for rounding."""
    error = metrics.get("mean_error")
    if error is None or not abs(error.value) < 1e-9 * metrics["mae"].value:
        return metrics
    return {**metrics, "mean_error": Estimate(0.0, error.low, error.high)}


def used_rows(rows: Mapping[str, int]) -> str:
    read = counted(rows["read"], "row")
    return read if rows["used"] == rows["read"] else f"{rows['used']:,} of {read}"


def render(result: Score) -> Iterator[list[str]]:
    names = result.names
    yield paragraph(f"{names['predicted']} against {names['actual']}, {used_rows(result.rows)}")
    sentences = [against(name, found) for name, found in result.baselines.items()]
    sentences += [in_units(result)] * (result.kind == "numbers")
    yield [line for sentence in sentences if sentence for line in paragraph(sentence)]
    rows = [[TITLES[name], *cells(name, found)] for name, found in tidied(result.metrics).items()]
    if result.max_error is not None:
        rows.append(["largest error", number(result.max_error), ""])
    yield table([["", "value", "95% interval"], *rows], "<><")
    yield _split(result)
    yield _confusion(result)
    yield _thresholds(result)
    yield _calibration(result)
    yield _worst_rows(result)
    yield _groups(result)
    yield section("Notes", result.notes)


def against(name: str, baseline: Baseline) -> str:
    gain, squared = baseline.gain, baseline.metric == "mse"
    if math.isnan(gain.value):
        return ""
    rule = {
        "mean": "always predicting the mean",
        "majority": f"always predicting the commonest class, {baseline.always}",
        "previous": "repeating the previous value",
    }[name]
    opening = {
        "better": "Better than",
        "worse": "Worse than",
        "unclear": "Not clearly different from",
    }
    ratio = math.sqrt(max(1 - gain.value, 0)) if squared else 1 - gain.value
    own = number(math.sqrt(baseline.error)) if squared else percent(baseline.error)
    gap = f"{percent(abs(1 - ratio))} {'below' if ratio < 1 else 'above'}"
    gap = (
        "the same as"
        if abs(1 - ratio) < 1e-9
        else f"{number(ratio, 3)} times"
        if ratio > 2
        else gap
    )
    metric = "RMSE" if squared else "error rate"
    return f"{opening[baseline.verdict]} {rule}: the {metric} is {gap} that rule's {own}."


def in_units(result: Score) -> str:
    if not result.max_error:
        return "Every prediction is exact."
    mae, median = (number(result.metrics[name].value) for name in ("mae", "median_error"))
    return (
        f"In the units of {result.names['actual']}, a prediction is off by {mae} on average, and "
        f"half are within {median}."
    )


def _split(result: Score) -> list[str]:
    split, error = result.split, result.metrics.get("mean_error")
    if split is None or error is None:
        return []
    side = "high" if error.value > 0 else "low"
    offset = f"predictions run {number(abs(error.value))} too {side}"
    slope = f"they vary too {'much' if split.best_slope < 1 else 'little'}"
    slope = "they run the wrong way" if split.best_slope < 0 else slope
    single = not math.isnan(split.best_slope)
    real = error.low > 0 or error.high < 0
    rows = [
        [
            "offset",
            f"{split.offset:.1%}",
            offset if single and real and split.offset > 1e-3 else "",
        ],
        ["wrong slope", f"{split.slope:.1%}", slope if single and split.slope >= 0.05 else ""],
        ["random", f"{split.random:.1%}", "no straight-line correction removes this"],
    ]
    lines = ["What the MSE is made of", *table(rows, "<><")]
    if single and split.random <= 0.95:
        sign = "-" if split.best_slope < 0 else "+"
        line = f"{number(split.intercept)} {sign} {number(abs(split.best_slope))}"
        correction = f"{line} x {result.names['predicted']}"
        lines += paragraph(f"On these rows, {correction} would remove the first two.", "  ")
    return lines


def count(weight: float) -> str:
    return f"{weight:,.0f}" if float(weight).is_integer() else number(weight)


def _confusion(result: Score) -> list[str]:
    if result.confusion is None:
        return []
    classes, counts = result.classes, result.confusion.tolist()
    if len(classes) <= _MOST_CLASSES:
        rows = [[name, *map(count, row)] for name, row in zip(classes, counts, strict=True)]
        lines = table([["", *classes], *rows], "<" + ">" * len(classes))
        return ["Actual class (down) by predicted class (across)", *lines]
    wrong = [(-n, i, j) for i, row in enumerate(counts) for j, n in enumerate(row) if n and i != j]
    rows = [[classes[i], classes[j], count(-n)] for n, i, j in sorted(wrong)[:10]]
    lines = table([["actual", "predicted", "rows"], *rows], "<<>")
    return ["The commonest confusions", *lines] if rows else []


def _thresholds(result: Score) -> list[str]:
    if not result.thresholds:
        return []
    rows = [["", "threshold", "error rate", "false positives", "false negatives", "precision"]]
    for name, cut in result.thresholds.items():
        threshold, *rates = vars(cut).values()
        rows.append([name, number(threshold), *map(percent, rates)])
    caution = "  The best was picked on these rows, so its error rate is a little too low."
    return [f"Predicting {result.classes[1]} above a threshold", *table(rows, "<>>>>>"), caution]


def _calibration(result: Score) -> list[str]:
    if not result.calibration:
        return []
    rows = [["probability", "rows", "stated", "observed", "95% interval"]]
    for found in result.calibration:
        span, seen = f"{found.low:.1f} to {found.high:.1f}", cells("error_rate", found.observed)
        rows.append([span, percent(found.share), percent(found.predicted), *seen])
    event = result.classes[1] if len(result.classes) == 2 else "the predicted class"
    return [f"Calibration of the probability of {event}", *table(rows, "<>>><")]


def _value(value: float, exact: bool) -> str:
    return f"{value:,.7g}" if exact and abs(value) < 1e7 else number(value)


def _worst_rows(result: Score) -> list[str]:
    worst = result.worst_rows[:_MOST_ROWS]
    if not worst:
        return []
    numbers = result.kind == "numbers"
    rows = [["", "actual", "predicted" if numbers else "its probability", "share"]]
    for row in worst:
        values = [
            v if isinstance(v, str) else _value(v, numbers) for v in (row.actual, row.predicted)
        ]
        rows.append([row.place, *values, percent(row.share)])
    share = sum(row.share for row in worst)
    title = "The worst row" if len(worst) == 1 else f"The worst {len(worst)} rows"
    if math.isfinite(share):
        title += f": {percent(min(share, 1))} of the {'squared error' if numbers else 'log loss'}"
    return [title, *table(rows, "<>>>")]


def _groups(result: Score) -> list[str]:
    if not result.groups:
        return []
    wanted = ("rmse", "mae", "mean_error", "log_loss", "error_rate")
    main, *others = [name for name in wanted if name in result.metrics]
    rows = [["", "rows", TITLES[main], "95% interval", *(TITLES[name] for name in others)]]
    for group in result.groups[:_MOST_GROUPS]:
        rest = [cells(name, tidied(group.metrics)[name])[0] for name in others]
        rows.append([group.group, f"{group.rows:,}", *cells(main, group.metrics[main]), *rest])
    worst, overall = result.groups[0], result.metrics[main]
    own = worst.metrics[main]
    doubt = "" if own.low > overall.value else " Chance could explain that gap."
    sentence = (
        f"The model is worst where {result.names['by']} is {worst.group}: {TITLES[main]} "
        f"{cells(main, own)[0]}, against {cells(main, overall)[0]} overall.{doubt}"
    )
    hidden = len(result.groups) - _MOST_GROUPS
    more = [f"  and {hidden:,} more, which --json lists"] * (hidden > 0)
    lines = table(rows, "<>><" + ">" * len(others))
    return [f"By {result.names['by']}, worst first", *lines, *more, *paragraph(sentence, "  ")]
