import ctypes
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace
from importlib.resources import files

import lightgbm
import numpy as np
import pytest

import leastwise as lw
from leastwise.models import forest
from leastwise.solvers import boosting
from leastwise.solvers import lightgbm as native

PENGUINS = str(files("leastwise") / "examples" / "penguins.csv")


def problem(rows, seed=0, levels=40):
    random = np.random.default_rng(seed)
    a, b, noise = random.normal(size=(3, rows))
    g = random.integers(levels, size=rows)
    y = 2 * (a > 0.3) * (b > 0) + 2 * (g % 3 == 0) + 0.5 * noise
    return {"a": a, "g": [f"g{code}" for code in g], "b": b}, y


@pytest.mark.parametrize("scores", [1, 3])
def test_our_arrays_predict_as_lightgbm_does(scores, monkeypatch):
    table, y = problem(1500)
    y = y if scores == 1 else np.array(list("uvw"))[np.digitize(y, [0.5, 2])]
    texts = []
    monkeypatch.setattr(
        "leastwise.models.trees.read_trees",
        lambda text, *rest: texts.append(text) or boosting.read_trees(text, *rest),
    )
    fit = lw.fit(table, y, model=lw.Trees(trees=20))
    inputs = forest.Inputs(fit.predictor.design)
    bins, _ = boosting.binned(inputs.of(lw.read(table).parts[0].read("agb")), inputs.levels)
    raw = lightgbm.Booster(model_str=texts[0]).predict(bins, raw_score=True, num_threads=1)
    assert fit.predictor.sets.any()
    answers = []
    for compiled in (False, True):
        monkeypatch.setattr(forest, "worth_compiling", lambda _, answer=compiled: answer)
        answers.append((fit.predict if scores == 1 else fit.predict_proba)(table))
    assert np.array_equal(*answers)
    odds = np.exp(raw + fit.predictor.start)
    expected = y.mean() + y.std() * raw if scores == 1 else odds / odds.sum(axis=1, keepdims=True)
    assert answers[0] == pytest.approx(expected)


