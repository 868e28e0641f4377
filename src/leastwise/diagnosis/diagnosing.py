"""`diagnose`: the main job."""

import math
import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Unpack

from leastwise.data import folds as splits
from leastwise.data.design import Design
from leastwise.data.frames import is_lazy
from leastwise.data.opening import read
from leastwise.data.problem import Choices
from leastwise.diagnosis import budget, verdict
from leastwise.diagnosis.advice import advise, beats_baseline, compared
from leastwise.diagnosis.challenging import Challenge
from leastwise.diagnosis.checks import Evidence, run_checks
from leastwise.diagnosis.checks.evidence import LINEAR, leading_metric
from leastwise.diagnosis.commands import Source
from leastwise.diagnosis.curves import curves
from leastwise.diagnosis.limits import own_limit, plainly_separated
from leastwise.diagnosis.ordered import forward_errors
from leastwise.diagnosis.repeats import depth_of_copies, folds_for_repeats
from leastwise.diagnosis.sample import Sample, draw
from leastwise.engine.threads import serial_blas
from leastwise.models.base import Model, rows_of
from leastwise.models.fitted import Fit
from leastwise.models.linear import Linear
from leastwise.models.validating import Study, study
from leastwise.results.diagnosis import Budget, Diagnosis, Scatter, Verdict
from leastwise.results.validation import Errors
from leastwise.solvers.goal import loss_name
from leastwise.validation.crossing import cross_validated
from leastwise.validation.held_out import HeldOut, hold_out
from leastwise.validation.plan import Plan
from leastwise.validation.training import restored

#: A fit is exact below this share of the baseline's error.
_EXACT = 1e-12
_SIGNIFICANT = 1e-3
_OF_LINEAR = "The penalties and terms that were tried belong to a linear model, not to yours."


def diagnose(
    data: Any,
    target: Any = None,
    *,
    model: Any = None,
    folds: Any = 5,
    test: Any = None,
    repeats: int = 1,
    **choices: Unpack[Choices],
) -> Diagnosis:
    """How large a model's error is, why it is not smaller, and what would lower it.

    The arguments are those of `cross_validate`. `model` may also be any object with `fit` and
    `predict`. The expected loss on new rows is split into noise, bias and variance, by trying other
    models on the same folds, and those whose gain is real are offered as advice.

    >>> import leastwise as lw
    >>> x = [i / 10 for i in range(-50, 50)]
    >>> found = lw.diagnose(x, [v * v + i % 3 for i, v in enumerate(x)])
    >>> found.verdict, found.budget.bias > 0.9
    ('underfit', True)
    """
    paths = data if isinstance(data, list | tuple) else [data]
    on_disk = paths and all(isinstance(path, str | os.PathLike) for path in paths)
    # Dask data are read together with any target or weights that come apart from them.
    table = data if is_lazy(data) else read(data, client=choices.get("client"))
    posed = guarded(table, target, model, folds, choices, test, repeats)
    problem = posed.data.problem
    own = getattr(table, "columns", problem.offered)
    apart = frozenset(problem.table.columns.keys() - set(own))
    source = Source(list(map(os.fspath, paths)) if on_disk and not apart else [], apart)
    return diagnosed(posed, *trained(posed), source)


def guarded(
    data: Any, target: Any, model: Any, folds: Any, choices: Choices, test: Any, repeats: int
) -> Study:
    """A `study` in which no split parts a row from its copies, which would flatter the model."""
    s = study(data, target, model, folds, choices, test, repeats, depth_of_copies)
    return replace(s, plan=folds_for_repeats(s.data, s.plan) or s.plan)


def trained(s: Study) -> tuple[Fit, HeldOut]:
    """The model's fit to all rows, and its predictors for the folds."""
    model, data, rounds = s.model, s.data, s.plan.rounds
    if type(model) is not Linear or data.design.learnt or len(rounds) != 1:
        fit = model.fit(data)
        return fit, hold_out(model, data, s.plan, fit.predictor)
    fit, each = model.fit_each(data, subsets := rounds[0].training)
    return fit, HeldOut.of(fit.predictor, rounds, [restored(model, data, each, subsets)])


