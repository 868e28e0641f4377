"""How often the 95% intervals of fits, predictions and validation cover the truth."""

import argparse

import numpy as np

import leastwise as lw

COLUMNS = 10
SLOPES = np.linspace(-1, 1, COLUMNS)


def sample(random, rows):
    x = random.normal(size=(rows, COLUMNS))
    return x, x @ SLOPES + random.normal(size=rows)


def covered(fit):
    """Whether each slope's interval holds the true slope."""
    return [c.low <= b <= c.high for c, b in zip(fit.coefficients[1:], SLOPES, strict=True)]


def coefficients(random):
    return np.mean(covered(lw.fit(*sample(random, 50))))


def unequal(errors):
    """The errors' SD is the size of the first column, whose slope is the one that is judged."""

    def trial(random):
        x = random.normal(size=(100, COLUMNS))
        y = x @ SLOPES + x[:, 0] * random.normal(size=100)
        return covered(lw.fit(x, y, errors=errors))[0]

    return trial


def predictions(model, rows):
    def trial(random):
        fit, (x, y) = lw.fit(*sample(random, rows), model=model), sample(random, 200)
        _, low, high = fit.predict_interval(x)
        return np.mean((low <= y) & (y <= high))

    return trial


def validation(random):
    """With independent standard columns, a fit's true error is 1 plus its squared misses."""
    x, y = sample(random, 200)
    misses = [c.estimate for c in lw.fit(x, y).coefficients] - np.append(0, SLOPES)
    found = lw.cross_validate(x, y).cv["mse"]
    return found.low <= 1 + misses @ misses <= found.high


TRIALS = {
    "coefficients, 50 rows": coefficients,
    "unequal variance, classical, 100 rows": unequal("classical"),
    "unequal variance, HC3, 100 rows": unequal("hc3"),
    "predictions, classical, 50 rows": predictions(lw.Linear(), 50),
    "predictions, conformal, 200 rows": predictions(lw.Ridge(0.01), 200),
    "cross-validated error, 200 rows": validation,
}


def coverage(name, repeats, seed=0):
    """The mean coverage, and its standard error."""
    random = np.random.default_rng(seed)
    found = np.array([TRIALS[name](random) for _ in range(repeats)], float)
    return found.mean(), found.std(ddof=1) / repeats**0.5


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1000)
    repeats = parser.parse_args().repeats
    for name in TRIALS:
        print("| {} | {:.1%} | {:.1%} |".format(name, *coverage(name, repeats)), flush=True)
