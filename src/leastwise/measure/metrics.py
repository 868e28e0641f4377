"""Each metric as one float.

All take the actual values and then the predicted ones, of one shape: rows, or rows by outputs.
Errors are pooled over all values. `weights` has one for each row. A missing value is refused,
unless `missing="drop"` leaves its row out. `per_output=True` gives an array with a figure for each
index of the last axis. An undefined metric is NaN, with a warning that gives the reason.
"""

from functools import partial
from typing import Any

from leastwise.losses import choice
from leastwise.measure import direct, floats, means
from leastwise.measure.class_metrics import brier as brier
from leastwise.measure.class_metrics import error_rate as error_rate
from leastwise.measure.class_metrics import log_loss as log_loss
from leastwise.measure.floats import Metric, mean_metric, measure
from leastwise.measure.terms import huber_term, pinball_term

_SQUARED = mean_metric(choice.SQUARED)
_ABSOLUTE = mean_metric(choice.ABSOLUTE)
_SQUARED_LOG = mean_metric(choice.SQUARED_LOG)
_PERCENTAGE = mean_metric(choice.PERCENTAGE)
_ROOT = Metric(floats.root_mean_square, direct.root_mean_square)
_MEDIAN = Metric(lambda source: (means.median_error(source.flattened()), ""), direct.median)
_LARGEST = Metric(lambda source: (means.largest_error(source.flattened()), ""), direct.largest)
_R2 = Metric(floats.r2, direct.r2)
_SNR = Metric(floats.snr, direct.snr)


def mse(
    actual: Any,
    predicted: Any,
    *,
    weights: Any = None,
    missing: str = "refuse",
    per_output: bool = False,
) -> Any:
    """Mean squared error: mean (predicted - actual)², over rows or rows by outputs.

    >>> mse([1, 2, 3], [1, 2, 9])
    12.0
    """
    return measure(_SQUARED, actual, predicted, weights, missing, per_output)


def rmse(
    actual: Any,
    predicted: Any,
    *,
    weights: Any = None,
    missing: str = "refuse",
    per_output: bool = False,
) -> Any:
    """Root mean squared error: the root of `mse`, in the units of the values.

    >>> rmse([[0, 0]], [[1, 7]]), rmse([[0, 0]], [[1, 7]], per_output=True)
    (5.0, array([1., 7.]))
    """
    return measure(_ROOT, actual, predicted, weights, missing, per_output)


def mae(
    actual: Any,
    predicted: Any,
    *,
    weights: Any = None,
    missing: str = "refuse",
    per_output: bool = False,
) -> Any:
    """Mean absolute error: mean |predicted - actual|, over rows or rows by outputs.

    >>> mae([1, 2, 3], [1, 2, 9])
    2.0
    """
    return measure(_ABSOLUTE, actual, predicted, weights, missing, per_output)


def msle(
    actual: Any,
    predicted: Any,
    *,
    weights: Any = None,
    missing: str = "refuse",
    per_output: bool = False,
) -> Any:
    """Mean squared logarithmic error: mean (log(1 + predicted) - log(1 + actual))², above -1.

    >>> round(msle([1, 1], [1, -0.5]), 4)
    0.9609
    """
    return measure(_SQUARED_LOG, actual, predicted, weights, missing, per_output)


def rmsle(
    actual: Any,
    predicted: Any,
    *,
    weights: Any = None,
    missing: str = "refuse",
    per_output: bool = False,
) -> Any:
    """Root mean squared logarithmic error: the root of `msle`.

    >>> round(rmsle([1, 1], [1, -0.5]), 4)
    0.9803
    """
    return msle(actual, predicted, weights=weights, missing=missing, per_output=per_output) ** 0.5


def mape(
    actual: Any,
    predicted: Any,
    *,
    weights: Any = None,
    missing: str = "refuse",
    per_output: bool = False,
) -> Any:
    """Mean absolute percentage error, as a fraction: mean |predicted - actual| / |actual|.

    >>> mape([10, 20], [15, 20])
    0.25
    """
    return measure(_PERCENTAGE, actual, predicted, weights, missing, per_output)


def huber(
    actual: Any,
    predicted: Any,
    *,
    delta: float = 1.0,
    weights: Any = None,
    missing: str = "refuse",
    per_output: bool = False,
) -> Any:
    """Mean Huber loss: e²/2 for an error e up to `delta`, and delta (|e| - delta/2) beyond.

    >>> huber([0, 0], [1, 5], delta=2)
    4.25
    """
    return measure(mean_metric(*huber_term(delta)), actual, predicted, weights, missing, per_output)


def pinball(
    actual: Any,
    predicted: Any,
    *,
    quantile: float = 0.5,
    weights: Any = None,
    missing: str = "refuse",
    per_output: bool = False,
) -> Any:
    """Mean pinball loss: a unit too low costs `quantile`, and a unit too high 1 - `quantile`.

    >>> pinball([10, 10], [6, 14], quantile=0.75)
    2.0
    """
    metric = mean_metric(*pinball_term(quantile))
    return measure(metric, actual, predicted, weights, missing, per_output)


def median_error(
    actual: Any,
    predicted: Any,
    *,
    weights: Any = None,
    missing: str = "refuse",
    per_output: bool = False,
) -> Any:
    """Median of |predicted - actual|. A weight counts like a repeated row.

    >>> median_error([0, 0, 0, 0], [1, 2, 4, 100])
    3.0
    """
    return measure(_MEDIAN, actual, predicted, weights, missing, per_output)


def max_error(
    actual: Any,
    predicted: Any,
    *,
    weights: Any = None,
    missing: str = "refuse",
    per_output: bool = False,
) -> Any:
    """Largest |predicted - actual| among the rows whose weight is not 0.

    >>> max_error([1, 2, 3], [1, 2, 9])
    6.0
    """
    return measure(_LARGEST, actual, predicted, weights, missing, per_output)


def r2(
    actual: Any,
    predicted: Any,
    *,
    weights: Any = None,
    missing: str = "refuse",
    per_output: bool = False,
) -> Any:
    """R²: 1 - MSE / the MSE of always predicting the mean, each output having its own mean.

    >>> r2([1, 2, 3, 4], [1, 2, 3, 5])
    0.8
    """
    return measure(_R2, actual, predicted, weights, missing, per_output)


def snr(
    actual: Any,
    predicted: Any,
    *,
    weights: Any = None,
    missing: str = "refuse",
    per_output: bool = False,
) -> Any:
    """Signal-to-noise ratio in decibels: 10 log10(mean actual² / MSE); infinite with no error.

    >>> snr([10, -10], [11, -9])
    20.0
    """
    return measure(_SNR, actual, predicted, weights, missing, per_output)


def psnr(
    actual: Any,
    predicted: Any,
    *,
    peak: float | None = None,
    weights: Any = None,
    missing: str = "refuse",
    per_output: bool = False,
) -> Any:
    """Peak signal-to-noise ratio in decibels: 10 log10(peak² / MSE), for arrays of any shape.

    The peak is 255 for uint8 and 65,535 for uint16. For other types it must be given.

    >>> round(psnr([10, 200], [42, 8], peak=255), 3)
    5.356
    """
    metric = Metric(partial(floats.psnr, peak))
    return measure(metric, actual, predicted, weights, missing, per_output)