@pytest.mark.parametrize(("rows", "rmse"), [(80, 0.9), (1000, 0.6), (8000, 0.53)])
def test_the_error_on_new_rows_nears_the_noise(rows, rmse):
    fresh, actual = problem(2000, seed=1, levels=min(40, rows // 15))
    fit = lw.fit(*problem(rows, levels=min(40, rows // 15)), model=lw.Trees())
    assert lw.rmse(actual, fit.predict(fresh)) < rmse


def test_noise_is_not_learnt():
    x = np.random.default_rng(0).normal(size=(300, 6))
    errors = lw.cross_validate(x[:, 1:], x[:, 0], model=lw.Trees())
    assert errors.cv["mse"].value < 1.05 * errors.baseline["mse"].value


def test_units_and_offsets_change_nothing():
    table, y = problem(400)
    moved = table | {"a": table["a"] * 1e-40, "b": table["b"] + 1e6}
    first = lw.fit(table, y, model=lw.Trees()).predict(table)
    second = lw.fit(moved, y * 1e-3 + 1e3, model=lw.Trees()).predict(moved)
    assert (second - 1e3) * 1e3 == pytest.approx(first, abs=1e-5)


def test_threads_change_nothing(monkeypatch):
    monkeypatch.setattr(boosting, "_THREADED_VALUES", 1)
    table, y = problem(6000)
    answers = []
    for threads in ("1", "2"):
        monkeypatch.setenv("LEASTWISE_THREADS", threads)
        answers.append(lw.fit(table, y, model=lw.Trees(trees=5)).predict(table))
    assert np.array_equal(*answers)


def test_boosters_that_grow_side_by_side_agree_and_print_nothing(monkeypatch, capfd):
    table, y = problem(200)
    answers = []
    for threads in ("1", "3"):
        monkeypatch.setenv("LEASTWISE_THREADS", threads)
        answers.append(lw.fit(table, y, model=lw.Trees(leaves=200)).predict(table))
    assert np.array_equal(*answers)
    ctypes.CDLL(None).fflush(None)
    assert capfd.readouterr() == ("", "")


def test_weights_and_counts_are_honoured():
    x, y, weights = [0, 0, 1, 1], [0, 10, 20, 30], [900, 100, 100, 900]
    counted = lw.fit(x, y, model=lw.Trees(), counts=weights)
    weighted = lw.fit(x * 100, y * 100, model=lw.Trees(), weights=weights * 100)
    for fit in (counted, weighted):
        assert fit.predict([0, 1]) == pytest.approx([1, 29], abs=0.4)


def test_a_large_table_is_sampled_and_says_so():
    fit = lw.fit(*problem(3000), model=lw.Trees(max_rows=500))
    assert any("a random 500 of the 3,000 rows" in note for note in fit.notes)
    assert fit.rmse < 0.7


@pytest.mark.parametrize("role", ["group", "time"])
def test_stopping_respects_groups_and_time(role):
    """Each value of x is a group with an effect of its own, which says nothing of any other."""
    x = np.arange(300) // 5
    y = np.random.default_rng(1).normal(size=60)[x]
    naive = lw.fit(x, y, model=lw.Trees())
    assert lw.fit(x, y, model=lw.Trees(), **{role: x}).trees < naive.trees / 4


@pytest.mark.parametrize("labels", ["a" * 9 + "b", "aaaabbbbbc", "abbbbccccd", "ab"])
def test_folds_that_lack_a_class_have_a_finite_loss(labels):
    errors = lw.cross_validate(range(len(labels)), list(labels), model=lw.Trees(), folds=2)
    assert 0 < errors.cv["log_loss"].value < 3


def test_an_unseen_level_follows_most_rows():
    fit = lw.fit({"g": ["a"] * 90 + ["b"] * 30}, [2] * 90 + [9] * 30, model=lw.Trees())
    assert fit.predictor.predict(lw.read({"g": list("abc")}).parts[0].read("g")) == pytest.approx(
        [2, 9, 2], abs=0.01
    )


def test_no_columns_give_the_mean():
    fit = lw.fit({"c": [1] * 4, "y": [1, 2, 3, 6]}, "y", model=lw.Trees())
    assert (fit.trees, fit.mse) == (0, 3.5)


@pytest.mark.parametrize("field", ["roots", "columns", "children", "sets"])
def test_damaged_trees_are_refused(field):
    trees = lw.fit(*problem(300), model=lw.Trees(trees=2)).predictor
    with pytest.raises(lw.LeastwiseError, match="damaged"):
        replace(trees, **{field: getattr(trees, field) + 10_000})


def test_a_library_that_cannot_load_is_explained(monkeypatch):
    def refuse(path):
        raise OSError("libgomp.so.1: cannot open shared object file")

    native.library.cache_clear()
    monkeypatch.setattr(native.ctypes, "CDLL", refuse)
    with pytest.raises(lw.LeastwiseError, match=r"libgomp\.so\.1.*OpenMP"):
        lw.fit(*problem(50), model=lw.Trees())


def test_lightgbms_own_errors_are_reported():
    rows = native.Sample(np.zeros((4, 1)), np.zeros(4), None)
    with ExitStack() as stack, pytest.raises(lw.LeastwiseError, match="num_leaves"):
        native.Booster(stack, {"num_leaves": 0}, np.zeros(1), rows, None)


@pytest.mark.parametrize("settings", [{"trees": 0}, {"leaves": 1}, {"rate": 0}, {"max_rows": 2.5}])
def test_bad_settings_are_named(settings):
    with pytest.raises(lw.LeastwiseError, match=next(iter(settings))):
        lw.Trees(**settings)


def test_a_small_command_loads_nothing_heavy():
    code = (
        f"import sys, leastwise as lw; print(lw.fit({PENGUINS!r}, 'species', model='trees'));"
        "assert not {'numba', 'pandas', 'sklearn'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True)
    assert "Share of the gain" in done.stdout
    assert "LightGBM" not in done.stdout + done.stderr
