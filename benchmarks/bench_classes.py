"""Logistic regression and the perceptron. Ours must have no more loss than a peer."""

import json
from functools import cache, partial
from importlib import import_module
from pathlib import Path

import numpy as np
from bench_reading import FOLDER
from harness import Contest, case, close, leastwise, no_worse, python

import leastwise as lw

TITLE = "Classifiers"
PACKAGES = {"scikit-learn": "sklearn", "scikit-learn-intelex": "sklearnex"}


@cache
def labelled(rows, columns, classes=2, skewed=False):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, columns))
    if skewed:
        x = np.exp((x + x[:, :1]) / 2)
    raw = (x - x.mean(axis=0)) @ random.normal(size=(columns, classes)) / columns**0.5
    return x, (raw + random.gumbel(size=raw.shape)).argmax(axis=1)


def each_package(job, **settings):
    """scikit-learn and its Intel build stop at their default tolerance, with no standard errors."""

    def run(package):
        return job(import_module(f"{package}.linear_model").LogisticRegression(**settings))

    return {name: partial(run, package) for name, package in PACKAGES.items()}


def logistic(x, y, weights=None, others=(), growth=False):
    def ours(rows=None):
        return lw.fit(x[:rows], y[:rows], model="logistic", weights=weights).predict_proba

    def statsmodels():
        import statsmodels.api as sm

        result = sm.Logit(y, sm.add_constant(x)).fit(disp=0)
        return lambda _, errors=result.bse: result.predict()

    def newton():
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(C=np.inf, solver="newton-cholesky").fit(x, y).predict_proba

    peers = each_package(lambda model: model.fit(x, y, weights).predict_proba, C=np.inf)
    more = {"statsmodels": statsmodels, "scikit-learn's Newton solver": newton}
    peers |= {name: more[name] for name in more if more[name].__name__ in others}
    agree = no_worse(lambda predict: lw.log_loss(y, predict(x), weights=weights), 1e-7)
    return Contest(ours, peers, agree, tenth=partial(ours, len(x) // 10) if growth else None)


@case("logistic 200,000 x 50")
def _():
    return logistic(*labelled(200_000, 50), others=["statsmodels"], growth=True)


@case("logistic 200,000 x 50, skewed and correlated")
def _():
    return logistic(*labelled(200_000, 50, skewed=True), others=["newton"])


@case("logistic 500 x 10")
def _():
    return logistic(*labelled(500, 10), others=["statsmodels", "newton"])


@case("logistic 20,000 x 20")
def _():
    return logistic(*labelled(20_000, 20), others=["statsmodels", "newton"])


@case("logistic 200,000 x 50, float32")
def _():
    x, y = labelled(200_000, 50)
    return logistic(x.astype(np.float32), y)


@case("logistic 200,000 x 50, weights")
def _():
    return logistic(*labelled(200_000, 50), np.random.default_rng(1).exponential(size=200_000))


@case("softmax 100,000 x 20, 5 classes")
def _():
    return logistic(*labelled(100_000, 20, 5))


@case("softmax 50,000 x 20, 20 classes")
def _():
    return logistic(*labelled(50_000, 20, 20))


@case("logistic 2,000 x 500, penalised")
def _():
    (x, y), penalty = labelled(2_000, 500), 1e-3

    def ours():
        fit = lw.fit(x, y, model=lw.Logistic(penalty=penalty, scale=False))
        return fit.predict_proba, fit.predictor.slopes

    def theirs(model):
        return model.fit(x, y).predict_proba, model.coef_

    agree = no_worse(lambda found: lw.log_loss(y, found[0](x)) + penalty * np.sum(found[1] ** 2))
    return Contest(ours, each_package(theirs, C=1 / (2 * penalty * len(x))), agree)


def mixed_frame(rows):
    """Ten numbers and four categories, and each row's score."""
    import pandas as pd

    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(rows, 10))).add_prefix("x")
    raw = frame.to_numpy() @ random.normal(size=10) / 3
    for levels in (3, 5, 12, 30):
        codes = random.integers(levels, size=rows)
        frame[f"c{levels}"] = pd.Categorical.from_codes(codes, [f"k{k}" for k in range(levels)])
        raw += random.normal(size=levels)[codes] / 2
    return frame, raw


