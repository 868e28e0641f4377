"""Each check finds its own fault, and no other check mistakes it for one of its own."""

import csv
import re

import numpy as np
import pytest

import leastwise as lw
from leastwise.diagnosis.challenging import Challenge
from leastwise.diagnosis.checks import CHECKS

ROWS = 600


@pytest.fixture
def quick(monkeypatch):
    """Diagnose without challengers, which take nearly all of the time."""
    monkeypatch.setattr(Challenge, "run", lambda *_, **__: None)


def sound(rows=ROWS, seed=0):
    a, b, c, noise, spare = np.random.default_rng(seed).normal(size=(5, rows))
    return {"a": a, "b": b, "c": c, "y": a + b + noise}, noise, spare


def findings(data, target="y", **options):
    return {f.check: f for f in lw.diagnose(data, target, **options).findings}


def wandering(noise):
    return np.convolve(noise, 0.7 ** np.arange(30))[: len(noise)]


def faults():
    data, noise, spare = sound()
    a, b, y = data["a"], data["b"], data["y"]
    first = np.arange(ROWS) == 0
    changes = {
        "leak": ({"later": y + spare / 50}, ("later",)),
        "sentinel": ({"c": np.where(spare > 1.5, -999, data["c"])}, ("c",)),
        "autocorrelation": ({"y": a + wandering(noise)}, ()),
        "duplicates": ({n: np.append(x, x[100:160]) for n, x in data.items()}, ()),
        "identifier": ({"order": np.argsort(spare) + 7000}, ("order",)),
        "missing": ({"b": np.where(spare > 1, np.nan, b)}, ("b",)),
        "capped_target": ({"y": np.minimum(y, 2.9)}, ("y",)),
        "imbalance": ({"y": y > 3}, ("y",)),
        "calibration": ({"y": (a > 0) & (spare > 0)}, ("y",)),
        "nonlinearity": ({"y": y + 0.4 * b * b}, ("b",)),
        "influence": ({"a": np.where(first, 8, a), "y": np.where(first, 2.5, y)}, ()),
        "unequal_variance": ({"y": a + noise * np.exp(data["c"] / 2)}, ("c",)),
        "heavy_tails": ({"y": a + noise * np.where(spare > 1.7, 6, 1)}, ()),
        "collinearity": ({"twin": a + spare / 20}, ("a", "twin")),
    }
    return {name: (data | changed, columns) for name, (changed, columns) in changes.items()}


@pytest.mark.parametrize("check", CHECKS)
def test_each_fault_gets_its_own_finding_and_no_other(check, quick):
    data, columns = faults()[check]
    found = findings(data)
    assert {name: finding.columns for name, finding in found.items()} == {check: columns}
    assert found[check].serious == (check in ("leak", "sentinel", "autocorrelation", "duplicates"))


@pytest.mark.parametrize(
    "check", ["leak", "nonlinearity", "influence", "unequal_variance", "collinearity"]
)
def test_units_and_offsets_change_no_finding(check, quick):
    data = faults()[check][0]
    assert findings({name: 1e5 + x / 37 for name, x in data.items()}) == findings(data)


@pytest.mark.parametrize("classes", [False, True])
def test_sound_problems_seldom_get_a_finding(classes, quick):
    alarms = 0
    for seed in range(30):
        data = sound(80 + 10 * seed, seed)[0]
        alarms += bool(findings(data | {"y": data["y"] > 0} if classes else data))
    assert alarms <= 2


def test_tails_that_do_no_harm_are_no_finding(quick):
    data = sound(3_000)[0]
    assert not findings(data | {"y": data["a"] + np.random.default_rng(1).laplace(size=3_000)})


def test_the_two_ends_of_a_spread_have_different_names(quick):
    data, noise, _ = sound(2_000)
    spread = np.where(data["c"] > 0.85, 0.3, np.where(data["c"] > 0.25, 3, 1))
    message = findings(data | {"y": data["a"] + noise * spread})["unequal_variance"].message
    assert re.search(r"for c near 0\.[45]\d? as for high c", message)


def test_a_drift_of_two_percent_in_a_million_residuals_is_no_finding(quick):
    x, noise = np.random.default_rng(0).normal(size=(2, 1_000_000))
    assert not findings(x, x + noise * (1 + 0.01 * np.tanh(x)))


