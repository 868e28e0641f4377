import csv
import io
import json
import pickle
import tempfile
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tabular import column, contents, save

import leastwise as lw
from leastwise.data.files.chunks import Findings
from leastwise.data.files.reading import chunks_of
from leastwise.data.files.sources import find
from leastwise.data.options import Options

CLEAN = "town,area,rate\nZürich,1200,2.5\nOslo,80,-0.25\nRye,950,\nOslo,7,4\n"
HEADER, BODY = CLEAN.split("\n", 1)
EXPECTED = {
    "town": ["Zürich", "Oslo", "Rye", "Oslo"],
    "area": [1200, 80, 950, 7],
    "rate": [2.5, -0.25, None, 4],
}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
VARIANTS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": CLEAN.replace(",\n", ",NA\n").replace(",", "   "),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1200", "1.200"),
    "quoted decimal commas": CLEAN.replace("2.5", '"2,5"').replace("-0.25", '"-0,25"'),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "spaces round quotes": CLEAN.replace("1200", ' "1,200" '),
    "sep line": "sep=;\n" + EUROPEAN,
    "title": "Sales, by town\n\n" + EUROPEAN,
    "padded title": "Sales,,\n,,\n" + CLEAN,
    "details": "Source,Lab\nRows,4\n\n" + CLEAN,
    "comments": "# one, two, three\n# four\n" + CLEAN.replace("Rye", "# checked\nRye"),
    "commented header": "# " + CLEAN,
    "fence": f"```csv\n{CLEAN}```\n",
    "units": f"{HEADER}\n,m2,%\n{BODY}",
    "no units": f"{HEADER}\n,-,-\n{BODY}",
    "groups": ",Size,Size\n" + CLEAN,
    "empty rows": CLEAN.replace("Rye", "\n  \n,,\nRye") + ",,\n\n",
    "bare separators": CLEAN + ",,\n,,\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "separator after rows": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "separator after header": f"{HEADER},\n{BODY}",
    "total": CLEAN + "Total,2237,6.25\n\nSource: a survey\n",
    "nameless total": CLEAN + ",2237,6.25\n",
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-le"),
    "cp1252": CLEAN.encode("cp1252"),
}


