import json
import shlex
import subprocess

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import leastwise as lw
from leastwise.diagnosis.commands import shell_word
from leastwise.diagnosis.search import Search
from leastwise.models.validating import study


def problem(rows, columns, pattern=lambda x: 0, seed=0, strength=2):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, columns))
    return x, strength * x.sum(axis=1) / columns**0.5 + pattern(x.T) + random.normal(size=rows)


@pytest.mark.parametrize(
    ("rows", "columns", "pattern", "verdict", "shares"),
    [
        (800, 4, lambda x: 0, "good", (1, 0, 0)),
        (800, 30, lambda x: x[7] ** 2 / 2**0.5, "underfit", (0.48, 0.48, 0.04)),
        (200, 80, lambda x: 0, "overfit", (0.6, 0, 0.4)),
        (400, 130, lambda x: x[1] * x[2], "both", (0.33, 0.33, 0.33)),
        (60_000, 3, lambda x: np.sin(3 * x[0]) * 2**0.5, "underfit", (0.5, 0.5, 0)),
    ],
)
def test_the_verdict_and_budget_of_a_known_problem(rows, columns, pattern, verdict, shares):
    found = lw.diagnose(*problem(rows, columns, pattern))
    assert found.verdict == verdict
    assert list(vars(found.budget).values()) == pytest.approx(shares, abs=0.1)
    assert sum(found.to_dict()["budget"].values()) == pytest.approx(1)
    assert bool(found.advice) == (verdict != "good") or verdict == "overfit"
    assert any("sample" in note for note in found.notes) == (rows > 25_000)


def test_noise_is_not_bias():
    x, y = problem(3000, 2, strength=4)
    found = lw.diagnose(x, 3 * y)
    assert found.budget.bias < 0.02
    assert found.budget.noise * found.errors.cv["mse"].value == pytest.approx(9, rel=0.07)


@pytest.mark.parametrize("model", [lw.Stepwise(), lw.Lasso()])
def test_pure_noise_has_no_signal_and_no_advice(model):
    found = lw.diagnose(*problem(40, 1000, strength=0), model=model)
    assert (found.verdict, found.advice) == ("no_signal", ())
    assert "none detectable in 40 rows" in found.summary


def test_an_exact_fit_has_no_budget():
    x, _ = problem(100, 3)
    found = lw.diagnose(x, x @ [1, 2, 3])
    assert (found.verdict, found.budget, found.advice) == ("exact", None, ())


def test_units_and_offsets_change_nothing():
    x, y = problem(300, 3, lambda x: np.abs(x[0]) * 2)
    plain, moved = lw.diagnose(x, y), lw.diagnose(x * [1e6, 1e-6, 1] + [0, 0, 1e6], y * 1e-9)
    assert vars(moved.budget) == pytest.approx(vars(plain.budget), abs=1e-4)
    assert [a.formula for a in moved.advice] == [a.formula for a in plain.advice]


def test_classes_with_a_missed_product():
    x, score = problem(1500, 4, lambda x: 3 * x[0] * x[1])
    found = lw.diagnose(x, np.where(score > 0, "yes", "no"))
    assert (found.verdict, found.metric) == ("underfit", "log_loss")
    assert any("x0 x x1" in advice.action for advice in found.advice)


@pytest.mark.parametrize(
    ("pattern", "winner", "passed_over"),
    [
        (lambda x: 4 * (np.floor(2 * x[0]) % 2) * (x[1] > 0) * (x[2] > 0), "boosted trees", True),
        (lambda x: 3 * np.cos(1.5 * x.sum(axis=0)), "a neural network", False),
    ],
    ids=["steps", "waves"],
)
def test_a_slow_model_is_followed_up_only_if_it_could_win(pattern, winner, passed_over):
    found = lw.diagnose(*problem(5000, 4, pattern, strength=0), folds=2)
    assert found.advice[0].action == winner
    assert found.advice[0].errors.rows == 5000
    assert any("network on one fold lost" in note for note in found.notes) == passed_over


def test_the_search_finds_a_map_that_no_plain_product_shows():
    x, y = problem(7000, 12, lambda x: 2 * np.cos(1.5 * x[4]) * np.cos(1.5 * x[9]))
    data = study(x, y, None, 5, {}).data
    terms = Search(lw.Linear(), lw.Linear()).train(data).design.terms
    assert [{factor.of for factor in term} for term in terms if term[1:]] == [{"x4", "x9"}]


