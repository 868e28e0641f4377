from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tabular import column, contents

import leastwise as lw


def read(*cells, **options):
    return contents({"x": list(cells)}, **options)["x"]


def seconds(*fields):
    return datetime(*fields, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "1,234", "12"], [1234.5, 1234, 12]),
        (["1.234,5", "1.234", "12"], [1234.5, 1234, 12]),
        (["0,234", "1,234"], [0.234, 1.234]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["1 234,5", "1\xa0000\xa0000", "1'000"], [1234.5, 1e6, 1000]),
        (["12,34,567.5", "1"], [1234567.5, 1]),
        (["$5", "-$1,000.00", "($2)", "$ (3)", "7"], [5, -1000, -2, -3, 7]),
        (["5,5 €", "6€"], [5.5, 6]),
        (["12%", "0", "7.5 %"], [12, 0, 7.5]),
        (["3 m2", "4.5 m2"], [3, 4.5]),
        (["\u22122", "3-", "+4", ".5", "5."], [-2, -3, 4, 0.5, 5]),
        (["1,5E-3", "1,234e2"], [0.0015, 123.4]),
        (["1", "-", "NONE", "#DIV/0!", " ", "?", "-Inf"], [1, *[None] * 5, float("-inf")]),
        (["TRUE", "false", "NA"], [1, 0, None]),
        (["None", "Brick", "-", "NA"], ["None", "Brick", "-", None]),
        (["1st", "2nd", "3B"], ["1st", "2nd", "3B"]),
        (["1 year", "2 years", "3 months", "< 1 year"], None),
        (["12345678901234567891", "12345678901234567892"], None),
        ([" New  York", "New York\xa0", "Zu\u0308rich"], ["New York", "New York", "Zürich"]),
        (["male", "Male", "male", "MALE "], ["male"] * 4),
        (["Aa", "aa", "AA", "aa"], None),
        (["male", "\uff2d\uff41\uff4c\uff45", "male"], ["male"] * 3),
        (["A型", "\uff21型", "A型"], ["A型"] * 3),
        (["ガス", "ｶﾞｽ", "ガス"], ["ガス"] * 3),
        (["size 10²", "size 102", "size 102"], None),
        (["M"] * 4 + ["m"], ["M"] * 5),
    ],
)
def test_spellings(cells, expected):
    assert read(*cells) == (expected or cells)


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False, width=64), min_size=1),
    st.sampled_from(["{!r}", "{:,.4f}", "{:.17e}"]),
    st.booleans(),
)
def test_numbers_are_read_exactly(numbers, form, commas):
    cells = [form.format(number) for number in [0.5, *numbers] if abs(number) < 1e200]
    expected = [float(cell.replace(",", "")) for cell in cells]
    swap = str.maketrans(".,", ",." if commas else ".,")
    assert read(*(cell.translate(swap) for cell in cells)) == expected


@given(
    st.lists(st.datetimes(datetime(1970, 1, 1), datetime(2060, 1, 1)), min_size=1, max_size=8),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%a, %B %d, %Y"]),
    st.sampled_from(["", " %H:%M", "T%H:%M:%S.%f", " %I:%M:%S %p"]),
)
def test_dates_agree_with_strptime(moments, date, time):
    cells = [moment.strftime(date + time) for moment in [datetime(2024, 1, 31), *moments]]
    expected = [datetime.strptime(c, date + time).replace(tzinfo=UTC).timestamp() for c in cells]
    assert read(*cells) == pytest.approx(expected, abs=1e-5)


def test_offsets_give_the_same_instant():
    cells = ["2024-03-01T12:00Z", "2024-03-01 17:30:00+05:30", "2024-03-01T07:00:00-0500"]
    assert read(*cells) == [seconds(2024, 3, 1, 12)] * 3


@pytest.mark.parametrize(
    ("cells", "named"),
    [
        (["12", "1,234"], "row 1: '1,234' in column 'x'.*--decimal"),
        (["01/02/2024", "03/04/2024"], "'01/02/2024'.*--dates dmy"),
        (["1", "2", "about 3"], "row 2: 'about 3'.*--na 'about 3'.*--text x"),
        (["ND"] * 30 + [f"{n}.5" for n in range(20)], "'ND'"),
        (["1.5", "2.5", "3,5"], "'3,5'.*decimal point"),
        (["1.5", "2,5", "3.5", "4,5", "5,5"], "'1.5'.*decimal comma"),
        (["$1", "$2", "€3"], "'€3'.*unit"),
        (["5%", "6%", "0.07"], "'0.07'.*unit"),
        (["1", "2", "3 million"], "'3 million'.*unit"),
        (["2024-01-31"] * 5 + ["2024-02-31"], "'2024-02-31'.*not a date"),
        (["31/01/2024", "01/31/2024", "30/01/2024"], "'01/31/2024'.*not a date"),
    ],
)
def test_a_fault_stops_only_the_job_that_reads_its_column(cells, named):
    table = lw.read({"x": cells, "y": ["a"] * len(cells)})
    assert column(table, "y") == ["a"] * len(cells)
    with pytest.raises(lw.LeastwiseError, match=named):
        column(table, "x")


def test_options_settle_them():
    assert read("1,234", decimal=",") == [1.234]
    assert read("1,234", decimal=".") == [1234]
    assert read("01/02/2024", dates="dmy") == [seconds(2024, 2, 1)]
    assert read("01/02/2024", dates="mdy") == [seconds(2024, 1, 2)]
    assert read("1,5", "-200,0", "ND", na=[-200, "ND"]) == [1.5, None, None]
    assert read("01", "NA", "ab c", "AB C", "", text="x") == ["01", "NA", "ab c", "AB C", None]


def test_an_option_that_contradicts_the_cells_is_a_fault():
    with pytest.raises(lw.LeastwiseError, match=r"'1\.5'"):
        read("1.5", "2.5", decimal=",")


def test_other_columns_show_the_decimal_mark():
    assert contents({"x": ["1,234"], "y": ["0,5"]})["x"] == [1.234]
    assert contents({"x": ["1,234"], "y": ["0.5"]})["x"] == [1234]


def test_a_dropped_unit_is_noted_once():
    notes = lw.read({"a": ["5%"], "b": ["6 %"]}).notes
    assert notes == ("the unit % is dropped from the numbers in a and b",)


def test_a_mixed_column_becomes_labels_with_a_note():
    table = lw.read({"ticket": ["1", "2", "3", "PC 17", "A/5", "C.A. 3", "W 6"]})
    assert table.columns["ticket"].kind == "text"
    assert "ticket is read as labels" in table.notes[0]
