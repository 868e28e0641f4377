"""Gradient descent and networks. Each answer is a predictor, and ours must have no more loss."""

import warnings

import numpy as np
from harness import Contest, case

import leastwise as lw

TITLE = "Descent and networks"


def no_worse(x, y):
    def agree(ours, theirs):
        mine, other = (np.mean((y - predict(x)) ** 2) for predict in (ours, theirs))
        assert mine <= other, f"our MSE is {mine:.5g}, and the peer's {other:.5g}"

    return agree


def quietly(estimator, x, y):
    with warnings.catch_warnings(action="ignore"):
        return estimator.fit(x, y)


def linear_rows():
    random = np.random.default_rng(0)
    x = random.normal(size=(200_000, 50))
    return x, x @ random.normal(size=50) / 4 + random.normal(size=len(x))


@case("per-row descent, 5 epochs of 200,000 x 50")
def per_row():
    x, y = linear_rows()
    model = lw.Linear(solver=lw.Descent("plain", batch=1, epochs=5))

    def scikit_learn():
        from sklearn.linear_model import SGDRegressor

        return quietly(
            SGDRegressor(penalty=None, max_iter=5, tol=None, random_state=0), x, y
        ).predict

    ours = lambda: lw.fit(x, y, model=model).predict  # noqa: E731
    return Contest(ours, {"scikit-learn": scikit_learn}, no_worse(x, y))


def network(hidden, batch):
    random = np.random.default_rng(0)
    x = random.normal(size=(50_000, 20))
    y = np.sin(x[:, 0]) + x[:, 1] * x[:, 2] + 0.3 * x[:, 3] + 0.3 * random.normal(size=len(x))
    model = lw.Network(hidden, solver=lw.Descent(batch=batch, epochs=5))

    def ours():
        return lw.fit(x, y, model=model).predict

    def scikit_learn():
        from sklearn.neural_network import MLPRegressor

        settings = {"alpha": 0, "batch_size": batch, "max_iter": 5, "random_state": 0}
        # It is faster in float32, which the others use too.
        estimator = MLPRegressor(hidden_layer_sizes=hidden, **settings)
        return quietly(estimator, x.astype(np.float32), y.astype(np.float32)).predict

    def pytorch():
        import torch

        torch.manual_seed(0)
        (first, second), nn = hidden, torch.nn
        layers = nn.Linear(20, first), nn.ReLU(), nn.Linear(first, second), nn.ReLU()
        net = nn.Sequential(*layers, nn.Linear(second, 1))
        optimiser = torch.optim.Adam(net.parameters(), fused=True)
        inputs, targets = torch.tensor(x).float(), torch.tensor(y).float()[:, None]
        for _ in range(5):
            for rows in torch.randperm(len(x)).split(batch):
                optimiser.zero_grad()
                nn.functional.mse_loss(net(inputs[rows]), targets[rows]).backward()
                optimiser.step()
        return lambda x: net(torch.tensor(x).float()).detach().numpy()[:, 0]

    return Contest(ours, {"scikit-learn": scikit_learn, "PyTorch": pytorch}, no_worse(x, y))


@case("network 20-64-64-1, Adam, batch 128, 5 epochs of 50,000 rows")
def narrow():
    return network((64, 64), 128)


@case("wide network 20-256-256-1, Adam, batch 1,024, 5 epochs of 50,000 rows")
def wide():
    return network((256, 256), 1024)
