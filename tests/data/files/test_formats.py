import bz2
import datetime
import gzip
import io
import json
import lzma
import pickle
import sys
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tabular import column, contents, plain, save

import leastwise as lw

COLUMNS = {"x": [n / 7 for n in range(300)], "label": ["a", "b", None] * 100}
RECORDS = pa.table(COLUMNS).to_pylist()
CSV = ("x,label\n" + "".join(f"{r['x']},{r['label'] or ''}\n" for r in RECORDS)).encode()


def zipped(content):
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("t.csv", content)
    return archive.getvalue()


def parquet(columns, **options):
    pq.write_table(pa.table(columns), file := io.BytesIO(), **options)
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


FORMATS = {
    "csv": CSV,
    "utf-16": CSV.decode().encode("utf-16"),
    "gzip": gzip.compress(CSV[:999]) + gzip.compress(CSV[999:]),
    "bzip2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "zstd": pa.compress(CSV, "zstd", asbytes=True),
    "zip": zipped(CSV),
    "jsonl": "\n".join(map(json.dumps, RECORDS)).encode(),
    "json": json.dumps(RECORDS).encode(),
    "indented json": json.dumps(RECORDS, indent=2).encode(),
    "parquet": parquet(COLUMNS, row_group_size=70),
}


@pytest.mark.parametrize("content", FORMATS.values(), ids=FORMATS)
def test_a_format_is_told_by_its_content(tmp_path, tiny_pieces, monkeypatch, content):
    assert contents(save(tmp_path, content, "t")) == COLUMNS
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert contents("-") == COLUMNS


@pytest.mark.parametrize("name", ["gzip", "bzip2", "xz", "zstd", "zip", "parquet", "json", "xlsx"])
def test_a_cut_file_is_refused(tmp_path, name):
    content = FORMATS.get(name) or workbook(data=[["x"], [1]])
    with pytest.raises(lw.LeastwiseError, match="cut"):
        contents(save(tmp_path, content[:-40], "cut"))


def test_a_folder_is_one_table(tmp_path):
    save(tmp_path, "y;x\n3;c\n", "part-10.csv")
    save(tmp_path, parquet({"x": ["b"], "y": [2]}), "part-2.parquet")
    save(tmp_path, "x,y\n", "part-1.csv")
    save(tmp_path, "x,y\na,1\n", "part-0.csv")
    for name in ("_SUCCESS", ".hidden.csv", "README.md"):
        save(tmp_path, "other", name)
    table = lw.read(tmp_path)
    assert contents(table) == {"x": ["a", "b", "c"], "y": [1, 2, 3]}
    assert table.locate(2).endswith("part-10.csv, line 2")
    assert len(table.sources) == 4
    assert contents(tmp_path / "part-*.csv")["y"] == [1, 3]


@pytest.mark.parametrize(("content", "name"), [("x\n1\n", "t.csv"), (parquet({"x": [1]}), "t.pq")])
def test_folders_named_for_a_value_give_a_column(tmp_path, content, name):
    for year in (2023, 2024):
        save(tmp_path, content, f"year={year}/{name}")
    expected = {"x": [1, 1], "year": [2023, 2024]}
    assert contents(tmp_path) == contents(tmp_path.as_uri()) == expected


def test_files_must_match_and_differ(tmp_path):
    first, second = save(tmp_path, "x,y\n1,2\n"), save(tmp_path, "x,z\n1,2\n", "u.csv")
    for paths, named in [
        ([first, second], r"u\.csv .* lacks 'y' and adds 'z'"),
        ([first, first], "twice"),
        ([first + "v"], r"no file .* Did you mean"),
    ]:
        with pytest.raises(lw.LeastwiseError, match=named):
            lw.read(paths)


def test_json_fields_may_be_nested_absent_or_mixed(tmp_path, tiny_pieces):
    records = [{"x": 1, "a": {"b": True}}] * 50 + [{"x": "NA", "late": "k"}]
    table = lw.read(save(tmp_path, "\n".join(map(json.dumps, records))))
    assert contents(table) == {
        "x": [1] * 50 + [None],
        "a.b": [1] * 50 + [None],
        "late": [None] * 50 + ["k"],
    }
    assert table.locate(50).endswith("line 51")


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ('{"x": 1', "not valid JSON"),
        ('{"x": 1, "x": 2}', "'x' is given twice"),
        ("5", "must be an object"),
        ('{"x":' * 50_000 + "1" + "}" * 50_000, "nested"),
    ],
    ids=range(4),
)
def test_bad_json_names_its_line(tmp_path, line, named):
    with pytest.raises(lw.LeastwiseError, match=f"line 2.*{named}"):
        lw.read(save(tmp_path, f'{{"x": 1}}\n{line}\n'))


