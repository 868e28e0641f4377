import math
import tracemalloc
from fractions import Fraction
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from skimage.metrics import peak_signal_noise_ratio
from sklearn import metrics as reference
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score

import leastwise as lw

generator = np.random.default_rng(0)
ACTUAL = generator.uniform(1, 9, 300_001)
PREDICTED = ACTUAL * generator.lognormal(0, 0.2, len(ACTUAL))
WEIGHTS = generator.integers(0, 4, len(ACTUAL)).astype(float)
REFERENCES = {
    lw.mse: reference.mean_squared_error,
    lw.rmse: reference.root_mean_squared_error,
    lw.mae: reference.mean_absolute_error,
    lw.msle: reference.mean_squared_log_error,
    lw.rmsle: reference.root_mean_squared_log_error,
    lw.mape: reference.mean_absolute_percentage_error,
    lw.r2: reference.r2_score,
    lw.median_error: reference.median_absolute_error,
    partial(lw.pinball, quantile=0.8): partial(reference.mean_pinball_loss, alpha=0.8),
}
ALL = [*REFERENCES, lw.huber, lw.max_error, lw.snr, partial(lw.psnr, peak=9)]
close = partial(pytest.approx, rel=1e-12, abs=0)


@pytest.mark.parametrize("metric", REFERENCES)
@pytest.mark.parametrize("rows", [100, len(ACTUAL)])
def test_agrees_with_scikit_learn(metric, rows, route):
    a, p, w = ACTUAL[:rows], PREDICTED[:rows], WEIGHTS[:rows]
    assert metric(a, p) == close(REFERENCES[metric](a, p))
    assert metric(a, p, weights=w) == close(REFERENCES[metric](a, p, sample_weight=w))


def test_the_other_metrics_match_their_formulas(route):
    from scipy.special import huber

    errors = PREDICTED - ACTUAL
    assert lw.huber(ACTUAL, PREDICTED, delta=0.7) == close(huber(0.7, errors).mean())
    assert lw.max_error(ACTUAL, PREDICTED, weights=WEIGHTS) == abs(errors[WEIGHTS > 0]).max()
    assert lw.snr(ACTUAL, PREDICTED) == close(10 * np.log10(ACTUAL @ ACTUAL / (errors @ errors)))


def test_psnr_agrees_with_scikit_image(route):
    a, b = generator.integers(0, 256, (2, 300, 400, 3), np.uint8)
    assert lw.psnr(a, b) == close(peak_signal_noise_ratio(a, b))
    assert lw.mse(np.zeros_like(a), np.full_like(a, 255)) == 255**2
    assert lw.psnr(a, a) == math.inf


@pytest.mark.parametrize("metric", ALL)
def test_several_outputs_are_pooled_or_given_apart(metric):
    a, p, w = ACTUAL[:90].reshape(30, 3), PREDICTED[:90].reshape(30, 3), WEIGHTS[:30]
    each = [metric(a[:, j], p[:, j], weights=w) for j in range(3)]
    assert metric(a, p, weights=w, per_output=True) == close(each)
    pooled = metric(a.ravel(), p.ravel(), weights=w.repeat(3))
    if metric is lw.r2:
        pooled = reference.r2_score(a, p, sample_weight=w, multioutput="variance_weighted")
    assert metric(a, p, weights=w) == close(pooled)
    assert metric(np.asfortranarray(a), np.asfortranarray(p)) == close(
        metric(a, np.asfortranarray(p))
    )


@pytest.mark.parametrize(
    "holder",
    [
        list,
        pd.Series,
        pd.DataFrame,
        pl.Series,
        pa.array,
        np.ma.array,
        lambda x: pd.Series(x, dtype="Int64"),
        lambda x: pa.chunked_array([x[:1], x[1:]]),
        lambda x: np.repeat(x, 2)[::2],
        lambda x: np.array(x)[:, None],
        lambda x: pytest.importorskip("torch").tensor(x).bfloat16().requires_grad_(),
        *(partial(np.array, dtype=t) for t in ("u1", "i2", "u8", "f2", "f4", ">f8", "g", "O")),
    ],
)
def test_any_container_and_dtype(holder):
    assert lw.mse(holder([10, 200]), holder([42, 8])) == 18944
    assert lw.mse([10, 200], holder([42, 8]), weights=holder([1, 3])) == 27904


def test_frames_are_matched_by_their_column_names():
    actual = {"a": [1.0, 2.0], "b": [10.0, 20.0]}
    assert lw.mse(pd.DataFrame(actual), pl.DataFrame(actual).select("b", "a")) == 0


def test_small_cases_that_are_easy_to_get_wrong():
    assert lw.mse([1, 2, 3], [[1], [2], [3]]) == 0
    assert lw.psnr(np.uint8([10, 200]), np.uint8([42, 8])) == pytest.approx(5.356, abs=1e-3)
    assert lw.rmse([[0, 0]], [[1, 7]]) == 5
    assert lw.msle([1, 1], [1, -0.5]) == pytest.approx(0.9609, abs=1e-4)
    assert lw.mse([7, 7, 7], [6, 7, 8]) == 2 / 3
    assert lw.mse([1, None, 3], [2, 2, np.nan], missing="drop") == 1
    assert lw.mse([1, np.nan], [2, np.inf], weights=[1, 0]) == 1


def test_a_long_run_of_rows_that_do_not_count(route):
    for rows in (slice(10), slice(-10, None)):
        weights = np.zeros(len(ACTUAL))
        weights[rows] = 1
        for metric in (lw.mse, lw.r2):
            expected = metric(ACTUAL[rows], PREDICTED[rows])
            assert metric(ACTUAL, PREDICTED, weights=weights) == close(expected)


