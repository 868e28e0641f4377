"""Boosted trees and maps. Ours must have no more loss than a peer."""

from functools import cache, partial

import numpy as np
from bench_descent import bent_rows
from harness import Contest, case, no_worse

import leastwise as lw

TITLE = "Trees and maps"


def in_lightgbm(x, y, trees):
    """The library that grows our trees, with our settings."""
    import lightgbm

    settings = {"max_depth": 8, "bagging_fraction": 0.8, "bagging_freq": 1, "verbosity": -1}
    return lightgbm.train(settings, lightgbm.Dataset(x, y), trees).predict


def in_scikit_learn(x, y, trees):
    from sklearn.ensemble import HistGradientBoostingRegressor

    settings = {"max_iter": trees or 2_000, "early_stopping": not trees, "random_state": 0}
    return HistGradientBoostingRegressor(max_depth=8, **settings).fit(x, y).predict


def growing(rows, trees=None):
    x, y = bent_rows(rows + 20_000)
    (x, new_x), (y, new_y) = np.split(x, [rows]), np.split(y, [rows])
    return Contest(
        lambda: lw.fit(x, y, model=lw.Trees(trees)).predict,
        {"scikit-learn": partial(in_scikit_learn, x, y, trees)},
        no_worse(lambda predict: lw.mse(new_y, predict(new_x)), 0.05),
        {"LightGBM": partial(in_lightgbm, x, y, trees)} if trees else {},
    )


case("100 trees, 100,000 x 20")(partial(growing, 100_000, 100))
case("trees stopped early, 20,000 x 20")(partial(growing, 20_000))
case("trees stopped early, 1,000 x 20")(partial(growing, 1_000))


def predicting(rows):
    x, y = bent_rows(max(rows, 10_000))
    new, known = x[:rows], (x[:10_000], y[:10_000])
    fit = lw.fit(*known, model=lw.Trees(100))
    trainers = {"scikit-learn": in_scikit_learn, "LightGBM": in_lightgbm}
    trained = {name: cache(partial(train, *known, 100)) for name, train in trainers.items()}
    peers = {name: lambda model=model: model()(new) for name, model in trained.items()}
    agree = no_worse(lambda found: 0.1 + np.mean((found - y[:rows]) ** 2), 0.1 if rows > 1 else 1)
    return Contest(lambda: fit.predict(new), peers, agree)


case("100 trees predict 1 x 20")(partial(predicting, 1))
case("100 trees predict 200,000 x 20")(partial(predicting, 200_000))


def kohonen(rows, model, train):
    """Ours also scores every row. It must match the peer on both of a map's errors."""
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, 20)) + 2 * random.normal(size=(8, 20))[np.arange(rows) % 8]
    x = (x - x.mean(axis=0)) / x.std(axis=0)

    def minisom():
        from minisom import MiniSom

        som = MiniSom(20, 20, 20, sigma=3, random_seed=0)
        train(som, x)
        return som.get_weights()

    def errors(prototypes):
        distances = np.linalg.norm(x[:2000, None] - prototypes.reshape(400, 20), axis=2)
        cells = np.divmod(distances.argsort(axis=1)[:, :2], 20)
        return np.array([distances.min(axis=1).mean(), np.mean(np.ptp(cells, axis=2).max(0) > 1)])

    ours = lambda: lw.fit(x, model=model).map.prototypes  # noqa: E731
    return Contest(ours, {"MiniSom": minisom}, no_worse(errors))


@case("map 20 x 20, 20 columns, 50,000 online updates")
def _():
    model = lw.SelfOrganizingMap(online=True, epochs=1, radius=0.8)
    return kohonen(50_000, model, lambda som, x: som.train(x, len(x), random_order=True))


@case("map 20 x 20, 20 columns, 10 batch epochs of 5,000 rows")
def _():
    model = lw.SelfOrganizingMap(epochs=10, radius=1.4)
    return kohonen(5_000, model, lambda som, x: som.train_batch_offline(x, 10))
