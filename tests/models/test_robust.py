import json
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.stats.outliers_influence import variance_inflation_factor

import leastwise as lw
from leastwise.data import arrays
from leastwise.solvers import sandwich

FORMULA = "y ~ a + b + kind"
KINDS = {
    "hc1": ({}, "HC1", lambda frame: {}),
    "hc3": ({}, "HC3", lambda frame: {}),
    "clustered": ({"group": "firm"}, "cluster", lambda frame: {"groups": frame.firm}),
    "newey-west": ({"lags": 7}, "HAC", lambda frame: {"maxlags": 7}),
}


def table(rows=600, levels=3):
    random = np.random.default_rng(1)
    a, b, w = random.normal(50, 2, rows), random.normal(size=rows), random.uniform(0.5, 3, rows)
    kind, firm = random.permutation(rows) % levels, random.integers(0, 90, rows)
    y = a + kind % 2 + random.normal(size=rows) * np.exp(b / 2) + np.sin(firm)
    names = [f"k{code:03}" for code in kind]
    return pd.DataFrame({"a": a, "b": b, "kind": names, "firm": firm, "w": w, "y": y})


@pytest.fixture(params=["whole", "in parts"])
def parts(request, monkeypatch):
    """Several parts, some shorter than the lags, and several passes over the clusters."""
    if request.param == "in parts":

        def spans(rows, columns):
            cuts = sorted({*range(0, rows, 200), 5, 205, rows})
            return list(map(slice, cuts, cuts[1:]))

        monkeypatch.setattr(arrays, "spans", spans)
        monkeypatch.setattr(sandwich, "_BUDGET", 300)


def errors(fit):
    return np.array([c.std_error for c in fit.coefficients])


def assert_matches(fit, expected):
    found = {c.term.replace("[", "[T.").replace("int", "Int"): c for c in fit.coefficients}
    ours = [[(c := found[name]).std_error, c.low, c.high] for name in expected.params.index]
    assert_allclose(ours, np.column_stack([expected.bse, expected.conf_int()]), rtol=1e-8)


@pytest.mark.parametrize(("weights", "levels"), [(None, 3), ("w", 3), ("w", 60)])
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_matches_statsmodels(kind, weights, levels, parts):
    frame, (ours, name, theirs) = table(levels=levels), KINDS[kind]
    fit = lw.fit(frame, FORMULA, errors=kind, weights=weights, **ours)
    model = smf.wls(FORMULA, frame, weights=frame.w if weights else 1)
    if kind == "hc3":
        # statsmodels' own weighted HC3 is that of the whitened rows.
        white = pd.DataFrame(model.wexog, columns=model.exog_names)
        model = sm.OLS(model.wendog, white)
    expected = model.fit(cov_type=name, cov_kwds=theirs(frame), use_t=True)
    assert_matches(fit, expected)
    slopes = np.eye(levels + 2)[1:]
    for found, rows in [(fit.f_statistic, slopes), (fit.f_tests[0].statistic, slopes[:-2])]:
        assert_allclose(found, expected.f_test(rows).fvalue, rtol=1e-8)
    assert_allclose(fit.f_test("kind").p_value, expected.f_test(slopes[:-2]).pvalue, rtol=1e-7)


def test_confidence_intervals_use_the_chosen_errors():
    frame = table()
    expected = smf.ols(FORMULA, frame).fit(cov_type="HC3", use_t=True).get_prediction(frame)
    _, *found = lw.fit(frame, FORMULA, errors="robust").predict_interval(frame, kind="confidence")
    assert_allclose(np.transpose(found), expected.conf_int(), rtol=1e-9)


