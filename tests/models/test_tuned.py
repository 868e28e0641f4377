from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model, model_selection, pipeline, preprocessing

import leastwise as lw
from leastwise.models.validating import study
from leastwise.summaries import subsets
from leastwise.validation.held_out import hold_out

TUNED = [lw.Ridge(), lw.Lasso(), lw.Stepwise()]
GIVEN = [lw.Ridge(0.1), lw.ElasticNet(0.1), lw.Stepwise(2)]


@pytest.fixture(autouse=True)
def compiled(monkeypatch):
    monkeypatch.setattr("leastwise.solvers.lasso.worth_compiling", lambda seconds: True)


def table(rows=48, columns=4, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, columns)) + 20).add_prefix("x")
    return frame.assign(
        y=2 * frame.x0 - frame.x1 + random.normal(size=rows),
        w=random.uniform(0.5, 2, rows),
        site=random.integers(9, size=rows),
        day=random.permutation(rows),
    )


def out_of_fold(frame, model, folds, **options):
    """Each row's out-of-fold prediction, and whether it has one."""
    s = study(frame, "y", model, folds, options)
    predict = hold_out(s.model, s.data, s.plan).rounds[0]
    found = [predict(batch) for batch in s.data.batches()]
    held = [np.ones(len(f.values[0]), bool) if f.held is None else f.held for f in found]
    return np.concatenate([f.values[0] for f in found]), np.concatenate(held)


def awkward(kind):
    frame = table(columns=120 if kind == "wide" else 4)
    if kind == "rare level":
        frame["kind"] = ["alone", *np.resize(["p", "q", "r"], 47)]
    elif kind == "outlier":
        frame.loc[5, "x1"], frame["flag"] = 1e11, np.arange(48) == 7
    elif kind == "gaps":
        frame.loc[::5, "x1"] = np.nan
    return frame


@pytest.mark.parametrize("model", [*TUNED, *GIVEN, lw.Ridge(degree=2)], ids=str)
@pytest.mark.parametrize("kind", ["plain", "wide", "rare level", "outlier", "gaps"])
def test_validation_equals_fitting_each_fold_by_hand(model, kind):
    frame, folds = awkward(kind), np.arange(48) % 3
    use = [name for name in frame if name not in ("y", "w", "site", "day")]
    options = {"use": use[: 4 if model.degree > 1 else None], "weights": "w"}
    options |= {"missing": "impute"} if kind == "gaps" else {}
    found, _ = out_of_fold(frame, model, folds, **options)
    rows = next(study(frame, "y", model, 2, options).data.batches()).block
    for fold in range(3):
        expected = lw.fit(frame[folds != fold], "y", model=model, **options).predictor.predict(rows)
        np.testing.assert_allclose(found[folds == fold], expected[folds == fold], rtol=1e-7)


@pytest.mark.parametrize("model", [lw.Ridge(), lw.Lasso(0.05)], ids=str)
def test_many_parts_and_a_small_budget_change_nothing(model, monkeypatch):
    frame, folds = table(300_000, 3), np.arange(300_000) * 7 % 11 % 3
    frame["y"] = frame.y * 0.01 + np.random.default_rng(1).normal(size=len(frame))
    monkeypatch.setattr(subsets, "BUDGET", 3000)
    found, _ = out_of_fold(frame, model, folds)
    b = [c.estimate for c in lw.fit(frame[folds != 1], "y", model=model).coefficients]
    expected = b[0] + frame.drop(columns="y") @ b[1:]
    np.testing.assert_allclose(found[folds == 1], expected[folds == 1], rtol=1e-9)


SPLITS = {
    "shuffled": (4, {}),
    "each row": ("loo", {}),
    "groups": (3, {"group": "site"}),
    "time": (3, {"time": "day"}),
    "own": (np.arange(48) % 2, {}),
    "splitter": (model_selection.ShuffleSplit(1, test_size=0.3, random_state=0), {}),
}


@pytest.mark.parametrize("model", TUNED, ids=str)
@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("kind", ["plain", "gaps", "wide"])
def test_a_target_has_no_effect_on_its_own_prediction(model, split, kind):
    frame, (folds, options) = awkward(kind), SPLITS[split]
    frame = frame[:12] if split == "each row" else frame
    options = options | ({"missing": "impute"} if kind == "gaps" else {})
    before, held = out_of_fold(frame, model, folds, **options)
    row = np.flatnonzero(held)[0]
    frame = frame.assign(y=frame.y + 500 * (frame.index == row))
    after, _ = out_of_fold(frame, model, folds, **options)
    assert after[row] == pytest.approx(before[row], rel=1e-8)


@pytest.mark.parametrize("model", [lw.Lasso(), lw.Stepwise()], ids=str)
def test_selection_finds_no_gain_in_pure_noise(model):
    ratios = []
    for seed in range(3):
        noise = np.random.default_rng(seed).normal(size=(40, 1001))
        errors = lw.cross_validate(noise[:, 1:], noise[:, 0], model=model)
        assert errors.cv["mse"].high > errors.baseline["mse"].value
        ratios.append(errors.cv["mse"].value / errors.baseline["mse"].value)
    assert np.mean(ratios) > 0.98
    diagnosis = lw.diagnose(noise[:, 1:], noise[:, 0], model=model)
    assert (diagnosis.verdict, diagnosis.advice) == ("no_signal", ())


def test_inner_folds_keep_groups_together():
    # Copies of a row reward memorising it, unless they stay in one fold.
    noise = np.random.default_rng(0).normal(size=(30, 26)).repeat(6, axis=0)
    x, y, groups = noise[:, 1:], noise[:, 0], np.arange(180) // 6
    assert lw.fit(x, y, model=lw.Ridge()).penalty < 0.05
    assert lw.fit(x, y, model=lw.Ridge(), group=groups).penalty > 0.5
    assert "forward in time" in lw.fit(x, y, model=lw.Ridge(), time=groups).curve.folds


