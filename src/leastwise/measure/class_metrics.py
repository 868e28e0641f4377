"""The metrics for classes, each as one float.

`actual` is each row's class, or rows by classes (one-hot). `predicted` is the probability of the
second of two classes, or rows by classes; with `logits=True`, raw scores instead. The classes are
in sorted order unless `labels` lists them. With `multilabel=True`, each column of both is its own
yes-or-no output, and `per_output=True` gives a figure for each.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from leastwise.data.table import KERNEL_DTYPES, Array, read_only
from leastwise.errors import LeastwiseError
from leastwise.losses import choice
from leastwise.measure import direct, kernels, means, reasons
from leastwise.measure.batches import Batch
from leastwise.measure.class_finding import find_classes
from leastwise.measure.classes import Classes, slack_for
from leastwise.measure.floats import Figure, Metric, measure
from leastwise.measure.sources import CHUNK, Source, column_of
from leastwise.measure.terms import BRIER, MISSED, PROBABILITY
from leastwise.summaries.moments import Moments

Losses = Callable[[Classes, Batch, str], Array]


def log_loss(
    actual: Any,
    predicted: Any,
    *,
    labels: Any = None,
    logits: bool = False,
    clip: float = 0.0,
    multilabel: bool = False,
    weights: Any = None,
    missing: str = "refuse",
    per_output: bool = False,
) -> Any:
    """Cross-entropy: the mean of -log(the probability given to the actual class).

    `actual` is each row's class, or its share of each class. `predicted` is the probability of the
    second of two classes, or rows by classes in the order of `labels`. A probability of 0 for what
    happened costs infinity, unless `clip` keeps probabilities that far from 0 and 1.

    >>> round(log_loss(["z", "a"], [[0.9, 0.1], [0.2, 0.8]], labels=["z", "a"]), 4)
    0.1643
    """
    code = None if clip else choice.LOGISTIC if logits else PROBABILITY
    options = {"labels": labels, "logits": logits, "clip": clip, "hard": False}
    metric = _metric(Classes.log_losses, code, multilabel or per_output, options)
    return measure(metric, actual, predicted, weights, missing, per_output)


def brier(
    actual: Any,
    predicted: Any,
    *,
    labels: Any = None,
    logits: bool = False,
    multilabel: bool = False,
    weights: Any = None,
    missing: str = "refuse",
    per_output: bool = False,
) -> Any:
    """Brier score: mean (probability - outcome)², summed over the classes if they exceed two.

    The shapes are those of `log_loss`.

    >>> brier([1, 0], [0.5, 0.0])
    0.125
    """
    options = {"labels": labels, "logits": logits, "hard": False}
    code = None if logits else BRIER
    metric = _metric(Classes.brier_losses, code, multilabel or per_output, options)
    return measure(metric, actual, predicted, weights, missing, per_output)


def error_rate(
    actual: Any,
    predicted: Any,
    *,
    labels: Any = None,
    logits: bool = False,
    threshold: float = 0.5,
    multilabel: bool = False,
    weights: Any = None,
    missing: str = "refuse",
    per_output: bool = False,
) -> Any:
    """The share of rows whose class is predicted wrongly.

    `predicted` is each row's class, or probabilities as for `log_loss`. The likeliest class is then
    taken; of two, the second where its probability is above `threshold`.

    >>> error_rate(["cat", "dog"], ["cat", "cat"]), error_rate([0, 1], [0.2, 0.7])
    (0.5, 0.0)
    """
    options = {"labels": labels, "logits": logits, "threshold": threshold}
    code = None if logits or threshold != 0.5 else MISSED
    metric = _metric(Classes.misses, code, multilabel or per_output, options)
    return measure(metric, actual, predicted, weights, missing, per_output)


def _metric(losses: Losses, code: int | None, several: bool, options: dict[str, Any]) -> Metric:
    """`code` is the term that gives the same losses where the classes are 0 and 1, if any does."""
    code = code if options["labels"] is None else None
    figure = partial(_mean, losses, code, options)
    formula = None if code is None else partial(direct.mean, code, 0.0)
    return Metric(partial(_pooled, figure) if several else figure, formula, numbers=several)


def _pooled(figure: Callable[[Source], Figure], source: Source) -> Figure:
    """A figure over independent outputs, which all weigh the same."""
    source = source.flattened()
    if not (shape := source.roles["actual"].shape):
        return figure(source)
    figures = [_pooled(figure, column_of(source, output)) for output in range(shape[-1])]
    return sum(value for value, _ in figures) / len(figures), max(reason for _, reason in figures)


def _mean(losses: Losses, code: int | None, options: dict[str, Any], source: Source) -> Figure:
    if code is not None and (quick := _quick(code, source)):
        with suppress(LeastwiseError):
            return float(source.summarise(_give_up, quick=quick)[0].mean[0]), ""
    classes = find_classes(source, **options)
    summary_of = partial(_batch, losses, classes)
    moments, failed = source.summarise(summary_of, chunk=4 * CHUNK, infinite=classes.logits)
    reason = "" if failed is None else reasons.ruled_out(source.locate(failed))
    return float(moments.mean[0]), reason


def _batch(losses: Losses, classes: Classes, batch: Batch) -> Any:
    return means.mean_of_rows(batch, losses(classes, classes.encoded(batch), "predicted"))


def _quick(code: int, source: Source) -> Callable[[Batch], Any] | None:
    """One pass for classes numbered from 0, which need no survey. It gives up on any other."""
    actual, predicted = source.roles["actual"], source.roles["predicted"]
    if actual.shape or any(role.kind == "text" for role in source.roles.values()):
        return None
    if code == PROBABILITY and len(predicted.shape) == 1 and not predicted.headings:
        return _by_own_chance if kernels.pays(source.rows * source.width, 3e-9) else None
    if code == MISSED and not predicted.shape and source.arrays["predicted"].dtype.kind in "iub":
        return None if "weights" in source.roles else _by_number
    return means.quick_mean(source, code, 0.0)


def _by_number(batch: Batch) -> Any:
    actual, predicted = batch.columns["actual"], batch.columns["predicted"]
    if actual.dtype.kind == "f" or predicted.dtype.kind == "f":
        return None
    share = np.count_nonzero(actual != predicted) / batch.rows
    return Moments(batch.rows, batch.rows, np.array([share])), None


def _by_own_chance(batch: Batch) -> Any:
    actual, chances = batch.columns["actual"], batch.columns["predicted"]
    if actual.dtype not in KERNEL_DTYPES or chances.dtype not in KERNEL_DTYPES:
        return None
    own = kernels.own_chances(read_only(actual), read_only(chances), slack_for(chances.shape[1]))
    sound = own.min() > 0 and (batch.weights is None or batch.weights.min() > 0)
    found = means.mean_of_rows(batch, 0.0 - np.log(own)) if sound else None
    return found if found and math.isfinite(found[0].mean[0]) else None


def _give_up(batch: Batch) -> Any:
    raise LeastwiseError
