import json
import math
import pickle

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit, softmax
from sklearn import metrics as reference

import leastwise as lw
from leastwise.measure import previous

generator = np.random.default_rng(0)
ACTUAL = np.sort(generator.uniform(1, 9, 300_001))
PREDICTED = 0.3 + 0.9 * ACTUAL + generator.laplace(0, 0.05, len(ACTUAL)) * ACTUAL
WEIGHTS = generator.uniform(0.5, 2, len(ACTUAL))
A, P, W = ACTUAL[::600], PREDICTED[::600], WEIGHTS[::600]
SCORES = generator.normal(size=(500, 3))
CHANCES = expit(2 * SCORES[:, 0]).round(2).clip(0.01, 0.99)
BINARY = (generator.random(500) < CHANCES) * 1
CLASSES = (SCORES + generator.gumbel(size=SCORES.shape)).argmax(axis=1)


@pytest.mark.parametrize("weights", [None, W])
def test_each_metric_is_its_function_inside_an_interval(weights):
    result = lw.score(A, P, weights=weights, quantile=0.5, delta=1)
    assert len(result.metrics) == 12
    for name, found in result.metrics.items():
        mean_error = np.average(P - A, weights=weights)
        value = mean_error if name == "mean_error" else getattr(lw, name)(A, P, weights=weights)
        assert found.low < found.value == pytest.approx(value, rel=1e-12)
        assert found.value < found.high
    assert result.max_error == lw.max_error(A, P)
    assert result.baselines["mean"].verdict == "better"


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("flaw", [1.0, 0.0, -2.0])
def test_the_kernel_gives_what_numpy_does(weights, flaw, by_kernels, assert_same, monkeypatch):
    actual = ACTUAL.copy()
    actual[250_000] = flaw
    plain = lw.score(actual, PREDICTED, weights=weights)
    by_kernels()
    monkeypatch.setattr("leastwise.measure.number_task.NumberTask.summary", None)
    assert_same(lw.score(actual, PREDICTED, weights=weights).to_dict(), plain.to_dict())
    exact = lw.median_error(actual, PREDICTED, weights=weights)
    assert plain.metrics["median_error"].value == pytest.approx(exact, rel=1e-3)
    assert any("histogram" in note for note in plain.notes)
    assert ("mape" in plain.metrics) == (flaw >= 0)
    assert len(plain.sample) == 1000
    assert plain.sample[:, 0].mean() == pytest.approx(5, abs=0.25)


def test_the_kernel_leaves_bad_values_to_numpy(by_kernels):
    by_kernels()
    predicted = np.where(np.arange(len(ACTUAL)) == 299_999, np.nan, PREDICTED)
    with pytest.raises(lw.LeastwiseError, match="missing at row 299999"):
        lw.score(ACTUAL, predicted)
    assert lw.score(ACTUAL, predicted, missing="drop").rows == {"read": 300_001, "used": 300_000}
    whole = lw.score(ACTUAL.round(), PREDICTED.round() + 2).metrics["median_error"]
    assert whole.value == 2


@pytest.mark.parametrize(("unit", "offset"), [(1e-100, 0), (1e100, 0), (1, 1e7)])
def test_units_and_offsets_change_nothing(unit, offset):
    moved, plain = lw.score(A * unit + offset, P * unit + offset), lw.score(A, P)
    for name, power in {"rmse": 1, "mae": 1, "r2": 0}.items():
        expected = np.array([*vars(plain.metrics[name]).values()]) * unit**power
        np.testing.assert_allclose([*vars(moved.metrics[name]).values()], expected, rtol=1e-7)


def test_the_split_is_what_a_straight_line_removes():
    result, line = lw.score(A, P, weights=W), sm.WLS(A, sm.add_constant(P), W).fit()
    split, mse = result.split, result.metrics["mse"].value
    assert [split.intercept, split.best_slope] == pytest.approx(line.params)
    assert split.random * mse == pytest.approx(line.ssr / W.sum())
    assert split.offset * mse == pytest.approx(np.average(P - A, weights=W) ** 2)
    assert split.offset + split.slope + split.random == pytest.approx(1)


def test_the_worst_rows_and_their_shares():
    worst = lw.score([5, 0, 0, 0, 0], [np.nan, 1, 0, 3, -1], missing="drop").worst_rows
    assert [(row.row, row.share) for row in worst] == [(3, 9 / 11), (1, 1 / 11), (4, 1 / 11)]


