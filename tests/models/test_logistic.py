import json
import subprocess
import sys
from importlib.resources import files

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.optimize import minimize
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

import leastwise as lw

PENGUINS = str(files("leastwise") / "examples" / "penguins.csv")


def problem(rows=400, columns=4, classes=2, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, columns))
    raw = x @ random.normal(size=(columns, classes)) / columns**0.5
    return x, (raw + random.gumbel(size=raw.shape)).argmax(axis=1)


def column(fit, name="estimate"):
    return np.array([getattr(c, name) for c in fit.coefficients])


def fitted(x, y, weights=None, counts=None, **settings):
    return lw.fit(x, y, model=lw.Logistic(**settings), weights=weights, counts=counts)


@pytest.mark.parametrize(("rows", "columns", "classes"), [(300, 4, 2), (400, 3, 3), (600, 3, 5)])
def test_agrees_with_statsmodels(rows, columns, classes):
    x, y = problem(rows, columns, classes)
    x = x * np.geomspace(1e-2, 1e3, columns) + np.arange(columns) * 30
    theirs = sm.MNLogit(y, sm.add_constant(x)).fit(disp=0, tol=1e-12)
    fit = fitted(x, y)
    assert column(fit) == pytest.approx(theirs.params.T.ravel(), rel=1e-8)
    assert column(fit, "std_error") == pytest.approx(theirs.bse.T.ravel(), rel=1e-7)
    assert column(fit, "p_value") == pytest.approx(theirs.pvalues.T.ravel(), abs=1e-7)
    assert column(fit, "odds_high") == pytest.approx(np.exp(column(fit, "high")))
    assert (fit.log_likelihood, fit.aic, fit.bic) == pytest.approx(
        (theirs.llf, theirs.aic, theirs.bic)
    )
    assert (fit.pseudo_r2, fit.lr_statistic) == pytest.approx((theirs.prsquared, theirs.llr))
    assert fit.predict_proba(x) == pytest.approx(theirs.predict(), abs=1e-9)


@pytest.mark.parametrize("classes", [2, 4])
def test_many_parts_kernels_and_a_reused_hessian_lose_no_precision(classes, monkeypatch):
    monkeypatch.setattr(
        "leastwise.data.arrays.spans", lambda *_: [slice(0, 2500), slice(2500, 6000)]
    )
    x, y = problem(6000, 30, classes)
    x[:, :3], counts = np.exp(x[:, :3]), 1 + np.arange(6000) % 2
    every = sm.add_constant(x.repeat(counts, axis=0))
    theirs = sm.MNLogit(y.repeat(counts), every).fit(disp=0, tol=1e-12)
    for large, order in ((10**9, "C"), (0, "C"), (0, "F")):
        monkeypatch.setattr("leastwise.summaries.tiles._LARGE", (large, large))
        fit = fitted(np.array(x, order=order), y, counts=counts)
        assert len(fit.origin.data.parts) == 2
        assert column(fit) == pytest.approx(theirs.params.T.ravel(), abs=1e-10)
        assert column(fit, "std_error") == pytest.approx(theirs.bse.T.ravel(), rel=1e-7)
        for name in ("log_loss", "error_rate", "brier"):
            scored = getattr(lw, name)(y, fit.predict_proba(x), weights=counts)
            assert fit.statistics[name] == pytest.approx(scored)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("swept", [False, True])
def test_folds_that_start_from_the_whole_fit_keep_no_trace_of_it(classes, swept, monkeypatch):
    monkeypatch.setattr("leastwise.summaries.tiles._LARGE", (0 if swept else 10**9,) * 2)
    x, y = problem(900, 10, classes)
    x, fold, weights = x.astype(np.float32), np.arange(900) % 3, 1.0 + np.arange(900) % 4
    # One column is constant without the first fold, and one is separated without the second.
    x[:, 0], x[:, 1] = (fold == 0) * x[:, 0], 0
    x[np.flatnonzero((y == 0) & (fold != 1))[:5], 1] = 1
    x[np.flatnonzero(fold == 1)[:12], 1] = 1
    found = lw.cross_validate(x, y, model="logistic", folds=fold, weights=weights)
    chances = np.empty((900, classes))
    for held in (fold == at for at in range(3)):
        chances[held] = fitted(x[~held], y[~held], weights[~held]).predict_proba(x[held])
    assert found.cv["log_loss"].value == pytest.approx(lw.log_loss(y, chances, weights=weights))