def test_undefined_metrics_are_nan_with_the_reason(route):
    with pytest.warns(lw.LeastwiseWarning, match="all the same"):
        assert math.isnan(lw.r2(np.full(len(ACTUAL), 0.1), PREDICTED))
    with pytest.warns(lw.LeastwiseWarning, match="0 at row 0"):
        assert math.isnan(lw.mape(np.array([0.0, 10]), np.array([1.0, 10])))
    with pytest.warns(lw.LeastwiseWarning, match="too large"):
        assert lw.mse(np.array([1e200]), np.array([0.0])) == math.inf


@pytest.mark.parametrize(
    ("actual", "predicted"),
    [
        (1e9 + ACTUAL[:500] * 1e-4, 1e9 + PREDICTED[:500] * 1e-4),
        (2**62 + np.arange(500) * 3, 2**62 + np.arange(500)[::-1]),
        (np.uint64(2**64 - 1) - np.arange(500, dtype="u8"), np.full(500, 2**64 - 9, "u8")),
        (ACTUAL[:500].astype("f2") * 999, PREDICTED[:500].astype("f4")),
    ],
)
def test_agrees_with_exact_arithmetic(actual, predicted, route):
    a, p = ([Fraction(x) for x in values.tolist()] for values in (actual, predicted))
    mse, mean = sum((x - y) ** 2 for x, y in zip(a, p, strict=True)) / 500, sum(a) / 500
    assert lw.mse(actual, predicted) == close(float(mse))
    r2 = 1 - mse * 500 / sum((x - mean) ** 2 for x in a)
    assert lw.r2(actual, predicted) == close(float(r2))


@pytest.mark.parametrize("unit", [1e-200, 1e-80, 1e200])
def test_units_whose_squares_leave_the_range(unit, route):
    a, p = ACTUAL[:50], PREDICTED[:50]
    assert lw.rmse(a * unit, p * unit) / unit == close(lw.rmse(a, p))
    for metric in (lw.r2, lw.snr):
        assert metric(a * unit, p * unit) == close(metric(a, p))


def test_the_median_is_exact_among_many_close_values():
    errors = np.append(1 + generator.random(200_000) * 1e-6, 5 + generator.random(200_000) * 1e-6)
    assert lw.median_error(errors * 0, errors) == np.median(errors)


def spoilt(value):
    values = PREDICTED.copy()
    values[200_000] = value
    return values


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lw.mse([1, 2, 3], [1, 2]), "actual has 3 rows, but predicted has 2"),
        (lambda: lw.mse([1, 2], [[1, 2], [3, 4]]), r"shape \(2,\).*shape \(2, 2\)"),
        (lambda: lw.mse([1, 2], 1.5), "a value for each row"),
        (lambda: lw.mse([], []), "no values"),
        (lambda: lw.mse([1, 2], ["a", "b"]), "predicted holds text"),
        (lambda: lw.mse([1, 2], [np.nan, np.nan]), "predicted is missing at row 0"),
        (lambda: lw.mse([1, 2], [np.nan, np.nan], missing="drop"), "none is left"),
        (lambda: lw.mae(pl.Series([1, None]), [1, 2]), "actual is missing at row 1"),
        (lambda: lw.mse([[1, 2], [3, 4]], [[1, 2], [np.nan, 4]]), "row 1, column 0"),
        (lambda: lw.mse(ACTUAL, spoilt(np.nan)), "missing at row 200000"),
        (lambda: lw.r2(ACTUAL, spoilt(np.inf)), "is inf at row 200000"),
        (lambda: lw.msle(ACTUAL, spoilt(-1)), "is -1 at row 200000. MSLE needs"),
        (lambda: lw.mse(ACTUAL, ACTUAL, weights=spoilt(-2)), "weights is -2 at row 200000"),
        (lambda: lw.mse([1, 2], [1, 2], weights=[0, 0]), "none is left"),
        (lambda: lw.psnr([1, 2], [1, 3]), "int64 values do not say"),
        (lambda: lw.psnr([0.1], [0.2]), "float64 values do not say"),
        (lambda: lw.pinball([1], [2], quantile=90), "from 0 to 1"),
        (lambda: lw.huber([1], [2], delta=0), "above 0"),
    ],
)
def test_bad_input_is_refused_with_its_place(call, message, route):
    with pytest.raises(lw.LeastwiseError, match=message):
        call()


@pytest.mark.parametrize("metric", [lw.mse, lw.r2, lw.median_error, lw.score, lw.error_rate])
def test_no_temporary_of_the_inputs_size(metric, monkeypatch):
    monkeypatch.setenv("LEASTWISE_THREADS", "1")
    actual = (
        np.broadcast_to(2.0, 3_000_000) if metric is lw.error_rate else np.resize(ACTUAL, 3_000_000)
    )
    metric(actual[:9], actual[:9])
    tracemalloc.start()
    metric(actual, actual[::-1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < actual.nbytes / 2


def test_works_as_a_scikit_learn_scorer():
    x, y = PREDICTED[:60, None], ACTUAL[:60]
    ours = reference.make_scorer(lw.rmse, greater_is_better=False)
    scores = [
        cross_val_score(LinearRegression(), x, y, scoring=s)
        for s in (ours, "neg_root_mean_squared_error")
    ]
    np.testing.assert_allclose(*scores, rtol=1e-12)


def test_long_runs_of_huge_integers_keep_their_differences(route):
    actual = np.arange(len(ACTUAL))
    actual[-1] = 2**62
    assert lw.mse(actual, actual + 1) == lw.max_error(actual, actual + 1) == 1
    assert lw.mse(-actual[:-1], actual[:-1] * 0) == close(np.mean(actual[:-1] ** 2.0))