def diagnosed(s: Study, fit: Fit, held_out: HeldOut, source: Source) -> Diagnosis:
    """The diagnosis of a study, whose model has been `trained`."""
    model, data, plan = s.model, s.data, s.plan
    if s.test:
        fit = replace(fit, rows=replace(rows_of(s.whole), used=data.rows, test=s.test.rows))
        fit = replace(fit, columns=replace(fit.columns, left_out=s.whole.left_out))
    errors = cross_validated(model, data, plan, held_out, s.test)
    if not plan.rounds:
        # Challengers cannot afford a fold for each row.
        plan = replace(plan, rounds=(splits.shuffled(data, min(10, data.rows), plan.seed),))
        held_out = hold_out(model, data, plan, fit.predictor)
    sample, metric = draw(data, plan, held_out), leading_metric(errors)
    exact = errors.cv[metric].value <= _EXACT * errors.baseline[metric].value
    challenge = Challenge(model, sample, metric)
    shares: budget.Shares | None = None
    judged: Verdict = "exact" if exact else "unclear"
    separated = plainly_separated(fit, errors)
    quantile = None if exact else model.outer_quantile()
    if not (exact or quantile) and math.isfinite(sample.mean(challenge.own.losses)):
        with serial_blas():
            own = own_limit(model, sample, metric, plan.rounds[0].count, separated)
            challenge.run(variance=1 - sample.mean(own.limit) / sample.mean(own.now))
        shares = budget.split(challenge, own)
        signal = _significant(fit, errors, metric, plan) or beats_baseline(challenge)
        judged = verdict.judge(shares, signal, data.rows)

    trials = compared(challenge)
    # Against pure noise a penalty always gains, by predicting the mean: that is no advice.
    if judged == "no_signal":
        trials = [(challenger, replace(trial, helps=False)) for challenger, trial in trials]
    winners = tuple(challenger for challenger, trial in trials if trial.helps)
    findings, unchecked = run_checks(
        Evidence(model, data, plan, fit, held_out, errors, sample, winners, exact)
    )
    forward, unordered = forward_errors(model, data, findings)
    straight = model.name in ("linear", "ridge", "lasso", "elastic-net") and data.form.degree == 1
    straight = straight and data.problem.formula is None
    spent = (data.design.width + 1) / data.rows
    variance = None if separated or not shares else shares.variance.value
    drawn = (None, None) if exact else curves(model, data, plan, sample, held_out.per_fold)
    held = sample.held
    summary = verdict.in_words(judged, straight, data.rows, _kinds(challenge), separated)
    return Diagnosis(
        verdict=judged,
        summary=verdict.of_quantile(quantile) if quantile else summary,
        metric=metric,
        errors=errors,
        forward=forward,
        budget=shares and Budget(shares.noise.value, shares.bias.value, shares.variance.value),
        budget_intervals={name: getattr(shares, name) for name in Budget.__match_args__ if shares},
        more_rows=() if variance is None else budget.forecasts(variance, data.rows, spent),
        advice=tuple(advise(data if s.test is None else s.whole, trials, source)),
        tried=tuple(trial for _, trial in trials),
        findings=tuple(findings),
        fit=fit,
        learning_curve=drawn[0],
        complexity_curve=drawn[1],
        notes=(
            *errors.notes,
            *_remarks(sample, data.rows, metric),
            *(_other_loss(model, data.design) if shares and metric == "mse" else ()),
            *([_OF_LINEAR] if winners and model.name not in LINEAR else ()),
            *challenge.notes,
            *unchecked,
            *unordered,
        ),
        scatter=Scatter(
            sample.positions[held],
            sample.actual[held],
            sample.fitted[held],
            sample.held_out[held],
            data.design.classes,
        ),
    )


def _significant(fit: Fit, errors: Errors, metric: str, plan: Plan) -> bool:
    """Whether the fit's own test confirms a gain. A paired test misses one that few rows carry."""
    p_value = fit.statistics.get("lr_p_value", fit.statistics.get("f_p_value", 1))
    gains = errors.cv[metric].value < errors.baseline[metric].value
    return gains and p_value < _SIGNIFICANT and plan.units is None


def _kinds(challenge: Challenge) -> list[str]:
    actions = " ".join(challenger.action for challenger in challenge.challengers)
    kinds = {
        "curve": "curves",
        "product": "products",
        "penalty": "penalties",
        "trees": "trees",
        "network": "a network",
    }
    return [words for key, words in kinds.items() if key in actions]


def _other_loss(model: Model, design: Design) -> Iterator[str]:
    if (loss := loss_name(model.settings().get("loss"), design)) != "squared":
        yield (
            f"The budget splits the squared error, and the model minimises the {loss} loss. Where "
            "errors are skewed that aims away from the mean, and the gap counts as bias."
        )


def _remarks(sample: Sample, rows: int, metric: str) -> list[str]:
    remarks = []
    if sample.partial:
        held = int(sample.held.sum())
        remarks.append(
            f"The budget, advice and plots come from a sample of the {rows:,} rows: other models "
            f"learnt from {sample.data.rows - held:,} of them, and were scored on {held:,}."
        )
    if metric == "brier":
        remarks.append("The budget splits the Brier score, because a log loss is infinite.")
    return remarks
