import hashlib
import io
import json
import pickle
from datetime import date
from decimal import Decimal
from importlib import import_module

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import statsmodels.formula.api as smf

import leastwise as lw


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.uniform(1, 5, 200), "colour": ["red", "blue"] * 100})
    return frame.assign(
        y=np.exp(frame.x / 3 + (frame.colour == "red") + random.normal(0, 0.3, 200))
    )


def test_intervals_match_statsmodels(frame):
    new = frame.iloc[:7].assign(x=np.arange(7.0))
    expected = smf.ols("y ~ x + colour", frame).fit().get_prediction(new).summary_frame(0.1)
    fit = lw.fit(frame, "y")
    for kind, name in (("prediction", "obs_ci"), ("confidence", "mean_ci")):
        found = fit.predict_interval(new[["colour", "x"]], 0.9, kind)
        np.testing.assert_allclose(found, expected[["mean", f"{name}_lower", f"{name}_upper"]].T)


def test_a_log_target_is_predicted_in_its_own_units(frame):
    logged = smf.ols("np.log(y) ~ x + colour", frame).fit()
    expected = np.exp(logged.fittedvalues) * np.exp(logged.resid).mean()
    for formula in ("log(y) ~ .", "log10(y) ~ .", "log(2 * y) ~ ."):
        np.testing.assert_allclose(lw.fit(frame, formula).predict(frame), expected)
    interval = lw.fit(frame, "log(y) ~ .").predict_interval(frame)
    ends = logged.get_prediction().conf_int(obs=True)
    np.testing.assert_allclose(interval[1:], np.exp(ends).T)


def test_a_row_that_cannot_be_predicted_does_not_stop_the_others(frame):
    fit = lw.fit(frame, "y ~ log(x) + colour")
    new = {"x": [2, 2, None, -1, 2], "Colour": ["red", "green", "red", "red", "BLUE"]}
    with pytest.warns(lw.LeastwiseWarning, match="3 rows.*colour has the unseen level 'green'"):
        predicted = fit.predict(new)
    assert np.isnan(predicted).tolist() == [False, True, True, True, False]
    assert predicted[4] == fit.predict({"x": [2], "colour": ["blue"]})


def test_arrays_are_matched_by_shape():
    x = np.random.default_rng(1).normal(size=(30, 3))
    fit = lw.fit(x, x @ [1, 2, 3])
    assert fit.predict([1, 1, 1]) == pytest.approx([6])
    assert fit.predict(np.empty((0, 3))).shape == (0,)
    for width in (2, 4):
        with pytest.raises(lw.LeastwiseError, match="fitted on 3"):
            fit.predict(np.ones((5, width)))


def test_conformal_intervals_cover():
    random = np.random.default_rng(2)
    x = random.normal(size=(22_000, 3))
    y = x[:, 0] + random.exponential(size=len(x))
    _, low, high = lw.fit(x[:2000], y[:2000], model=lw.Ridge()).predict_interval(x[2000:])
    assert np.mean((low <= y[2000:]) & (y[2000:] <= high)) == pytest.approx(0.95, abs=0.01)


def test_changed_training_rows_are_not_used_for_intervals(frame):
    x = frame[["x"]].to_numpy().copy()
    fit = lw.fit(x, frame.y, model=lw.Ridge())
    x *= 2
    with pytest.raises(lw.LeastwiseError, match="have changed"):
        fit.predict_interval(x)


@pytest.mark.parametrize("formula", ["y", "sqrt(y) ~ spline(x, 4) * C(colour, 'red') + I(1 / x)"])
@pytest.mark.parametrize("model", [lw.Linear(), lw.Ridge(), lw.Lasso()])
def test_a_loaded_model_is_the_saved_one(frame, formula, model, tmp_path):
    frame.loc[3, "x"] = np.nan
    fit = lw.fit(frame, formula, model=model, missing="impute")
    fit.save(tmp_path / "m.json")
    for copy in (lw.load(tmp_path / "m.json"), pickle.loads(pickle.dumps(fit))):
        assert np.array_equal(copy.predict_interval(frame), fit.predict_interval(frame))
        assert (copy.to_dict(), str(copy), copy.specification) == (fit.to_dict(), str(fit), model)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:500], "damaged"),
        (lambda text: text.replace("blue", "blew"), "checksum"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "later leastwise"),
        (lambda text: "x,y\n1,2\n", "not a saved model"),
        (lambda text: '{"a":' * 100_000, "damaged"),
    ],
)
def test_a_damaged_file_gets_a_message(frame, damage, message, tmp_path):
    lw.fit(frame, "y").save(path := tmp_path / "m.json")
    path.write_text(damage(path.read_text()))
    with pytest.raises(lw.LeastwiseError, match=message):
        lw.load(path)


@pytest.mark.parametrize("name", ["os.system", "models.saving.Mapping", "cli.reading.Reading"])
def test_a_file_can_name_only_records(name, tmp_path):
    body = {"record": name, "fields": {}}
    digest = hashlib.sha256(json.dumps(body).encode()).hexdigest()
    saved = {"format": "leastwise model", "version": 1, "sha256": digest, "fit": body}
    (tmp_path / "m.json").write_text(json.dumps(saved))
    with pytest.raises(lw.LeastwiseError, match="no model does"):
        lw.load(tmp_path / "m.json")