def test_several_outputs_are_pooled():
    a, p = np.c_[A, A[::-1] * 3], np.c_[P, P[::-1] * 3]
    metrics = lw.score(a, p).metrics
    for name in ("rmse", "r2", "median_error", "snr"):
        assert metrics[name].value == pytest.approx(getattr(lw, name)(a, p))
    twice, once = lw.score(np.c_[A, A], np.c_[P, P]).metrics, lw.score(A, P).metrics
    assert vars(twice["r2"]) == pytest.approx(vars(once["r2"]))


@pytest.mark.parametrize(
    ("actual", "predicted", "null", "reason"),
    [
        ([7, 7, 7], [6, 7, 8], "r2", "all the same"),
        ([0, 10], [1, 10], "mape", "0 at row 0"),
        ([2, 10], [1, -3], "msle", "row 1 predicts -1 or less"),
        ([2, 10], [2, 10], "snr", "no error"),
        ([3], [4], "r2", "One row"),
        ([1, 0, 1], [0, 0, 0.5], "log_loss", "probability 0 at row 0"),
        ([True, True], [0.5, 0.7], "auc", "only one class"),
    ],
)
def test_an_undefined_figure_is_null_with_its_reason(actual, predicted, null, reason):
    result = lw.score(actual, predicted)
    plain = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert plain["metrics"][null]["value"] is None
    assert reason in " ".join(plain["notes"])
    assert "nan" not in str(result)


def test_groups_of_one_row_are_independent_rows(assert_same):
    for options in ({}, {"weights": W}):
        grouped, plain = (
            lw.score(A, P, group=np.arange(len(A)), **options),
            lw.score(A, P, **options),
        )
        for name in ("mse", "mae", "mean_error", "r2", "snr"):
            assert_same(vars(grouped.metrics[name]), vars(plain.metrics[name]))


def test_copies_of_a_row_add_nothing_once_they_are_grouped(assert_same):
    names = [f"shop {row}" for row in range(len(A))]
    copied, plain = lw.score(np.tile(A, 200), np.tile(P, 200), group=names * 200), lw.score(A, P)
    assert_same(vars(copied.metrics["rmse"]), vars(plain.metrics["rmse"]))
    assert math.isnan(lw.score(A, P, group=A * 0).metrics["mse"].low)


def test_many_groups_or_times_are_pooled_without_harm():
    a, p = ACTUAL[:60_000], ACTUAL[:60_000] + generator.normal(size=60_000)
    plain = lw.score(a, p).metrics["mse"]
    for tag, tolerance in (("group", 0.05), ("time", 0.4)):
        pooled = lw.score(a, p, **{tag: np.arange(60_000)}).metrics["mse"]
        assert pooled.high - pooled.low == pytest.approx(plain.high - plain.low, rel=tolerance)


def test_the_previous_value_is_taken_in_time_within_each_series(monkeypatch):
    walks = generator.normal(size=(2, 200)).cumsum(axis=1) + np.array([[0], [100]])
    order = generator.permutation(400)
    actual, time, shop = walks.ravel()[order], order % 200, order // 200
    predicted = actual + generator.normal(0, 2, 400)
    for tag in ("group", "by"):
        found = lw.score(actual, predicted, time=time, **{tag: shop}).baselines["previous"]
        assert found.error == pytest.approx((np.diff(walks) ** 2).mean())
    assert found.verdict == "worse"
    assert "share a time" in " ".join(lw.score(actual, predicted, time=time).notes)
    monkeypatch.setattr(previous, "MOST_ROWS", 100)
    latest = lw.score(actual, predicted, time=time, group=shop)
    assert latest.baselines["previous"].error == pytest.approx(
        (np.diff(walks[:, -50:]) ** 2).mean()
    )
    assert "latest 100 rows" in " ".join(latest.notes)


def test_by_scores_each_group_worst_first(assert_same):
    sizes = np.where(A > 6, "large", "small")
    result = lw.score(A, P, by=sizes)
    assert [group.group for group in result.groups] == ["large", "small"]
    alone = lw.score(A[A > 6], P[A > 6]).to_dict()["metrics"]
    del alone["median_error"]
    assert_same(result.to_dict()["groups"][0]["metrics"], alone)
    assert "worst where by is large" in str(result)
    with pytest.raises(lw.LeastwiseError, match="over 1,000 different"):
        lw.score(ACTUAL[:2000], PREDICTED[:2000], by=ACTUAL[:2000])


def test_dates_and_booleans_name_their_groups():
    days = np.array(["2024-02-29", "2024-03-01"] * 2, "M8[D]")
    for by, names in ((days, ["2024-03-01", "2024-02-29"]), ([True, False] * 2, ["false", "true"])):
        assert [g.group for g in lw.score([5, 5, 6, 6], [5, 9, 6, 9], by=by).groups] == names


