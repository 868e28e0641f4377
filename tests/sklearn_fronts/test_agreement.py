"""With the same parameters, the estimators give what scikit-learn's own give."""

from fractions import Fraction

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import huber
from sklearn import linear_model as theirs
from sklearn import neural_network
from sklearn.model_selection import ShuffleSplit, TimeSeriesSplit
from sklearn.preprocessing import StandardScaler

import leastwise as lw
from leastwise import sklearn as ours

pytestmark = pytest.mark.filterwarnings(
    "ignore::FutureWarning:sklearn", "ignore::UserWarning:sklearn"
)


def rows(count, width):
    """Correlated columns in unlike units, one of them constant."""
    random = np.random.default_rng(count)
    x = random.normal(size=(count, width)) + random.normal(size=(count, 1))
    y = x[:, :4] @ [3, -2, 1, 0.3] + random.normal(size=count) + 5
    x = (x + 1) * np.resize([1, 0.1, 10, 3], width)
    x[:, -1] = 2
    return x, y, random.integers(0, 4, count) / 2


TALL, WIDE = rows(150, 7), rows(40, 260)
X, Y, WEIGHTS = TALL


def assert_same(found, expected, names="coef_ intercept_", tolerance=1e-7):
    for name in names.split():
        assert np.shape(getattr(found, name)) == np.shape(getattr(expected, name)), name
        assert_allclose(getattr(found, name), getattr(expected, name), tolerance, tolerance)


def both(name, *arguments, **parameters):
    return (getattr(side, name)(**parameters).fit(*arguments) for side in (ours, theirs))


TIGHT = {"tol": 1e-13, "max_iter": 10**6}


@pytest.mark.parametrize("data", [TALL, WIDE, rows(12, 20)], ids=["tall", "wide", "short"])
@pytest.mark.parametrize(("weighted", "intercept"), [(False, True), (True, True), (True, False)])
@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("LinearRegression", {}),
        ("Ridge", {"alpha": 7}),
        ("Lasso", {"alpha": 0.3, **TIGHT}),
        ("ElasticNet", {"alpha": 0.3, "l1_ratio": 0.3, **TIGHT}),
    ],
)
def test_regressors(name, parameters, weighted, intercept, data):
    x, y, weights = data
    arguments = x, y, weights if weighted else None
    assert_same(*both(name, *arguments, fit_intercept=intercept, **parameters))


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge", "ElasticNet", "RidgeCV"])
@pytest.mark.parametrize(
    "y", [Y[:, None], np.c_[Y, 100 * X[:, 1] - Y, Y * 0 + 3], Y * 0 + 3], ids=["1", "3", "constant"]
)
def test_shapes_of_target(name, y):
    found, expected = both(name, X, y, **(TIGHT if name == "ElasticNet" else {}))
    assert_same(found, expected)
    assert found.predict(X).shape == expected.predict(X).shape


def test_redundant_columns_share_their_slope_and_the_result_has_standard_errors():
    x = np.c_[X[:, :3], np.eye(3)[np.arange(150) % 3], 2 * X[:, 0]]
    found, expected = both("LinearRegression", x, Y)
    assert_same(found, expected)
    errors = sm.OLS(Y, sm.add_constant(x[:, :5])).fit().bse
    assert_allclose([c.std_error for c in found.result_.coefficients[:6]], errors)


@pytest.mark.parametrize("alpha", [1e-9, 1, 1e9])
def test_ridge_keeps_its_digits_in_any_units(alpha):
    x = X[:, :2] * [1e9, 1e-3]
    exact = np.vectorize(Fraction)(np.c_[x, Y])
    exact -= exact.sum(axis=0) / len(x)
    (a, b, first), (_, c, second), _ = exact.T @ exact + Fraction(alpha) * np.eye(3, dtype=int)
    slopes = np.array([c * first - b * second, a * second - b * first]) / (a * c - b * b)
    assert_allclose(ours.Ridge(alpha).fit(x, Y).coef_, slopes.astype(float), rtol=1e-8)


