"""Starting up, and the estimators against their counterparts with the same parameters."""

from functools import partial
from importlib import import_module

from harness import Contest, case, close, leastwise, python
from regressions import correlated

TITLE = "scikit-learn estimators"


@case("start: a process that imports leastwise")
def importing():
    """The import costs the difference between the two."""
    return Contest(python("import leastwise"), {}, None, {"Python alone": python("pass")})


@case("start: leastwise --help")
def helping():
    return Contest(leastwise("--help"), {}, None, {"importing NumPy": python("import numpy")})


def estimators(name, rows, columns, **parameters):
    @case(f"{name}, {rows:,} x {columns}")
    def _():
        x, y = correlated(rows, columns)

        def fit(module):
            return getattr(import_module(module), name)(**parameters).fit(x, y)

        def agree(ours, theirs):
            close(1e-3)(ours.coef_, theirs.coef_)

        peers = {"scikit-learn": partial(fit, "sklearn.linear_model")}
        if name in ("LinearRegression", "Ridge"):
            peers["intelex"] = partial(fit, "sklearnex.linear_model")
        return Contest(partial(fit, "leastwise.sklearn"), peers, agree)


for rows in (500, 100_000):
    for name in ("LinearRegression", "Ridge", "RidgeCV", "LassoCV"):
        estimators(name, rows, 50)
    for name in ("Lasso", "ElasticNet"):
        estimators(name, rows, 50, alpha=0.01)