def test_a_polynomial_of_too_high_a_degree_overfits():
    found = lw.diagnose(*problem(150, 4, strength=4), model=lw.Linear(degree=3))
    assert found.verdict == "overfit"
    assert found.advice[0].errors.cv["mse"].value < 1.3


@pytest.mark.parametrize("seed", range(10))
def test_auto_mpg_underfits_on_any_folds(seed, reference):
    found = lw.diagnose(reference("tables/auto-mpg.csv"), "mpg", seed=seed)
    assert found.verdict == "underfit"
    assert found.advice[0].errors.cv["rmse"].value < 0.88 * found.errors.cv["rmse"].value


def test_housing_underfits(reference):
    assert lw.diagnose(reference("tables/housing.csv"), "median_house_value").verdict == "underfit"


def test_the_exact_fit_of_hour_has_sound_errors(reference):
    found = lw.diagnose(reference("tables/hour.csv"), "cnt")
    assert found.verdict == "exact"
    assert all(0 <= errors["mse"].value < 1e-15 for errors in (found.errors.train, found.errors.cv))


@pytest.mark.parametrize("columns", [3, 20])
def test_each_printed_command_gives_the_advised_model(columns, run, tmp_path):
    x, y = problem(400, columns, lambda x: x[0] * x[1] + x[2] ** 2)
    names = ["it's $HOME", "-a `b`, c", "d;e", *(f"n{at}" for at in range(3, columns))]
    frame = pd.DataFrame(x, columns=names).assign(y=y + 20, w=np.arange(400) % 3 + 1, junk=y)
    frame.loc[5, "d;e"] = -999
    frame.to_csv(path := tmp_path / "my table.csv", index=False)
    flags = ["--target", "y", "--drop", "junk", "--weights", "w", "--na", "-999", "--json"]
    found = json.loads(run("diagnose", path, *flags).out)
    assert len(found["advice"]) >= 2
    for advice in found["advice"]:
        fit = json.loads(run(*shlex.split(advice["command"])[1:], "--json").out)
        assert fit["rows"]["used"] == 399
        if fit["target"] == "y":  # else its own R² is on the scale of the logarithm
            assert fit["r2"] == pytest.approx(advice["errors"]["train"]["r2"]["value"], abs=1e-6)


@pytest.mark.parametrize(
    ("spelt", "model"),
    [(int, "logistic"), (bool, "linear"), (lambda y: min(y, 1), "linear"), (bool, "logistic")],
)
def test_advice_takes_the_target_as_the_diagnosis_did(spelt, model, run, tmp_path):
    x = np.random.default_rng(0).uniform(-1, 1, (700, 3))
    y = [spelt(n) for n in ((x[:, 0] > 0.5) * 1 + (np.sin(9 * x[:, 1]) * x[:, 2] > 0)).tolist()]
    pd.DataFrame(x).add_prefix("x").assign(y=y).to_csv(path := tmp_path / "t.csv", index=False)
    found, metric = lw.diagnose(path, "y", model=model), "rmse" if model == "linear" else "log_loss"
    assert "trees" in [advice.model.name for advice in found.advice]
    for advice in found.advice:
        printed = json.loads(run(*shlex.split(advice.command)[1:], "--json").out)
        called = lw.fit(path, "y", model=advice.model, formula=advice.formula).to_dict()
        for fit in printed, called:
            assert ("log_loss" in fit) == (metric == "log_loss")
            if metric in fit:
                assert fit[metric] == pytest.approx(advice.errors.train[metric].value, 1e-4)


def test_advice_for_several_targets_fits_them_all(run, tmp_path):
    x, y = problem(300, 2, lambda x: np.sin(3 * x[0]) * 2)
    both = np.column_stack([y, 3 * y + x[:, 1]])
    pd.DataFrame(np.hstack([x, both]), columns=[*"abyz"]).to_csv(path := tmp_path / "t.csv")
    advice = lw.diagnose(path, ["y", "z"], use=["a", "b"]).advice[0]
    fit = json.loads(run(*shlex.split(advice.command)[1:], "--json").out)
    assert (fit["target"], bool(advice.formula)) == ("y, z", True)
    assert fit["r2"] == pytest.approx(advice.errors.train["r2"].value)
    advice = lw.diagnose(x, both).advice[0]
    assert lw.fit(x, both, formula=advice.formula).r2 == pytest.approx(fit["r2"])
    with pytest.raises(lw.LeastwiseError, match="left side is the first"):
        lw.fit(path, ["y", "z"], formula="exp(y) ~ a")