@pytest.mark.parametrize("classes", [2, 3])
def test_a_wide_ridge_needs_no_cross_products(classes):
    x, y = problem(300, 140, classes)
    x = x * np.geomspace(0.3, 3, 140) + 2
    theirs = LogisticRegression(C=1 / (2 * 300 * 0.02), solver="newton-cg", tol=1e-12).fit(x, y)
    fit = fitted(x, y, penalty=0.02, scale=False)
    assert fit.predict_proba(x) == pytest.approx(theirs.predict_proba(x), abs=1e-6)


def test_classes_that_the_first_rows_lack_are_counted():
    x, y = problem(20_000, 2, 3)
    order = np.argsort(y == 0, kind="stable")
    assert column(fitted(x[order], y[order])) == pytest.approx(column(fitted(x, y)))


def test_a_two_by_two_table_gives_its_odds_ratio():
    slope = lw.fit([0] * 4 + [1] * 4, [0, 0, 0, 1, 0, 1, 1, 1]).coefficients[1]
    assert (slope.odds_ratio, slope.std_error) == pytest.approx((9, (8 / 3) ** 0.5), rel=1e-8)


def test_no_intercept():
    x, y = problem()
    theirs = sm.Logit(y, x + 1).fit(disp=0)
    fit = fitted(x + 1, y, intercept=False)
    assert column(fit) == pytest.approx(theirs.params)
    assert column(fit, "std_error") == pytest.approx(theirs.bse)


def test_powers_of_a_year_are_as_good_as_centred_ones():
    x, y = problem(columns=1)
    far, near = fitted(x * 5 + 2000, y, degree=4), fitted(x * 5, y, degree=4)
    assert not far.findings
    assert far.log_likelihood == pytest.approx(near.log_likelihood, rel=1e-6)
    assert far.coefficients[-1].statistic == pytest.approx(near.coefficients[-1].statistic, 1e-3)


def test_a_redundant_column_is_named_and_unestimated():
    x, y = problem(columns=2)
    fit = fitted(np.column_stack([x[:, 0], 1.8 * x[:, 0] + 32, x[:, 1]]), y)
    assert np.delete(column(fit), 2) == pytest.approx(column(fitted(x, y)))
    assert np.isnan(fit.coefficients[2].estimate)
    assert any("Redundant" in note and "x1" in note for note in fit.notes)


@pytest.mark.parametrize("settings", [{}, {"firth": True}, {"penalty": 0.01, "l1_ratio": 0.5}])
def test_counts_repeat_rows_and_weights_have_no_units(settings):
    x, y = problem(80)
    counts = np.arange(80) % 4
    fit = fitted(x, y, counts=counts, **settings)
    repeated = fitted(x.repeat(counts, axis=0), y.repeat(counts), **settings)
    small, large = (fitted(x, y, weights=counts * unit, **settings) for unit in (1e-3, 1e5))
    for name in ("estimate", "std_error"):
        assert column(fit, name) == pytest.approx(column(repeated, name), nan_ok=True)
        assert column(small, name) == pytest.approx(column(large, name), nan_ok=True)


@pytest.mark.parametrize("classes", [2, 4])
def test_a_large_category_agrees_with_its_indicators(classes):
    x, y = problem(4000, 2, classes)
    codes = np.arange(4000) % 52
    table = {"a": x[:, 0], "g": [f"g{code:02}" for code in codes], "b": x[:, 1]}
    dense = np.column_stack([x[:, 0], np.eye(52)[codes][:, 1:], x[:, 1]])
    for name in ("estimate", "std_error"):
        assert column(fitted(table, y), name) == pytest.approx(column(fitted(dense, y), name))


