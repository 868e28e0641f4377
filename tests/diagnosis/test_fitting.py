"""`leak` and `sentinel`, which a plain fit reports too."""

import json
import pickle

import numpy as np
import pytest

import leastwise as lw
from leastwise.data.dataset import Dataset


def table(rows=400, noise=1.0):
    random = np.random.default_rng(0)
    a, b, c = random.normal(size=(3, rows))
    return {"a": a, "b": b, "c": c, "y": 20 + a + b - c + noise * random.normal(size=rows)}


def jitter(rows=400):
    return np.random.default_rng(1).normal(size=rows)


def found(data, check, **options):
    return [f for f in lw.fit(data, "y", **options).findings if f.check == check]


@pytest.mark.parametrize("model", [None, lw.Ridge()])
def test_a_noisy_copy_of_the_target_is_a_possible_leak_in_any_units(model):
    data = table()
    data["later"] = 1e6 + 1e-3 * (data["y"] + 0.1 * jitter())
    (leak,) = found(data, "leak", model=model)
    assert (leak.columns, leak.serious) == (("later",), True)
    assert "possible" in leak.message
    assert "--drop later" in leak.message


@pytest.mark.parametrize("rows", [400, 100_000])
def test_a_difference_of_two_columns_is_an_exact_leak(rows):
    data = table(rows)
    data["start"] = 1000 * jitter(rows)
    data["the end"] = data["start"] + data["y"]
    (leak,) = found(data, "leak")
    assert leak.columns == ("start", "the end")
    assert "possible" not in leak.message
    assert "--drop 'start,the end'" in leak.message


def test_one_leak_does_not_hide_another():
    data = table()
    data |= {"copy": 2 * data["y"], "cube": data["y"] ** 3 + jitter()}
    assert [leak.columns for leak in found(data, "leak")] == [("copy",), ("cube",)]


def test_a_column_in_a_formula_is_not_to_be_dropped_by_a_flag():
    data = table()
    data["copy"] = data["y"]
    assert "out of the formula" in lw.fit(data, "y ~ a + copy").findings[0].message


@pytest.mark.parametrize("as_text", [False, True])
def test_a_column_that_gives_the_class_is_a_leak(as_text):
    data = table()
    high = data["y"] > 20
    data |= {"refund": np.where(high, "paid", "none") if as_text else data["y"], "y": high}
    assert [leak.columns for leak in found(data, "leak")] == [("refund",)]


def test_rows_sorted_by_class_make_no_leak_of_a_column_with_ties():
    from leastwise.diagnosis.giveaways import by_classes

    assert by_classes(np.zeros(400), np.repeat([0, 1], 200)) > 0.8


@pytest.mark.parametrize("use", [None, "a"])
def test_a_close_fit_to_which_every_column_adds_is_no_leak(use):
    data = table(noise=0.001)
    data["y"] = data["y"] if use is None else data["a"] + 0.001 * jitter()
    assert not lw.fit(data, "y", use=use).findings


def test_a_wild_row_in_the_target_and_one_column_is_no_leak():
    data = table()
    data["a"][0] = data["y"][0] = 1e5
    assert not found(data, "leak")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("code", [-1, -9, -99, -200, -999.25, 99, 999, 9999.9, -32768])
def test_a_code_is_found_and_its_remedy_works(code, dtype):
    data = table()
    data["age"] = (40 + 8 * jitter()).round().astype(dtype)
    data["age"][[7, 50, 90, 91, 200]] = code
    (sentinel,) = found(data, "sentinel")
    assert (sentinel.columns, sentinel.rows) == (("age",), (7,))
    assert f"--na {code} " in sentinel.message
    cured = lw.fit(lw.read(data, na=code), "y")
    assert (cured.rows.used, cured.findings) == (395, ())


def test_one_code_among_many_rows_is_found():
    data = table(100_000)
    data["b"][77_777] = -9999
    assert found(data, "sentinel")[0].rows == (77_777,)


@pytest.mark.parametrize(
    "values",
    [[-1, 1], [-1, 0, 1], range(-1, 9), range(100), range(-100, 900, 100), np.linspace(-1, 1, 50)],
)
def test_a_scale_that_ends_on_a_round_number_has_no_code(values):
    assert not found(table() | {"scale": np.resize(values, 400)}, "sentinel")


def test_a_sound_fit_reads_no_more_rows(monkeypatch):
    from leastwise.diagnosis.fitting import checked

    data = table(noise=0.5) | {"sign": np.sign(jitter()), "score": np.arange(400) % 100}
    fit = lw.fit(data, "y")
    monkeypatch.delattr(Dataset, "summarise")
    assert checked(fit) is fit


def test_each_group_and_each_target_is_checked():
    data = table()
    data |= {"copy": data["y"], "z": jitter()}
    fits = lw.fit(data, "y", by=np.arange(400) % 2)
    assert [fit.findings[0].columns for _, fit in fits.items()] == [("copy",)] * 2
    assert lw.fit(data, ["z", "y"]).findings[0].columns == ("copy",)


def test_the_public_function_keeps_its_documentation_and_pickles():
    assert "least squares" in lw.fit.__doc__
    assert pickle.loads(pickle.dumps(lw.fit)) is lw.fit


def test_the_command_reports_both_on_real_tables(run, reference):
    def findings(name, target):
        out = run("fit", reference(f"tables/{name}.csv"), "--target", target, "--json").out
        return {f["check"]: f for f in json.loads(out)["findings"]}

    assert findings("hour", "cnt")["leak"]["columns"] == ["casual", "registered"]
    assert findings("AirQualityUCI", "CO(GT)")["sentinel"]["message"].startswith("-200 ")
    assert not findings("auto-mpg", "mpg")
