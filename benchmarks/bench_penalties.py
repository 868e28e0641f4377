"""Ridge and lasso paths, against scikit-learn's curves and its self-tuning estimators.

The columns have unit variance already, so no peer is charged for scaling them.
"""

from functools import cache

import numpy as np
from harness import Contest, case

import leastwise as lw

TITLE = "Penalties"
RIDGE_PENALTIES = np.geomspace(1e2, 1e-6, 30)


@cache
def table(rows, columns, frame=False):
    """Correlated columns, of which about 20 matter."""
    random = np.random.default_rng(rows + columns)
    x = random.normal(size=(rows, columns))
    x[:, 1:] += 0.5 * x[:, :-1]
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    slopes = np.zeros(columns)
    slopes[random.choice(columns, min(20, columns // 2), replace=False)] = 1
    y = x @ (slopes * random.normal(size=columns)) + 2 * random.normal(size=rows)
    if not frame:
        return x, y
    import pandas as pd

    return pd.DataFrame(x, columns=[f"c{at}" for at in range(columns)]), pd.Series(y)


def shuffled(count):
    from sklearn.model_selection import KFold

    return KFold(count, shuffle=True, random_state=0)


def close_predictions(x, y, share):
    """The folds differ, so the penalties chosen may; the two fits must still predict alike."""

    def agree(fit, theirs):
        ours = np.array([c.estimate for c in fit.coefficients])
        gap = ours[0] + np.asarray(x) @ ours[1:] - theirs.predict(x)
        assert gap.std() < share * np.std(y), gap.std() / np.std(y)

    return agree


def ridge_curve(rows, columns, frame):
    x, y = table(rows, columns, frame)

    def validation_curve():
        from sklearn import linear_model, model_selection

        scores = model_selection.validation_curve(
            linear_model.Ridge(),
            x,
            y,
            param_name="alpha",
            param_range=RIDGE_PENALTIES * rows * 0.9,
            cv=shuffled(10),
            scoring="neg_mean_squared_error",
        )
        return -scores[1].mean(axis=1)

    def ours():
        return lw.complexity_curve(x, y, model=lw.Ridge(), folds=10, values=RIDGE_PENALTIES)

    def agree(curve, theirs):
        np.testing.assert_allclose([point.cv.value for point in curve.points], theirs, rtol=2e-3)

    return Contest(ours, {"validation_curve": validation_curve}, agree)


def ridge_chosen(rows, columns, frame, folds, share):
    x, y = table(rows, columns, frame)

    def ridge_cv():
        from sklearn.linear_model import RidgeCV

        return RidgeCV(alphas=np.geomspace(100 * columns, 1e-8, 30) * rows).fit(x, y)

    def ours():
        return lw.fit(x, y, model=lw.Ridge(inner_folds=folds))

    return Contest(ours, {"RidgeCV": ridge_cv}, close_predictions(x, y, share))


def lasso_chosen(rows, columns, frame, folds, share):
    x, y = table(rows, columns, frame)

    def lasso_cv():
        from sklearn.linear_model import LassoCV

        return LassoCV(cv=shuffled(folds)).fit(x, y)

    def ours():
        return lw.fit(x, y, model=lw.Lasso(inner_folds=folds))

    return Contest(ours, {"LassoCV": lasso_cv}, close_predictions(x, y, share))


def register(name, contest, *arguments):
    case(name)(lambda: contest(*arguments))


for frame, kind in (False, "array"), (True, "frame"):
    tall = f"200,000 x 50, 10 folds, {kind}"
    register(f"ridge curve, 30 penalties, {tall}", ridge_curve, 200_000, 50, frame)
    register(f"ridge chosen and refitted, {tall}", ridge_chosen, 200_000, 50, frame, 10, 0.01)
    register(f"lasso chosen and refitted, {tall}", lasso_chosen, 200_000, 50, frame, 10, 0.01)
for rows, columns, share in (500, 20_000, 0.5), (5_000, 500, 0.1), (300, 10, 0.1):
    size = f"{rows:,} x {columns:,}, 5 folds"
    register(f"ridge chosen and refitted, {size}", ridge_chosen, rows, columns, False, 5, share)
    register(f"lasso chosen and refitted, {size}", lasso_chosen, rows, columns, False, 5, share)
