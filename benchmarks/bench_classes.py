"""Logistic regression, the perceptron, trees and maps. Ours must have no more loss than a peer."""

import warnings

import numpy as np
from harness import Contest, case, no_worse

import leastwise as lw

TITLE = "Classifiers and maps"


def labelled(rows, columns, classes=2, skewed=False):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, columns))
    if skewed:
        x = np.exp((x + x[:, :1]) / 2)
    raw = (x - x.mean(axis=0)) @ random.normal(size=(columns, classes)) / columns**0.5
    return x, (raw + random.gumbel(size=raw.shape)).argmax(axis=1)


def quietly(estimator, x, y):
    with warnings.catch_warnings(action="ignore"):
        return estimator.fit(x, y)


def logistic(x, y, all_peers=False):
    """scikit-learn and its Intel build stop at their default tolerance, with no standard errors."""

    def scikit_learn():
        from sklearn.linear_model import LogisticRegression

        return quietly(LogisticRegression(C=np.inf), x, y).predict_proba

    def intelex():
        from sklearnex.linear_model import LogisticRegression

        return quietly(LogisticRegression(C=np.inf), x, y).predict_proba

    def glum():
        from glum import GeneralizedLinearRegressor

        model = GeneralizedLinearRegressor(family="binomial", alpha=0).fit(x, y)
        model.std_errors(x, y, robust=False)
        return model.predict

    def statsmodels():
        import statsmodels.api as sm

        result = sm.Logit(y, sm.add_constant(x)).fit(disp=0)
        return lambda _, errors=result.bse: result.predict()

    peers = {"scikit-learn": scikit_learn, "scikit-learn-intelex": intelex}
    peers |= {"glum": glum, "statsmodels": statsmodels} if all_peers else {}
    agree = no_worse(lambda predict: lw.log_loss(y, predict(x)), 1e-12)
    return Contest(lambda: lw.fit(x, y, model="logistic").predict_proba, peers, agree)


@case("logistic with standard errors, 200,000 x 50")
def binary():
    return logistic(*labelled(200_000, 50), all_peers=True)


@case("logistic with standard errors, 200,000 x 50 skewed and correlated")
def binary_skewed():
    return logistic(*labelled(200_000, 50, skewed=True))


@case("softmax with standard errors, 100,000 x 20, 5 classes")
def softmax():
    return logistic(*labelled(100_000, 20, 5))


@case("perceptron, 5 epochs of 200,000 x 50")
def perceptron():
    x, y = labelled(200_000, 50)

    def scikit_learn():
        from sklearn.linear_model import Perceptron

        return quietly(Perceptron(max_iter=5, tol=None), x, y).predict

    return Contest(
        lambda: lw.fit(x, y, model=lw.Perceptron(epochs=5)).predict,
        {"scikit-learn": scikit_learn},
        no_worse(lambda predict: np.mean(predict(x) != y)),
    )


@case("map 20 x 20, 20 columns, 50,000 online updates")
def kohonen():
    """Ours also scores every row. It must match the peer on both of a map's errors."""
    random = np.random.default_rng(0)
    x = random.normal(size=(50_000, 20)) + 2 * random.normal(size=(8, 20))[np.arange(50_000) % 8]
    x = (x - x.mean(axis=0)) / x.std(axis=0)

    def minisom():
        from minisom import MiniSom

        som = MiniSom(20, 20, 20, sigma=3, random_seed=0)
        som.train(x, len(x), random_order=True)
        return som.get_weights()

    def errors(prototypes):
        distances = np.linalg.norm(x[:2000, None] - prototypes.reshape(400, 20), axis=2)
        cells = np.divmod(distances.argsort(axis=1)[:, :2], 20)
        return np.array([distances.min(axis=1).mean(), np.mean(np.ptp(cells, axis=2).max(0) > 1)])

    model = lw.SelfOrganizingMap((20, 20), online=True, epochs=1, radius=0.8)
    ours = lambda: lw.fit(x, model=model).map.prototypes  # noqa: E731
    return Contest(ours, {"MiniSom": minisom}, no_worse(errors))
