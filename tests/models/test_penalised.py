import json
import subprocess
import sys
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model

import leastwise as lw
from leastwise.solvers import lasso, standardising

PENGUINS = str(files("leastwise") / "examples" / "penguins.csv")
TUNED = [lw.Ridge(), lw.Lasso(), lw.ElasticNet(), lw.Stepwise()]


def sample(rows, columns, shared=1.0, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, columns)) + shared * random.normal(size=(rows, 1))
    y = x[:, :3] @ [2, -1, 0.5] + random.normal(size=rows) + 30
    return x * random.uniform(0.1, 50, columns) + 200, y, random.uniform(0.5, 3, rows)


def estimates(fit):
    return np.array([coefficient.estimate for coefficient in fit.coefficients])


def scale(values, weights, centred=True):
    mean = np.average(values, axis=0, weights=weights) * centred
    return np.sqrt(np.average((values - mean) ** 2, axis=0, weights=weights))


@pytest.mark.parametrize("shape", [(200, 8), (30, 50), (40, 250)])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("l1_ratio", [0, 0.3, 1])
def test_coefficients_equal_scikit_learn(shape, weighted, intercept, l1_ratio):
    x, y, weights = sample(*shape)
    x, y = (x, y) if intercept else (x - 199.9, y - 29)
    weights, penalty = weights if weighted else None, 0.05
    x_scale, y_scale = scale(x, weights, intercept), scale(y, weights, intercept)
    if l1_ratio == 0:
        model = lw.Ridge(penalty, intercept=intercept)
        peer = linear_model.Ridge(penalty * (weights.sum() if weighted else len(y)))
    else:
        model = lw.ElasticNet(penalty, l1_ratio, intercept=intercept)
        l1, l2 = penalty * l1_ratio * y_scale / 2, penalty * (1 - l1_ratio)
        peer = linear_model.ElasticNet(l1 + l2, l1_ratio=l1 / (l1 + l2), tol=1e-13, max_iter=10**6)
    peer.set_params(fit_intercept=intercept).fit(x / x_scale, y, weights)
    found = estimates(lw.fit(x, y, model=model, weights=weights))
    np.testing.assert_allclose(found[intercept:] * x_scale, peer.coef_, rtol=1e-7, atol=1e-8)
    assert not intercept or found[0] == pytest.approx(peer.intercept_, rel=1e-7)


def awkward(kind):
    random = np.random.default_rng(3)
    if kind == "powers":
        return random.uniform(size=(80, 1)) ** np.arange(1, 13)
    if kind == "copies":
        x = random.normal(size=(60, 8))
        return np.column_stack([x, x, x[:, 0] - x[:, 1]])
    if kind == "indicators":
        x = random.uniform(size=(40, 300)) < 0.1
        return x[:, x.any(axis=0)] * 1.0
    return sample(*{"collinear": (100, 10, 300), "square": (25, 25), "wide": (40, 900, 3)}[kind])[0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["powers", "copies", "indicators", "collinear", "square", "wide"])
@pytest.mark.parametrize(
    "model", [lw.Lasso(), lw.Lasso(1e-6), lw.ElasticNet(l1_ratio=0.9)], ids=str
)
@pytest.mark.parametrize("numba", [True, False])
def test_solutions_are_optimal_where_descent_alone_crawls(kind, model, numba, monkeypatch):
    x = awkward(kind)
    if not numba and (model.penalty is None and x.shape[1] > 20):
        model = lw.ElasticNet(0.01, getattr(model, "l1_ratio", 1))
    monkeypatch.setattr(lasso, "worth_compiling", lambda seconds: numba)
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    y = z[:, :3].sum(axis=1) + np.random.default_rng(0).normal(size=len(x))
    fit, share = lw.fit(x, y, model=model), getattr(model, "l1_ratio", 1)
    b = estimates(fit)[1:] * x.std(axis=0) / y.std()
    pull = 2 * z.T @ ((y - y.mean()) / y.std() - z @ b) / len(y) - 2 * fit.penalty * (1 - share) * b
    bound = fit.penalty * share
    assert np.where(b, np.abs(pull - bound * np.sign(b)), np.abs(pull) - bound).max() < 1e-9
    assert fit.selected == tuple(f"x{at}" for at in np.flatnonzero(b))


@pytest.mark.parametrize("penalty", [0, 0.1, 1e6, 1e300, None])
@pytest.mark.parametrize("kind", [lw.Ridge, lw.Lasso])
def test_the_intercept_is_never_penalised(kind, penalty):
    assert estimates(lw.fit([-1, 0, 1], [99, 100, 101], model=kind(penalty)))[0] == 100


