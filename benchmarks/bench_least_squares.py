"""Least squares, its validation and its learning curve."""

import numpy as np
from harness import Contest, case, close

import leastwise as lw

TITLE = "Least squares"


def regression(rows, columns, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(3, 2, (rows, columns))
    return x, x @ random.normal(size=columns) + random.normal(0, 2, rows)


def slopes(fit):
    return np.array([coefficient.estimate for coefficient in fit.coefficients[1:]])


def ridge():
    """scikit-learn's fastest exact solver."""
    from sklearn.linear_model import Ridge

    return Ridge(alpha=1e-8, solver="cholesky")


def fitting(x, y, statsmodels=False, tolerance=1e-7):
    def intelex():
        from sklearnex.linear_model import LinearRegression

        return LinearRegression().fit(x, y).coef_

    def with_errors():
        import statsmodels.api as sm

        fit = sm.OLS(y, sm.add_constant(x)).fit()
        return (fit.params, fit.bse)[0][1:]

    peers = {"scikit-learn-intelex": intelex, "scikit-learn": lambda: ridge().fit(x, y).coef_}
    peers |= {"statsmodels": with_errors} if statsmodels else {}
    limits = {"bare product": lambda: x.T @ x} if isinstance(x, np.ndarray) else {}
    return Contest(lambda: slopes(lw.fit(x, y)), peers, close(tolerance), limits)


case("fit 1,000,000 x 50")(lambda: fitting(*regression(1_000_000, 50)))
case("fit 1,000,000 x 50, with statsmodels")(lambda: fitting(*regression(1_000_000, 50), True))
case("fit 100,000 x 500")(lambda: fitting(*regression(100_000, 500)))


@case("fit 1,000 x 10")
def _():
    x, y = regression(1_000, 10)

    def plain():
        from sklearn.linear_model import LinearRegression

        return LinearRegression().fit(x, y).coef_

    contest = fitting(x, y, statsmodels=True)
    contest.peers["scikit-learn LinearRegression"] = plain
    return contest


def shuffled_folds():
    from sklearn.model_selection import KFold

    return {"cv": KFold(10, shuffle=True, random_state=0), "scoring": "neg_mean_squared_error"}


@case("validate 200,000 x 50, 10 folds")
def _():
    x, y = regression(200_000, 50)

    def peer():
        from sklearn.model_selection import cross_validate

        return -cross_validate(ridge(), x, y, **shuffled_folds())["test_score"].mean()

    # The two shuffle differently, so their errors agree only as far as the folds do not matter.
    return Contest(
        lambda: lw.cross_validate(x, y, folds=10).cv["mse"].value,
        {"scikit-learn": peer},
        close(1e-3),
    )


@case("learning curve 200,000 x 50, 10 sizes x 10 folds")
def _():
    x, y = regression(200_000, 50)

    def peer():
        from sklearn.model_selection import learning_curve

        sizes = np.linspace(0.1, 1, 10)
        return -learning_curve(ridge(), x, y, train_sizes=sizes, **shuffled_folds())[2].mean(axis=1)

    return Contest(
        lambda: [point.cv.value for point in lw.learning_curve(x, y, folds=10).points],
        {"scikit-learn": peer},
        close(3e-3),
    )


@case("HC3 and Cook's distances 200,000 x 50")
def _():
    x, y = regression(200_000, 50)

    def ours():
        fit = lw.fit(x, y, errors="hc3")
        return np.append([c.std_error for c in fit.coefficients], fit.influence().cooks_distance)

    def peer():
        import statsmodels.api as sm

        fit = sm.OLS(y, sm.add_constant(x)).fit(cov_type="HC3")
        return np.append(fit.bse, fit.get_influence().cooks_distance[0])

    return Contest(ours, {"statsmodels": peer}, close(1e-10))
