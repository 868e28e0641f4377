"""Tables for the linear models' benchmarks, and the peers that several of them share."""

import numpy as np


def regression(rows, columns):
    """Independent columns that are not centred, and a target that depends on all of them."""
    random = np.random.default_rng(0)
    x = random.normal(3, 2, (rows, columns))
    return x, x @ random.normal(size=columns) + random.normal(0, 2, rows)


def correlated(rows, columns):
    """Correlated columns, of which about 20 matter. They are standardised, so no peer has to be."""
    random = np.random.default_rng(rows + columns)
    x = random.normal(size=(rows, columns))
    x[:, 1:] += 0.5 * x[:, :-1]
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    slopes = np.zeros(columns)
    slopes[random.choice(columns, min(20, columns // 2), replace=False)] = 1
    return x, x @ (slopes * random.normal(size=columns)) + 2 * random.normal(size=rows)


def pandas_frame(x):
    import pandas

    return pandas.DataFrame(x).add_prefix("c")


def polars_frame(x):
    import polars

    # Each column has memory of its own, as in a frame that was read from a file.
    return polars.DataFrame({f"c{at}": column.copy() for at, column in enumerate(x.T)})


def arrow_table(x):
    return polars_frame(x).to_arrow()


def ridge():
    """scikit-learn's fastest exact solver."""
    from sklearn.linear_model import Ridge

    return Ridge(alpha=1e-8, solver="cholesky")


def intelex():
    from sklearnex.linear_model import LinearRegression

    return LinearRegression()


def ols(x, y, **options):
    import statsmodels.api as sm

    return sm.OLS(y, sm.add_constant(x)).fit(**options)


def inference(fit):
    """statsmodels computes on demand what every fit of ours reports. This gives the errors."""
    _ = fit.tvalues, fit.pvalues, fit.conf_int(), fit.rsquared_adj, fit.f_pvalue, fit.aic, fit.bic
    return fit.bse


def shuffled(count):
    from sklearn.model_selection import KFold

    return KFold(count, shuffle=True, random_state=0)


LEAST_SQUARES = {"scikit-learn": ridge, "intelex": intelex}
