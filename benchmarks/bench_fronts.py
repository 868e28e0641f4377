"""Starting up, and the estimators against their counterparts with the same parameters."""

from functools import cache, partial
from importlib import import_module

import numpy as np
from harness import Contest, case, leastwise, python

TITLE = "scikit-learn estimators"


@case("start: a process that imports leastwise")
def importing():
    """The import costs the difference between the two."""
    return Contest(python("import leastwise"), {}, None, {"Python alone": python("pass")})


@case("start: leastwise --help")
def helping():
    return Contest(leastwise("--help"), {}, None, {"importing NumPy": python("import numpy")})


@cache
def table(rows, columns):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, columns))
    x[:, 1:] += 0.5 * x[:, :-1]
    return x, x[:, :10].sum(axis=1) / 3 + 2 * random.normal(size=rows)


def estimators(name, rows, columns, **parameters):
    x, y = table(rows, columns)

    def fit(module):
        return getattr(import_module(module), name)(**parameters).fit(x, y)

    def agree(ours, theirs):
        assert ours.score(x, y) > theirs.score(x, y) - 0.01

    peers = {"scikit-learn": partial(fit, "sklearn.linear_model")}
    return Contest(partial(fit, "leastwise.sklearn"), peers, agree)


for name, rows, parameters in [
    ("Ridge", 500, {}),
    ("LinearRegression", 100_000, {}),
    ("Ridge", 100_000, {}),
    ("Lasso", 100_000, {"alpha": 0.01}),
    ("RidgeCV", 100_000, {}),
    ("LassoCV", 100_000, {}),
]:
    case(f"estimator {name}, {rows:,} x 50")(partial(estimators, name, rows, 50, **parameters))
