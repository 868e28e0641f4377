"""Short, seeded runs of the simulations. The bounds allow for three of their standard errors."""

import runpy
from pathlib import Path

import pytest

shares = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "simulate_measure.py"))[
    "shares"
]


@pytest.mark.parametrize(
    "trial",
    [
        "normal errors, 30 rows",
        "30 groups of 10, with group",
        "500 rows in time, with time",
        "two classes, 100 rows",
    ],
)
def test_intervals_cover_the_truth(trial):
    assert all(0.895 <= share <= 0.995 for share in shares(trial, 400).values())


@pytest.mark.parametrize(
    "trial", ["2 equal models, normal errors, 30 rows", "5 equal models, Laplace errors, 100 rows"]
)
def test_equal_models_seldom_seem_to_differ(trial):
    assert shares(trial, 600)["any gap"] <= 0.06
