"""A diagnosis as an analyst scripts it: `python by_hand.py TABLE.csv TARGET [PICTURE.png]`.

It fits with inference, draws a learning curve and a penalty curve, tries boosted trees and runs the
usual tests of residuals. It searches for no terms, and gives no intervals, budget or advice.
"""

import sys

import numpy as np
import pandas as pd

#: The trees and the scatter plots get at most this many rows.
SOME = 100_000
SHARES, PENALTIES = np.arange(1, 11) / 10, np.geomspace(1e-3, 1e5, 20)


def encoded(frame, target):
    """The predictors as standardised numbers, and the target, as codes if it is text."""
    frame = frame.dropna()
    x, y = frame.drop(columns=target), frame[target]
    text = x.select_dtypes(exclude="number")
    x = pd.get_dummies(x.drop(columns=text.columns[text.nunique() > 50]), drop_first=True)
    x, classes = x.to_numpy(float), not pd.api.types.is_numeric_dtype(y)
    return (x - x.mean(axis=0)) / x.std(axis=0), y.factorize()[0] if classes else y.to_numpy(float)


def infer(x, y):
    import statsmodels.api as sm

    kind = sm.OLS if y.dtype == float else sm.Logit if y.max() == 1 else sm.MNLogit
    model = kind(y, sm.add_constant(x))
    fit = model.fit() if kind is sm.OLS else model.fit(disp=False)
    return fit, str(fit.summary())


def residual_tests(fit):
    from statsmodels.stats.api import durbin_watson, het_breuschpagan, linear_reset

    return {
        "unequal variance": het_breuschpagan(fit.resid, fit.model.exog)[1],
        "curvature": linear_reset(fit, use_f=True).pvalue,
        "autocorrelation": durbin_watson(fit.resid),
        "influence": fit.get_influence().cooks_distance[0].max(),
    }


def diagnose(frame, target, picture=None, pipeline=None):
    """The findings by name. A `pipeline` has no inference, and no penalty to vary."""
    from sklearn import ensemble, linear_model
    from sklearn.model_selection import KFold, cross_val_score, learning_curve, validation_curve

    x, y = encoded(frame, target)
    numeric = y.dtype == float
    scoring = "neg_mean_squared_error" if numeric else "neg_log_loss"
    folds = {"cv": KFold(5, shuffle=True, random_state=0), "scoring": scoring}
    if numeric:
        model, setting = linear_model.Ridge(1e-8), "alpha"
        trees = ensemble.HistGradientBoostingRegressor()
    else:
        model, setting = linear_model.LogisticRegression(C=1e4), "C"
        trees = ensemble.HistGradientBoostingClassifier()
    own = (pipeline, frame.dropna().drop(columns=target)) if pipeline else (model, x)
    rows, train, held = learning_curve(*own, y, train_sizes=SHARES, **folds)
    some = np.random.default_rng(0).permutation(len(y))[:SOME]
    found = {
        "training": -train[-1].mean(),
        "validated": -held[-1].mean(),
        "trees": -cross_val_score(trees, x[some], y[some], **folds).mean(),
        "inflation": np.linalg.pinv(np.corrcoef(x, rowvar=False)).diagonal().max(),
    }
    if pipeline:
        return found
    penalised = validation_curve(model, x, y, param_name=setting, param_range=PENALTIES, **folds)[1]
    fit, found["table"] = infer(x, y)
    if numeric:
        found |= residual_tests(fit)
    if picture:
        from matplotlib.figure import Figure

        (learning, tuning), (scatter, normal) = Figure(figsize=(10, 8)).subplots(2, 2)
        learning.plot(rows, -np.column_stack([train.mean(axis=1), held.mean(axis=1)]))
        tuning.semilogx(PENALTIES, -penalised.mean(axis=1))
        if numeric:
            from statsmodels.api import qqplot

            scatter.plot(fit.fittedvalues[some], fit.resid[some], ".")
            qqplot(fit.resid[some], line="s", ax=normal)
        learning.figure.savefig(picture)
    return found


if __name__ == "__main__":
    path, *rest = sys.argv[1:]
    for name, value in diagnose(pd.read_csv(path, na_values="?"), *rest).items():
        print(name, value)
