from importlib.resources import files

import numpy as np
import pytest

import leastwise as lw

PENGUINS = str(files("leastwise") / "examples" / "penguins.csv")


@pytest.mark.filterwarnings("ignore::leastwise.LeastwiseWarning")
@pytest.mark.parametrize(
    ("target", "model"),
    [
        ("sex", lw.Logistic()),
        ("species", lw.Logistic()),
        ("species", lw.Logistic(degree=2, penalty="cv")),
        ("species", lw.Perceptron()),
        ("species", lw.Trees()),
        ("log(body_mass_g) ~ .", lw.Trees(trees=5)),
        (None, lw.SelfOrganizingMap((4, 3))),
    ],
)
def test_a_saved_model_prints_and_predicts_as_before(target, model, tmp_path):
    fit = lw.fit(PENGUINS, target, model=model, missing="impute")
    fit.save(tmp_path / "model.json")
    loaded = lw.load(tmp_path / "model.json")
    assert repr(loaded) == repr(fit)
    before, after = (x.apply(PENGUINS, x.predictor.predict) for x in (fit, loaded))
    assert np.isfinite(before).all()
    assert np.array_equal(before, after)