@pytest.mark.parametrize("model", [lw.Linear, lw.Network])
def test_a_quantile_is_not_underfitted_for_missing_the_mean(model):
    found = lw.diagnose(*problem(500, 1), model=model(loss="pinball", quantile=0.9))
    assert (found.verdict, found.budget, found.advice) == ("unclear", None, ())
    assert "0.9 quantile" in found.summary


def test_the_quantile_of_another_librarys_model_is_recognised():
    from lightgbm import LGBMRegressor
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
    from sklearn.linear_model import QuantileRegressor, Ridge
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import QuantileTransformer, StandardScaler

    from leastwise.models.foreign import Foreign

    line = QuantileRegressor(quantile=0.8, alpha=0.0)
    found = lw.diagnose(*problem(300, 1), model=make_pipeline(StandardScaler(), line))
    assert (found.verdict, found.budget, found.advice) == ("unclear", None, ())
    assert "0.8 quantile" in found.summary
    for estimator, quantile in [
        (GridSearchCV(TransformedTargetRegressor(line), {}), 0.8),
        (GradientBoostingRegressor(loss="quantile", alpha=0.1), 0.1),
        (HistGradientBoostingRegressor(loss="quantile", quantile=0.2), 0.2),
        (LGBMRegressor(objective="quantile", alpha=0.3), 0.3),
        (LGBMRegressor(objective="quantile"), 0.9),
        (QuantileRegressor(alpha=0.1), None),
        (GradientBoostingRegressor(loss="huber"), None),
        (HistGradientBoostingRegressor(quantile=0.2), None),
        (make_pipeline(QuantileTransformer(), Ridge(0.3)), None),
    ]:
        assert Foreign(estimator).outer_quantile() == quantile, estimator

    x, y = problem(300, 1)
    trees = LGBMRegressor(objective="quantile", n_estimators=20, verbose=-1)
    assert (trees.fit(x, y).predict(x) == trees.set_params(alpha=0.9).fit(x, y).predict(x)).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_class_that_the_columns_predict_is_not_called_no_signal(seed):
    random = np.random.default_rng(seed)
    x, noise = random.normal(size=(800, 3)), random.logistic(size=800)
    assert lw.diagnose(x, 1.3 * x[:, 0] + noise > 4.3).verdict in ("good", "unclear")
    assert lw.diagnose(x, noise > 3.7).verdict == "no_signal"


def test_each_python_call_gives_the_advised_model():
    x, y = problem(300, 3, lambda x: x[0] ** 2)
    for advice in lw.diagnose(x, y).advice:
        assert advice.command.startswith("lw.fit(data, y, ")
        fit = lw.fit(x, y, model=advice.model, formula=advice.formula)
        assert fit.r2 == pytest.approx(advice.errors.train["r2"].value)


@pytest.mark.parametrize("text", ["a b", "$(x) `y` 'z' \"w\"", "new\nline\x1b[2J\\", "é\u202e"])
def test_a_shell_reads_a_word_as_it_was(text):
    word = shell_word(text)
    assert word.isprintable()
    assert subprocess.check_output(["bash", "-c", f"printf %s {word}"]).decode() == text


def test_a_tree_that_learns_by_heart_overfits():
    x, y = problem(500, 3)
    assert lw.diagnose(x, y, model=DecisionTreeRegressor(random_state=0)).verdict == "overfit"
    found = lw.diagnose(x, y > 0, model=DecisionTreeClassifier(random_state=0))
    assert (found.verdict, found.metric) == ("overfit", "brier")
    assert lw.diagnose(x, y > 0, model=RidgeClassifier()).metric == "error_rate"


def test_no_fold_is_trained_twice_for_the_learning_curve():
    sizes = []

    class Counted(LinearRegression):
        def fit(self, x, y):
            sizes.append(len(y))
            return super().fit(x, y)

    x, y = problem(100, 2)
    last = lw.diagnose(x, y, model=Counted()).learning_curve.points[-1]
    assert (sizes.count(100), sizes.count(80)) == (1, 5)
    expected = lw.learning_curve(x, y).points[-1]
    assert (last.train.value, last.cv.value) == pytest.approx(
        (expected.train.value, expected.cv.value)
    )


