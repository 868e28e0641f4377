"""Gradient descent and networks. Each answer is a predictor, and ours must have no more loss."""

from functools import cache, partial
from itertools import pairwise

import numpy as np
from bench_classes import command, mixed_frame, script
from harness import Contest, case, close, no_worse

import leastwise as lw

TITLE = "Descent and networks"
DELTA, QUANTILE = 1.5, 0.9
#: Each loss of the residuals, its slope, and its settings for us and for SGDRegressor.
LOSSES = {
    "squared": (np.square, lambda r: 2 * r, {}, {}),
    "huber": (
        lambda r: np.where(abs(r) < DELTA, r * r / 2, DELTA * (abs(r) - DELTA / 2)),
        lambda r: r.clip(-DELTA, DELTA),
        {"delta": DELTA},
        {"loss": "huber", "epsilon": DELTA},
    ),
    "absolute": (np.abs, np.sign, {}, {"loss": "epsilon_insensitive", "epsilon": 0}),
    "pinball": (
        lambda r: r * (QUANTILE - (r < 0)),
        lambda r: QUANTILE - (r < 0),
        {"quantile": QUANTILE},
        None,
    ),
}


def fits_as_well(x, y, loss="squared", slack=0.0):
    return no_worse(lambda predict: LOSSES[loss][0](y - predict(x)).mean(), slack)


@cache
def linear_rows(rows, columns):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, columns))
    return x, x @ random.normal(size=columns) / 4 + random.standard_t(5, size=rows)


def descent(x, y, loss, solver, peers, slack=0.0, growth=False):
    model = lw.Linear(loss=loss, solver=solver, **LOSSES[loss][2])

    def ours(rows=None):
        return lw.fit(x[:rows], y[:rows], model=model).predict

    tenth = partial(ours, len(x) // 10) if growth else None
    return Contest(ours, peers, fits_as_well(x, y, loss, slack), tenth=tenth)


def stochastic(x, y, loss, **settings):
    def scikit_learn():
        from sklearn.linear_model import SGDRegressor

        model = SGDRegressor(penalty=None, random_state=0, **LOSSES[loss][3], **settings)
        return model.fit(x, y).predict

    return {"scikit-learn": scikit_learn}


@case("per-row descent, 5 epochs of 200,000 x 50")
def _():
    x, y = linear_rows(200_000, 50)
    peers = stochastic(x, y, "squared", max_iter=5, tol=None)
    return descent(x, y, "squared", lw.Descent("plain", batch=1, epochs=5), peers, growth=True)


def mini_batch(loss):
    """Each runs until it judges itself converged."""
    x, y = linear_rows(200_000, 20)

    def statsmodels():
        import statsmodels.api as sm

        found = sm.QuantReg(y, sm.add_constant(x)).fit(QUANTILE, p_tol=1e-3).params
        return lambda x: found[0] + x @ found[1:]

    peers = {"statsmodels": statsmodels} if loss == "pinball" else stochastic(x, y, loss)
    return descent(x, y, loss, lw.Descent(), peers, 1e-4)


def full_batch(loss):
    """The peer is L-BFGS on the same gradient, which stops once it is as close to the minimum."""
    (x, y), (value, slope, *_) = linear_rows(200_000, 20), LOSSES[loss]

    def with_gradient(weights):
        residuals = y - x @ weights[1:] - weights[0]
        slopes = slope(residuals) / -len(y)
        return value(residuals).mean(), np.append(slopes.sum(), slopes @ x)

    def scipy():
        from scipy.optimize import minimize

        found = minimize(with_gradient, np.zeros(21), jac=True, method="L-BFGS-B").x
        return lambda x: found[0] + x @ found[1:]

    return descent(x, y, loss, lw.Descent(batch=None), {"SciPy": scipy}, 1e-6)


for loss in ("huber", "absolute", "pinball"):
    case(f"mini-batch descent, {loss} loss, 200,000 x 20")(partial(mini_batch, loss))
    case(f"full-batch descent, {loss} loss, 200,000 x 20")(partial(full_batch, loss))


@cache
def bent_rows(rows):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, 20))
    return x, np.sin(x[:, 0]) + x[:, 1] * x[:, 2] + 0.3 * x[:, 3] + 0.3 * random.normal(size=rows)


def in_pytorch(x, y, hidden, batch, epochs, activation="ReLU", loss="mse_loss"):
    """A trained network, as a function of arrays. A layer of under 8 units has no activation."""
    import torch

    torch.manual_seed(0)
    nn, inputs, targets = torch.nn, torch.tensor(x).float(), torch.tensor(y).float()
    targets, net = targets.reshape(len(x), -1), torch.nn.Sequential()
    for before, after in pairwise([x.shape[1], *hidden]):
        net.extend([nn.Linear(before, after), *[getattr(nn, activation)()] * (after >= 8)])
    net.append(nn.Linear(hidden[-1], targets.shape[1]))
    optimiser = torch.optim.Adam(net.parameters(), fused=True)
    for _ in range(epochs):
        for rows in torch.randperm(len(x)).split(batch):
            optimiser.zero_grad()
            getattr(nn.functional, loss)(net(inputs[rows]), targets[rows]).backward()
            optimiser.step()
    return lambda x: net(torch.tensor(x).float()).detach().numpy().reshape(len(x), *y.shape[1:])