@pytest.mark.parametrize("levels", [3, 60])
def test_newey_west_follows_time_and_sums_ties(levels, parts):
    frame = table(levels=levels).assign(t=range(600), day=np.arange(600) // 4)
    shuffled = frame.sample(frac=1, random_state=0)
    expected = errors(lw.fit(frame, FORMULA, lags=7))
    for rows in (frame, shuffled):
        assert_allclose(errors(lw.fit(rows, FORMULA, lags=7, time="t")), expected, rtol=1e-9)
    options = {"time": frame.day.to_numpy(), "maxlags": 3, "use_correction": False}
    pooled = smf.ols(FORMULA, frame).fit(cov_type="hac-groupsum", cov_kwds=options, use_t=True)
    pooled._results.df_resid_inference = 149
    assert_matches(lw.fit(shuffled, FORMULA, lags=3, time="day"), pooled)


@pytest.mark.parametrize("kind", ["hc1", "hc3", "clustered"])
def test_counts_equal_repeated_rows(kind):
    frame = table().assign(n=np.arange(600) % 4)
    options = {"errors": kind, "group": "firm", "weights": "w"}
    counted = lw.fit(frame, FORMULA, counts="n", **options)
    repeated = lw.fit(frame.loc[frame.index.repeat(frame.n)], FORMULA, **options)
    assert_allclose(errors(counted), errors(repeated), rtol=1e-9)
    used = np.repeat(counted.influence().cooks_distance, frame.n)
    assert_allclose(used, repeated.influence().cooks_distance, rtol=1e-8)


def exact_hc3(columns, y):
    x, y = (np.vectorize(Fraction, [object])(values) for values in (columns, y))
    size = x.shape[1]
    work = np.hstack([x.T @ x, np.eye(size, dtype=int).astype(object)])
    for at in range(size):
        work[at] /= work[at, at]
        others = np.arange(size) != at
        work[others] -= work[others, at, None] * work[at]
    pull = work[:, size:] @ x.T
    leverages = (x * pull.T).sum(axis=1)
    sizes = ((y - x @ (pull @ y)) / (1 - leverages)).astype(float)
    return np.linalg.norm(pull.astype(float) * sizes, axis=1), leverages.astype(float)


def test_ill_conditioned_columns_keep_their_digits():
    random = np.random.default_rng(0)
    x, y = random.integers(-9000, -3000, 40) / 1024, random.normal(size=40)
    fit = lw.fit(x, y, model=lw.Linear(degree=10), errors="hc3")
    powers = np.array([[Fraction(value) ** power for power in range(11)] for value in x])
    expected, leverages = exact_hc3(powers, y)
    assert_allclose(errors(fit), expected, rtol=1e-11)
    assert_allclose(fit.influence().leverage, leverages, rtol=1e-12)


@pytest.mark.parametrize("gap", [0, 1e-6])
def test_a_large_category_beside_a_near_copy(gap):
    frame = table(levels=60)
    frame["c"] = frame.a + gap * frame.w
    fit = lw.fit(frame, "y ~ b + kind + a + c", errors="hc3")
    frame["c"] -= frame.a
    apart = lw.fit(frame, "y ~ b + kind + a" + " + c" * bool(gap), errors="hc3")
    assert_allclose(errors(fit)[:-2], errors(apart)[:61], rtol=1e-9)
    assert_allclose(errors(fit)[-1], errors(apart)[-1] if gap else np.nan, rtol=1e-9)


def test_a_level_of_one_row_spoils_no_other_error():
    frame = table()
    frame.loc[0, "kind"] = "only"
    fit = lw.fit(frame, FORMULA, errors="hc3")
    assert_allclose(errors(fit)[:-1], errors(lw.fit(frame[1:], FORMULA, errors="hc3")), rtol=1e-9)
    assert errors(fit)[-1] > fit.residual_sd
    assert "1 row of leverage 1" in fit.notes[-1]
    assert np.isnan(fit.influence().cooks_distance[0])


def test_an_exact_fit_has_no_invented_test():
    fit = lw.fit(np.arange(9) / 7, np.arange(9) / 3, errors="hc3")
    assert not errors(fit).any()
    assert np.isnan([fit.f_statistic, *fit.influence().studentised]).all()


@pytest.mark.parametrize("levels", [3, 60])
def test_a_clusters_own_mean_has_no_invented_test(levels):
    fit = lw.fit(table(levels=levels), "y ~ kind", errors="clustered", group="kind")
    assert np.isnan([*(c.p_value for c in fit.coefficients), fit.f_statistic]).all()
    assert any("standard errors are undefined" in note for note in fit.notes)


def test_too_few_clusters_leave_f_undefined():
    fit = lw.fit(table(), FORMULA, errors="clustered", group=np.arange(600) % 4)
    assert np.isnan(fit.f_statistic)
    assert any("F test is undefined" in note for note in fit.notes)


@pytest.mark.parametrize("levels", [3, 60])
def test_influence_matches_statsmodels_row_for_row(levels, parts):
    frame = table(300, levels)
    frame.loc[[0, 1, 2, 3, 4, 77, 299], "a"] = np.nan
    found = np.transpose(lw.fit(frame, FORMULA, weights="w").influence())
    model = smf.wls(FORMULA, frame, weights=frame.w)
    theirs = sm.OLS(model.wendog, model.wexog).fit().get_influence()
    expected = [
        model.fit().resid,
        theirs.hat_matrix_diag,
        theirs.resid_studentized_internal,
        theirs.resid_studentized_external,
        theirs.cooks_distance[0],
    ]
    assert np.isnan(found[frame.a.isna()]).all()
    assert_allclose(found[frame.a.notna()], np.transpose(expected), rtol=1e-8)


def test_standardised_coefficients_and_variance_inflation():
    frame = table()[["a", "b", "w", "y"]].assign(w=lambda f: f.w + f.a)
    fit, z = lw.fit(frame, "y"), (frame - frame.mean()) / frame.std()
    assert_allclose(list(fit.standardised.values()), sm.OLS(z.y, z.iloc[:, :3]).fit().params)
    expected = [variance_inflation_factor(z.iloc[:, :3], at) for at in range(3)]
    assert_allclose(list(fit.variance_inflation.values()), expected)


def test_an_offset_inflates_no_variance():
    fit = lw.fit({"a": [101, 99, 101, 99], "b": [101, 101, 99, 99]}, [1, 2, 3, 5])
    assert fit.variance_inflation == pytest.approx({"a": 1, "b": 1})


@pytest.mark.parametrize(
    ("larger", "smaller"),
    [
        (FORMULA, "y ~ b"),
        (FORMULA, "y ~ 1"),
        (FORMULA, "y ~ 0 + a"),
        (FORMULA, "y ~ I(a + b) + kind"),
        ("y ~ a * kind", "y ~ a + kind"),
        ("y ~ C(firm) + a", "y ~ firm"),
        ("y ~ C(firm) + a", "y ~ C(firm)"),
    ],
)
def test_nested_models_match_an_analysis_of_variance(larger, smaller):
    frame = table()
    big, small = (smf.wls(text, frame, weights=frame.w).fit() for text in (larger, smaller))
    fit = lw.fit(frame, larger, weights="w")
    for given in (smaller, lw.fit(frame, smaller, weights="w")):
        test = fit.f_test(given)
        assert_allclose([test.statistic, test.p_value, test.added], big.compare_f_test(small))


def test_a_column_stands_for_all_of_its_terms():
    fit = lw.fit(table(), "y", use=["a", "b", "kind"], model=lw.Linear(degree=2))
    assert (fit.f_test("A").added, fit.f_test(["a^2", "kind"]).added) == (3, 3)
    assert fit.f_test("kind").statistic == pytest.approx(fit.f_tests[0].statistic)


def test_the_overall_test_does_not_depend_on_where_the_constant_lies():
    with_, without = (lw.fit(table(), FORMULA + end, errors="hc3") for end in ("", " + 0"))
    assert with_.f_statistic == pytest.approx(without.f_statistic)


@pytest.mark.parametrize("kind", ["classical", *KINDS])
def test_several_targets_equal_a_fit_for_each(kind, parts, tmp_path):
    frame, options = table(), {"use": ["a", "kind"], "errors": kind, "group": "firm"}
    both = lw.fit(frame, ["y", "b"], **options)
    each = [lw.fit(frame, name, **options) for name in "yb"]
    assert [c.term for c in both.coefficients[3:5]] == ["y: kind[k002]", "b: intercept"]
    assert_allclose(errors(both), np.concatenate([errors(fit) for fit in each]))
    assert both.targets["b"].statistics == pytest.approx(each[1].statistics)
    assert_allclose(both.influence().studentised[:, 1], each[1].influence().studentised)
    both.save(tmp_path / "model.json")
    loaded = lw.load(tmp_path / "model.json")
    assert (loaded.to_dict(), str(loaded)) == (both.to_dict(), str(both))
    intervals = np.stack([fit.predict_interval(frame) for fit in each], axis=-1)
    assert_allclose(loaded.predict_interval(frame), intervals)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--errors clustered", "Name it with --group"),
        ("--errors clustered --group one", "at least 2 clusters"),
        ("--errors robst", "Did you mean 'robust'"),
        ("--errors hc3 --lags 2", "only to --errors newey-west"),
        ("--lags 600", "more times than lags"),
        ("--lags -1", "whole number"),
        ("--lags 2 --counts one", "Repeat the rows"),
        ("--lags 2 --time kind", "no order in time"),
        ("--errors robust --model ridge", "only to least squares"),
        ("--influence rows.csv --model ridge", "only for least squares"),
        ("--influence t.csv", "is an input"),
        ("--influence m.csv --save m.csv", "the same file"),
        ("--f-test firm", "no term 'firm'"),
        ("--f-test y~a+w", "it alone uses w"),
        ("--f-test y~log(a)", "not combinations"),
        ("--f-test b~a", "another target"),
        ("--f-test y~b+a", "nothing to test"),
        ("--vif --model ridge", "only for least squares"),
        ("--by kind --save m.json", "leave out --by"),
        ("--target w --model trees", "takes one target"),
    ],
)
def test_bad_requests_get_a_message(flags, message, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table().assign(one=1).to_csv("t.csv", index=False)
    result = run("fit", "t.csv", "--target", "y", "--use", "a,b", *flags.split())
    assert result.status == 2
    assert message in result.err


def test_the_command_gives_what_python_does(run, tmp_path):
    frame, path, rows = table(), tmp_path / "t.csv", tmp_path / "rows.csv"
    frame.loc[3, "a"] = np.nan
    frame.to_csv(path, index=False)
    flags = ["--errors", "clustered", "--group", "firm", "--f-test", "a,b", "--f-test", "y ~ a"]
    printed = run("fit", path, "--formula", FORMULA, *flags, "--influence", rows, "--json").out
    found, fit = json.loads(printed), lw.fit(frame, FORMULA, errors="clustered", group="firm")
    assert_allclose([c["std_error"] for c in found["coefficients"]], errors(fit))
    assert [test["terms"] for test in found["f_tests"]] == ["kind", "a and b", "b and kind"]
    assert "variance inflation" in run("fit", path, "--formula", FORMULA, "--vif").out
    assert_allclose(pd.read_csv(rows), np.transpose([range(600), *fit.influence()]))