@pytest.mark.parametrize("weights", [None, W[:500]])
def test_two_classes(weights):
    result = lw.score(BINARY, CHANCES, weights=weights, threshold=0.3)
    area = reference.roc_auc_score(BINARY, CHANCES, sample_weight=weights)
    assert result.metrics["auc"].value == pytest.approx(area, rel=1e-12)
    assert np.trapezoid(*result.roc.T[::-1]) == pytest.approx(area, abs=1e-3)
    matrix = reference.confusion_matrix(BINARY, CHANCES > 0.3, sample_weight=weights)
    np.testing.assert_allclose(result.confusion, matrix)
    chosen, best = result.thresholds.values()
    assert chosen.false_negative_rate == pytest.approx(matrix[1, 0] / matrix[1].sum())
    rates = [
        lw.error_rate(BINARY, CHANCES, weights=weights, threshold=t)
        for t in (best.threshold, *np.unique(CHANCES))
    ]
    assert best.error_rate == pytest.approx(rates[0]) == min(rates)
    top = result.calibration[-1]
    rows = CHANCES >= 0.9
    assert top.observed.value == pytest.approx(
        np.average(BINARY[rows], weights=None if weights is None else weights[rows])
    )
    assert result.baselines["majority"].verdict == "better"


def test_several_classes(assert_same):
    chances = softmax(SCORES, axis=1)
    result = lw.score(CLASSES, chances)
    area = reference.roc_auc_score(CLASSES, chances, multi_class="ovr")
    assert result.metrics["auc"].value == pytest.approx(area, rel=1e-12)
    assert_same(lw.score(np.eye(3)[CLASSES], SCORES, logits=True).to_dict(), result.to_dict())
    named = lw.score(CLASSES, chances.argmax(axis=1), kind="classes")
    assert named.metrics == {"error_rate": result.metrics["error_rate"]}


def test_a_long_roc_curve_is_binned_within_its_stated_bound():
    chances = generator.random(300_000)
    actual = generator.random(300_000) < chances
    result = lw.score(actual, chances)
    bound = float(result.notes[0].split()[-1].rstrip("."))
    assert (
        abs(result.metrics["auc"].value - reference.roc_auc_score(actual, chances)) < bound < 1e-4
    )


def test_even_probabilities_stand_beside_the_majority():
    result = lw.score(np.eye(10), np.full((10, 10), 0.1))
    assert (
        result.metrics["error_rate"].value
        == pytest.approx(result.baselines["majority"].error)
        == 0.9
    )
    assert result.baselines["majority"].verdict == "unclear"


def test_a_probability_that_seems_to_be_the_other_classes_is_refused():
    fate = np.where(BINARY, "churn", "stay")
    with pytest.raises(lw.LeastwiseError, match=r"labels=\['stay', 'churn'\]"):
        lw.score(fate, CHANCES)
    assert (
        lw.score(fate, CHANCES, labels=["stay", "churn"]).metrics
        == lw.score(BINARY, CHANCES).metrics
    )
    assert "that of 'stay'" in lw.score(fate, 1 - CHANCES).notes[0]


def test_zeros_and_ones_are_classes_unless_told_otherwise():
    with pytest.raises(lw.LeastwiseError, match=r'logits=True.*kind="numbers"'):
        lw.score([0, 1], [0.5, 1.5])
    assert lw.score([0, 1], [0.5, 1.5], kind="numbers").metrics["mse"].value == 0.25
    assert lw.score([0, 1] * 1000 + [2], [0.5] * 2001).kind == "numbers"


@pytest.mark.parametrize(
    ("actual", "predicted", "options"),
    [
        (A, P, {}),
        (np.c_[A, -A], np.c_[P, -P], {"quantile": 0.2}),
        (BINARY, CHANCES, {"kind": "classes"}),
        (np.array(["x", "y", "z"])[CLASSES], SCORES, {"labels": ["x", "y", "z"], "logits": True}),
    ],
)
def test_accumulating_any_split_equals_the_whole(actual, predicted, options, assert_same):
    first, second, weights = lw.Accumulator(**options), lw.Accumulator(**options), W[: len(actual)]
    for rows in np.split(np.arange(len(actual)), [1, 1, 40, 300, 420]):
        own = first if len(rows) and rows[0] < 300 else second
        own.update(actual[rows], predicted[rows], weights=weights[rows])
        first.result()
    merged = first.merge(pickle.loads(pickle.dumps(second))).result()
    assert_same(merged.to_dict(), lw.score(actual, predicted, weights=weights, **options).to_dict())