@case("logistic 200,000 x 10 and four categories, pandas")
def _():
    import pandas as pd

    frame, raw = mixed_frame(200_000)
    y = (raw + np.random.default_rng(1).logistic(size=len(raw)) > 0).astype(int)

    def theirs(model):
        x = pd.get_dummies(frame, drop_first=True, dtype=float)
        return partial(model.fit(x, y).predict_proba, x)

    def glum():
        from glum import GeneralizedLinearRegressor

        model = GeneralizedLinearRegressor(family="binomial", alpha=0, drop_first=True)
        return partial(model.fit(frame, y).predict, frame)

    return Contest(
        lambda: partial(lw.fit(frame, y).predict_proba, frame),
        each_package(theirs, C=np.inf) | {"glum": glum},
        no_worse(lambda predict: lw.log_loss(y, predict()), 1e-12),
    )


def validated(rows, columns):
    """The folds differ, and ours also fits all rows."""
    x, y = labelled(rows, columns)

    def theirs(model):
        from sklearn.model_selection import cross_val_score

        return -cross_val_score(model, x, y, scoring="neg_log_loss").mean()

    ours = lambda: lw.cross_validate(x, y).cv["log_loss"].value  # noqa: E731
    return Contest(ours, each_package(theirs, C=np.inf), close(0.02))


case("validate logistic 100,000 x 50, 5 folds")(partial(validated, 100_000, 50))
case("validate logistic 500 x 10, 5 folds")(partial(validated, 500, 10))


@case("logistic penalty chosen and refitted, 20,000 x 50, 5 folds")
def _():
    x, y = labelled(40_000, 50)
    (x, new_x), (y, new_y) = np.split(x, 2), np.split(y, 2)

    def scikit_learn():
        from sklearn.linear_model import LogisticRegressionCV

        return LogisticRegressionCV(scoring="neg_log_loss").fit(x, y).predict_proba

    return Contest(
        lambda: lw.fit(x, y, model=lw.Logistic(penalty="cv")).predict_proba,
        {"LogisticRegressionCV": scikit_learn},
        no_worse(lambda predict: lw.log_loss(new_y, predict(new_x)), 1e-3),
    )


def probabilities(rows, classes):
    x, y = labelled(max(rows, 5_000), 20, classes)
    fit = lw.fit(x[:5_000], y[:5_000], model="logistic")
    trainers = each_package(lambda model: model.fit(x[:5_000], y[:5_000]), C=np.inf, tol=1e-8)
    new = x[:rows]
    peers = {name: cache(train) for name, train in trainers.items()}
    peers = {name: lambda model=model: model().predict_proba(new) for name, model in peers.items()}
    return Contest(lambda: fit.predict_proba(new), peers, close(1e-4))


case("predict_proba 1 x 20")(partial(probabilities, 1, 2))
case("predict_proba 1,000,000 x 20")(partial(probabilities, 1_000_000, 2))
case("predict_proba 1,000,000 x 20, 5 classes")(partial(probabilities, 1_000_000, 5))


@case("perceptron, 5 epochs of 200,000 x 50")
def _():
    x, y = labelled(200_000, 50)

    def scikit_learn():
        from sklearn.linear_model import Perceptron

        return Perceptron(max_iter=5, tol=None).fit(x, y).predict

    return Contest(
        lambda: lw.fit(x, y, model=lw.Perceptron(epochs=5)).predict,
        {"scikit-learn": scikit_learn},
        no_worse(lambda predict: np.mean(predict(x) != y)),
    )


def command(rows, script, *flags, first_run=False):
    """A model of classes, from a CSV. The script prints its training log loss."""
    path, (x, y) = Path(FOLDER.name, f"classes-{rows}.csv"), labelled(rows, 10)
    header = ",".join([*(f"x{at}" for at in range(10)), "y"])
    np.savetxt(path, np.column_stack([x, y]), "%.6g", ",", header=header, comments="")
    reading = "import sys, pandas; x = pandas.read_csv(sys.argv[1]); y = x.pop('y')\n"

    def agree(ours, theirs):
        assert json.loads(ours)["log_loss"] <= float(theirs) * 1.05

    ours = leastwise("fit", path, "--target", "y", "--json", *flags, first_run=first_run)
    return Contest(ours, {"pandas and scikit-learn": python(reading + script, path)}, agree)


def script(module, estimator):
    return (
        f"from sklearn import {module}, metrics\n"
        f"print(metrics.log_loss(y, {module}.{estimator}.fit(x, y).predict_proba(x)))"
    )


LOGISTIC = script("linear_model", "LogisticRegression(C=float('inf'))")
case("the fit command, logistic 5,000 x 10")(partial(command, 5_000, LOGISTIC))
