"""Each gradient against differences of the loss, and each method against its textbook form."""

import numpy as np
import pytest
from scipy.special import expit, softmax

from leastwise.data.feed import Window, frozen
from leastwise.losses.choice import CODES
from leastwise.solvers.activations import ACTIVATIONS, activated
from leastwise.solvers.backpropagation import NetworkObjective
from leastwise.solvers.goal import Goal
from leastwise.solvers.linear_descent import LinearObjective
from leastwise.solvers.objective import measured
from leastwise.solvers.stepping import ADAM, GRADIENT, MOMENTUM, PLAIN, Pace, State, update

ROWS, WIDTH = 150, 5
#: A loss's code, the classes, and the loss of each row, written afresh.
LOSSES = {
    "squared": ("squared", 0, lambda y, s: (s - y) ** 2),
    "absolute": ("absolute", 0, lambda y, s: abs(s - y)),
    "huber": (
        "huber",
        0,
        lambda y, s: np.minimum(abs(s - y), 0.3) * np.maximum(abs(s - y) - 0.15, abs(s - y) / 2),
    ),
    "pinball": ("pinball", 0, lambda y, s: np.maximum(0.3 * (y - s), 0.7 * (s - y))),
    "squared_log": ("squared_log", 0, lambda y, s: (np.log1p(s) - np.log1p(y)) ** 2),
    "cross_entropy": ("logistic", 2, lambda y, s: np.logaddexp(0, s) - y * s),
    "squared chances": ("squared", 2, lambda y, s: (expit(s) - y) ** 2),
    "softmax": ("logistic", 3, lambda y, s: -3 * (y == np.arange(3)) * np.log(softmax(s, 1))),
    "squared softmax": ("squared", 3, lambda y, s: 3 * (softmax(s, 1) - (y == np.arange(3))) ** 2),
}


def example(loss, targets=1):
    code, classes, of_rows = LOSSES[loss]
    random = np.random.default_rng(0)
    x, weights = random.normal(3, 2, (ROWS, WIDTH)), random.uniform(0.5, 2, ROWS)
    y = (
        random.integers(classes, size=(ROWS, 1))
        if classes
        else random.uniform(size=(ROWS, targets))
    )
    goal = Goal(CODES[code], 0.3, classes, np.zeros(targets or WIDTH), np.ones(targets or WIDTH))
    inputs = (x - 3) / 2
    window = Window(frozen(x), frozen(y), frozen(weights))

    def mean_loss(scores):
        return np.average(of_rows(y if targets else inputs, scores).mean(axis=1), weights=weights)

    return window, goal, inputs, mean_loss


def check(objective, state, window, loss_at, tolerance):
    pace = Pace(GRADIENT, ROWS, 1 / window.weights.sum())
    sums, gradient = measured(objective, state, pace, window)
    weights = state.weights.astype(float)
    assert sums[1] / sums[0] == pytest.approx(loss_at(weights), rel=tolerance)
    numerical = np.zeros(len(weights))
    for at in range(len(weights)):
        nudge = 1e-7 * (np.arange(len(weights)) == at)
        numerical[at] = (loss_at(weights + nudge) - loss_at(weights - nudge)) / 2e-7
    assert np.abs(numerical).max() > 1e-3
    assert gradient == pytest.approx(numerical, abs=tolerance)


@pytest.mark.parametrize("loss", LOSSES)
def test_the_gradient_of_a_linear_model(loss):
    window, goal, inputs, mean_loss = example(loss)
    scaling = np.full(WIDTH, 3.0), np.full(WIDTH, 0.5)
    objective = LinearObjective(goal, *scaling, 1.0, 0.0, ROWS, 1.0, 1.0, 0.0, None)
    weights = np.random.default_rng(1).normal(0, 0.08, goal.scores * (WIDTH + 1))
    ones = np.column_stack([inputs, np.ones(ROWS)])

    def loss_at(weights):
        return mean_loss(ones @ weights.reshape(goal.scores, -1).T)

    check(objective, State.at(weights, 0 * weights), window, loss_at, 1e-7)


@pytest.mark.parametrize(
    ("loss", "activation", "targets"),
    [(loss, "tanh", 1) for loss in LOSSES]
    + [("squared", activation, 2) for activation in ACTIVATIONS]
    + [("squared", "relu", 0)],
)
def test_the_gradient_of_a_network(loss, activation, targets):
    window, goal, inputs, mean_loss = example(loss, targets)
    names = activation, activation, "linear"
    kinds, sizes = [ACTIVATIONS.index(name) for name in names], (WIDTH, 17, 3, goal.scores)
    objective = NetworkObjective(goal, np.full(WIDTH, 3.0), np.full(WIDTH, 0.5), sizes, kinds)

    def loss_at(weights):
        values = inputs
        for layer, name in zip(objective.layers(weights), names, strict=True):
            values = activated(name, values @ layer[1:] + layer[0])
        return mean_loss(values)

    check(objective, objective.start(np.random.default_rng(1), 0), window, loss_at, 2e-6)


@pytest.mark.parametrize("method", [PLAIN, MOMENTUM, ADAM])
def test_steps_follow_the_textbook(method):
    random, momentum = np.random.default_rng(0), 0.0 if method == PLAIN else 0.9
    expected, first, second = random.normal(size=7), 0, 0
    state = State.at(expected.copy(), np.full(7, 0.2))
    for step in range(5):
        state.gradient[:] = random.normal(size=7)
        slope, rate = state.gradient + 0.2 * expected, 0.1 - 0.01 * step
        update(state, Pace(method, 1, 1.0, 0.1, 0.01, momentum=momentum), step)
        if method == ADAM:
            first, second = 0.9 * first + 0.1 * slope, 0.999 * second + 0.001 * slope**2
            size = np.sqrt(second / (1 - 0.999 ** (step + 1))) + 1e-8
            expected -= rate * first / (1 - 0.9 ** (step + 1)) / size
        else:
            first = momentum * first + slope
            expected -= rate * first
        assert state.weights == pytest.approx(expected, rel=1e-12)
