import re
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

import leastwise as lw
from leastwise.report.text.layout import plain
from leastwise.results.fit import Finding

TAGS = (
    "html head meta link title style body article header footer section h1 h2 h3 p div span b "
    "strong small i ol ul li code pre figure figcaption table thead tbody tr th td svg g path "
    "text circle"
)


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self.attributes, self.texts = source, set(), [], []
        self.feed(source)
        self.text = " ".join(self.texts)
        self.plots = [value for name, value in self.attributes if name == "data-plot"]

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture
def page(tmp_path):
    """A result's page, which must stand alone, be small, and have only sound coordinates."""

    def written(result):
        result.to_html(tmp_path / "page.html")
        found = Page((tmp_path / "page.html").read_text(encoding="utf-8"))
        assert found.tags <= set(TAGS.split())
        assert [x for name, x in found.attributes if name in ("href", "src")] == ["data:,"]
        assert not re.search(r"url\(|@import|\bnan\b|\binf\b", found.source)
        assert len(found.source.encode()) < 2_000_000
        return found

    return written


def test_a_diagnosis_runs_from_the_verdict_to_the_residuals(page, numbers):
    warning = Finding("leak", (), "A column gives the target away.", serious=True)
    found = page(replace(numbers, findings=(Finding("other", (), "A lesser point."), warning)))
    order = [warning.message, numbers.summary, "% bias", plain(numbers.advice[0].action)]
    order += ["A lesser point.", "Learning curve", "Residuals"]
    places = [found.text.index(words) for words in order]
    assert places == sorted(places)
    plots = "tried learning complexity predicted residuals quantiles influence coefficients"
    assert found.plots == plots.split()
    assert "strays from zero" in found.text


def test_classes_get_their_own_plots_from_held_out_rows(page, classes):
    found = page(classes)
    assert {"confusion", "calibration", "roc", "learning"} <= set(found.plots)
    scatter = classes.scatter
    assert str(np.sum((scatter.actual == 1) & (scatter.held_out[:, 1] > 0.5))) in found.texts


def test_names_stay_text(page, numbers, labelled, names):
    text = page(numbers).text
    assert all(plain(name) in text for name in names[:4])
    assert "\x1b" not in text
    assert "\u202e" not in text
    assert names[0] in page(labelled).text


x = np.linspace(1, 5, 80)
y = 3 + 2 * x + np.sin(40 * x)
ROWS = {"x": x, "z": np.cos(9 * x), "y": y, "g": ["a", "b"] * 40}
RESULTS = {
    "coefficients complexity paths": lambda: lw.fit(ROWS, "y", model=lw.Lasso()),
    "paths": lambda: lw.fit(ROWS, "y", model=lw.Stepwise()),
    "history descent": lambda: lw.fit(x, y, model=lw.Linear(solver=lw.Descent())),
    "importance": lambda: lw.fit(ROWS, "y", model=lw.Trees()),
    "distances": lambda: lw.fit(ROWS, model=lw.SelfOrganizingMap(shape=(4, 5))),
    "predicted": lambda: lw.fit(x, 2 * x),
    "residuals": lambda: lw.fit(ROWS, "y ~ 1"),
    "influence": lambda: lw.fit(ROWS, "log(y) ~ x + g", weights=x),
    "quantiles": lambda: lw.fit(ROWS, ["y", "z"]),
    "groups": lambda: lw.fit(ROWS, "y", by="g"),
    "errors": lambda: lw.cross_validate(ROWS, "y"),
    "learning": lambda: lw.learning_curve(ROWS, "y"),
    "models": lambda: lw.compare(y, {"a": 3 + 2 * x, "b": x}),
    "predicted groups": lambda: lw.score(y, 2 * x, by=ROWS["g"]),
    "confusion": lambda: lw.score(["a", "b", "a"], ["a", "a", "a"]),
    "calibration roc": lambda: lw.score(y > 9, x / 6),
    "parts": lambda: lw.bias_variance(x, y),
    "images": lambda: lw.compare_images(np.eye(4), np.ones((4, 4)), peak=1),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("plots", RESULTS)
def test_each_result_has_a_page_a_figure_and_tables(page, plots):
    result = RESULTS[plots]()
    found = page(result).plots
    assert set(plots.split()) <= set(found)
    assert sorted(axes.get_label() for axes in result.plot().axes) == sorted(found)
    notebook = Page(result._repr_html_())
    assert notebook.plots == found
    assert not notebook.tags & {"html", "body"}
    assert result.tables()
    for table in result.tables().values():
        assert table.to_arrow().num_rows == len(table.to_csv().splitlines()) - 1 == len(table)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("offset", "unit"), [(0, 1e-60), (0, 1e60), (1e12, 1)])
def test_any_units_can_be_drawn(page, offset, unit):
    found = page(lw.fit(offset + unit * x, offset + unit * y))
    assert found.plots == ["coefficients", "predicted", "residuals", "quantiles", "influence"]


def test_the_page_stays_small_however_many_rows_or_terms(page):
    random = np.random.default_rng(0)
    tall = random.normal(size=(200_000, 3))
    assert len(page(lw.fit(tall[:, :2], tall.sum(axis=1))).source) < 400_000
    wide = random.normal(size=(30, 3000))
    found = page(lw.fit(wide, wide[:, 0], model=lw.Ridge(1.0)))
    assert "and 2,801 more" in found.text


def test_a_loaded_fit_says_why_it_has_no_residuals(page, tmp_path):
    lw.fit(x, y).save(tmp_path / "model.json")
    found = page(lw.load(tmp_path / "model.json"))
    assert found.plots == ["coefficients"]
    assert "need the training rows" in found.text


def test_nothing_but_a_page_is_replaced(tmp_path):
    (other := tmp_path / "notes.txt").write_text("kept")
    with pytest.raises(lw.LeastwiseError, match="would be lost"):
        lw.fit(x, y).to_html(other)
    assert other.read_text() == "kept"


def test_a_page_loads_nothing_heavy(tmp_path):
    code = (
        "import sys, leastwise as lw; lw.fit([1, 2, 3, 4], [1, 3, 2, 5]).to_html(sys.argv[1]);"
        "assert not {'matplotlib', 'numba', 'pandas', 'scipy.stats'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "page.html"], check=True)