def test_the_elastic_net_spans_ridge_lasso_and_least_squares():
    x, y, _ = sample(60, 6)
    for net, other in [
        (lw.ElasticNet(0.3, l1_ratio=0), lw.Ridge(0.3)),
        (lw.ElasticNet(l1_ratio=0), lw.Ridge()),
        (lw.ElasticNet(0.3, l1_ratio=1), lw.Lasso(0.3)),
        (lw.ElasticNet(0), lw.Linear()),
    ]:
        ours, theirs = (estimates(lw.fit(x, y, model=model)) for model in (net, other))
        np.testing.assert_allclose(ours, theirs, rtol=1e-10)


@pytest.mark.parametrize("model", [*TUNED, lw.Lasso(0.1), lw.Ridge(degree=3)], ids=str)
@pytest.mark.parametrize("columns", [4, 150])
def test_units_and_offsets_change_nothing(model, columns):
    x, y, weights = sample(50, columns if model.degree == 1 else 3)
    units = np.geomspace(1e-30, 1e30, x.shape[1])
    plain = lw.fit(x, y, model=model, weights=weights)
    changed = lw.fit((x + 1e5) * units, (y - 1e4) * 1e90, model=model, weights=weights * 1e-7)
    assert changed.r2 == pytest.approx(plain.r2, rel=1e-7)
    assert changed.residual_sd / 1e90 == pytest.approx(plain.residual_sd, rel=1e-4)
    assert model.given is not None or changed.curve.best == plain.curve.best


@pytest.mark.parametrize("model", [lw.Ridge(0.2), lw.Lasso(0.2), lw.Stepwise(2)], ids=str)
@pytest.mark.parametrize("columns", [5, 200])
def test_counts_are_repeated_rows_and_targets_are_separate(model, columns):
    x, y, _ = sample(30, columns)
    counts = np.arange(30) % 3
    counted = estimates(lw.fit(x, y, model=model, counts=counts))
    repeated = estimates(lw.fit(x.repeat(counts, axis=0), y.repeat(counts), model=model))
    np.testing.assert_allclose(counted, repeated, rtol=1e-7, atol=1e-12)
    both = lw.fit(x, np.column_stack([y, 5 - 3 * y]), model=model, counts=counts)
    first, second = estimates(both).reshape(2, -1)
    np.testing.assert_allclose([first[1:], second[1:]], [counted[1:], -3 * counted[1:]], atol=1e-9)
    assert both.coefficients[1].term == "y0: x0"


@pytest.mark.parametrize("model", [lw.Ridge(0.2), lw.ElasticNet(0.2), lw.Stepwise(4)], ids=str)
def test_rows_and_cross_products_give_the_same_fit(model, monkeypatch):
    x, y, weights = sample(90, 30)
    frame = pd.DataFrame(x).assign(kind=np.arange(90) % 4, many=np.arange(90) % 60)
    frame = frame.astype({"kind": str, "many": str}).assign(y=y + np.arange(90) % 4)
    fits = []
    for wide in (False, True):
        monkeypatch.setattr(standardising, "is_wide", lambda data, wide=wide: wide)
        fits.append(lw.fit(frame, "y ~ . + many", model=model, weights=weights))
    np.testing.assert_allclose(*map(estimates, fits), rtol=1e-8, atol=1e-10)
    assert fits[0].r2 == pytest.approx(fits[1].r2)


@pytest.mark.parametrize("model", TUNED, ids=str)
def test_wide_data_need_no_square_matrix(model):
    random = np.random.default_rng(0)
    x = random.normal(size=(40, 30_000))
    fit = lw.fit(x, 5 * x[:, 29_000] + 0.1 * random.normal(size=40), model=model)
    assert np.argmax(np.abs(estimates(fit)[1:])) == 29_000
    assert fit.path["x29000"][fit.curve.best] > 0


@pytest.mark.parametrize("model", TUNED, ids=str)
def test_an_exact_fit_reports_its_true_error(model):
    x = sample(50, 3)[0]
    y = x @ [1, 2, 3]
    fit = lw.fit(x, y, model=model)
    residuals = y - estimates(fit)[0] - x @ estimates(fit)[1:]
    assert fit.residual_sd == pytest.approx(np.sqrt(np.mean(residuals**2)), rel=1e-4, abs=1e-11)
    assert fit.r2 > 1 - 1e-8


