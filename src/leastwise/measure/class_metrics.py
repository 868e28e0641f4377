"""The metrics for classes, each as one float.

`actual` is each row's class, or rows by classes (one-hot). `predicted` is the probability of the
second of two classes, or rows by classes; with `logits=True`, raw scores instead. The classes are
in sorted order unless `labels` lists them. With `multilabel=True`, each column of both is its own
yes-or-no output, and `per_output=True` gives a figure for each.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from leastwise.data.table import Array
from leastwise.errors import LeastwiseError
from leastwise.losses import choice
from leastwise.measure import means, reasons
from leastwise.measure.batches import Batch
from leastwise.measure.class_finding import find_classes
from leastwise.measure.classes import Classes
from leastwise.measure.floats import Figure, measure
from leastwise.measure.sources import Source, column_of
from leastwise.measure.terms import PROBABILITY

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
    figure = partial(_log_loss, labels, logits, clip)
    several = multilabel or per_output
    figure = partial(_pooled, figure) if several else figure
    return measure(figure, actual, predicted, weights, missing, per_output, numbers=several)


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
    figure = partial(_mean, Classes.brier_losses, labels=labels, logits=logits, hard=False)
    several = multilabel or per_output
    figure = partial(_pooled, figure) if several else figure
    return measure(figure, actual, predicted, weights, missing, per_output, numbers=several)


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
    figure = partial(_mean, Classes.misses, labels=labels, logits=logits, threshold=threshold)
    several = multilabel or per_output
    figure = partial(_pooled, figure) if several else figure
    return measure(figure, actual, predicted, weights, missing, per_output, numbers=several)


def _pooled(figure: Callable[[Source], Figure], source: Source) -> Figure:
    """A figure over independent outputs, which all weigh the same."""
    source = source.flattened()
    if not (shape := source.roles["actual"].shape):
        return figure(source)
    figures = [_pooled(figure, column_of(source, output)) for output in range(shape[-1])]
    return sum(value for value, _ in figures) / len(figures), max(reason for _, reason in figures)


def _mean(losses: Losses, source: Source, **options: Any) -> Figure:
    classes = find_classes(source, **options)
    moments, failed = source.summarise(partial(_batch, losses, classes), infinite=classes.logits)
    reason = "" if failed is None else reasons.ruled_out(source.locate(failed))
    return float(moments.mean[0]), reason


def _batch(losses: Losses, classes: Classes, batch: Batch) -> Any:
    return means.mean_of_rows(batch, losses(classes, classes.encoded(batch), "predicted"))


def _log_loss(labels: Any, logits: bool, clip: float, source: Source) -> Figure:
    if labels is None and not clip and all(role.kind != "text" for role in source.roles.values()):
        # Classes 0 and 1 need no survey first: the quick pass gives up on meeting any other.
        quick = means.quick_mean(source, choice.LOGISTIC if logits else PROBABILITY, 0.0)
        with suppress(LeastwiseError):
            if quick:
                return float(source.summarise(_give_up, quick=quick)[0].mean[0]), ""
    return _mean(Classes.log_losses, source, labels=labels, logits=logits, clip=clip, hard=False)


def _give_up(batch: Batch) -> Any:
    raise LeastwiseError
