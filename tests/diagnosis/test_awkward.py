"""Tables that people really have, and that break tidy assumptions."""

import numpy as np
import pytest

import leastwise as lw

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

X, Z, NOISE = np.random.default_rng(0).normal(size=(3, 60))
Y = 2 * X + Z + NOISE


def test_a_class_with_one_row_does_not_make_a_fit_exact():
    found = lw.diagnose({"x": X, "z": Z, "y": ["odd", *np.where(Y[1:] > 0, "up", "down")]}, "y")
    assert found.verdict not in ("exact", "no_signal")
    assert found.metric == "brier"
    assert "100% below" not in str(found)


def test_a_column_whose_square_overflows_raises_no_warning():
    assert lw.diagnose({"x": X * 1e100, "z": Z, "y": Y}, "y").verdict == "good"


def test_the_column_that_costs_most_rows_is_named_first():
    table = {f"x{at}": np.where(np.arange(60) < 1 + at, np.nan, np.roll(X, at)) for at in range(6)}
    assert "(6 lack x5, 5 lack x4" in str(lw.fit(table | {"y": Y}, "y"))


def test_classes_are_fitted_with_no_numeric_predictor():
    table = {"g": ["a"] * 4 + ["b"] * 4, "y": ["n", "n", "n", "p", "n", "p", "p", "p"]}
    assert lw.fit(table, "y").coefficients[1].estimate == pytest.approx(np.log(9))
    assert lw.fit(table, "y", drop="g").coefficients[0].estimate == pytest.approx(0, abs=1e-9)
