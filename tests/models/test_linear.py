import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm

import leastwise as lw

TABLES = [
    ("auto-mpg.csv", "mpg", ",", ["name"]),
    ("penguins.csv", "body_mass_g", ",", []),
    ("housing.csv", "median_house_value", ",", []),
    ("winequality-red.csv", "quality", ";", []),
]


def assert_matches(fit, expected):
    found = np.array([list(vars(c).values())[1:7] for c in fit.coefficients])
    columns = [
        expected.params,
        expected.bse,
        expected.tvalues,
        expected.pvalues,
        expected.conf_int(),
    ]
    columns = np.column_stack(columns)
    np.testing.assert_allclose(np.delete(found, 3, 1), np.delete(columns, 3, 1), rtol=1e-9)
    np.testing.assert_allclose(found[:, 3], columns[:, 3], atol=1e-9)
    ours = [fit.r2, fit.adjusted_r2, fit.f_statistic, fit.residual_sd**2, fit.aic, fit.bic]
    theirs = [expected.rsquared, expected.rsquared_adj, expected.fvalue, expected.scale]
    np.testing.assert_allclose(ours, [*theirs, expected.aic, expected.bic], rtol=1e-9)


@pytest.mark.parametrize(("name", "target", "separator", "labels"), TABLES)
def test_real_tables_match_statsmodels(name, target, separator, labels, reference):
    path = reference(f"tables/{name}")
    frame = pd.read_csv(path, sep=separator, na_values="?").drop(columns=labels).dropna()
    y = frame.pop(target)
    x = pd.concat([pd.get_dummies(frame[[c]], drop_first=True) for c in frame], axis=1)
    fit = lw.fit(path, target)
    assert fit.rows.used == len(y)
    assert_matches(fit, sm.OLS(y, sm.add_constant(x.astype(float))).fit())


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": random.normal(size=90), "b": random.integers(0, 9, 90)})
    frame["kind"] = random.choice(["red", "blue", "green"], 90)
    return frame.assign(y=frame.a + (frame.kind == "red") + random.normal(size=90))


@pytest.mark.parametrize("intercept", [True, False])
def test_weights_are_precisions_and_zero_does_not_count(frame, intercept):
    weights = np.arange(90) % 5 / 2
    fit = lw.fit(frame, "y", use=["a", "b"], weights=weights, model=lw.Linear(intercept=intercept))
    kept = frame[weights > 0]
    x = sm.add_constant(kept[["a", "b"]]) if intercept else kept[["a", "b"]]
    assert_matches(fit, sm.WLS(kept.y, x, weights[weights > 0]).fit())
    assert (fit.rows.used, fit.rows.weightless) == (72, 18)


def test_counts_equal_repeated_rows(frame):
    counts = np.arange(90) % 3
    counted, repeated = (
        lw.fit(frame, "y", counts=counts),
        lw.fit(frame.loc[frame.index.repeat(counts)], "y"),
    )
    assert counted.statistics == pytest.approx(repeated.statistics)
    assert counted.coefficients[1].std_error == pytest.approx(repeated.coefficients[1].std_error)


def test_every_kind_of_table_gives_the_same_fit(frame, tmp_path, run):
    frame.loc[3, "a"] = frame.loc[5, "kind"] = None
    frame.to_csv(path := tmp_path / "t.csv", index=False)
    expected = lw.fit(frame, "y")
    assert (expected.rows.used, expected.rows.missing) == (88, {"a": 1, "kind": 1})
    for table in (path, pl.from_pandas(frame), pa.table(frame)):
        assert lw.fit(table, "y").statistics == pytest.approx(expected.statistics, rel=1e-12)
    assert (
        json.loads(run("fit", path, "--target", "y", "--json").out) == lw.fit(path, "y").to_dict()
    )


def test_there_is_an_intercept_and_one_predictor_gives_r():
    fit = lw.fit([1, 2, 3, 4], [103, 102, 101, 100])
    assert [c.estimate for c in fit.coefficients] == pytest.approx([104, -1])
    assert fit.correlation == -1


def test_no_predictor_gives_the_mean(frame):
    (mean,) = lw.fit(frame, "y", use=[]).coefficients
    assert (mean.estimate, mean.std_error) == pytest.approx((frame.y.mean(), frame.y.sem()))


def test_powers_rise_after_the_columns(frame):
    terms = [c.term for c in lw.fit(frame, "y", model=lw.Linear(2)).coefficients]
    assert terms == ["intercept", "a", "b", "kind[green]", "kind[red]", "a^2", "a:b", "b^2"]