def test_the_command_writes_a_row_for_each_row(frame, run, tmp_path):
    old, new, model = (tmp_path / name for name in ("old.csv", "new.csv", "m.json"))
    frame.assign(code=["01", "A", "A", "01"] * 50).to_csv(old, index=False)
    new.write_text("id,code,colour,x\n=1+1,01,red,2\nb,01,green,2\nc,01,red,\nd,01,blue,50\n")
    assert run("fit", old, "--target", "y", "--save", model).status == 0
    result = run("predict", model, new, "--keep", "id", "--interval", "prediction,confidence")
    out = pd.read_csv(io.StringIO(result.out))
    assert out.id.tolist() == ["'=1+1", "b", "c", "d"]
    assert out.predicted.notna().tolist() == [True, False, False, True]
    assert out.reason[1:3].tolist() == ["colour has the unseen level 'green'", "x is missing"]
    assert out.outside_range.fillna("").tolist() == ["", "", "", "x"]
    assert out.prediction_low[0] < out.confidence_low[0] < out.predicted[0]
    assert "2 of 4 rows" in result.err
    run("predict", model, new, "-o", tmp_path / "out.parquet")
    np.testing.assert_allclose(pd.read_parquet(tmp_path / "out.parquet").predicted, out.predicted)
    for arguments in (
        ("predict", model, new, "-o", new),
        ("fit", old, "--target", "y", "--save", old),
    ):
        assert "is an input" in run(*arguments).err


def test_kept_columns_are_copied_as_they_are_written(run, tmp_path):
    model, rows = tmp_path / "model.json", tmp_path / "new.csv"
    lw.fit({"x": [1, 2, 4], "y": [2, 4, 9]}, "y").save(model)
    kept = ["9007199254740993", "00501", "5/1/2024", "true", "-1e-05"]
    rows.write_text(f'id,Zip,day,ok,"a,b",x,y\n{",".join(kept)},2,4.0\n1,2,6/1/2024,false,3,3,5\n')
    done = run("predict", model, rows, "--keep", "id,zip,day,ok", "--keep", "a,b", "--keep", "y")
    assert done.out.splitlines()[1].startswith(",".join(f'"{cell}"' for cell in kept) + ",4,")
    lw.load(model).predict_to(rows, tmp_path / "out.parquet", keep=["id", "zip", "a,b"])
    first = pd.read_parquet(tmp_path / "out.parquet").iloc[0, :3].tolist()
    assert first == ["9007199254740993", "00501", -1e-5]


@pytest.mark.parametrize("library", ["pandas", "polars", "arrow", "dict", "dask"])
def test_columns_kept_from_a_frame_come_out_as_they_went_in(library, tmp_path):
    at = pd.to_datetime(["2020-01-01 10:00:00.123456"] * 3).tz_localize("Europe/Paris")
    keys = {"zip": ["00501", "01e3", "NA"], "id": pd.array([2**53 + 1, None, 3]), "at": at}
    frame = pd.DataFrame(keys | {"x": [1, 2, 3]})
    given = {
        "pandas": lambda: frame,
        "polars": lambda: import_module("polars").from_pandas(frame),
        "arrow": lambda: pa.table(frame),
        "dict": lambda: pa.table(frame).to_pydict(),
        "dask": lambda: import_module("dask.dataframe").from_pandas(frame, npartitions=2),
    }[library]()
    fit = lw.fit({"x": [1, 2, 4], "y": [2, 4, 9]}, "y")
    fit.predict_to(given, out := tmp_path / "out.parquet", keep=list(keys))
    kept = pq.read_table(out, columns=list(keys))
    assert kept.to_pydict() == pa.table(frame).select(keys).to_pydict()
    fit.predict_to(given, out := tmp_path / "out.csv", keep=["ZIP", "id"])
    assert out.read_text().splitlines()[1].startswith('"00501",9007199254740993,')


def test_columns_kept_from_parquet_come_out_as_they_went_in(run, tmp_path):
    model, rows, out = (tmp_path / name for name in ("model.json", "new.parquet", "out.parquet"))
    lw.fit({"x": [1, 2, 4], "y": [2, 4, 9]}, "y").save(model)
    keys = {
        "id": [2**53 + 1, None, 3],
        "day": [date(2024, 1, 5), None, date(1900, 1, 1)],
        "zip": ["00501", "12", None],
        "note": ["=1+1", " NA ", ""],
        "ok": [True, None, False],
        "price": [Decimal("12345678901234567.10"), None, Decimal("0.10")],
        "at": pa.array([1_700_000_000_123_456_789, None, 0], pa.timestamp("ns", "UTC")),
        "shop": pa.array(["a", None, "a"]).dictionary_encode(),
        "x": [1, 2, None],
    }
    pq.write_table(pa.table(keys), rows)
    run("predict", model, rows, "--keep", ",".join(keys), "-o", out)
    assert pq.read_table(out, columns=list(keys)).equals(pq.read_table(rows))
    first = run("predict", model, rows, "--keep", ",".join(keys)).out.splitlines()[1]
    assert first.startswith(
        '9007199254740993,2024-01-05,"00501","\'=1+1",true,12345678901234567.10,'
        '2023-11-14 22:13:20.123456789Z,"a",1,'
    )


def test_a_key_that_files_store_differently_is_widened_or_refused(run, tmp_path):
    model, out = tmp_path / "model.json", tmp_path / "out.parquet"
    lw.fit({"x": [1, 2, 4], "y": [2, 4, 9]}, "y").save(model)
    for name, key in {"small": np.int32([7]), "large": [2**53 + 1], "real": [0.5]}.items():
        pq.write_table(pa.table({"id": key, "x": [1]}), tmp_path / name)
    run("predict", model, tmp_path / "small", tmp_path / "large", "--keep", "id", "-o", out)
    assert pq.read_table(out)["id"].to_pylist() == [7, 2**53 + 1]
    done = run("predict", model, tmp_path / "large", tmp_path / "real", "--keep", "id")
    assert "cannot be kept exactly" in done.err
