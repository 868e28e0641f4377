import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from matplotlib.text import Text

import leastwise as lw
from leastwise.report.charts.marks import Axis, Chart, Dots, Line
from leastwise.report.charts.scales import spanning, ticks
from leastwise.report.html.svg import laid_out
from leastwise.report.text.layout import plain


@given(st.floats(-1e6, 1e6), st.floats(1e-3, 1e3), st.integers(-40, 40), st.integers(3, 7))
def test_ticks_lie_on_the_axis_and_say_their_values(start, span, power, most):
    low, high = start * 10.0**power, (start + span) * 10.0**power
    found = ticks(Axis(), (low, high), most)
    assert 1 <= len(found) <= most
    for value, label in found:
        assert low - 1e-6 * (high - low) <= value <= high + 1e-6 * (high - low)
        assert float(label.replace(",", "")) == pytest.approx(value, abs=1e-5 * (high - low))


@pytest.mark.parametrize("values", [[], [0], [5, 5], [np.nan, np.inf], [-1, 0, 2]])
@pytest.mark.parametrize("log", [False, True])
def test_an_axis_always_has_a_length(values, log):
    low, high = spanning(values, log)
    assert -np.inf < low < high < np.inf


def test_marks_land_where_their_axes_say():
    marks = [Dots([1, 10, np.nan], [0, 1, 1]), Line([1, 10, np.nan, 100], [0, 4, 0, 2])]
    found = laid_out(Chart("", "", "", Axis("", (1, 100), log=True), Axis("", (0, 4)), marks))
    *_, width, height = found["frame"]
    dots, line = (shape for *_, shape in found["marks"])
    np.testing.assert_allclose(dots, [[0, height], [width / 2, 0.75 * height]], atol=0.6)
    assert [letter for letter in line if letter.isalpha()] == ["M", "L", "M"]


def test_the_figure_holds_the_held_out_predictions(numbers):
    figure = numbers.plot("predicted")
    assert isinstance(figure, Figure)
    (axes,) = figure.axes
    expected = np.column_stack([numbers.scatter.held_out, numbers.scatter.actual])
    np.testing.assert_array_equal(axes.lines[0].get_xydata(), expected)
    assert figure._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(lw.LeastwiseError, match="Did you mean 'residuals'"):
        numbers.plot("residual")


@pytest.mark.filterwarnings("ignore:Glyph", "ignore:Matplotlib currently")
def test_names_stay_text_in_a_figure(awkward, labelled, names):
    fit = lw.fit({"_a": awkward[names[0]] ** 2} | awkward, names[0], model=lw.Ridge())
    for figure in (labelled.plot("confusion", "groups"), fit.plot("paths", "predicted")):
        figure.savefig(io.BytesIO(), format="png", dpi=30)
        own = [text for text in figure.findobj(Text) if "x^2" in text.get_text()]
        assert own
        assert not any(text.get_parse_math() for text in own)
    legend = [text.get_text() for text in figure.axes[0].get_legend().get_texts()]
    assert {"_a", plain(names[2])} <= set(legend)


def test_the_rings_of_a_descent_have_equal_mse():
    x = np.linspace(1, 5, 50)
    y = 3 + 2 * x + np.sin(40 * x)
    fit = lw.fit(x, y, model=lw.Linear(solver=lw.Descent()))
    for ring in fit.plot("descent").axes[0].lines[:5]:
        costs = [np.mean((y - a - b * x) ** 2) for a, b in ring.get_xydata()]
        np.testing.assert_allclose(costs, costs[0], rtol=1e-6)