@pytest.mark.parametrize("content", VARIANTS.values(), ids=VARIANTS)
def test_ordinary_files_read_as_the_clean_one(tmp_path, content):
    assert contents(save(tmp_path, content)) == EXPECTED


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("price\n1,5\n2,25\n", {"price": [1.5, 2.25]}),
        ("unit price\n1\n2\n", {"unit price": [1, 2]}),
        ("name\nAnn Lee\nBo Ek\n", {"name": ["Ann Lee", "Bo Ek"]}),
        ("1,2.5\n3,4\n", {"x0": [1, 3], "x1": [2.5, 4]}),
        ("a,1\nb,2\n", {"x0": ["a", "b"], "x1": [1, 2]}),
        ("0,1\n0.5,2.5\n", {"0": [0.5], "1": [2.5]}),
        ("land,2020,2021\na,5,6\n", {"land": ["a"], "2020": [5], "2021": [6]}),
        ("k,2020-01,2020-02\na,5,6\n", {"k": ["a"], "2020-01": [5], "2020-02": [6]}),
        (",y\n0,5\n1,6\n", {"column 1": [0, 1], "y": [5, 6]}),
        ("a,b\nx,y\nz,w\n", {"a": ["x", "z"], "b": ["y", "w"]}),
        ("x,y\nNA,NA\n1,2\n", {"x": [None, 1], "y": [None, 2]}),
        ("x,y,z\n1,,\n2,,\n3,4,5\n", {"x": [1, 2, 3], "y": [None, None, 4], "z": [None, None, 5]}),
        ('size,y\n5" pipe,1\n6" pipe,2\n', {"size": ['5" pipe', '6" pipe'], "y": [1, 2]}),
        ('"a\nb",c\n1,2\n', {"a b": [1], "c": [2]}),
        ("tags,y\na;b,1\nc;d,2\n", {"tags": ["a;b", "c;d"], "y": [1, 2]}),
        ("k,y\nTotal,1\nb,2\nTotal,3\n", {"k": ["Total", "b", "Total"], "y": [1, 2, 3]}),
        ("k,y\nGood,1\nPoor,2\nAverage,7\n", {"k": ["Good", "Poor", "Average"], "y": [1, 2, 7]}),
        ("k,y\nBP,5\nShell,9\nTotal,3\n", {"k": ["BP", "Shell", "Total"], "y": [5, 9, 3]}),
        ("x\n\u22123.78\n", {"x": [-3.78]}),
        ("date,y\n25570,25570\n", {"date": [86400], "y": [25570]}),
    ],
)
def test_tables_that_could_be_mistaken(tmp_path, content, expected):
    assert contents(save(tmp_path, content)) == expected


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "line 3 has 2 fields"),
        ("a,b,c\n1,2,3\n4,5,6\n7", "line 4 has 1 field"),
        ("a,b,c\n1\n4,5,6\n7,8,9\n", "line 2 has 1 field"),
        ("a,b\n1,2,3\n4,5,6\n", "line 2 has 3 fields"),
        ("a,b\n1,2,3,4,5\n4,5,6,7,9\n", "line 2 has 5 fields"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3 has 3 fields"),
        ('a,b\n1,x\n2,"y\n3,z\n', "line 3: a quote"),
        ('a,b\n1,"x\n2,"y"\n', "line 2: a quote"),
        ("a,b,a \n1,2,3\n", "line 1: 2 columns are called 'a'"),
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("a,b\n", "no rows"),
        (np.random.default_rng(0).bytes(5000), "line 1 is binary"),
        (bytes(5000), "line 1 is binary"),
        ("<html><table>", "HTML"),
        ("a;b\n1.234;5\n", r"line 2: '1\.234'.*--decimal"),
        ("a,b\nx,oops\ny,1\nz,2\nw,3\n", "line 2: 'oops'"),
        ('t\n\na,b\n"x\ny",1\n\nz,2\nw,oops\nv,3\n', "line 8: 'oops'"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_faults_name_the_file_and_line(tmp_path, content, named):
    with pytest.raises(lw.LeastwiseError, match=rf"t\.csv.*{named}"):
        contents(save(tmp_path, content))


def test_limits(tmp_path):
    with pytest.raises(lw.LeastwiseError, match=r"line 2 .* 16 MB"):
        lw.read(save(tmp_path, "a\n" + "x" * 2**25))
    with pytest.raises(lw.LeastwiseError, match="50,000"):
        lw.read(save(tmp_path, "a," * 60_000))


def test_a_near_name_is_never_passed_over(tmp_path):
    path = save(tmp_path, CLEAN)
    assert lw.read(path, text="AREA").columns["area"].kind == "text"
    with pytest.raises(lw.LeastwiseError, match="Did you mean 'area'"):
        lw.read(path, text="arrea")
    with pytest.raises(lw.LeastwiseError, match="Did you mean 'area'"):
        column(lw.read(path), "AREA")


def test_a_long_row_among_numbers(tmp_path):
    rows = [f"{at}.5,a" for at in range(2000)]
    table = lw.read(save(tmp_path, "\r\n".join(["x,note", *rows, "7," + "b" * 2**21, *rows])))
    assert (table.rows, column(table, "x")[2000]) == (4001, 7)


def test_options(tmp_path):
    path = save(tmp_path, "1:2\n10:20\nЖ:4\n".encode("cp1251"))
    found = contents(path, separator=":", header=2, encoding="cp1251")
    assert found == {"10": ["Ж"], "20": [4]}
    assert contents(save(tmp_path, "a,b\nc,d\n"), header=0)["x1"] == ["b", "d"]
    with pytest.raises(lw.LeastwiseError, match="no encoding"):
        lw.read(path, encoding="rot13")


@pytest.mark.parametrize(
    ("early", "late", "expected"),
    [
        ("1", "2.6", [1, 2.6]),
        ("", "word", [None, "word"]),
        ("1", '"1,5"', [1, 1.5]),
        ('"1,234"', '"0,5"', [1.234, 0.5]),
        ("01/02/1970", "01/13/1970", [86400, 86400 * 12]),
        ("a", "é", ["a", "é"]),
    ],
)
def test_a_late_cell_settles_the_early_ones(tmp_path, tiny_pieces, early, late, expected):
    content = "n,x\n" + f"7,{early}\n" * 3000 + f"7,{late}\n"
    table = lw.read(save(tmp_path, content.encode("cp1252")))
    assert len(table.parts) > 5
    assert column(table, "x") == [expected[0]] * 3000 + expected[1:]


def test_numbers_that_turn_out_to_be_labels_keep_their_spelling(tmp_path, tiny_pieces):
    cells = ["007"] * 200 + [f"k{n}" for n in range(400)]
    assert contents(save(tmp_path, "x,y\n" + "".join(f"{c},1\n" for c in cells)))["x"] == cells


@given(
    cells=st.lists(st.text('a,;"\n ', max_size=12), min_size=1, max_size=9),
    quoting=st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    end=st.sampled_from(["\n", "\r\n"]),
    separator=st.sampled_from(",;\t"),
)
def test_any_cut_keeps_quoted_text_whole(tmp_path, tiny_pieces, cells, quoting, end, separator):
    cells = [f"x{cell}" for cell in cells] * 20
    page = io.StringIO()
    writer = csv.writer(page, delimiter=separator, quoting=quoting, lineterminator=end)
    writer.writerows([("n", "text"), *enumerate(cells)])
    table = lw.read(save(tmp_path, page.getvalue()))
    assert contents(table) == {
        "n": list(range(len(cells))),
        "text": [" ".join(cell.split()) for cell in cells],
    }
    line = len(cells) + 1 + "".join(cells[:-1]).count("\n")
    assert table.locate(len(cells) - 1).endswith(f"line {line}")


@given(st.lists(st.sampled_from([*'a1.,;"\n\n\r #-{}[]:é\0', "Total", "2020"]), max_size=40))
def test_any_text_gives_a_table_or_a_clear_error(tmp_path, pieces):
    with suppress(lw.LeastwiseError):
        table = lw.read(save(tmp_path, "".join(pieces)))
        assert {len(values) for values in contents(table).values()} == {table.rows}


def test_a_chunk_pickles_without_its_bytes(tmp_path):
    sources = find([save(tmp_path, "x,y\n" + "1,2\n" * 5000)])
    (chunk,) = chunks_of(sources, Options(), Findings())
    sent = pickle.dumps(chunk)
    assert len(sent) < 2000
    assert pickle.loads(sent).cells(()).rows == 5000


def test_a_full_disk_is_named(tmp_path, tiny_pieces, monkeypatch):
    def full(**_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    with pytest.raises(lw.LeastwiseError, match=r"No space left.*TMPDIR"):
        lw.read(save(tmp_path, CLEAN))


@pytest.mark.parametrize(
    ("name", "rows", "options"),
    [
        ("auto-mpg.csv", 398, {"na_values": "?"}),
        ("winequality-red.csv", 1599, {"sep": ";"}),
        ("AirQualityUCI.csv", 9357, {"sep": ";", "decimal": ","}),
        ("hour.csv", 17379, {}),
        ("penguins.csv", 344, {}),
        ("housing.csv", 20640, {}),
        ("anscombe.csv", 44, {}),
        ("API_SP.POP.TOTL_DS2_en_csv_v2.csv", 264, {"skiprows": 4}),
    ],
)
def test_real_tables_agree_with_pandas(reference, name, rows, options):
    path = reference(f"tables/{name}")
    ours = contents(path)
    theirs = pd.read_csv(path, **options).dropna(how="all")
    theirs = theirs.loc[:, ~theirs.columns.str.startswith("Unnamed")]
    assert (list(ours), len(theirs)) == (list(theirs), rows)
    for column_name in theirs.select_dtypes("number"):
        np.testing.assert_allclose(np.array(ours[column_name], float), theirs[column_name], 1e-15)


def test_air_quality_codes_match_by_value(reference):
    found = contents(reference("tables/AirQualityUCI.csv"), na="-200")
    del found["NMHC(GT)"]
    assert sum(None not in row for row in zip(*found.values(), strict=True)) == 6941


def test_the_command_takes_the_flags_that_an_error_names(tmp_path, run):
    path = save(tmp_path, "x;y\n1.000;3\n2.000;5\n3.000;8\n4.000;9\n")
    refused = run("fit", path, "--target", "y")
    assert (refused.status, "--decimal ," in refused.err) == (2, True)
    fit = json.loads(run("fit", path, "--target", "y", "--decimal", ",", "--json").out)
    assert fit["coefficients"][1]["estimate"] == pytest.approx(0.0021)
