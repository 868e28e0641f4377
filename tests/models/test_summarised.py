import json
from fractions import Fraction
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from figures import assert_same

import leastwise as lw

NIST = "norris pontius noint1 noint2 filip longley wampler1 wampler2 wampler3 wampler4 wampler5"


@pytest.fixture
def days():
    """The last day has a new first level, and each has its own `day`, scale and column order."""
    random, found = np.random.default_rng(0), []
    for day, (rows, scale) in enumerate([(90, 1e-3), (60, 1), (150, 1e3)]):
        x, towns = random.normal(size=rows) * scale, ["Ely", "Rye", "Ayr"][: 2 + day // 2]
        frame = pd.DataFrame({"x": x, "z": 1e8 + random.normal(size=rows), "day": day, "one": 1})
        frame["town"], frame["w"] = random.choice(towns, rows), random.integers(0, 4, rows)
        frame["y"] = x / 1e3 + day + (frame.town == "Rye") + random.normal(size=rows) + 20
        frame.loc[day, "x"] = np.nan
        found.append(frame[frame.columns[:: (-1) ** day]])
    return found


def merged(tables, *arguments, **options):
    return reduce(lw.Summary.merge, (lw.summarise(t, *arguments, **options) for t in tables))


@pytest.mark.parametrize(
    "options",
    [
        {"target": "y"},
        {"target": "y", "weights": "w"},
        {"target": ["y", "z"], "counts": "w"},
        {"target": "y", "model": lw.Linear(degree=2), "drop": "z"},
        {"target": "y ~ 0 + town + x"},
        {"target": 'y ~ C(town, "Ayr") * x + C(day)'},
    ],
)
def test_merged_days_give_the_fit_of_all_rows(days, options, tmp_path):
    for at, day in enumerate(days):
        lw.summarise(day, **options).save(tmp_path / f"{at}.json")
    a, b, c = (lw.Summary.load(tmp_path / f"{at}.json") for at in range(3))
    whole = lw.fit(pd.concat(days), **options)
    for fit in a.merge(b).merge(c).fit(), a.merge(c.merge(b)).fit():
        assert_same(fit, whole, rel=1e-9)
        assert fit.notes == whole.notes
        rows = days[2].dropna()
        np.testing.assert_allclose(fit.predict_interval(rows), whole.predict_interval(rows))


@pytest.mark.parametrize(("apart", "precise"), [(1.0, False), (1e-3, True)])
def test_large_summaries_are_precise_only_where_their_own_rows_cancel(apart, precise):
    random, halves = np.random.default_rng(2), []
    for offset in (0, 1e7):  # together, the columns are all but collinear
        x = random.normal(size=(30_000, 12))
        x[:, 1] = x[:, 0] + apart * x[:, 1]
        halves.append((x + offset, x.sum(axis=1) + random.normal(size=len(x))))
    first, second = (lw.summarise(*half) for half in halves)
    assert first.low.any() == precise
    whole = lw.summarise(*map(np.concatenate, zip(*halves, strict=True)))
    assert whole.low.any()
    assert_same(first.merge(second).fit(), whole.fit(), rel=1e-9)


def test_a_large_category_merges():
    random = np.random.default_rng(1)
    shop = np.r_[random.integers(40, size=400), random.integers(20, 90, 600)]
    table = pd.DataFrame({"shop": [f"s{at}" for at in shop], "x": random.normal(5, 1, 1000)})
    table["y"] = shop % 7 + table.x + random.normal(size=1000)
    fit, whole = merged([table[:400], table[400:]], "y").fit(), lw.fit(table, "y")
    assert_same(fit, whole, rel=1e-9)
    np.testing.assert_allclose(fit.predict(table), whole.predict(table))


def test_a_level_in_another_letter_case_is_the_same_level(days):
    shouted = days[1].assign(town=days[1].town.str.upper())
    assert_same(merged([days[0], shouted], "y").fit(), merged(days[:2], "y").fit())


@pytest.mark.parametrize("name", NIST.split())
def test_nist_keeps_its_digits_in_three(name, reference, tmp_path):
    certified = json.loads(Path(reference("nist/certified.json")).read_text())[name]
    model = lw.Linear(degree=certified["degree"] or 1, intercept=certified["intercept"])
    header, *lines = Path(reference(f"nist/{name}.csv")).read_text().splitlines()
    files = [tmp_path / f"{at}.csv" for at in range(3)]
    for file, some in zip(files, np.array_split(lines, 3), strict=True):
        file.write_text("\n".join([header, *some]))
    for fit in merged(files, "y", model=model).fit(), lw.fit(files, "y", model=model):
        for key, field, digits in ("coef", "estimate", 12.5), ("se", "std_error", 12):
            for found, true in zip(fit.coefficients, map(Fraction, certified[key]), strict=True):
                assert abs(Fraction(getattr(found, field)) - true) <= (abs(true) or 1) / 10**digits


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "y ~ spline(x, 3)"}, "knots are learnt from all the rows"),
        ({"target": "y", "missing": "impute"}, "Imputed values are learnt"),
        ({"target": "y", "model": "ridge"}, "Only least squares"),
    ],
)
def test_what_cannot_merge_exactly_is_refused(days, options, message):
    with pytest.raises(lw.LeastwiseError, match=message):
        lw.summarise(days[0], **options)


def test_unlike_or_repeated_summaries_are_refused(days):
    first, day = merged(days[:2], "y"), days[2]
    for other, message in [
        (lw.summarise(days[1], "y"), "count twice"),
        (lw.summarise(day, "x"), "differ in their targets"),
        (lw.summarise(day, "y", weights="w"), "weights"),
        (lw.summarise(day.assign(town=day.index % 3), "y"), "'town' is a category in one"),
        (lw.summarise(day.assign(z=np.nan), "y"), "z .which is over half missing in the other"),
    ]:
        with pytest.raises(lw.LeastwiseError, match=message):
            first.merge(other)
    with pytest.raises(lw.LeastwiseError, match="needs the rows"):
        first.fit().influence()


def test_commands(days, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for at, day in enumerate(days):
        day.to_csv(f"{at}.csv", index=False)
        said = run("summarise", f"{at}.csv", "--target", "y", "-o", f"{at}.json").out
        assert f"in {len(day) - 1} of {len(day)} rows" in said
    assert run("solve", "0.json", "1.json", "--merged", "both.json").status == 0
    solved = run("solve", "both.json", "2.json", "--save", "model.json", "--json")
    whole = run("fit", "0.csv", "1.csv", "2.csv", "--target", "y", "--json")
    assert_same(json.loads(solved.out), json.loads(whole.out), rel=1e-9)
    assert run("predict", "model.json", "2.csv").status == 0
    assert "Cannot merge 1.json" in run("solve", "both.json", "1.json").err
    assert "is an input" in run("solve", "0.json", "1.json", "--merged", "0.json").err
    assert "is an input" in run("summarise", "0.csv", "--target", "y", "-o", "0.csv").err
    assert "not a saved summary" in run("solve", "model.json").err
    assert "not a saved model" in run("predict", "0.json", "0.csv").err
    Path("0.json").write_text(Path("0.json").read_text().replace('"version": 1', '"version": 9'))
    assert "later leastwise" in run("solve", "0.json").err
