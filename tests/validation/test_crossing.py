from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection
from sklearn.linear_model import LinearRegression

import leastwise as lw
from leastwise.models.validating import study
from leastwise.summaries import subsets
from leastwise.validation.protocol import Learner


@dataclass(frozen=True)
class Refitted(lw.Linear):
    """Least squares with every shortcut taken away."""

    train_each = Learner.train_each
    leave_one_out = Learner.leave_one_out


def table(rows, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 3)) + 50, columns=["a", "b", "c"])
    frame["kind"] = ["alone", "zero", *random.choice(["p", "q", "r"], rows - 2)]
    frame["w"] = random.uniform(0.5, 2, rows)
    frame.loc[7, "b"] = np.nan
    return frame.assign(y=np.exp(frame.a - 50) + (frame.kind == "p") + random.uniform(size=rows))


def cells(data, target, folds=5, **options):
    s = study(data, target, None, folds, options)
    return np.concatenate([s.plan.rounds[0].cell_of(batch) for batch in s.data.batches()])


@pytest.mark.parametrize("rows", [60, 300_000])
def test_validation_equals_scikit_learn_on_the_same_folds(rows):
    random = np.random.default_rng(1)
    x = random.normal(size=(rows, 4))
    y = x[:, 0] + random.normal(size=rows)
    folds = cells(x, y)
    assert np.ptp(np.bincount(folds)) <= 1
    assert abs(np.mean(folds[1:] == folds[:-1]) - 0.2) < 1 / np.sqrt(rows)
    split = model_selection.PredefinedSplit(folds)
    errors = y - model_selection.cross_val_predict(LinearRegression(), x, y, cv=split)
    for given in (5, folds, split):
        found = lw.cross_validate(x, y, folds=given).cv
        assert found["mse"].value == pytest.approx(np.mean(errors**2), rel=1e-10)
        assert found["mae"].value == pytest.approx(np.mean(np.abs(errors)), rel=1e-10)


@pytest.mark.parametrize("folds", [4, "loo"])
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    "formula", ["y ~ a + b + kind", "y ~ poly(a, 3) + b:c", "log(y) ~ a + kind", "y ~ 0 + kind + a"]
)
def test_summaries_equal_refits(formula, weights, folds):
    fast, slow = (
        lw.cross_validate(table(45), formula, model=model, folds=folds, weights=weights)
        for model in (lw.Linear(), Refitted())
    )
    assert fast.cv["mse"].value == pytest.approx(slow.cv["mse"].value, rel=1e-7)
    assert fast.train["mse"].value == pytest.approx(slow.train["mse"].value, rel=1e-7)
    assert ("kind" in formula) == any("2 validation rows had a level" in n for n in fast.notes)


@pytest.mark.parametrize("budget", [subsets.BUDGET, 3000])
@pytest.mark.parametrize("formula", ["y ~ a + b + kind", "y ~ poly(a, 2)", "sqrt(y) ~ a"])
def test_a_learning_curve_equals_refits(formula, budget, monkeypatch):
    monkeypatch.setattr(subsets, "BUDGET", budget)
    fast, slow = (
        lw.learning_curve(table(200), formula, model=model, sizes=4, weights="w")
        for model in (lw.Linear(), Refitted())
    )
    for a, b in zip(fast.points, slow.points, strict=True):
        assert (a.train.value, a.cv.value) == pytest.approx((b.train.value, b.cv.value), rel=1e-7)
    whole = lw.cross_validate(table(200), formula, weights="w")
    assert fast.points[-1].cv.value == pytest.approx(whole.cv["mse"].value)


def test_leave_one_out_pools_r2():
    errors = lw.cross_validate(range(1, 7), [2, 3, 7, 8, 9, 13], folds=6)
    assert errors.cv["r2"].value == pytest.approx(0.897, abs=5e-4)
    assert errors.baseline["mse"].value == pytest.approx(82 / 6 * (6 / 5) ** 2)


def test_an_exact_fit_has_no_negative_error():
    x = np.random.default_rng(2).integers(0, 900, (5000, 3))
    errors, curve = (f(x, x[:, 0] + x[:, 1]) for f in (lw.cross_validate, lw.learning_curve))
    found = [
        errors.cv["mse"],
        errors.train["mse"],
        *(e for p in curve.points for e in (p.train, p.cv)),
    ]
    assert all(0 <= estimate.value < 1e-20 for estimate in found)


def test_the_training_rows_as_a_test_give_the_training_error():
    frame = table(80)
    errors = lw.cross_validate(frame, "y", test=frame)
    assert errors.test == errors.train
    x, y = frame[["a", "c"]].to_numpy(), frame.y.to_numpy()
    errors = lw.cross_validate(x, y, test=(x, y))
    assert errors.test == errors.train


def test_a_test_share_is_locked_away():
    errors = lw.cross_validate(table(101), "y", test=0.2)
    assert (errors.rows, errors.test_rows) == (80, 20)


def test_groups_stay_whole_and_time_runs_forward():
    frame = table(200).dropna().assign(g=lambda f: np.arange(len(f)) ** 2 // 1500)
    folds = pd.Series(cells(frame, "y", group="g"))
    assert folds.groupby(frame.g.to_numpy()).nunique().max() == 1
    assert np.ptp(np.bincount(folds)) < 10
    ordered = frame[["a", "y"]].iloc[:198]
    ours = lw.cross_validate(ordered, "y", time=np.arange(198))
    theirs = lw.cross_validate(ordered, "y", folds=model_selection.TimeSeriesSplit(5))
    assert ours.cv["mse"].value == pytest.approx(theirs.cv["mse"].value)


def test_overlapping_splits_are_each_scored():
    frame = table(60)[["a", "y"]]
    splitter = model_selection.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0)
    scores = model_selection.cross_val_score(
        LinearRegression(), frame[["a"]], frame.y, cv=splitter, scoring="neg_mean_squared_error"
    )
    assert lw.cross_validate(frame, "y", folds=splitter).cv["mse"].value == pytest.approx(
        -scores.mean()
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 99}, "99 folds but only 29 rows"),
        ({"folds": 1}, "at least 2"),
        ({"group": np.arange(30) % 3}, "only 3 groups"),
        ({"test": {"a": [1.0], "y": [2.0]}}, "lack 'b'"),
        ({"test": 1.5}, "between 0 and 1"),
        ({"time": "kind"}, "no order in time"),
        ({"sede": 1}, "no option 'sede'"),
    ],
)
def test_bad_splits_get_a_message(options, message):
    with pytest.raises(lw.LeastwiseError, match=message):
        lw.cross_validate(table(30), "y", **options)