def test_a_pipeline_gets_its_named_columns():
    x, y = problem(200, 2)
    frame = pd.DataFrame({"a": x[:, 0], "kind": np.where(x[:, 1] > 0, "p", "q"), "y": y})
    encoder = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    theirs = lw.cross_validate(frame, "y", model=make_pipeline(encoder, LinearRegression()))
    assert theirs.cv["mse"].value == pytest.approx(lw.cross_validate(frame, "y").cv["mse"].value)


def test_an_estimator_that_raises_is_reported_with_its_fold():
    class Picky(LinearRegression):
        def fit(self, x, y):
            if len(y) < 50:
                raise RuntimeError("too few")
            return super().fit(x, y)

    with pytest.raises(
        lw.LeastwiseError, match="Picky failed to train for fold 1: RuntimeError: too few"
    ):
        lw.diagnose(*problem(50, 2), model=Picky())


@pytest.mark.parametrize(
    "options",
    [
        {"folds": "loo"},
        {"repeats": 2},
        {"test": 0.2},
        {"group": np.arange(300) // 6},
        {"time": np.arange(300)},
        {"weights": np.arange(300) % 4},
        {"missing": "impute"},
        {"model": lw.Ridge()},
        {"model": lw.Linear(intercept=False)},
        {"formula": "y ~ x0 + poly(x1, 2)"},
        {"formula": "y ~ . - x1", "test": 0.2},
    ],
    ids=lambda options: next(iter(options)),
)
def test_a_plain_pattern_is_found_under_any_option(options):
    x, y = problem(300, 2, lambda x: 2 * x[0] ** 2)
    x[::50, 1] = np.nan
    found = lw.diagnose(x, y, **options)
    assert found.verdict == "underfit"
    assert json.dumps(found.to_dict(), allow_nan=False)
    assert "UNDERFIT" in str(found)


def test_the_command_can_fail_a_job_and_write_rows(run, tmp_path):
    x, y = problem(200, 1, lambda x: 2 * x[0] ** 2)
    pd.DataFrame({"x": x[:, 0], "y": y}).to_csv(path := tmp_path / "t.csv", index=False)
    flags = ["diagnose", path, "--target", "y", "--json", "--fail-on"]
    assert run(*flags, "overfit,both").status == 0
    assert "Did you mean 'underfit'" in run(*flags, "underfti").err
    result = run(*flags, "underfit", "--rows", tmp_path / "rows.csv")
    rows = pd.read_csv(tmp_path / "rows.csv")
    assert result.status == 1
    assert (rows.residual**2).mean() == pytest.approx(
        json.loads(result.out)["errors"]["cv"]["mse"]["value"]
    )
    np.testing.assert_allclose(rows.actual, y[rows.row])


def test_resampling_parts_noise_from_bias_only_given_the_truth():
    x, y = problem(1000, 50, lambda x: x[0] ** 2)
    truth = 2 * x.sum(axis=1) / 50**0.5 + x[:, 0] ** 2
    parts, joined = lw.bias_variance(x, y, truth=truth), lw.bias_variance(x, y)
    assert (parts.noise, parts.bias, parts.variance) == pytest.approx((1, 2, 3 * 51 / 848), rel=0.2)
    assert joined.bias == pytest.approx(parts.bias + parts.noise, rel=0.1)
    assert joined.to_dict()["noise"] is None
    assert "joined" in str(joined)


def test_classes_that_a_line_separates_are_not_underfitted():
    x, _ = problem(400, 3)
    found = lw.diagnose(x, x.sum(axis=1) > 0)
    assert (found.budget.bias, found.verdict in ("underfit", "both")) == (0, False)
    # In truth there is no noise, and all of the loss is variance.
    assert (found.budget_intervals["noise"].low, found.budget_intervals["variance"].high) == (0, 1)
    assert not found.more_rows
    assert "may be variance" in " ".join(str(found).split())


def test_a_handful_of_well_specified_rows_is_seldom_underfitted():
    verdicts = [lw.diagnose(*problem(12, 2, seed=seed)).verdict for seed in range(12)]
    assert verdicts.count("underfit") + verdicts.count("both") <= 1


@pytest.mark.parametrize("role", ["group", "time"])
def test_a_plain_gain_in_very_few_groups_is_not_called_no_signal(role):
    options = {role: np.arange(300) // 100, "folds": 2}
    assert lw.diagnose(*problem(300, 2, strength=1), **options).verdict in ("unclear", "good")
    assert lw.diagnose(*problem(300, 2, strength=0), **options).verdict == "no_signal"
