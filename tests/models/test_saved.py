"""Files that a release wrote keep opening. Run this file to write those of a new format."""

import json
from pathlib import Path

import numpy as np
import pytest

import leastwise as lw
from leastwise.models.base import MODELS
from leastwise.models.saving import VERSION

SAVED = Path(__file__).with_name("saved")
NEW = {"a": [0.5, 2.0, 3.5], "b": [1.0, 2.0, 0.0], "kind": ["p", "q", "p"]}


def answers(fit):
    if fit.design.classes:
        return fit.predict_proba(NEW)
    if fit.design.targets:
        return np.array(fit.predict_interval(NEW, level=0.8))
    return fit.apply(NEW, lambda block: np.column_stack([*fit.predictor.outputs(block).values()]))


@pytest.mark.parametrize("path", sorted(SAVED.glob("*/*.model.json")), ids=lambda path: path.name)
def test_a_saved_model_opens_whole(path):
    fit = lw.load(path)
    expected = json.loads(path.with_name("expected.json").read_text())[path.name]
    np.testing.assert_allclose(answers(fit), expected["answers"], rtol=1e-5, atol=1e-9)
    assert fit.to_dict()["rows"]["used"] == expected["rows"]
    assert [c["estimate"] for c in fit.to_dict()["coefficients"]] == expected["estimates"]
    assert "rows" in str(fit)


def test_every_model_has_a_file_in_the_current_format():
    kinds = {lw.load(path).model for path in (SAVED / str(VERSION)).glob("*.model.json")}
    assert kinds == set(MODELS)


def fits():
    random = np.random.default_rng(0)
    table = {"a": random.uniform(0, 4, 60), "b": random.integers(0, 3, 60) * 1.0}
    table["kind"] = random.choice(["p", "q"], 60)
    y = 1 + table["a"] ** 2 + (table["kind"] == "q") + random.uniform(0, 6, 60)
    classes, brief = np.where(y > 8, "high", "low"), lw.Descent(epochs=3)
    table["b"][7] = np.nan
    yield "linear", lw.fit(table, y, errors="hc3", missing="impute")
    yield "formula", lw.fit(table, y, formula="log(y) ~ spline(a, 3) + kind * I(b / 2)")
    yield "descent", lw.fit(table, y, use="a", model=lw.Linear(solver=brief))
    for model in (lw.Ridge(degree=2), lw.Lasso(0.1), lw.ElasticNet(0.1), lw.Stepwise()):
        yield model.name, lw.fit(table, y, model=model)
    for model in (lw.Trees(trees=3), lw.Network(hidden=(4,), solver=brief)):
        yield model.name, lw.fit(table, y, model=model)
    yield "network-classes", lw.fit(table, classes, model=lw.Network(hidden=(4,), solver=brief))
    for model in (lw.Logistic(), lw.Perceptron()):
        yield model.name, lw.fit(table, classes, model=model)
    for model in (lw.Autoencoder(hidden=(2,), solver=brief), lw.SelfOrganizingMap(shape=(3, 2))):
        yield model.name, lw.fit(table, model=model)


if __name__ == "__main__":
    (folder := SAVED / str(VERSION)).mkdir(parents=True)
    expected = {}
    for name, fit in fits():
        fit.save(folder / f"{name}.model.json")
        expected[f"{name}.model.json"] = {
            "answers": answers(fit).tolist(),
            "rows": fit.rows.used,
            "estimates": [c["estimate"] for c in fit.to_dict()["coefficients"]],
        }
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")
