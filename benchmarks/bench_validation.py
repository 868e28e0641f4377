"""Cross-validation and curves. Where the folds are shuffled apart, the errors agree only so far."""

import numpy as np
from harness import Contest, case, close
from regressions import LEAST_SQUARES, correlated, pandas_frame, regression, ridge, shuffled

import leastwise as lw

TITLE = "Validation"
MSE = {"scoring": "neg_mean_squared_error"}


def validating(rows, columns, folds, name="", frame=np.asarray, tolerance=1e-3, growth=False):
    @case(f"validate {rows:,} x {columns}, {folds} folds{name}")
    def _():
        from sklearn.model_selection import cross_val_score

        x, y = regression(rows, columns)
        data = frame(x)

        def ours(rows=rows):
            return lw.cross_validate(data[:rows], y[:rows], folds=folds).cv["mse"].value

        def peer(model):
            return lambda: -cross_val_score(model(), data, y, cv=shuffled(folds), **MSE).mean()

        peers = {name: peer(model) for name, model in LEAST_SQUARES.items()}
        tenth = (lambda: ours(rows // 10)) if growth else None
        return Contest(ours, peers, close(tolerance), tenth=tenth)


validating(500, 10, 5, tolerance=0.05)
validating(200_000, 50, 10)
validating(200_000, 50, 5, ", pandas", pandas_frame)
validating(2_000_000, 5, 5, growth=True)
validating(10_000, 500, 5, tolerance=0.02)


@case("validate 200,000 x 20, 5 folds of 5,000 groups")
def _():
    from sklearn.model_selection import GroupKFold, cross_val_score

    (x, y), groups = regression(200_000, 20), np.arange(200_000) % 5_000
    options = {"cv": GroupKFold(5), "groups": groups, **MSE}
    peers = {"scikit-learn": lambda: -cross_val_score(ridge(), x, y, **options).mean()}
    return Contest(
        lambda: lw.cross_validate(x, y, group=groups).cv["mse"].value, peers, close(1e-3)
    )


@case("validate 200,000 x 20, 5 folds forward in time")
def _():
    from sklearn.model_selection import TimeSeriesSplit, cross_val_score

    (x, y), times = regression(200_000, 20), np.arange(200_000)
    options = {"cv": TimeSeriesSplit(5), **MSE}
    peers = {"scikit-learn": lambda: -cross_val_score(ridge(), x, y, **options).mean()}
    return Contest(lambda: lw.cross_validate(x, y, time=times).cv["mse"].value, peers, close(1e-3))


@case("validate 200,000 x 20, leaving out each row")
def _():
    from sklearn.linear_model import RidgeCV

    x, y = regression(200_000, 20)
    peers = {"RidgeCV": lambda: -RidgeCV([1e-8]).fit(x, y).best_score_}
    return Contest(lambda: lw.cross_validate(x, y, folds="loo").cv["mse"].value, peers, close(1e-9))


@case("out-of-fold predictions, 200,000 x 20")
def _():
    from sklearn.model_selection import cross_val_predict

    x, y = regression(200_000, 20)
    peers = {"scikit-learn": lambda: cross_val_predict(ridge(), x, y, cv=shuffled(5))}
    return Contest(lambda: lw.out_of_fold(x, y)["predicted"], peers, close(0.1))


@case("learning curve, 200,000 x 50, 10 sizes x 10 folds")
def _():
    from sklearn.model_selection import learning_curve

    x, y = regression(200_000, 50)
    options = {"train_sizes": np.linspace(0.1, 1, 10), "cv": shuffled(10), **MSE}
    return Contest(
        lambda: [point.cv.value for point in lw.learning_curve(x, y, folds=10).points],
        {"scikit-learn": lambda: -learning_curve(ridge(), x, y, **options)[2].mean(axis=1)},
        close(3e-3),
    )


def ridge_curve(name, frame):
    @case(f"ridge curve, 200,000 x 50, 30 penalties x 10 folds{name}")
    def _():
        from sklearn.model_selection import validation_curve

        (x, y), penalties = correlated(200_000, 50), np.geomspace(1e2, 1e-6, 30)
        data, options = frame(x), {"param_name": "alpha", "cv": shuffled(10), **MSE}

        def ours():
            curve = lw.complexity_curve(data, y, model=lw.Ridge(), folds=10, values=penalties)
            return [point.cv.value for point in curve.points]

        def peer():
            alphas = penalties * len(y) * 0.9
            return -validation_curve(ridge(), data, y, param_range=alphas, **options)[1].mean(1)

        return Contest(ours, {"scikit-learn": peer}, close(2e-3))


ridge_curve("", np.asarray)
ridge_curve(", pandas", pandas_frame)


@case("degree curve, 20,000 x 3, degrees 1 to 5")
def _():
    from sklearn.model_selection import validation_curve
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import PolynomialFeatures

    (x, y), degrees = correlated(20_000, 3), range(1, 6)
    model = make_pipeline(PolynomialFeatures(include_bias=False), ridge())
    options = {"param_name": "polynomialfeatures__degree", "cv": shuffled(5), **MSE}
    return Contest(
        lambda: [point.cv.value for point in lw.complexity_curve(x, y, values=degrees).points],
        {
            "scikit-learn": lambda: (
                -validation_curve(model, x, y, param_range=degrees, **options)[1].mean(1)
            )
        },
        close(0.01),
    )