def test_separation_is_named_and_the_rest_is_estimated():
    fit = lw.fit({"x": [0, 0, 0, 1, 1, 1], "y": [0, 1, 0, 1, 1, 1]}, "y")
    (finding,) = fit.findings
    assert (finding.check, finding.columns) == ("separation", ("x",))
    assert all(word in finding.message for word in ("no finite estimate", "Firth", "penalty"))
    intercept, slope = fit.coefficients
    assert (intercept.estimate, intercept.std_error) == pytest.approx((-np.log(2), 1.5**0.5))
    assert np.isnan([slope.estimate, slope.p_value]).all()
    json.dumps(fit.to_dict(), allow_nan=False)


@pytest.mark.parametrize("rows", [60, 40_000])
def test_separation_by_a_rare_level_or_by_a_combination(rows):
    x, y = problem(rows, 30 if rows > 100 else 3)
    rare = np.zeros(rows)
    rare[np.flatnonzero(y)[:2]] = 1
    fit = fitted(np.column_stack([rare, x]), y)
    assert fit.findings[0].columns == ("x0",)
    assert column(fit)[2:] == pytest.approx(column(fitted(x[rare == 0], y[rare == 0]))[1:], 1e-5)
    assert fitted(x[:, :2], x[:, 0] > x[:, 1]).findings[0].columns == ("x0", "x1")


def test_separation_of_one_class_among_several_names_it():
    x, y = problem(600, 2, 3)
    y[x[:, 0] > 2] = 3
    fit = fitted(x, y)
    assert "x0 and x1 under 3." in fit.findings[0].message
    assert {c.outcome for c in fit.coefficients if np.isnan(c.estimate)} == {"3"}


def test_a_fit_says_that_it_ignores_groups_and_counts_dates_in_seconds():
    x, y = problem(60, 1)
    table = {"day": np.arange(60).astype("datetime64[D]"), "shop": np.arange(60) % 9, "y": y}
    notes = " ".join(lw.fit(table | {"x": x}, "y", use=["day", "x"], group="shop").notes)
    assert "independent, whatever their shop" in notes
    assert "day is a date, and counts as seconds" in notes