def test_a_long_accumulation_equals_the_whole(assert_same):
    errors = lw.Accumulator()
    for rows in np.split(np.arange(len(ACTUAL)), [10, 30_000, 60_000, 90_000, 90_010]):
        errors.update(ACTUAL[rows], PREDICTED[rows])
    assert_same(errors.result().to_dict(), lw.score(ACTUAL, PREDICTED).to_dict())


def test_an_accumulator_copies_its_batches_and_survives_a_bad_one():
    errors, buffer = lw.Accumulator(), np.zeros(2)
    errors.update(np.zeros(2), buffer)
    buffer += 99
    for bad in ([np.nan], [[1, 2]]):
        with pytest.raises(lw.LeastwiseError):
            errors.update(bad, bad)
    assert errors.update([0], [6]).result().metrics["mse"].value == 12
    with pytest.raises(lw.LeastwiseError, match="same options"):
        errors.merge(lw.Accumulator(delta=1).update([1], [2]))
    with pytest.raises(lw.LeastwiseError, match="labels="):
        lw.Accumulator().update(["a", "b"], ["a", "a"])
    with pytest.raises(lw.LeastwiseError, match="no rows"):
        lw.Accumulator().result()


@pytest.mark.parametrize("waiting", [2**22, 2**17])
def test_rows_that_wait_for_their_level_score_as_they_do_alone(
    waiting, route, assert_same, monkeypatch
):
    monkeypatch.setattr("leastwise.measure.levels._MOST_WAITING_VALUES", waiting)
    rows = np.arange(len(ACTUAL))
    # Later parts bring new levels, and number both kinds of label in another way.
    shop, town = rows // 50_000 + rows % 3, rows // 7 % 5000
    towns = np.char.add("town ", town.astype(str))
    result = lw.score(ACTUAL, PREDICTED, by=shop, group=towns)
    assert len(result.groups) == 8
    for found in result.groups[::3]:
        own = shop == int(found.group)
        alone = lw.score(ACTUAL[own], PREDICTED[own], group=town[own] + 0.5)
        for name in ("mse", "mae", "r2"):
            assert_same(vars(found.metrics[name]), vars(alone.metrics[name]))


def test_a_long_run_of_small_batches_is_their_score(route):
    errors = lw.Accumulator()
    for start in range(0, len(ACTUAL), 999):
        errors.update(ACTUAL[start : start + 999], PREDICTED[start : start + 999])
    with pytest.raises(lw.LeastwiseError, match="inf at row 1"):
        errors.update(np.zeros(2), np.array([1, np.inf]))
    ours, whole = errors.result(), lw.score(ACTUAL, PREDICTED)
    for name, found in whole.metrics.items():
        assert vars(ours.metrics[name]) == pytest.approx(vars(found), rel=1e-9)
    assert [row.row for row in ours.worst_rows] == [row.row for row in whole.worst_rows]


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_levels_scored_together_match_each_scored_alone(route, weights, assert_same):
    # Levels differ in their means, some are in one part only, and two are too plain for a kernel.
    by = np.minimum(ACTUAL.astype(int) + np.arange(len(ACTUAL)) % 2, 8)
    actual, predicted = ACTUAL + 1e4 * by, PREDICTED + 1e4 * by
    by[7], by[100::50_000], actual[100::50_000] = 20, 21, 5
    groups = lw.score(actual, predicted, by=by, weights=weights, delta=1).to_dict()["groups"]
    assert len(groups) == len(np.unique(by))
    for group in groups:
        own = by == int(group["group"])
        its = None if weights is None else weights[own]
        alone = lw.score(actual[own], predicted[own], weights=its, delta=1).to_dict()["metrics"]
        del alone["median_error"]
        assert group["rows"] == own.sum()
        assert_same(group["metrics"], alone, 1e-7)


def test_a_comparison_is_the_same_with_kernels(by_kernels, assert_same):
    models = {"near": PREDICTED, "far": PREDICTED + WEIGHTS}
    expected = lw.compare(ACTUAL, models).to_dict()
    by_kernels()
    assert_same(lw.compare(ACTUAL, models).to_dict(), expected)


@pytest.mark.filterwarnings("error")
def test_plain_batches_keep_their_order_among_others_and_refuse_infinity():
    errors, other = lw.Accumulator(), lw.Accumulator().update(A[400:], P[400:])
    for at in range(0, 400, 50):
        rows = slice(at, at + 50)
        errors.update(A[rows], P[rows].tolist() if at == 200 else P[rows])
    with pytest.raises(lw.LeastwiseError, match="finite"):
        errors.update(np.array([np.inf, 1e200]), np.array([0, 1e200]))
    worst = [
        [row.row for row in x.worst_rows] for x in (errors.merge(other).result(), lw.score(A, P))
    ]
    assert worst[0] == worst[1]
