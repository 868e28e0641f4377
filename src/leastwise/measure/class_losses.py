"""The loss of each row for predicted classes. `actual` numbers the classes from 0.

`predicted` is the probability of class 1, or rows by classes; with `logits`, raw scores instead.
"""

import numpy as np

from leastwise.data.table import Array
from leastwise.losses import logistic, softmax, squared

CLASS_METRICS = ("log_loss", "error_rate", "brier")


def probabilities(predicted: Array, logits: bool = False) -> Array:
    """The predictions as probabilities, in the same shape."""
    if not logits:
        return predicted
    if predicted.ndim == 1:
        return np.asarray(logistic.probability(predicted))
    chances = np.empty_like(predicted)
    softmax.probabilities(predicted.T, chances.T)
    return chances


def decisions(chances: Array, threshold: float = 0.5) -> Array:
    """The likeliest class, the first of any tie; of two classes, 1 above the threshold."""
    if chances.ndim == 1:
        return (chances > threshold).astype(np.intp)
    if chances.shape[1] == 2 and threshold != 0.5:
        return decisions(chances[:, 1], threshold)
    return np.asarray(chances.argmax(axis=1))


@np.errstate(all="ignore")
def log_losses(actual: Array, predicted: Array, logits: bool = False) -> Array:
    """Cross-entropy. `actual` may instead hold each class's share, in the shape of `predicted`."""
    if predicted.ndim == 1:
        whole = actual.dtype.kind != "f"
        by_chance = logistic.value_of_outcome if whole else logistic.value_of_probability
        return np.asarray((logistic.value if logits else by_chance)(actual, predicted))
    if actual.ndim == 2:
        # Each class costs what the likeliest one does, and its distance below that.
        scores = predicted if logits else np.log(predicted)
        least = log_losses(scores.argmax(axis=1), predicted, logits)
        behind = np.where(actual == 0, 0.0, scores.max(axis=1, keepdims=True) - scores)
        return np.asarray(least * actual.sum(axis=1) + np.vecdot(actual, behind))
    if logits:
        return np.asarray(softmax.value(actual, predicted.T))
    return np.asarray(0.0 - np.log(predicted[np.arange(len(actual)), actual]))


def brier_losses(actual: Array, chances: Array) -> Array:
    """Squared error of the probabilities: of class 1 if there are two, else summed over all."""
    if chances.ndim == 1:
        return np.asarray(squared.value(actual, chances))
    classes = chances.shape[1]
    shares = actual if actual.ndim == 2 else actual[:, None] == np.arange(classes)
    return np.asarray(squared.value(shares, chances) @ np.full(classes, 1 if classes > 2 else 0.5))


def class_losses(actual: Array, predicted: Array, logits: bool = False) -> Array:
    """Each of `CLASS_METRICS`, by rows, ready for `Moments.of`.

    >>> class_losses(np.array([1, 0]), np.array([0.9, 0.8])).round(2).tolist()
    [[0.11, 1.61], [0.0, 1.0], [0.01, 0.64]]
    """
    chances = probabilities(predicted, logits)
    wrong = decisions(chances) != actual
    return np.array([log_losses(actual, predicted, logits), wrong, brier_losses(actual, chances)])
