"""scikit-learn estimators, as thin fronts on our models. After `fit`, `result_` is our `Fit`."""

from leastwise.errors import require

require("sklearn", "sklearn")

from leastwise.sklearn.classifiers import LogisticRegression, Perceptron
from leastwise.sklearn.networks import MLPClassifier, MLPRegressor
from leastwise.sklearn.regressors import ElasticNet, Lasso, LinearRegression, Ridge, SGDRegressor
from leastwise.sklearn.searches import LassoCV, RidgeCV
from leastwise.sklearn.transformers import Autoencoder, SelfOrganizingMap

__all__ = [
    "Autoencoder",
    "ElasticNet",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "LogisticRegression",
    "MLPClassifier",
    "MLPRegressor",
    "Perceptron",
    "Ridge",
    "RidgeCV",
    "SGDRegressor",
    "SelfOrganizingMap",
]
