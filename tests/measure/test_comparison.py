import numpy as np
import pandas as pd
import pytest
from scipy import stats

import leastwise as lw

generator = np.random.default_rng(0)
ACTUAL = generator.normal(size=400)
NEAR, ALIKE, FAR = ACTUAL + generator.normal(size=(3, 400)) * [[1], [1], [2]]


def test_differences_are_paired_and_no_narrower_than_students():
    result = lw.compare(ACTUAL, {"far": FAR, "near": NEAR}, metric="mae")
    (gap,) = result.differences
    paired = stats.ttest_rel(abs(FAR - ACTUAL), abs(NEAR - ACTUAL)).confidence_interval()
    assert (gap.model, gap.minus, result.winner) == ("far", "near", "near")
    assert paired.low - 0.01 < gap.difference.low <= paired.low
    assert paired.high <= gap.difference.high < paired.high + 0.01
    assert result.models["far"]["rmse"] == lw.score(ACTUAL, FAR).metrics["rmse"]


def test_a_winner_must_beat_every_other():
    result = lw.compare(ACTUAL, pd.DataFrame({"near": NEAR, "alike": ALIKE, "far": FAR}))
    assert result.winner is None
    assert "really better than far, but not clearly better than" in result.sentence
    assert result.sentence in " ".join(str(result).split())


def test_equal_predictions_and_single_rows_have_no_winner():
    assert lw.compare(ACTUAL, {"a": NEAR, "b": NEAR}).winner is None
    assert lw.compare([1, 2, 3], {"a": [1.1, 2.1, 3.1], "b": [0.9, 1.9, 2.9]}).winner is None
    assert lw.compare([5], {"a": [5], "b": [9]}).winner is None


def test_repeated_rows_win_only_while_they_pass_for_independent():
    models = {"near": np.tile(NEAR, 500), "alike": np.tile(ALIKE, 500)}
    assert lw.compare(np.tile(ACTUAL, 500), models).winner
    assert not lw.compare(np.tile(ACTUAL, 500), models, group=np.tile(range(400), 500)).winner


def test_a_row_that_one_model_lacks_is_dropped_for_all():
    gappy = np.append(np.nan, FAR[1:])
    with pytest.raises(lw.LeastwiseError, match="the prediction 'far' is missing at row 0"):
        lw.compare(ACTUAL, {"near": NEAR, "far": gappy})
    result = lw.compare(ACTUAL, {"near": NEAR, "far": gappy}, missing="drop", by=ACTUAL > 0)
    assert result.models["near"]["mse"].value == pytest.approx(lw.mse(ACTUAL[1:], NEAR[1:]))
    assert [group.winner for group in result.groups.values()] == ["near", "near"]


def test_classes_are_compared_by_what_all_models_allow():
    actual, sure = ACTUAL > 0, stats.norm.cdf(NEAR)
    assert lw.compare(actual, {"a": sure, "b": sure / 2}).metric == "log_loss"
    assert lw.compare(actual, {"a": sure, "b": FAR > 0}).metric == "error_rate"
    assert lw.compare(actual, {"a": sure, "b": sure.round(1) * (FAR > 0)}).metric == "brier"


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ({"a": NEAR}, {}, "2 to 30 models"),
        ([NEAR, FAR], {}, "by name"),
        ({"a": NEAR, "b": FAR[1:]}, {}, "the prediction 'b' has 399"),
        ({"a": NEAR, "b": FAR}, {"metric": "maee"}, "Did you mean 'mae'"),
    ],
)
def test_bad_input(models, options, message):
    with pytest.raises(lw.LeastwiseError, match=message):
        lw.compare(ACTUAL, models, **options)
