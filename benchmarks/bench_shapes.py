"""Least squares through other interfaces, and on shapes that nothing was tuned to."""

import numpy as np
from bench_least_squares import regression, ridge
from harness import Contest, case, close

import leastwise as lw

TITLE = "Least squares: shapes and interfaces"


def fitted_values(data, y, peer_input=None, tolerance=1e-6, weights=None, **options):
    """Contestants are compared on R², which needs no unique coefficients."""
    make = peer_input or (lambda: (data, y))

    def peer(model):
        def run():
            x, target = make()
            return model().fit(x, target, sample_weight=weights), x, target

        return run

    def intelex():
        from sklearnex.linear_model import LinearRegression

        return LinearRegression()

    def agree(ours, theirs):
        model, x, target = theirs
        close(tolerance)(ours.r2, model.score(x, target, sample_weight=weights))

    peers = {"scikit-learn": peer(ridge), "scikit-learn-intelex": peer(intelex)}
    return Contest(lambda: lw.fit(data, y, weights=weights, **options), peers, agree)


def changed(name, change, rows=200_000, columns=50, **options):
    def build():
        x, y = regression(rows, columns)
        return fitted_values(change(x), y, **options)

    case(f"fit {rows:,} x {columns:,}{name and ', ' + name}")(build)


def pandas_frame(x):
    import pandas

    return pandas.DataFrame(x).add_prefix("c")


def polars_frame(x):
    import polars

    return polars.DataFrame(np.asfortranarray(x))


def arrow_table(x):
    return polars_frame(x).to_arrow()


def one_hot(x):
    return np.column_stack([x[:, :40], np.eye(10)[(x[:, 40] * 100).astype(int) % 10]])


for shape in ((100, 2), (10_000, 20), (100_000, 10), (10_000_000, 2), (10_000, 2_000)):
    changed("", np.asarray, *shape)
changed("float32", lambda x: x.astype(np.float32), tolerance=1e-4)
changed("integers", lambda x: (x * 10).astype(int))
changed("Fortran order", np.asfortranarray)
changed("a strided view", lambda x: np.repeat(x, 2, axis=1)[:, ::2])
changed("offset by a million", lambda x: x + 1e6, tolerance=1e-3)
changed("weights", np.asarray, weights=np.linspace(1, 2, 200_000))
changed("rank-deficient", one_hot)
changed("ill-conditioned", lambda x: x[:, :1] + 1e-4 * x)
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

    return fitted_values(x, y, complete)


@case("fit 100,000 x 10, degree 2")
def _():
    x, y = regression(100_000, 10)

    def expanded():
        from sklearn.preprocessing import PolynomialFeatures

        return PolynomialFeatures(2, include_bias=False).fit_transform(x), y

    return fitted_values(x, y, expanded, model=lw.Linear(2))


@case("fit 200,000 x 10 and five categories, pandas")
def _():
    import pandas

    x, y = regression(200_000, 15)
    frame = pandas_frame(x[:, :10])
    for at in range(10, 15):
        frame[f"k{at}"] = np.array(list("abcdefgh"))[(x[:, at] * 2).astype(int) % 8]
    return fitted_values(
        frame, y, lambda: (pandas.get_dummies(frame, drop_first=True, dtype=float), y)
    )


@case("fit 1,000,000 x 5 and a category of 2,000 levels")
def _():
    x, y = regression(1_000_000, 6)
    frame = (
        pandas_frame(x[:, :5])
        .assign(k=(x[:, 5] * 1e4).astype(int) % 2000)
        .astype({"k": "category"})
    )

    def glum():
        from glum import GeneralizedLinearRegressor

        return GeneralizedLinearRegressor(alpha=0, drop_first=True).fit(frame, y).coef_[:5]

    return Contest(
        lambda: [c.estimate for c in lw.fit(frame, y).coefficients[1:6]],
        {"glum": glum},
        close(1e-5),
    )


def predicting(name, rows, frame=np.asarray):
    def build():
        x, y = regression(max(rows, 1_000), 20)
        data, new = frame(x), frame(x[:rows])
        ours, theirs = lw.fit(data, y), ridge().fit(data, y)
        return Contest(
            lambda: ours.predict(new), {"scikit-learn": lambda: theirs.predict(new)}, close(1e-7)
        )

    case(f"predict {rows:,} x 20{name}")(build)


for count in (1, 2_000_000):
    predicting("", count)
    predicting(", pandas", count, pandas_frame)


def validating(name, rows, columns, frame=np.asarray):
    def build():
        x, y = regression(rows, columns)
        data = frame(x)

        def peer():
            from sklearn.model_selection import KFold, cross_val_score

            folds = KFold(5, shuffle=True, random_state=0)
            return -cross_val_score(
                ridge(), data, y, cv=folds, scoring="neg_mean_squared_error"
            ).mean()

        return Contest(
            lambda: lw.cross_validate(data, y).cv["mse"].value, {"scikit-learn": peer}, close(0.05)
        )

    case(f"validate {rows:,} x {columns}{name}")(build)


validating("", 500, 10)
validating(", pandas", 200_000, 50, pandas_frame)