def test_a_workbook_keeps_every_digit(tmp_path):
    day = datetime.datetime(1970, 1, 2)
    rows = [["Report"], [], [None, "x", "mixed", "day", "flag"], [None, 1e-12, 1e-12, day, True]]
    rows += [[], [None, "#N/A", "2.5", day, False], [None, 5, 0.1234567890123], ["Total", 5]]
    table = lw.read(save(tmp_path, workbook(notes=[["About"], ["this"]], data=rows)))
    assert contents(table) == {
        "x": [1e-12, None, 5],
        "mixed": [1e-12, 2.5, 0.1234567890123],
        "day": [86400, 86400, None],
        "flag": [1, 0, None],
    }
    assert table.locate(1).endswith("sheet 'data', row 6")
    assert "--sheet notes" in table.notes[0]


def test_a_sheet_is_chosen_by_name(tmp_path):
    path = save(tmp_path, workbook(one=[["x"], [1]], two=[["y"], [2]], empty=[]))
    assert (contents(path), contents(path, sheet="Two")) == ({"x": [1]}, {"y": [2]})
    for sheet, named in [("twoo", "Did you mean 'two'"), ("empty", "is empty")]:
        with pytest.raises(lw.LeastwiseError, match=named):
            lw.read(path, sheet=sheet)


def test_a_far_off_cell_is_refused_before_it_is_loaded(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "x", 1
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(lw.LeastwiseError, match="XFD1048576"):
        lw.read(tmp_path / "t.xlsx")


def test_a_json_array_on_one_line_is_cut_between_records(tmp_path, tiny_pieces):
    table = lw.read(save(tmp_path, FORMATS["json"]))
    assert len(table.parts) > 5
    assert table.locate(299).endswith("line 1")


def test_long_identifiers_in_json_are_not_rounded(tmp_path):
    ids = ["1234567890123456789", "1234567890123456788"]
    assert contents(save(tmp_path, "".join(f'{{"id": {n}}}\n' for n in ids))) == {"id": ids}


def test_an_old_workbook(reference):
    found = contents(reference("tables/Concrete_Data.xls"))
    strength = list(found.values())[-1]
    assert (len(found), len(strength), round(np.mean(strength), 2)) == (9, 1030, 35.82)


def test_parts_of_a_large_row_group_read_in_any_order(tmp_path, tiny_pieces):
    columns = {"x": np.arange(9000), "label": pa.array(["a", "b", "c"] * 3000).dictionary_encode()}
    table = lw.read(save(tmp_path, parquet(columns, row_group_size=8000)))
    assert max(part.rows for part in table.parts) <= 1024
    for at in np.random.default_rng(0).integers(len(table.parts), size=40):
        part = pickle.loads(pickle.dumps(table.parts[at]))
        block, rows = part.read(["label", "x"]), range(part.start, part.start + part.rows)
        assert plain(block.values["x"]) == list(rows)
        assert plain(block.values["label"]) == ["abc"[row % 3] for row in rows]


def test_parquet_text_gets_a_files_care(tmp_path):
    columns = {"x": ["1,5", "NA"], "small": np.ones(2, "f4"), "nested": [[1], [2]]}
    table = lw.read(save(tmp_path, parquet(columns)))
    assert contents(table) == {"x": [1.5, None], "small": [1, 1]}
    assert table.columns["small"].rounding == 2.0**-24
    assert "nested is left out" in table.notes[0]


def test_parquet_files_may_differ_in_type(tmp_path):
    for at, values in enumerate([[1], [2.5], [None], ["4"]]):
        save(tmp_path, parquet({"x": values}), f"{at}.parquet")
        assert contents(tmp_path)["x"] == [1, 2.5, None, 4][: at + 1]


def test_a_damaged_or_changed_parquet_file_is_named(tmp_path):
    content = parquet(COLUMNS)
    table = lw.read(save(tmp_path, content[:20] + bytes(200) + content[220:], "t.parquet"))
    with pytest.raises(lw.LeastwiseError, match=r"Cannot read .*t\.parquet"):
        column(table, "x")
    save(tmp_path, content + b" ", "t.parquet")
    with pytest.raises(lw.LeastwiseError, match=r"t\.parquet changed"):
        column(table, "x")


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_a_models_text_column_in_another_case(suffix, tmp_path):
    import pandas as pd

    rows = {"zip code": ["01", "02"] * 3, "y": [1, 5, 2, 6, 3, 7]}
    fit, path = lw.fit(lw.read(rows, text="zip code"), "y"), tmp_path / f"new.{suffix}"
    new = pd.DataFrame({"Zip_Code": ["02", "01"], "other": [1, 2]})
    if suffix == "jsonl":
        new.to_json(path, orient="records", lines=True)
    else:
        getattr(new, f"to_{suffix}")(path, index=False)
    assert fit.predict(path).tolist() == pytest.approx([6, 2]) == fit.predict(new).tolist()
    with pytest.raises(lw.LeastwiseError, match="no column 'OTHER'"):
        lw.read(path).parts[0].read(["OTHER"])