def in_scikit_learn(kind, x, y, hidden, batch, epochs):
    from sklearn import neural_network

    settings = {"alpha": 0, "batch_size": batch, "max_iter": epochs, "random_state": 0}
    # It is faster in float32, which the others use too.
    model = getattr(neural_network, kind)(hidden_layer_sizes=hidden, tol=0, **settings)
    y = y.astype(np.float32) if kind == "MLPRegressor" else y
    return model.fit(np.asarray(x, np.float32), y)


def network(hidden, batch, growth=False):
    x, y = bent_rows(50_000)
    model = lw.Network(hidden, solver=lw.Descent(batch=batch, epochs=5))

    def ours(rows=None):
        return lw.fit(x[:rows], y[:rows], model=model).predict

    peers = {
        "scikit-learn": lambda: in_scikit_learn("MLPRegressor", x, y, hidden, batch, 5).predict,
        "PyTorch": partial(in_pytorch, x, y, hidden, batch, 5),
    }
    return Contest(ours, peers, fits_as_well(x, y), tenth=partial(ours, 5_000) if growth else None)


case("network 20-64-64-1, batch 128, 5 epochs of 50,000")(partial(network, (64, 64), 128, True))
case("network 20-256-256-1, batch 1,024, 5 epochs of 50,000")(partial(network, (256, 256), 1024))


def classifier(table, encoded, y, epochs):
    model = lw.Network(solver=lw.Descent(epochs=epochs))

    def scikit_learn():
        x = encoded(table)
        return partial(
            in_scikit_learn("MLPClassifier", x, y, (64, 64), 128, epochs).predict_proba, x
        )

    return Contest(
        lambda: partial(lw.fit(table, y, model=model).predict_proba, table),
        {"scikit-learn": scikit_learn},
        no_worse(lambda predict: lw.log_loss(y, predict())),
    )


@case("network classifier, 100 epochs of 500 x 20")
def _():
    x, y = bent_rows(500)
    return classifier(x, np.asarray, (y > 0).astype(int), 100)


@case("network classifier, 5 classes, 5 epochs of 50,000 rows with categories, pandas")
def _():
    import pandas as pd

    frame, raw = mixed_frame(50_000)
    noisy = raw + np.random.default_rng(1).normal(size=len(raw)) / 2
    y = np.array(list("abcde"))[np.digitize(noisy, [-1, -0.3, 0.3, 1])]
    return classifier(frame, lambda frame: pd.get_dummies(frame, dtype=np.float32).to_numpy(), y, 5)


def predicting(rows):
    """The peers get our weights, in float64 as we use them."""
    x, y = bent_rows(max(rows, 2_000))
    fit = lw.fit(x[:2_000], y[:2_000], model=lw.Network(solver=lw.Descent(epochs=5)))
    new, found = x[:rows], fit.predictor
    weights, biases = list(found.layers.weights), list(found.layers.biases)
    weights[0], weights[-1] = weights[0] / found.scale[:, None], weights[-1] * found.unit
    biases[0] = biases[0] - found.centre @ weights[0]
    biases[-1] = biases[-1] * found.unit + found.target_centre

    @cache
    def estimator():
        model = in_scikit_learn("MLPRegressor", x[:200], y[:200], (64, 64), 128, 1)
        model.coefs_, model.intercepts_ = weights, biases
        return model

    def pytorch():
        import torch

        values = torch.from_numpy(new)
        for at, layer in enumerate(zip(biases, weights, strict=True)):
            bias, matrix = map(torch.from_numpy, layer)
            values = torch.addmm(bias, values.relu_() if at else values, matrix)
        return values.numpy()[:, 0]

    peers = {"scikit-learn": lambda: estimator().predict(new)}
    peers |= {"PyTorch": pytorch} if rows > 1 else {}
    return Contest(lambda: fit.predict(new), peers, close(1e-9))


case("network predict 1 x 20")(partial(predicting, 1))
case("network predict 500,000 x 20")(partial(predicting, 500_000))


@case("autoencoder 20-32-2-32-20, 5 epochs of 50,000")
def _():
    random = np.random.default_rng(0)
    x = np.tanh(random.normal(size=(50_000, 2)) @ random.normal(size=(2, 20)))
    x += random.normal(size=x.shape) / 10
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    model = lw.Autoencoder(solver=lw.Descent(epochs=5))
    peers = {"PyTorch": partial(in_pytorch, x, x, (32, 2, 32), 128, 5, "Tanh")}
    return Contest(lambda: lw.fit(x, model=model).reconstruct, peers, fits_as_well(x, x))


NETWORK = script("neural_network", "MLPClassifier((64, 64), early_stopping=True, random_state=0)")
for when, first_run in (("later", False), ("first", True)):
    case(f"the fit command, network 5,000 x 10, {when} run")(
        partial(command, 5_000, NETWORK, "--model", "network", first_run=first_run)
    )