def test_columns_that_cannot_help_are_left_out_unless_named(frame):
    extra = frame.assign(
        name=[f"n{i}" for i in range(90)],
        day=pd.date_range("2020-01-01", periods=90),
        same=4.0,
        thin=np.where(np.arange(90) < 40, frame.b**2, np.nan),
    )
    fit = lw.fit(extra, "y")
    assert set(fit.columns.left_out) == {"name", "day", "same", "thin"}
    assert fit.statistics == lw.fit(frame, "y").statistics
    assert lw.fit(extra, "y", use=["a", "thin"]).notes[0].startswith("56% of the rows")


def test_without_an_intercept_a_column_of_ones_stays(frame):
    own = lw.fit(frame.assign(one=1), "y", drop="kind", model=lw.Linear(intercept=False))
    assert own.residual_sd == pytest.approx(lw.fit(frame, "y", drop="kind").residual_sd)


@pytest.mark.parametrize("late", ["level", "gaps", "varies", "nothing"])
def test_first_rows_that_are_not_typical_change_nothing(late):
    random = np.random.default_rng(1)
    frame = pd.DataFrame(random.normal(size=(40_000, 3)), columns=["a", "b", "y"])
    frame["kind"] = random.choice(["p", "q"], len(frame))
    if late == "level":
        frame.loc[39_000:, "kind"] = "a"
    elif late != "nothing":
        frame.loc[slice(9_000, None) if late == "gaps" else slice(9_000), "b"] = (
            np.nan if late == "gaps" else 0
        )
    forwards, backwards = lw.fit(frame, "y"), lw.fit(frame[::-1], "y")
    assert forwards.columns == backwards.columns
    assert forwards.statistics == pytest.approx(backwards.statistics, rel=1e-8)


def test_imputing_keeps_rows_and_adds_a_flag(frame):
    frame.loc[:9, "a"] = frame.loc[20:24, "kind"] = None
    fit = lw.fit(frame, "y", missing="impute")
    filled = frame.fillna({"a": frame.a.mean(), "kind": "(missing)"}).assign(flag=frame.a.isna())
    assert (fit.rows.used, fit.coefficients[-1].term) == (90, "missing(a)")
    expected = [c.estimate for c in lw.fit(filled, "y").coefficients]
    assert [c.estimate for c in fit.coefficients] == pytest.approx(expected)


def test_a_frames_own_column_does_not_predict_itself(frame):
    assert lw.fit(frame, frame.y).statistics == lw.fit(frame, "y").statistics


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (None, [], "t.csv"),
        ("x,yield\n1,2\n2,3\n3,5\n", ["--drop", "yeild"], "Did you mean 'yield'?"),
        ("x,yield\n1,2\n2,2\n3,2\n", [], "same value in all 3"),
        ("x,yield\n1,2\n", [], "one row"),
        ("x,z,yield\n1,5,2\n2,3,4\n", [], "too few rows"),
        ("x,yield\n1,2\ninf,3\n3,5\n4,4\n", [], "'x' is infinite in"),
        ("x,yield\n1,2\n2,3\n3,-inf\n4,4\n", [], "line 4"),
        ("x,w,yield\n1,1,2\n2,-1,3\n3,1,5\n", ["--weights", "w"], "'w' is negative"),
        ("x,yield\n1e200,2\n2e200,3\n4e200,5\n", [], "too large"),
        ("x,yield\n1,2\n2,3\n3,5\n", ["--degree", "0"], "degree must be"),
    ],
)
def test_bad_input_gets_a_message(text, flags, message, tmp_path, run):
    if text:
        (tmp_path / "t.csv").write_text(text)
    result = run("fit", tmp_path / "t.csv", "--target", "yield", *flags)
    assert result.status == 2
    assert message in result.err


def test_too_many_terms_are_refused_before_they_are_made():
    with pytest.raises(lw.LeastwiseError, match="limit is 100,000"):
        lw.fit(np.random.default_rng(0).normal(size=(50, 200)), np.arange(50), model=lw.Linear(9))


def test_the_f_test_of_a_huge_category_compares_the_two_fits():
    random = np.random.default_rng(7)
    table = {"k": random.integers(0, 300, 4000), "x": random.normal(size=4000)}
    table["y"] = table["x"] + np.sin(table["k"]) / 5 + random.normal(size=4000)
    full, small = (lw.fit(table, formula) for formula in ("y ~ C(k) + x", "y ~ x"))
    lost = small.residual_sd**2 * 3998 - full.residual_sd**2 * 3699
    assert full.f_tests[0].statistic == pytest.approx(lost / 299 / full.residual_sd**2, rel=1e-9)


def test_a_row_is_weightless_if_its_weight_or_its_count_is_zero():
    x, weights, counts = np.arange(12), np.arange(12) % 3, np.arange(12) % 4
    fit = lw.fit(x, x**2, weights=weights, counts=counts)
    assert (fit.rows.used, fit.rows.weightless, fit.notes) == (6, 6, ())