def test_separation_agrees_with_linear_programming():
    from scipy.optimize import linprog

    verdicts = []
    for seed in range(60):
        x, y = problem(10 + seed // 2, 4, seed=seed)
        x = np.round(x) if seed % 2 else x * 100 + 1000
        signed = sm.add_constant(x - x.mean(axis=0)) * (2 * y - 1)[:, None]
        best = linprog(-signed.sum(axis=0), -signed, np.zeros(len(y)), bounds=(-1, 1))
        verdicts.append(-best.fun > 1e-6)
        assert bool(fitted(x, y).findings) == verdicts[-1], seed
    assert 5 < sum(verdicts) < 55


def test_an_outlier_or_a_rare_class_is_not_separation():
    x, y = problem(20_000, 2)
    x[0, 0] = 1e6
    assert not fitted(x, y).findings
    y = np.arange(20_000) % 2000 == 1
    x[:, 1] = np.arange(20_000) < 3
    assert fitted(x[:, 1], y).coefficients[1].odds_ratio == pytest.approx(0.5 / (9 / 19_988))


def test_firth_adds_a_half_to_each_cell_of_a_table():
    fit = fitted([0, 0, 0, 1, 1, 1], [0, 1, 0, 1, 1, 1], firth=True)
    assert fit.coefficients[1].odds_ratio == pytest.approx((3.5 / 0.5) / (1.5 / 2.5))
    assert not fit.findings


def test_firth_maximises_the_penalised_likelihood():
    x, _ = problem(30, 3)
    y, z = x[:, 0] > x[:, 1], sm.add_constant(x)

    def objective(b):
        p = expit(z @ b)
        penalty = np.linalg.slogdet(z.T * p * (1 - p) @ z)[1] / 2
        return -np.log(np.where(y, p, 1 - p)).sum() - penalty

    best = minimize(objective, np.zeros(4), jac="3-point", tol=1e-9)
    assert column(fitted(x, y, firth=True)) == pytest.approx(best.x, abs=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_penalties_agree_with_scikit_learn(classes, l1_ratio):
    x, y = problem(150, 8, classes)
    x, penalty = (x - x.mean(axis=0)) / x.std(axis=0), 0.04
    strength = penalty * (2 - l1_ratio)
    theirs = LogisticRegression(
        C=1 / (150 * strength), l1_ratio=penalty * l1_ratio / strength, solver="saga", tol=1e-10
    )  # fmt: skip
    # Before version 1.8, `l1_ratio` counted only under this penalty.
    asked = {"penalty": "elasticnet"} if theirs.get_params().get("penalty") == "l2" else {}
    theirs.set_params(max_iter=10_000, **asked).fit(x, y)
    fit = fitted(x * 7 + 100, y, penalty=penalty, l1_ratio=l1_ratio)
    slopes = column(fit).reshape(-1, 9)[:, 1:] * 7
    assert slopes == pytest.approx(theirs.coef_, abs=1e-6)
    assert ((slopes == 0) == (theirs.coef_ == 0)).all()
    assert fit.predict_proba(x * 7 + 100) == pytest.approx(theirs.predict_proba(x), abs=1e-6)
    if classes > 2:
        raw = sm.add_constant(x * 7 + 100) @ column(fit).reshape(-1, 9).T
        assert softmax(raw, axis=1) == pytest.approx(theirs.predict_proba(x), abs=1e-6)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_chosen_penalty_tames_more_columns_than_rows(l1_ratio):
    x, _ = problem(60, 100)
    model = lw.Logistic(penalty="cv", l1_ratio=l1_ratio)
    noise = lw.cross_validate(x, np.arange(60) % 2, model=model, folds=3)
    assert noise.cv["log_loss"].value < 0.8
    signal = lw.fit(x, x[:, 0] > 0, model=model)
    assert np.abs(column(signal)[1:]).argmax() == 0
    assert signal.penalty == min(signal.curve.points, key=lambda p: p.cv.value).at


@pytest.mark.parametrize("settings", [{}, {"penalty": None}, {"penalty": 0.1, "l1_ratio": 1}])
@pytest.mark.parametrize("labels", ["a" * 9 + "b", "aaaabbbbbc", "abbbbccccc"])
def test_folds_that_are_separated_or_lack_a_class_have_a_finite_loss(settings, labels):
    errors = lw.cross_validate(range(10), list(labels), model=lw.Logistic(**settings))
    assert 0 < errors.cv["log_loss"].value < 3


def test_folds_forward_in_time_choose_a_penalty():
    x, y = problem(200)
    fit = lw.fit(x, y, model=lw.Logistic(penalty="cv"), time=np.arange(200))
    assert 0 < fit.penalty < 1


@pytest.mark.parametrize(
    ("y", "settings", "message"),
    [
        ([1] * 12, {}, "same value"),
        (range(12), {}, "too many to be classes"),
        ([0, 1, 2] * 4, {"firth": True}, "two classes"),
        ([0, 1] * 6, {"firth": True, "penalty": 1}, "penalty of its own"),
        ([0, 1] * 6, {"penalty": -1}, "zero or a positive number"),
        ([0, 1] * 6, {"l1_ratio": 2}, "up to 1"),
        ([0, 1] * 6, {"l1_ratio": 1}, "needs a penalty"),
    ],
)
def test_bad_input_is_explained(y, settings, message):
    with pytest.raises(lw.LeastwiseError, match=message):
        fitted(range(12), y, **settings)


@pytest.mark.parametrize("unit", [1e-170, 1e170])
def test_a_column_that_cannot_be_squared_is_refused(unit):
    with pytest.raises(lw.LeastwiseError, match="Change their units"):
        fitted(np.arange(12) * unit, [0, 1] * 6, penalty=0.1)


def test_the_command_shows_odds_ratios(run):
    out = run("fit", PENGUINS, "--target", "sex", "--firth").out
    assert "odds ratio" in out
    assert "male rather than female" in " ".join(out.split())
    assert "Separation" in run("fit", PENGUINS, "--target", "species").out


def test_a_small_fit_does_not_load_numba():
    code = (
        f"import sys, leastwise as lw; lw.cross_validate({PENGUINS!r}, 'species');"
        f"lw.fit({PENGUINS!r}, 'sex', model=lw.Logistic(penalty='cv', l1_ratio=1));"
        "assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