@pytest.mark.parametrize("model", TUNED, ids=str)
def test_the_fewest_rows_groups_and_times_still_validate(model):
    frame = table(12, 2).assign(site=np.arange(12) % 2, day=np.arange(12) // 4)
    for rows, options in (2, {}), (3, {}), (12, {"group": "site"}), (12, {"time": "day"}):
        errors = lw.cross_validate(frame[:rows], "y", model=model, folds=2, **options)
        assert np.isfinite(errors.cv["mse"].value)
    assert len(lw.learning_curve(frame, "y", model=model, sizes=3).points) == 3


@pytest.mark.parametrize("model", TUNED, ids=str)
def test_the_choice_follows_the_curve_and_the_rule(model):
    frame = table(80, 12)
    least, simplest = (lw.fit(frame, "y", model=replace(model, rule=r)) for r in ("min", "1se"))
    curve = lw.complexity_curve(frame, "y", model=model)
    errors = np.array([point.cv.value for point in curve.points])
    np.testing.assert_allclose([point.cv.value for point in least.curve.points], errors, rtol=1e-5)
    assert least.curve.best == curve.best == np.argmin(errors)
    within = errors <= least.curve.points[curve.best].cv.high
    assert simplest.curve.best == np.argmax(within) <= curve.best


def test_the_ridge_curve_equals_scikit_learn():
    frame, folds, penalties = table(90), np.arange(90) % 5, np.array([0.01, 3, 0.3])
    curve = lw.complexity_curve(frame, "y", model=lw.Ridge(), folds=folds, values=penalties)
    _, scores = model_selection.validation_curve(
        pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.Ridge()),
        frame.drop(columns="y"),
        frame.y,
        param_name="ridge__alpha",
        param_range=penalties * 72,
        cv=model_selection.PredefinedSplit(folds),
        scoring="neg_mean_squared_error",
    )
    assert [point.at for point in curve.points] == penalties.tolist()
    np.testing.assert_allclose([point.cv.value for point in curve.points], -scores.mean(axis=1))


@pytest.mark.parametrize(
    ("model", "against", "values"),
    [
        (lw.Ridge(), "penalty", [1, 0.01, 0]),
        (lw.Lasso(degree=2), "penalty", [0.01, 0.5]),
        (lw.Stepwise(), "terms", [2, 0, 1]),
        (lw.Linear(), "degree", [1, 3]),
        (lw.Ridge(), "degree", [1, 2]),
        (lw.ElasticNet(0.1), "l1_ratio", [0, 0.5]),
    ],
    ids=str,
)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weights": "w", "group": "site"},
        {"time": "day"},
        {"folds": "loo", "weights": "w"},
        {"folds": model_selection.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0)},
        {"target": ["y", "x3"]},
    ],
    ids=["plain", "groups", "time", "each row", "repeated", "two targets"],
)
def test_each_point_is_a_cross_validation(model, against, values, options):
    frame, options = table(30), {"target": "y", "use": ["x0", "x1"]} | options
    curve = lw.complexity_curve(frame, model=model, against=against, values=values, **options)
    for value, point in zip(values, curve.points, strict=True):
        errors = lw.cross_validate(frame, model=replace(model, **{against: value}), **options)
        assert point.train.value == pytest.approx(errors.train["mse"].value)
        assert vars(point.cv) == pytest.approx(vars(errors.cv["mse"]))


def test_a_curve_of_a_logarithm_is_in_the_targets_units():
    curve = lw.complexity_curve(table(), "log(y) ~ x0 + x1", model=lw.Ridge(), values=[0.1])
    errors = lw.cross_validate(table(), "log(y) ~ x0 + x1", model=lw.Ridge(0.1))
    assert curve.points[0].cv.value == pytest.approx(errors.cv["mse"].value)


def test_the_default_curve_finds_the_degree():
    random = np.random.default_rng(2)
    x = random.uniform(-2, 2, 60)
    curve = lw.complexity_curve(x, x**3 - 2 * x + 0.3 * random.normal(size=60))
    assert [point.at for point in curve.points] == list(range(1, 11))
    assert curve.points[curve.best].at in (3, 4)
    assert np.all(np.diff([point.train.value for point in curve.points]) < 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"against": "penalty"}, "no setting 'penalty' in the linear model"),
        ({"values": [1.5]}, "degree must be a whole number"),
        ({"values": []}, "values must be"),
        ({"values": "12"}, "values must be"),
        ({"model": "ridge", "values": [1, -1]}, "penalty must be"),
        ({"model": "ridge", "values": 0}, "count of values"),
        ({"model": "stepwise", "values": [99]}, "cannot be selected"),
        ({"model": "elastic-net", "against": "l1_ratio"}, "List the values"),
        ({"model": "ridge", "folds": 99}, "only 48 rows"),
    ],
)
def test_bad_curves_are_refused(options, message):
    with pytest.raises(lw.LeastwiseError, match=message):
        lw.complexity_curve(table(), "y", **options)


def test_a_curve_prints_fractional_settings():
    x = np.random.default_rng(0).normal(size=(50, 2))
    options = {"model": lw.ElasticNet(0.1), "against": "l1_ratio", "values": [0.25, 0.5, 1]}
    lines = repr(lw.complexity_curve(x, x.sum(axis=1), **options)).splitlines()
    assert [line.split()[0] for line in lines[3:6]] == ["0.250", "0.500", "1"]
