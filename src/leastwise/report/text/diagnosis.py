"""A diagnosis as text: the answer first."""

from collections.abc import Iterator

from leastwise.report.text.errors import METRIC_LABELS, side_by_side
from leastwise.report.text.fit import heading, remaining_notes
from leastwise.report.text.layout import number, paragraph, section
from leastwise.results.diagnosis import Advice, Diagnosis

READ_FIRST = "READ FIRST: the errors below may mislead"
LOSS_NAMES = {
    "mse": "squared error",
    "log_loss": "log loss",
    "brier": "Brier score",
    "error_rate": "error rate",
}


def render(diagnosis: Diagnosis) -> Iterator[list[str]]:
    yield heading(diagnosis.fit)
    serious = [finding.message for finding in diagnosis.findings if finding.serious]
    yield section(READ_FIRST, serious)
    label = diagnosis.verdict.replace("_", " ").upper() + "  "
    yield paragraph(label + diagnosis.summary, hanging=" " * len(label))
    yield from side_by_side(diagnosis.errors, diagnosis.forward)
    yield [line for sentence in budget_sentences(diagnosis) for line in paragraph(sentence, "  ")]
    yield _tried(diagnosis)
    yield section("Findings", (f.message for f in diagnosis.findings if not f.serious))
    yield section("Notes", [*remaining_notes(diagnosis.fit), *diagnosis.notes])


def budget_sentences(diagnosis: Diagnosis) -> Iterator[str]:
    if not (budget := diagnosis.budget) or diagnosis.verdict == "no_signal":
        return
    loss = LOSS_NAMES[diagnosis.metric]
    shares = f"{budget.bias:.0%} bias, {budget.variance:.0%} variance"
    yield f"Of the {loss}: {shares}, at most {budget.noise:.0%} noise."
    if not diagnosis.more_rows:
        yield (
            "Since these rows are separated, any of that noise may be variance: only more rows can "
            "show whether the classes overlap."
        )
        return
    twice, tenfold = (1 - forecast.share for forecast in diagnosis.more_rows)
    if tenfold < 0.02:
        yield f"Ten times the rows would lower it by less than {1 if tenfold < 0.01 else 2}%."
    else:
        yield f"Twice the rows would lower it by {twice:.0%}, and ten times by {tenfold:.0%}."


def gain(advice: Advice, metric: str) -> str:
    """An advised model's error, and its change."""
    shown, change = "rmse" if metric == "mse" else metric, advice.change
    label = METRIC_LABELS.get(shown, LOSS_NAMES.get(shown))
    return (
        f"{label} {number(advice.errors.cv[shown].value, 3)} ({number(change.value, 2)}, "
        f"interval {number(change.low, 2)} to {number(change.high, 2)})"
    )


def _tried(diagnosis: Diagnosis) -> list[str]:
    lines = []
    for advice in diagnosis.advice:
        lines += paragraph(advice.action, "  ", "    ")
        # A command stays on one line, so that it can be copied.
        lines += [f"      {gain(advice, diagnosis.metric)}", f"      {advice.command}"]
    advised = {advice.action for advice in diagnosis.advice}
    for label, helps in (("Also gained", True), ("No clear gain", False)):
        if rest := [
            t.action for t in diagnosis.tried if t.helps == helps and t.action not in advised
        ]:
            lines += paragraph(f"{label}: {'; '.join(rest)}.", "  ", "    ")
    return ["Tried on the same folds", *lines] if lines else []
