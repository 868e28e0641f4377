import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold

import leastwise as lw

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "simulate_inference.py"


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [
        ("coefficients, 50 rows", 0.94, 0.96),
        ("unequal variance, HC3, 100 rows", 0.93, 1),
        ("predictions, classical, 50 rows", 0.94, 0.96),
        ("predictions, conformal, 200 rows", 0.94, 0.96),
        ("cross-validated error, 200 rows", 0.9, 1),
    ],
)
def test_intervals_cover_to_within_sampling_error(name, least, most):
    share, error = runpy.run_path(str(SCRIPT))["coverage"](name, 100)
    assert least - 2 * error <= share <= most + 2 * error


@pytest.mark.parametrize("model", [lw.Linear(), lw.Ridge()])
@pytest.mark.parametrize(
    "split",
    [
        {},
        {"folds": "loo"},
        {"group": np.arange(24) // 2},
        {"time": np.arange(24), "folds": 2},
        {"folds": np.arange(24) % 3},
        {"folds": KFold(3)},
    ],
)
def test_a_rows_target_has_no_effect_on_its_own_prediction(split, model):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(24, 3)), columns=[*"aby"])
    frame.loc[[2, 9, 23], "a"] = np.nan
    before = lw.out_of_fold(frame, "y", model=model, missing="impute", **split)
    frame.loc[23, "y"] += 100
    after = lw.out_of_fold(frame, "y", model=model, missing="impute", **split)
    assert after["row"][-1] == 23
    assert after["predicted"][-1] == pytest.approx(before["predicted"][-1], abs=1e-9)


def test_errors_are_weighted():
    rows = {"x": [1, 0, 1, 0], "y": [0, 10, 0, 10], "w": [9, 1, 9, 1]}
    errors = lw.cross_validate(rows, "y ~ 0 + x", weights="w", folds=2)
    assert (errors.train["mse"].value, errors.cv["mse"].value) == pytest.approx((10, 10))
