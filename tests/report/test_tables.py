import csv
import io
import math
import re
import sys

import pytest
from markdown_it import MarkdownIt

import leastwise as lw
from leastwise.report.tables.table import Table
from leastwise.report.text.layout import plain


@pytest.fixture(scope="module")
def fit():
    rows = {"a": [1, 2, 3, 4, 5], "twice": [2, 4, 6, 8, 10], "y": [2.1, 3, 7, 8, 9]}
    return lw.fit(rows, "y")


def test_frames_and_csv_hold_every_digit_of_the_json(fit):
    table, expected = fit.table(), fit.to_dict()["coefficients"]
    assert expected[2]["estimate"] is None
    assert table.to_arrow().to_pylist() == table.to_polars().to_dicts() == expected
    frame = table.to_pandas()
    assert frame["estimate"].tolist()[:2] == [row["estimate"] for row in expected[:2]]
    assert math.isnan(frame["estimate"][2])
    for row, wanted in zip(csv.DictReader(io.StringIO(table.to_csv())), expected, strict=True):
        assert row == {key: "" if x is None else str(x) for key, x in wanted.items()}


def test_a_diagnosis_has_named_tables(numbers):
    tables = numbers.tables()
    assert list(tables)[:4] == ["errors", "budget", "advice", "tried"]
    errors = numbers.table().to_pandas().set_index(["metric", "on"])
    assert errors.loc["rmse", "cv"].to_dict() == vars(numbers.errors.cv["rmse"])
    assert tables["advice"].columns["change"][0] == numbers.advice[0].change.value
    for table in tables.values():
        assert table.to_polars().shape == table.to_arrow().shape == table.to_pandas().shape
    with pytest.raises(lw.LeastwiseError, match="Did you mean 'budget'"):
        numbers.table("budgets")


def test_names_stay_text_in_markdown(names):
    texts = [*names, "a|b", "a\\|b", "*a* _b_ __c__ `d` ~~e~~", "[a](b) ![c](d) &amp;", "a\nb"]
    source = Table({"term": texts, "estimate": [1.5] * len(texts)}).to_markdown()
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(source)
    cells = [token.children for token in tokens if token.type == "inline"][2::2]
    assert [[(part.type, part.content) for part in cell] for cell in cells] == [
        [("text", plain(text))] for text in texts
    ]
    assert "| town[Ely] |" in Table({"term": ["town[Ely]"]}).to_markdown()


def test_names_stay_text_in_latex(names):
    table = Table(
        {"term": ["[a]_b", "\\input{x} 5% $&#~^ --"], "p_value": [1e-9, 0.5], "t": [-1.5, 2]}
    )
    assert table.to_latex().splitlines()[2:6] == [
        r"term & p value & t \\",
        r"\midrule",
        r"{[}a{]}\_b & \textless{}0.001 & $-$1.500 \\",
        r"\textbackslash{}input\{x\} 5\% \$\&\#\textasciitilde{}\textasciicircum{} "
        r"-{}- & 0.500 & 2 \\",
    ]
    rows = "".join(Table({"term": names}).to_latex().splitlines()[4:-2])
    assert all(
        name.startswith(("text", "char"))
        for name in re.findall(r"\\([a-z]+)", rows.replace(r"\\", ""))
    )


def test_long_text_wraps_in_latex():
    table = Table({"action": ["word " * 30], "on": ["cv"], "change": [1.5]})
    assert table.to_latex().startswith(r"\begin{tabular}{p{0.50\linewidth}lr}")


def test_names_stay_text_in_csv(names):
    texts = [*names, 'a,"b"', "=1+1", "@SUM(A1)"]
    rows = list(csv.reader(io.StringIO(Table({"term": texts, "x": [-1.0] * 8}).to_csv())))
    assert [row[0] for row in rows[1:]] == [*map(plain, texts[:-2]), "'=1+1", "'@SUM(A1)"]
    assert rows[1][1] == "-1.0"


def test_a_missing_library_is_named(fit, monkeypatch):
    monkeypatch.setitem(sys.modules, "polars", None)
    with pytest.raises(lw.LeastwiseError, match="pip install polars"):
        fit.table().to_polars()
