import datetime
import decimal
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from tabular import contents, plain, save

import leastwise as lw
from leastwise.data.opening import read_column

COLUMNS = {
    "real": [1.5, None, 3.0],
    "whole": [1, 2, None],
    "flag": [True, None, False],
    "label": ["a ", "NA", "a"],
    "figure": ["1,5", None, "2"],
    "money": [decimal.Decimal("0.10"), None, decimal.Decimal("2.30")],
    "day": [datetime.date(1970, 1, 2), None, datetime.date(1970, 1, 3)],
    "moment": [datetime.datetime(1970, 1, 1, 1, tzinfo=datetime.UTC), None, None],
}
EXPECTED = COLUMNS | {
    "label": ["a", None, "a"],
    "figure": [1.5, None, 2],
    "money": [0.1, None, 2.3],
    "day": [86400, None, 172800],
    "moment": [3600, None, None],
}
FRAMES = {
    "dict": dict,
    "records": lambda columns: pa.table(columns).to_pylist(),
    "pandas": pd.DataFrame,
    "nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "arrow-backed": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "chunked": lambda columns: pa.Table.from_batches(pa.table(columns).to_batches(1)),
    "batch": pa.record_batch,
}


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
def test_every_frame_gives_the_same_table(make):
    table = lw.read(make(COLUMNS))
    assert contents(table) == EXPECTED
    kinds = "number number boolean text number number date date"
    assert [column.kind for column in table.columns.values()] == kinds.split()


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"x": pd.Categorical([1.0, None, 2.0])}),
        pl.DataFrame({"x": pl.Series(["1", None, "2"], dtype=pl.Categorical)}),
        pa.table({"x": pa.array([1, None, 2]).dictionary_encode()}),
    ],
)
def test_a_categorical_stays_text(frame):
    assert contents(frame) == {"x": ["1", None, "2"]}


@pytest.mark.parametrize(
    "data",
    [
        [[1, 2], [None, 4]],
        [["1", 2], ["", 4]],
        np.array([["1", "2"], ["NA", "4"]]),
        np.array([[b"1", b"2"], [b"NA", b"4"]]),
        np.ma.masked_equal([[1, 2], [9, 4]], 9),
        np.ma.masked_equal(np.array([["1", "2"], ["9", "4"]]), "9"),
        sparse.csc_array([[1, 2], [np.nan, 4]]),
        sparse.coo_matrix([[1, 2], [np.nan, 4]]),
    ],
)
def test_arrays_of_every_kind(data):
    assert contents(data) == {"x0": [1, None], "x1": [2, 4]}


@pytest.mark.parametrize("order", "CF")
def test_numbers_are_not_copied(order):
    matrix = np.asarray(np.random.default_rng(0).random((50, 3)), order=order)
    frame = pd.DataFrame(matrix, copy=False)
    frame["y"] = 1.0
    joined = lw.read(frame).parts[0].read(["0", "1", "2", "y"]).side_by_side
    assert np.shares_memory(joined(["0", "1", "2"]), matrix)
    assert (joined(["0", "2"]) == matrix[:, ::2]).all()
    assert joined(["2", "y"]) is None
    vector = matrix[:, 0].copy()
    for frame in (pa.table({"x": vector}), pl.DataFrame({"x": vector})):
        assert np.shares_memory(lw.read(frame).parts[0].read(["x"]).numbers("x"), vector)


def test_a_long_frame_keeps_its_rows_in_order():
    columns = {"x": np.arange(300_000), "label": ["a", "b", "c"] * 100_000}
    table = lw.read(pa.table(columns))
    assert len(table.parts) > 1
    assert contents(table) == columns | {"x": list(range(300_000))}
    assert plain(read_column(columns["label"], "y")[1]) == columns["label"]


def test_codes_and_labels_apply_to_numbers_too():
    data = np.array([[1, -99.9], [2, 3]], np.float32)
    assert contents(data, na=-99.9, text="x0") == {"x0": ["1", "2"], "x1": [None, 3]}


@pytest.mark.parametrize(
    "make", [list, np.array, pd.Series, pl.Series, pa.array, lambda v: np.array(v)[:, None]]
)
@pytest.mark.parametrize(
    ("values", "kind"), [([1, 2], "number"), ([True, False], "boolean"), (["a", "b"], "text")]
)
def test_one_column(make, values, kind):
    column, read = read_column(make(values), "the target")
    assert (column.kind, plain(read)) == (kind, values)


@pytest.mark.parametrize(
    ("data", "named"),
    [
        ([[1, 2], [3]], "differ in length"),
        ({"a": [1], "b": [1, 2]}, "'a' has 1 value"),
        (np.zeros((2, 2, 2)), r"shape \(2, 2, 2\)"),
        (np.array([1j]), "complex"),
        (None, "NoneType"),
        ({}, "no columns"),
        (pd.DataFrame([[1, 2]], columns=[1, "1"]), "called '1'"),
    ],
)
def test_what_is_no_table_is_refused(data, named):
    with pytest.raises(lw.LeastwiseError, match=named):
        lw.read(data)


def test_reading_and_writing_load_no_frame_library(tmp_path):
    pd.DataFrame({"x": [1.0, None], "t": "a"}).to_excel(tmp_path / "t.xlsx", index=False)
    save(tmp_path, 'x,t\n1,a\n,"2024-01-01"\n')
    save(tmp_path, '{"x": 1, "t": "a"}\n{"x": null, "t": "b"}\n', "t.jsonl")
    script = """
import sys, leastwise as lw
from leastwise.data.writing import table_writer
for name in "t.csv", "t.xlsx", "t.jsonl", "t.parquet":
    block = lw.read(name).parts[0].read(["x", "t"])
    with table_writer("t.parquet") as write:
        write(block.values)
assert not {"pandas", "polars", "numba"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