@pytest.mark.parametrize("model", TUNED[:3], ids=str)
def test_similar_columns_with_little_noise_are_not_shrunk_away(model):
    random = np.random.default_rng(0)
    x = random.normal(size=(200, 1)) + 1e-3 * random.normal(size=(200, 3))
    y = 2 * x[:, 0] - x[:, 1] + 1e-5 * random.normal(size=200)
    assert lw.fit(x, y, model=model).residual_sd < 1.2e-5


@pytest.mark.parametrize("name", ["ridge", "lasso", "elastic-net", "stepwise"])
def test_the_command_shows_no_tests_and_lists_the_path(name, run):
    command = "fit", PENGUINS, "--target", "body_mass_g", "--model", name
    text = run(*command, "--rule", "1se", "--inner-folds", 4).out
    assert "one standard error" in " ".join(text.split())
    assert "std error" not in text
    assert len(text.splitlines()) < 30
    fit = json.loads(run(*command, "--json").out)
    assert {c["p_value"] for c in fit["coefficients"]} == {None}
    point = fit["curve"]["points"][fit["curve"]["best"]]
    assert point["at"] == fit[fit["curve"]["against"]]
    assert point["train"]["value"] == pytest.approx(fit["residual_sd"] ** 2)
    assert len(fit["path"]["sex[male]"]) == len(fit["curve"]["points"])


def test_small_fits_do_not_load_numba():
    script = (
        "import sys, leastwise as lw\n"
        "for model in lw.Lasso(), lw.Ridge(degree=2), lw.Stepwise():\n"
        f"    lw.fit({PENGUINS!r}, 'body_mass_g', model=model)\n"
        "assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: lw.Ridge(-1), "penalty must be"),
        (lambda: lw.Lasso(float("nan")), "penalty must be"),
        (lambda: lw.Lasso(float("inf")), "penalty must be"),
        (lambda: lw.Lasso([1, 2]), "penalty must be"),
        (lambda: lw.ElasticNet(l1_ratio=2), "l1_ratio must be .* up to 1"),
        (lambda: lw.Ridge(np.array([1, 2])), "penalty must be"),
        (lambda: lw.Ridge(rule="best"), "no rule 'best'"),
        (lambda: lw.Ridge(inner_folds=1), "inner_folds must be"),
        (lambda: lw.fit([1], [2], model=lw.Ridge()), "one row"),
        (lambda: lw.fit([1, 1, 1], [1, 2, 3], model=lw.Lasso()), "needs a column"),
        (lambda: lw.fit([1, 2, 3], [1, 2, 4], model=lw.Ridge(), group=[7] * 3), "2 groups"),
        (lambda: lw.fit([1e200, 2e200, 4e200], [1, 2, 3], model=lw.Ridge()), "too large"),
        (lambda: lw.fit(np.eye(3, 200) * 1e200 + np.eye(3, 1), [1, 2, 3], model="ridge"), "large"),
    ],
)
def test_bad_requests_are_refused(make, message):
    with pytest.raises(lw.LeastwiseError, match=message):
        make()


def test_a_penalty_fitted_during_the_survey_equals_one_fitted_after_it(monkeypatch):
    """So few of the first rows are used that their shift is not that of the first part."""
    random = np.random.default_rng(0)
    x = random.normal(size=(30_000, 3)) + np.linspace(0, 50, 30_000)[:, None]
    y, weights = x.sum(axis=1) + random.normal(size=len(x)), np.ones(len(x))
    weights[200:4096] = 0
    fits = []
    for glance in (4096, 10**9):
        monkeypatch.setattr("leastwise.data.preparing._GLANCE", glance)
        fit = lw.fit(x, y, model=lw.Ridge(0.1), weights=weights)
        fits.append([coefficient.estimate for coefficient in fit.coefficients])
    np.testing.assert_allclose(*fits, rtol=1e-9)


@pytest.mark.parametrize(("rows", "width"), [(200, 4), (60, 400)])
@pytest.mark.parametrize("penalty", [0.1, None])
def test_a_lasso_keeps_only_the_first_of_some_copies(rows, width, penalty):
    for seed in range(3):
        random = np.random.default_rng(seed)
        x = random.normal(size=(rows, width))
        y = x[:, :4] @ [2, 1, 0, 0.5] + random.normal(size=rows)
        alone = lw.fit(x, y, model=lw.Lasso(penalty))
        copied = np.column_stack([x, x[:, 0], 32 - 1.8 * x[:, 1]])
        fit = lw.fit(copied, y, model=lw.Lasso(penalty))
        assert fit.selected == alone.selected
        np.testing.assert_allclose(fit.predict(copied), alone.predict(x), atol=1e-7)