def test_faults_are_found_in_a_table_too_long_to_sample_whole(quick):
    data, noise, _ = sound(200_000)
    data["y"] = data["a"] + wandering(noise)
    data["b"][123_456], data["y"][123_456] = 300, 50
    found = findings(data)
    assert found.keys() == {"autocorrelation", "influence"}
    assert found["influence"].rows == (123_456,)


def test_a_missed_curve_in_a_sorted_column_passes_for_nothing_else():
    data, noise, _ = sound(300)
    a = np.sort(data["a"])
    found = findings(data | {"a": a, "y": a + 2 * a * a + noise})
    assert {name: finding.columns for name, finding in found.items()} == {"nonlinearity": ("a",)}


def test_a_missed_product_is_named():
    data, noise, _ = sound(200)
    assert findings(data | {"y": 2 * data["a"] * data["c"] + noise})["nonlinearity"].columns == (
        "a",
        "c",
    )


def test_rows_sorted_by_the_target_are_not_ordered_in_time(quick):
    data = sound()[0]
    assert not findings({name: x[np.argsort(data["y"])] for name, x in data.items()})


def test_shuffled_rows_are_put_in_the_order_of_their_dates(quick):
    data, order = faults()["autocorrelation"][0], np.random.default_rng(1).permutation(ROWS)
    data["day"] = np.datetime64("2020-01-01") + np.arange(ROWS)
    data = {name: x[order] for name, x in data.items()}
    found = lw.diagnose(data, "y")
    assert "--time day" in found.findings[0].message
    timed = lw.diagnose(data, "y", time="day")
    assert found.forward.cv["mse"].value == pytest.approx(timed.errors.cv["mse"].value)
    assert [(f.check, f.serious) for f in timed.findings] == [("autocorrelation", False)]


def test_weights_and_a_logarithm_cure_an_unequal_spread(quick):
    data, noise, _ = sound()
    spread = np.exp(data["c"] / 2)
    assert not findings(data | {"y": data["a"] + noise * spread}, weights=spread**-2)
    assert not findings(data | {"y": np.exp(data["y"])}, "log(y) ~ a + b")


def test_a_few_missing_rows_matter_if_their_target_differs(quick):
    data, _, spare = sound()
    assert not findings(data | {"c": np.where(spare > 2, np.nan, data["c"])})
    found = findings(data | {"c": np.where(data["y"] > 3.5, np.nan, data["c"])})
    assert "their y averages 4." in found["missing"].message


def test_an_influential_row_is_found_under_a_penalty_and_for_classes(quick):
    data = faults()["influence"][0]
    assert findings(data, model=lw.Ridge(0.001))["influence"].rows == (0,)
    data = sound(200)[0]
    data["y"] = data["y"] > 0
    data["a"][0], data["y"][0] = 9, False
    assert findings(data)["influence"].rows == (0,)


def test_a_check_that_cannot_run_says_why(quick):
    data = sound(12)[0]
    notes = " ".join(lw.diagnose(data, "y").notes)
    assert "unequal variance and heavy tails. It takes at least 20 validated rows." in notes
    notes = " ".join(lw.diagnose(data | {"y": data["a"]}, "y").notes)
    assert "The fit is exact" in notes


def test_anscombes_sets_are_told_apart(reference):
    with open(reference("tables/anscombe.csv")) as file:
        rows = list(csv.DictReader(file))
    first, curved, outlier, lever = (
        findings({c: [float(row[c]) for row in rows if row["dataset"] == name] for c in "xy"})
        for name in ("I", "II", "III", "IV")
    )
    assert (first, list(curved)) == ({}, ["nonlinearity"])
    assert (outlier["influence"].rows, lever["influence"].rows) == ((2,), (7,))
    assert "Cook's distance 1.4" in outlier["influence"].message
    assert "leverage 1.00" in lever["influence"].message


@pytest.mark.parametrize(
    ("name", "target", "drop", "check", "words"),
    [
        ("hour", "cnt", None, "leak", "casual and registered"),
        ("hour", "cnt", ["casual", "registered"], "autocorrelation", "--time dteday"),
        ("housing", "median_house_value", None, "capped_target", "500001"),
        ("AirQualityUCI", "C6H6(GT)", None, "sentinel", "--na -200"),
        ("winequality-red", "quality", None, "duplicates", "240 rows"),
    ],
)
def test_real_tables(name, target, drop, check, words, reference, quick):
    assert words in findings(reference(f"tables/{name}.csv"), target, drop=drop)[check].message
