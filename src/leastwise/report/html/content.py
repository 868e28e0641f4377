"""What the page of each result says, and in what order."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from leastwise.report.charts.gallery import Group, gallery
from leastwise.report.charts.marks import shortened
from leastwise.report.html.parts import Figure, Grid, Page, Section, Share, Step, Tone
from leastwise.report.tables.extract import records, tables
from leastwise.report.tables.table import Table
from leastwise.report.text import diagnosis as diagnosis_text
from leastwise.report.text import errors as errors_text
from leastwise.report.text import fit as fit_text
from leastwise.report.text import score as score_text
from leastwise.report.text.layout import interval, number
from leastwise.results.base import Estimate, Result
from leastwise.results.diagnosis import Diagnosis
from leastwise.results.fit import Finding, FitReport
from leastwise.results.score import Comparison, Cut, Score

_MOST_ROWS = 200
_HEADS = {"low": "95% from", "high": "to"}
_TONES: dict[str, Tone] = {"good": "good", "better": "good"}
_TONES |= dict.fromkeys(["underfit", "overfit", "both", "no_signal", "worse"], "poor")
_MEANINGS = {
    "bias": "A pattern that this model misses and another one finds.",
    "variance": "What unlimited rows would remove.",
    "noise": "What nothing tried could predict from these columns.",
}
_HEADLINES = ("r2", "residual_sd", "pseudo_r2", "log_loss", "error_rate", "mae", "mse")


def content(result: Result, read: bool) -> Page:
    groups = gallery(result, read)
    if isinstance(result, Diagnosis):
        return _diagnosis(result, groups)
    if isinstance(result, FitReport):
        return _fit(result, groups)
    if isinstance(result, Score):
        return _score(result, groups["rows"])
    if isinstance(result, Comparison):
        return _comparison(result, groups["own"])
    return Page(
        result.view.replace("_", " ").capitalize(),
        "",
        sections=[_drawn(groups["own"], texts=[str(result)])],
    )


def _drawn(group: Group, **more: Any) -> Section:
    charts = [chart for chart in group.charts if chart]
    return Section(group.title, group.notes, charts=charts, **more)


def _grid(caption: str, table: Table) -> list[Grid]:
    head, rows, right = table.cells(_MOST_ROWS)
    rows = [[shortened(cell, 160) for cell in row] for row in rows]
    hidden = len(table) - len(rows)
    remark = f"and {hidden:,} more, which --format csv lists" * (hidden > 0)
    return [
        Grid(caption, [_HEADS.get(h.split(" ")[-1], h) for h in head], rows, right, remark)
    ] * bool(rows)


def _notes(notes: Iterable[str]) -> Section:
    return Section("Notes", points=[("", note) for note in dict.fromkeys(notes)])


def _findings(findings: Iterable[Finding]) -> Section:
    rest = [(f.check.replace("_", " ").capitalize(), f.message) for f in findings if not f.serious]
    return Section("Findings", points=rest)


def _opening(kind: str, fit: FitReport, findings: Iterable[Finding]) -> Page:
    return Page(
        f"{kind} · {fit.model} model",
        f"Predicting {shortened(fit.target, 80)}" if fit.target else "A model with no target",
        " ".join(fit_text.heading(fit)),
        [finding.message for finding in findings if finding.serious],
        diagnosis_text.READ_FIRST,
    )


def _diagnosis(found: Diagnosis, groups: Mapping[str, Group]) -> Page:
    steps = [Step(a.action, diagnosis_text.gain(a, found.metric), a.command) for a in found.advice]
    return replace(
        _opening("Diagnosis", found.fit, found.findings),
        label=found.verdict.replace("_", " "),
        tone=_TONES.get(found.verdict, "plain"),
        answer=found.summary,
        figures=[
            list(_errors(found, m)) for m in errors_text.METRIC_LABELS if m in found.errors.cv
        ],
        sections=[
            _budget(found),
            _drawn(groups["tried"], steps=steps),
            _findings(found.findings),
            _drawn(groups["curves"]),
            _drawn(groups["rows"]),
            _model(found.fit, groups["model"]),
            _drawn(groups["training"]),
            _notes([*fit_text.remaining_notes(found.fit), *found.notes]),
        ],
    )


def _errors(found: Diagnosis, metric: str) -> Iterator[Figure]:
    errors, name = found.errors, errors_text.METRIC_LABELS[metric]
    cv, baseline = errors.cv[metric], errors.baseline[metric].value
    remarks = [_between(cv), errors_text.versus(cv.value, baseline)]
    yield Figure(f"cross-validated {name}", number(cv.value, 3), remarks, main=True)
    forward = found.forward and found.forward.cv
    for label, other in (("forward in time", forward), ("test", errors.test)):
        if other:
            yield Figure(label, number(other[metric].value, 3), [_between(other[metric])])
    yield Figure("training", number(errors.train[metric].value, 3))
    yield Figure("baseline", number(baseline, 3), [f"always the {errors_text.CONSTANTS[metric]}"])


def _between(estimate: Estimate) -> str:
    return (ends := interval(estimate, 3)) and f"95% interval {ends}"


def _budget(found: Diagnosis) -> Section:
    # The bar says what the first sentence would.
    sentences = list(diagnosis_text.budget_sentences(found))
    shares = [
        Share(
            share.value,
            f"{'at most ' * (name == 'noise')}{share.value:.0%} {name}",
            meaning,
            f"95% interval {share.low:.0%} to {share.high:.0%}",
        )
        for name, meaning in _MEANINGS.items()
        if sentences and (share := found.budget_intervals[name])
    ]
    title = f"What the {diagnosis_text.LOSS_NAMES[found.metric]} is made of"
    return Section(title, sentences[1:], shares)


def _model(fit: FitReport, group: Group) -> Section:
    sparse = "selected" in fit.details
    columns = dict(records([c for c in fit.coefficients if c.estimate or not sparse]).columns)
    outcomes = columns.pop("outcome", ())
    for name in columns.keys() & {"odds_ratio", "odds_low", "odds_high"}:
        each = zip(columns["term"], columns[name], strict=True)
        columns[name] = [None if term == "intercept" else ratio for term, ratio in each]
    table = Table(({"class": outcomes} if len(set(outcomes)) > 1 else {}) | columns)
    caption = "The coefficients that are not zero" if sparse else "The coefficients"
    details = (x if isinstance(x, tuple) else [x] for x in fit.details.values())
    tests = [str(each) for some in details for each in some if getattr(each, "view", 0) == "f_test"]
    grids = _grid(f"{caption}, in the terms' own units", table)
    grids *= any(math.isfinite(c.estimate) for c in fit.coefficients)
    return _drawn(group, pairs=fit_text.labelled(fit.statistics), grids=grids, texts=tests)


def _fit(fit: FitReport, groups: Mapping[str, Group]) -> Page:
    headlines = {name: fit.statistics[name] for name in _HEADLINES if name in fit.statistics}
    pairs = fit_text.labelled(headlines or fit.statistics)[:3]
    caution = (
        "These figures come from the rows that the model learnt from, so they flatter it. "
        "A diagnosis gives its error on new rows."
    )
    return replace(
        _opening("Fit", fit, fit.findings),
        figures=[[Figure(*pair, main=at == 0) for at, pair in enumerate(pairs)]],
        sections=[
            Section("", [caution] * bool(fit.target)),
            _findings(fit.findings),
            _model(fit, groups["model"]),
            _drawn(groups["rows"]),
            _drawn(groups["training"]),
            _notes(fit_text.remaining_notes(fit)),
        ],
    )


def _score(score: Score, group: Group) -> Page:
    said = [(b.verdict, score_text.against(name, b)) for name, b in score.baselines.items()]
    said = [(verdict, sentence) for verdict, sentence in said if sentence]
    verdicts = {verdict for verdict, _ in said}
    metrics = score_text.tidied(score.metrics)
    rows = [[score_text.TITLES[m], *score_text.cells(m, e)] for m, e in metrics.items()]
    first = [score_text.TITLES[m] for m in ("rmse", "mae", "r2", "log_loss", "error_rate", "auc")]
    figures = [
        Figure(name, value, [ends and f"95% interval {ends}"], main=at == 0)
        for at, (name, value, ends) in enumerate(row for row in rows if row[0] in first)
    ]
    if score.max_error is not None:
        rows.append(["largest error", number(score.max_error), ""])
    grids = [Grid("Every metric", ["", "value", "95% interval"], rows, [False, True, True])]
    grids += _thresholds(score) + _worst_rows(score)
    predicted, actual = (shortened(score.names[role], 60) for role in ("predicted", "actual"))
    units = [score_text.in_units(score)] if score.kind == "numbers" else []
    return Page(
        "Score",
        f"{predicted} against {actual}",
        " ".join([f"{score_text.used_rows(score.rows)}.", *units]),
        tone=_TONES.get(verdicts.pop(), "plain") if len(verdicts) == 1 else "plain",
        answer=" ".join(sentence for _, sentence in said),
        figures=[figures],
        sections=[
            _split(score),
            _drawn(group),
            Section("Tables", grids=grids),
            _notes(score.notes),
        ],
    )


def _thresholds(score: Score) -> list[Grid]:
    if not score.thresholds:
        return []
    rows = [
        [name, number(threshold), *map(score_text.percent, rates)]
        for name, cut in score.thresholds.items()
        for threshold, *rates in [vars(cut).values()]
    ]
    head = ["", *(name.replace("_", " ") for name in Cut.__match_args__)]
    caption = f"Predicting {shortened(score.classes[1], 60)} above a threshold"
    return [Grid(caption, head, rows, [False] + [True] * 5, "The best was picked on these rows.")]


def _worst_rows(score: Score) -> list[Grid]:
    said = "predicted" if score.kind == "numbers" else "its probability"
    rows = (
        {"": os.path.basename(row.place), "actual": row.actual, said: row.predicted}
        | {"% of the loss": 100 * row.share}
        for row in score.worst_rows
    )
    return _grid("The worst rows", records(rows))


def _split(score: Score) -> Section:
    if not (split := score.split) or not math.isfinite(split.random):
        return Section("")
    parts = {
        "offset": (split.offset, "What adding a constant to each prediction would remove."),
        "wrong slope": (split.slope, "What rescaling the predictions would remove."),
        "random": (split.random, "What no straight-line correction removes."),
    }
    shares = [Share(size, f"{size:.0%} {name}", meaning) for name, (size, meaning) in parts.items()]
    return Section("What the MSE is made of", shares=shares)


def _comparison(found: Comparison, group: Group) -> Page:
    metric, differences = score_text.TITLES[found.metric], tables(found)["differences"]
    return Page(
        "Comparison",
        f"{len(found.models)} models by {metric}",
        score_text.used_rows(found.rows),
        tone="good" if found.winner else "plain",
        answer=found.sentence,
        sections=[
            _drawn(group, grids=_grid(f"Differences in {metric}, row by row", differences)),
            Section(
                "In each group, judged on its own",
                points=[(name, x.sentence) for name, x in list(found.groups.items())[:_MOST_ROWS]],
            ),
            _notes(found.notes),
        ],
    )
