"""Least squares on many shapes and layouts. Only ours and statsmodels give standard errors."""

import numpy as np
from harness import Contest, case, close, python
from regressions import (
    LEAST_SQUARES,
    arrow_table,
    inference,
    ols,
    pandas_frame,
    polars_frame,
    regression,
)

import leastwise as lw

TITLE = "Least squares"


def fitting(data, y, prepared=None, tolerance=1e-9, weights=None, **options):
    """Contestants are compared on R², which needs no unique coefficients.

    `prepared` does what a peer's user must do first, and is timed with the peer.
    """

    def peer(model):
        def run():
            x, target = prepared() if prepared else (data, y)
            fitted = model().fit(x, target, sample_weight=weights)
            pooled = {"sample_weight": weights, "multioutput": "variance_weighted"}
            return lambda score: score(target, fitted.predict(x), **pooled)

        return run

    def agree(ours, theirs):
        from sklearn.metrics import r2_score

        close(tolerance)(ours.r2, theirs(r2_score))

    peers = {name: peer(model) for name, model in LEAST_SQUARES.items()}
    return Contest(lambda: lw.fit(data, y, weights=weights, **options), peers, agree)


def shape(rows, columns, statsmodels=False, product=False, growth=False):
    def with_errors(x, y):
        inference(fit := ols(x, y))
        return lambda _: fit.rsquared

    @case(f"fit {rows:,} x {columns:,}")
    def _():
        x, y = regression(rows, columns)
        contest = fitting(x, y)
        contest.peers |= {"statsmodels": lambda: with_errors(x, y)} if statsmodels else {}
        contest.limits |= {"bare product": lambda: x.T @ x} if product else {}
        contest.tenth = (lambda: lw.fit(x[: rows // 10], y[: rows // 10])) if growth else None
        return contest


shape(100, 2, statsmodels=True)
shape(1_000, 10, statsmodels=True)
shape(10_000, 20, statsmodels=True)
shape(100_000, 10)
shape(1_000_000, 50, statsmodels=True, product=True, growth=True)
shape(10_000_000, 2, growth=True)
shape(100_000, 200, product=True)
shape(100_000, 500, product=True)
shape(10_000, 2_000, product=True)


def changed(name, change, rows=200_000, columns=50, **options):
    @case(f"fit {rows:,} x {columns:,}, {name}")
    def _():
        x, y = regression(rows, columns)
        return fitting(change(x), y, **options)


def one_hot(x):
    return np.column_stack([x[:, :40], np.eye(10)[(x[:, 40] * 100).astype(int) % 10]])


changed("float32", lambda x: x.astype(np.float32), tolerance=1e-4)
changed("integers", lambda x: (x * 10).astype(int))
changed("Fortran order", np.asfortranarray)
changed("a strided view", lambda x: np.repeat(x, 2, axis=1)[:, ::2])
changed("offset by a million", lambda x: x + 1e6, tolerance=1e-3)
changed("weights", np.asarray, weights=np.linspace(1, 2, 200_000))
changed("rank-deficient", one_hot)
changed("ill-conditioned", lambda x: x[:, :1] + 1e-4 * x, tolerance=1e-6)
for library, frame in (("pandas", pandas_frame), ("Polars", polars_frame), ("Arrow", arrow_table)):
    changed(library, frame)
    changed(library, frame, 1_000, 10)


@case("fit 200,000 x 50, 1% of rows incomplete")
def _():
    x, y = regression(200_000, 50)
    x[::100, 7] = np.nan

    def complete():
        kept = ~np.isnan(x).any(axis=1)
        return x[kept], y[kept]

    return fitting(x, y, complete)


@case("fit 200,000 x 50, gaps imputed")
def _():
    x, y = regression(200_000, 50)
    x[::10, 5:10] = np.where(x[::10, :5] > 3, np.nan, x[::10, 5:10])

    def filled():
        from sklearn.impute import SimpleImputer

        return SimpleImputer(add_indicator=True).fit_transform(x), y

    return fitting(x, y, filled, missing="impute")


@case("fit 100,000 x 50, 20 targets")
def _():
    x, y = regression(100_000, 70)
    return fitting(x[:, :50].copy(), x[:, 50:] + y[:, None])


@case("fit 100,000 x 10, degree 2")
def _():
    x, y = regression(100_000, 10)

    def expanded():
        from sklearn.preprocessing import PolynomialFeatures

        return PolynomialFeatures(2, include_bias=False).fit_transform(x), y

    return fitting(x, y, expanded, model=lw.Linear(2))


@case("fit 200,000 x 10 and five categories, pandas")
def _():
    import pandas

    x, y = regression(200_000, 15)
    frame = pandas_frame(x[:, :10])
    for at in range(10, 15):
        frame[f"k{at}"] = np.array(list("abcdefgh"))[(x[:, at] * 2).astype(int) % 8]
    return fitting(frame, y, lambda: (pandas.get_dummies(frame, drop_first=True, dtype=float), y))


@case("fit 100,000 rows by a formula with a logarithm, a power and a product")
def _():
    x, y = regression(100_000, 4)
    frame = pandas_frame(np.abs(x) + 1).assign(y=y, k=np.where(x[:, 3] > 3, "high", "low"))
    terms = "y ~ log(c0) + c1 * k + I(c2 ** 2)"

    def statsmodels():
        import statsmodels.formula.api as smf

        fit = smf.ols(terms.replace("log", "np.log"), frame).fit()
        return (inference(fit), fit.rsquared)[1]

    return Contest(lambda: lw.fit(frame, terms).r2, {"statsmodels": statsmodels}, close(1e-9))


@case("fit 1,000,000 x 5 and a category of 2,000 levels")
def _():
    x, y = regression(1_000_000, 6)
    frame = pandas_frame(x[:, :5]).assign(k=(x[:, 5] * 1e4).astype(int) % 2000)
    frame = frame.astype({"k": "category"})

    def glum():
        from glum import GeneralizedLinearRegressor

        return GeneralizedLinearRegressor(alpha=0, drop_first=True).fit(frame, y).coef_[:5]

    def ours():
        return [c.estimate for c in lw.fit(frame, y).coefficients[1:6]]

    return Contest(ours, {"glum": glum}, close(1e-5))


def script(name, first_run):
    """What a warm call hides: imports, and loading or compiling the kernel."""
    table = "import numpy as np; x = np.random.default_rng(0).random((200_000, 11)); "
    table += "y = x.sum(axis=1); x = x[:, 1:].copy(); "
    ours = table + "import leastwise as lw; print(lw.fit(x, y).coefficients[1].estimate)"
    theirs = table + "from sklearn.linear_model import LinearRegression as L; "
    peers = {"scikit-learn": python(theirs + "print(L().fit(x, y).coef_[0])")}
    case(f"a script that fits 200,000 x 10, {name}")(
        lambda: Contest(
            python(ours, first_run=first_run), peers, lambda a, b: close(1e-9)(float(a), float(b))
        )
    )


script("first run after an install", True)
script("later runs", False)
