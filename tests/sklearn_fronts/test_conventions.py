"""The estimators keep scikit-learn's conventions, and work with its tools."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import linear_model, metrics, neural_network
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import leastwise as lw
from leastwise import sklearn as ours

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(90, 4)) * (RANDOM.random((90, 4)) < 0.7)
Y = X @ [3, -2, 0, 1] + RANDOM.normal(size=90) + 10
LABELS = np.array(["NA", "a", "A"])[np.digitize(Y, [8.5, 11.5])]

QUICK = {
    "Autoencoder": {"epochs": 20},
    "LassoCV": {"alphas": 8},
    "MLPClassifier": {"max_iter": 100},
    "MLPRegressor": {"max_iter": 100},
    "Perceptron": {"max_iter": 30},
    "SGDRegressor": {"max_iter": 100},
    "SelfOrganizingMap": {"shape": (3, 3), "epochs": 5},
}
#: Why a weight of 2 does not give the fit to a repeated row, to 7 digits.
NOT_AS_REPEATS = {
    "Autoencoder": "it trains in float32",
    "MLPClassifier": "it trains in float32",
    "MLPRegressor": "it trains in float32",
    "Perceptron": "the order of the rows matters; scikit-learn declares the same",
    "SGDRegressor": "the order of the rows matters; scikit-learn declares the same",
}


def made(name):
    model = getattr(ours, name)(**QUICK.get(name, {}))
    return model.set_params(random_state=0) if "random_state" in model.get_params() else model


def target(model):
    return LABELS if is_classifier(model) else Y


def output(model, x):
    return (
        getattr(model, "predict_proba", None)(x)
        if hasattr(model, "predict_proba")
        else (model.transform(x) if hasattr(model, "transform") else model.predict(x))
    )


@pytest.mark.parametrize("name", ours.__all__)
def test_check_estimator(name):
    checks = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    expected = dict.fromkeys(checks, NOT_AS_REPEATS[name]) if name in NOT_AS_REPEATS else None
    results = check_estimator(made(name), expected_failed_checks=expected, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("name", sorted(set(ours.__all__) - {"Autoencoder", "SelfOrganizingMap"}))
def test_every_parameter_of_the_counterpart_is_taken_with_its_default(name):
    theirs = getattr(neural_network if "MLP" in name else linear_model, name)()
    own, given = getattr(ours, name)().get_params(), theirs.get_params()
    # These changed between the releases that we support.
    moved = {
        "LassoCV": {"alphas", "n_alphas"},
        "RidgeCV": {"store_cv_values", "store_cv_results"},
        "LogisticRegression": {"penalty", "l1_ratio", "multi_class"},
    }
    for parameter in given.keys() - moved.get(name, set()):
        assert own[parameter] == given[parameter], parameter
    leading = [
        [p.name for p in inspect.signature(kind).parameters.values() if p.kind != p.KEYWORD_ONLY]
        for kind in (getattr(ours, name), type(theirs))
    ]
    assert leading[0] == [
        parameter for parameter in leading[1] if parameter != "loss" or "SGD" in name
    ]


@pytest.mark.parametrize("name", ours.__all__)
def test_sparse_frames_pickles_and_clones_give_the_same_answer(name):
    model = made(name)
    y, frame = target(model), pd.DataFrame(X, columns=["y", "weights", "c", "d"])
    expected = output(model.fit(X, y), X)
    assert isinstance(model.result_, type(lw.fit(X, Y)))
    again = pickle.loads(pickle.dumps(model))
    named = clone(model).fit(frame, y)
    assert named.result_.columns.used == tuple(frame.columns)
    thin = sparse.csc_array(X)
    for found in output(again, X), output(named, frame), output(clone(model).fit(thin, y), thin):
        if found.dtype.kind == "U":
            assert (found == expected).all()
        else:
            np.testing.assert_allclose(found, expected, atol=1e-4)
    if is_classifier(model):
        assert model.classes_.tolist() == model.result_.classes.tolist() == ["A", "NA", "a"]


@pytest.mark.parametrize("name", ours.__all__)
def test_a_search_over_a_pipeline(name):
    model = made(name)
    choices = {"fit_intercept": [False, True], "activation": ["relu", "tanh"], "radius": [3, 0.5]}
    grid = {f"{name.lower()}__{k}": v for k, v in choices.items() if k in model.get_params()}
    search = GridSearchCV(make_pipeline(StandardScaler(), model), grid, cv=2, error_score="raise")
    scores = search.fit(X, target(model)).cv_results_["mean_test_score"]
    assert np.isfinite(scores).all()
    assert scores[0] != scores[1]


@pytest.mark.parametrize(
    ("name", "parameter", "value"),
    [
        ("LinearRegression", "positive", True),
        ("Ridge", "alpha", [1, 2]),
        ("Ridge", "alpha", -1),
        ("ElasticNet", "l1_ratio", 2),
        ("RidgeCV", "scoring", "r2"),
        ("RidgeCV", "alpha_per_target", True),
        ("LassoCV", "alphas", [-1]),
        ("LogisticRegression", "solver", "liblinear"),
        ("LogisticRegression", "C", 0),
        ("SGDRegressor", "penalty", "l1"),
        ("SGDRegressor", "loss", "epsilon_insensitive"),
        ("Perceptron", "penalty", "l2"),
        ("MLPRegressor", "solver", "lbfgs"),
        ("MLPClassifier", "warm_start", True),
    ],
)
def test_what_is_not_supported_is_refused_by_name(name, parameter, value):
    model = made(name).set_params(**{parameter: value})
    with pytest.raises(lw.LeastwiseError, match=parameter):
        model.fit(X, target(model))


@pytest.mark.parametrize(
    ("model", "y"),
    [(ours.LogisticRegression(C=np.inf), X[:, 0] > 0), (ours.MLPRegressor(max_iter=2), Y)],
)
def test_an_unfinished_fit_warns(model, y):
    with pytest.warns(ConvergenceWarning):
        model.fit(X, y)


def test_the_result_can_be_saved(tmp_path):
    model = ours.ElasticNet(0.1).fit(X, Y)
    model.result_.save(tmp_path / "model.json")
    np.testing.assert_allclose(lw.load(tmp_path / "model.json").predict(X), model.predict(X))


def test_a_map_names_its_cells_and_its_outputs():
    model = made("SelfOrganizingMap").set_params(scale=False).set_output(transform="pandas").fit(X)
    cells, places = model.predict(X), model.transform(X)
    assert (cells == metrics.pairwise_distances_argmin(X, model.cluster_centers_)).all()
    assert (cells == 3 * places["selforganizingmap0"] + places["selforganizingmap1"]).all()


@pytest.mark.parametrize(
    ("metric", "scoring"),
    [
        (lw.mse, "neg_mean_squared_error"),
        (lw.rmse, "neg_root_mean_squared_error"),
        (lw.mae, "neg_mean_absolute_error"),
        (lw.msle, "neg_mean_squared_log_error"),
        (lw.mape, "neg_mean_absolute_percentage_error"),
        (lw.median_error, "neg_median_absolute_error"),
        (lw.r2, "r2"),
    ],
)
def test_metrics_make_scorers(metric, scoring):
    scorer = metrics.make_scorer(metric, greater_is_better=metric is lw.r2)
    found, expected = (cross_val_score(ours.Ridge(), X, Y, scoring=s) for s in (scorer, scoring))
    np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("y", [np.where(Y > 10, "yes", "no"), np.digitize(Y, [8.5, 11.5]) + 1])
def test_class_metrics_make_scorers(y):
    def scores(scoring):
        return cross_val_score(
            ours.LogisticRegression(), X, y, scoring=scoring, error_score="raise"
        )

    loss = metrics.make_scorer(
        lw.log_loss, greater_is_better=False, response_method="predict_proba"
    )
    np.testing.assert_allclose(scores(loss), scores("neg_log_loss"))
    np.testing.assert_allclose(scores(metrics.make_scorer(lw.error_rate)), 1 - scores("accuracy"))
