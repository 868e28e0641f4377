"""The estimators that learn by steps, against their counterparts with the same parameters."""

from functools import partial
from importlib import import_module

from bench_classes import labelled
from bench_descent import bent_rows, linear_rows
from harness import Contest, case

TITLE = "scikit-learn estimators"
SEEDED, BRIEF = {"random_state": 0}, {"random_state": 0, "max_iter": 10}


def digits():
    from sklearn.datasets import load_digits

    return load_digits(return_X_y=True)


def estimators(name, table, parameters):
    x, y = table()

    def fit(module):
        return getattr(import_module(module), name)(**parameters).fit(x, y)

    def agree(ours, theirs):
        assert ours.score(x, y) > theirs.score(x, y) - 0.01

    theirs = "sklearn.neural_network" if name.startswith("MLP") else "sklearn.linear_model"
    peers = {"scikit-learn": partial(fit, theirs)}
    if name == "LogisticRegression":
        peers["scikit-learn-intelex"] = partial(fit, "sklearnex.linear_model")
    return Contest(partial(fit, "leastwise.sklearn"), peers, agree)


for name, shape, table, parameters in [
    ("LogisticRegression", "500 x 10", partial(labelled, 500, 10), {}),
    ("LogisticRegression", "100,000 x 50", partial(labelled, 100_000, 50), {}),
    ("LogisticRegression", "digits", digits, {"max_iter": 1000}),
    ("Perceptron", "500 x 10", partial(labelled, 500, 10), {}),
    ("Perceptron", "100,000 x 50", partial(labelled, 100_000, 50), {}),
    ("SGDRegressor", "500 x 10", partial(linear_rows, 500, 10), SEEDED),
    ("SGDRegressor", "100,000 x 50", partial(linear_rows, 100_000, 50), SEEDED),
    ("MLPRegressor", "500 x 20", partial(bent_rows, 500), SEEDED),
    ("MLPRegressor", "20,000 x 20", partial(bent_rows, 20_000), BRIEF),
    ("MLPClassifier", "digits", digits, SEEDED),
    ("MLPClassifier", "20,000 x 20", partial(labelled, 20_000, 20), BRIEF),
]:
    case(f"estimator {name}, {shape}")(partial(estimators, name, table, parameters))