def test_the_lasso_meets_its_conditions_in_any_units():
    x = X[:, :6] * [1e6, 1, 1e-3, 1e3, 1, 1e-6]
    model = ours.Lasso(0.01).fit(x, Y)
    pull, used = (x - x.mean(axis=0)).T @ (Y - model.predict(x)) / 150, model.coef_ != 0
    assert 2 < used.sum() < 6
    assert_allclose(pull[used], 0.01 * np.sign(model.coef_[used]), rtol=1e-4)
    assert (abs(pull[~used]) < 0.01).all()


@pytest.mark.parametrize("data", [TALL, WIDE], ids=["tall", "wide"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "parameters", [{}, {"fit_intercept": False}, {"cv": 3, "scoring": "neg_mean_absolute_error"}]
)
def test_ridge_chooses_as_they_do(parameters, weighted, data):
    x, y, weights = data
    arguments = x, y, weights + 0.5 if weighted else None
    fits = both("RidgeCV", *arguments, alphas=np.geomspace(0.01, 1e4, 5), **parameters)
    assert_same(*fits, "alpha_ best_score_ coef_ intercept_", 1e-6)


@pytest.mark.parametrize(
    ("data", "weighted", "cv"),
    [
        (TALL, False, None),
        (TALL, True, TimeSeriesSplit(3)),
        (TALL, False, ShuffleSplit(4, test_size=0.3, random_state=0)),
        (rows(30, 110), True, 3),
    ],
)
def test_the_lasso_chooses_as_they_do(data, weighted, cv):
    x, y, weights = data
    arguments = x, y, weights if weighted else None
    fits = both("LassoCV", *arguments, cv=cv, eps=0.01, tol=1e-10, max_iter=10**5)
    assert_same(*fits, "alphas_ alpha_ mse_path_ coef_ intercept_", 1e-4)


@pytest.mark.parametrize("y", [Y > 5, np.digitize(Y, [3, 7])], ids=["two", "three"])
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"C": 0.05, "class_weight": "balanced"},
        {"C": 20, "fit_intercept": False, "class_weight": {0: 3}},
        {"penalty": None},
        {"penalty": "l1", "l1_ratio": 1, "C": 0.3, "solver": "saga"},
        {"penalty": "elasticnet", "l1_ratio": 0.4, "C": 0.3, "solver": "saga"},
    ],
)
def test_logistic_regression(parameters, y):
    # Their only solver for an L1 penalty needs columns of like size.
    x = StandardScaler().fit_transform(X[:, :6]) * [1, 0.5, 2, 1, 1.5, 1] + 0.2
    x = x if "solver" in parameters else X[:, :6]
    weights = None if parameters.get("class_weight") == "balanced" else WEIGHTS
    settings = {"solver": "newton-cg", "tol": 1e-10, "max_iter": 10**5} | parameters
    found, expected = both("LogisticRegression", x, y, weights, **settings)
    assert_same(found, expected, "coef_ intercept_ classes_", 1e-5)
    assert_allclose(found.predict_proba(x), expected.predict_proba(x), atol=1e-5)
    assert_allclose(found.predict_proba(x), found.result_.predict_proba(x), atol=1e-12)


def test_balanced_classes_allow_for_sample_weights():
    y = Y > 7
    model = ours.LogisticRegression(C=1e-12, class_weight="balanced").fit(X, y, WEIGHTS * (1 + y))
    assert_allclose(model.predict_proba(X), 0.5, atol=1e-6)


@pytest.mark.parametrize("units", [1, [1e4, 1e-4, 1, 1, 1, 1, 1]])
@pytest.mark.parametrize("loss", ["squared_error", "huber"])
def test_descent_reaches_the_minimum_of_their_objective(loss, units):
    x, scales = X * units, np.append(np.maximum((X * units).std(axis=0), 1), 1)

    def objective(weights):
        errors = Y - x @ weights[:-1] - weights[-1]
        losses = huber(0.5 if loss == "huber" else 1e9, errors)
        return losses.mean() + 0.2 * weights[:-1] @ weights[:-1] / 2

    least = minimize(lambda scaled: objective(scaled / scales), np.zeros(8)).fun
    model = ours.SGDRegressor(loss, alpha=0.2, epsilon=0.5, random_state=0).fit(x, Y)
    assert objective(np.append(model.coef_, model.intercept_)) == pytest.approx(least, rel=1e-3)


