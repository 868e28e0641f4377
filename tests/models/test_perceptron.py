import numpy as np
import pytest

import leastwise as lw
from leastwise.data.feed import Feed


def problem(rows=200, classes=2, noise=1.0):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, 3))
    raw = x @ random.normal(size=(3, classes)) + noise * random.normal(size=(rows, classes))
    clear = np.diff(np.sort(raw)[:, -2:])[:, 0] > 0.2
    return (x * [1e-3, 1, 1e4] + [5, 0, -1e6])[clear], raw.argmax(axis=1)[clear]


def by_hand(x, y, orders, weights):
    """The textbook rule with a weight vector for each class, and the mean of all that it held."""
    z = (x - np.average(x, 0, weights)) / np.sqrt(np.cov(x.T, aweights=weights, ddof=0).diagonal())
    z, held = np.column_stack([z, np.ones(len(z))]), [np.zeros((y.max() + 1, 4))]
    for row in np.concatenate(orders):
        now = held[-1].copy()
        scores = now @ z[row]
        rival = np.where(np.arange(len(now)) == y[row], -np.inf, scores).argmax()
        if scores[rival] >= scores[y[row]]:
            now[y[row]] += weights[row] * z[row]
            now[rival] -= weights[row] * z[row]
        held.append(now)
    return z @ held[-1].T, z @ np.mean(held[1:], axis=0).T


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("averaged", [False, True])
def test_follows_the_textbook_rule(classes, averaged):
    x, y = problem(classes=classes)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    fit = lw.fit(x, y, model=lw.Perceptron(averaged=averaged, epochs=3), weights=weights)
    feed = Feed(fit.origin.data)
    orders = [order for epoch in range(3) for _, order in feed.epoch(epoch)]
    scores = by_hand(x, y, orders, weights / weights.mean())[averaged]
    estimates = np.reshape([c.estimate for c in fit.coefficients], (-1, 4))
    ours = estimates[:, 0] + x @ estimates[:, 1:].T
    assert ours == pytest.approx(scores[:, 1:] if classes == 2 else scores, abs=1e-6)
    assert (fit.predict(x) == scores.argmax(axis=1)).all()
    assert fit.error_rate == pytest.approx(np.average(fit.predict(x) != y, weights=weights))
    assert (fit.history.stopped, fit.history.epochs) == ("epochs", 3)


@pytest.mark.parametrize("averaged", [False, True])
@pytest.mark.parametrize("rows", [([10, 11, 12, 13], [0, 0, 1, 1]), problem(100, 3, noise=0)])
def test_separable_rows_all_come_right(averaged, rows):
    fit = lw.fit(*rows, model=lw.Perceptron(averaged=averaged))
    assert fit.predict(rows[0]).tolist() == list(rows[1])
    assert fit.history.converged


def test_products_solve_exclusive_or():
    x, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert not lw.fit(x, y, model="perceptron").history.converged
    assert lw.fit(x, y, model=lw.Perceptron(degree=2)).error_rate == 0


@pytest.mark.parametrize("labels", ["aaaaaaaaab", "abbbbccccc"])
def test_validation_gives_only_an_error_rate_even_without_a_class(labels):
    errors = lw.cross_validate(range(10), list(labels), model="perceptron")
    assert list(errors.cv) == ["error_rate"]
    assert errors.cv["error_rate"].value <= 0.3


def test_the_command(run, tmp_path):
    (file := tmp_path / "t.csv").write_text("x,y\n1,a\n2,a\n5,b\n6,b\n9,c\n10,c\n")
    out = run("fit", file, "--target", "y", "--model", "perceptron", "--no-averaged").out
    assert "converged" in out
    assert "epochs" in run("fit", file, "--target", "y", "--model", "perceptron", "--epochs", 0).err


def test_patience_ends_a_hopeless_run_but_not_a_slow_one():
    history = lw.fit(*problem(2000, noise=2), model=lw.Perceptron(patience=4)).history
    assert history.stopped == "patience"
    assert history.epochs == np.argmin(history.training) + 5
    x = np.random.default_rng(0).normal(size=(150, 5))
    history = lw.fit(x, x[:, 0] > 0.1, model=lw.Perceptron(patience=1)).history
    assert history.converged
    assert (np.diff(history.training) > 0).any()
