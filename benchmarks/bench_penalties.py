"""Models that choose their own complexity, against scikit-learn's self-tuning estimators."""

import numpy as np
from harness import Contest, case
from regressions import correlated, pandas_frame, shuffled

import leastwise as lw

TITLE = "Penalties and selection"


def ridge_cv(x, y, folds):
    from sklearn.linear_model import RidgeCV

    return RidgeCV(alphas=np.geomspace(100 * x.shape[1], 1e-8, 30) * len(y)).fit(x, y)


def lasso_cv(x, y, folds):
    from sklearn.linear_model import LassoCV

    return LassoCV(cv=shuffled(folds)).fit(x, y)


def elastic_net_cv(x, y, folds):
    from sklearn.linear_model import ElasticNetCV

    return ElasticNetCV(cv=shuffled(folds)).fit(x, y)


def orthogonal_matching(x, y, folds):
    """The nearest to forward selection that does not refit for each candidate."""
    from sklearn.linear_model import OrthogonalMatchingPursuitCV

    return OrthogonalMatchingPursuitCV(cv=shuffled(folds), max_iter=x.shape[1]).fit(x, y)


def chosen(model, peer, rows, columns, folds, share, frame=np.asarray):
    """The folds differ, so the choices may; the fits must agree within a `share` of the SD."""
    kind = ", pandas" * (frame is pandas_frame)

    @case(f"{model.name} chosen and refitted, {rows:,} x {columns:,}, {folds} folds{kind}")
    def _():
        x, y = correlated(rows, columns)
        data = frame(x)

        def agree(ours, theirs):
            gap = (ours.predict(data) - theirs.predict(data)).std() / y.std()
            assert gap < share, gap

        return Contest(
            lambda: lw.fit(data, y, model=model(inner_folds=folds)),
            {"scikit-learn": lambda: peer(data, y, folds)},
            agree,
        )


for model, peer in (lw.Ridge, ridge_cv), (lw.Lasso, lasso_cv):
    chosen(model, peer, 300, 10, 5, 0.1)
    chosen(model, peer, 200_000, 50, 10, 0.01)
    chosen(model, peer, 200_000, 50, 10, 0.01, pandas_frame)
    chosen(model, peer, 5_000, 500, 5, 0.1)
chosen(lw.Ridge, ridge_cv, 500, 20_000, 5, 0.5)
chosen(lw.Lasso, lasso_cv, 300, 5_000, 5, 0.5)
chosen(lw.ElasticNet, elastic_net_cv, 20_000, 100, 5, 0.05)
chosen(lw.Stepwise, orthogonal_matching, 20_000, 100, 5, 0.05)