def test_descent_at_a_constant_rate_takes_their_steps():
    x = StandardScaler().fit_transform(X[:, :6])
    settings = {"learning_rate": "constant", "eta0": 1e-4, "max_iter": 10, "tol": None}
    assert_same(*both("SGDRegressor", x, Y - Y.mean(), random_state=0, **settings), tolerance=0.005)


def test_the_perceptron_separates_what_can_be():
    y = X[:, 1] > 0.1
    model = ours.Perceptron().fit(X, y)
    assert model.score(X, y) == 1
    assert_allclose(ours.Perceptron(eta0=0.5).fit(X, y).coef_, model.coef_ / 2)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("batch", [150, 75])
@pytest.mark.parametrize(
    "y",
    [Y, np.c_[Y, 3 * X[:, 0] - Y], Y > 5, np.digitize(Y, [3, 7])],
    ids=["1", "2", "two", "three"],
)
def test_a_network_minimises_their_objective(y, batch):
    # With no bend there is one best fit, which shows what alpha means in every layer.
    name, x = "MLPRegressor" if y.dtype == float else "MLPClassifier", X[:, :4]
    shared = {
        "hidden_layer_sizes": (4,),
        "activation": "identity",
        "random_state": 0,
        "max_iter": 1500,
    }
    found = getattr(ours, name)(
        alpha=batch / 15,
        batch_size=batch,
        learning_rate_init=0.003,
        n_iter_no_change=2000,
        **shared,
    ).fit(x, y)
    method = "predict" if y.dtype == float else "predict_proba"
    # Their loss averages over targets where their gradient sums, so only their descent is sound.
    expected = (
        getattr(neural_network, name)(alpha=10, learning_rate_init=0.01, tol=0, **shared)
        .set_params(n_iter_no_change=2000)
        .fit(x, y)
    )
    wanted = getattr(expected, method)(x)
    assert_allclose(getattr(found, method)(x), wanted, atol=0.05 * wanted.std())
    # Their forward pass, on our weights.
    expected.coefs_, expected.intercepts_ = found.coefs_, found.intercepts_
    assert_allclose(getattr(expected, method)(x), getattr(found, method)(x), atol=1e-9)
    assert (found.n_outputs_, found.out_activation_) == (
        expected.n_outputs_,
        expected.out_activation_,
    )


def test_a_network_stops_when_its_loss_does():
    model = ours.MLPRegressor((8,), learning_rate_init=0.02, tol=0.01, random_state=0).fit(X, Y)
    assert len(model.loss_curve_) == model.n_iter_ < 100
    assert model.result_.history.validation_rows == 0
    assert model.loss_ == pytest.approx(lw.mse(Y, model.predict(X)) / 2, rel=0.1)
    assert model.set_params(early_stopping=True).fit(X, Y).result_.history.validation_rows == 15


@pytest.mark.parametrize("model", [lw.Ridge, lw.Lasso, lw.ElasticNet])
def test_our_own_models_can_choose_a_penalty_on_raw_coefficients(model):
    x = X[:, :6] * 1000
    fit = lw.fit(x, Y, model=model(scale=False))
    assert fit.curve.best > 0
    assert fit.r2 > lw.fit(x, Y).r2 - 0.03


def test_descent_and_newton_agree_on_raw_coefficients():
    exact, descended = (
        lw.fit(X, Y > 5, model=lw.Logistic(penalty=0.05, scale=False, solver=solver))
        for solver in (None, lw.Descent(batch="full", epochs=2000))
    )
    assert_allclose(descended.predict_proba(X), exact.predict_proba(X), atol=1e-4)
