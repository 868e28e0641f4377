"""How often the 95% intervals cover the truth, and how often equal models get a winner."""

import argparse
import math
import re

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit, ndtr, ndtri

import leastwise as lw


def normal(generator, shape):
    return generator.normal(size=shape)


def laplace(generator, shape):
    return generator.laplace(0, math.sqrt(0.5), shape)


def in_groups(generator, shape):
    """Groups of 10 rows that share half their variance."""
    shared = generator.normal(size=(*shape[:-1], shape[-1] // 10)).repeat(10, axis=-1)
    return (shared + generator.normal(size=shape)) * math.sqrt(0.5)


def in_time(generator, shape):
    """Each error has a correlation of 0.8 with the one before."""
    shocks = generator.normal(size=(*shape[:-1], shape[-1] + 50))
    return lfilter([0.6], [1, -0.8], shocks)[..., 50:]


def unlike(generator, shape):
    """Equal variances from different laws, so that paired differences are skewed."""
    return np.vstack([laplace(generator, shape[1]), normal(generator, (shape[0] - 1, shape[1]))])


def tags(errors, rows):
    named = {in_groups: {"group": np.arange(rows) // 10}, in_time: {"time": np.arange(rows)}}
    return named.get(errors, {})


def covers(result, truths):
    return {
        name: result.metrics[name].low <= truth <= result.metrics[name].high
        for name, truth in truths.items()
    }


def numbers(errors, rows, tagged=True):
    """A trial: errors of variance 1 about a signal of variance 3."""
    truths = {"mse": 1, "mae": math.sqrt(2 / math.pi), "median_error": ndtri(0.75), "r2": 0.75}
    if errors is laplace:
        truths |= {"mae": math.sqrt(0.5), "median_error": math.sqrt(0.5) * math.log(2)}

    def trial(generator):
        predicted = math.sqrt(3) * errors(generator, (rows,))
        actual = predicted + errors(generator, (rows,))
        return covers(lw.score(actual, predicted, **tags(errors, rows) if tagged else {}), truths)

    return trial


def classes(rows):
    """A trial: two normal classes 1.5 apart, with their true probabilities."""
    points, weights = np.polynomial.hermite_e.hermegauss(80)
    own, weights = expit(1.5 * (points + 0.75)), weights / weights.sum()
    truths = {
        "log_loss": -np.log(own) @ weights,
        "brier": (1 - own) ** 2 @ weights,
        "error_rate": ndtr(-0.75),
        "auc": ndtr(1.5 / math.sqrt(2)),
    }

    def trial(generator):
        actual = generator.random(rows) < 0.5
        return covers(lw.score(actual, expit(1.5 * generator.normal(1.5 * actual - 0.75))), truths)

    return trial


def equals(errors, rows, models, by_class=False):
    """A trial: models that are equally good."""

    def trial(generator):
        actual, drawn = np.full(rows, 5.0), errors(generator, (models, rows))
        predictions = actual + drawn
        if by_class:
            actual = np.arange(rows) % 2 == 0
            predictions = actual ^ (drawn > 0.8)
        result = lw.compare(actual, dict(enumerate(predictions)), **tags(errors, rows))
        return {"winner": bool(result.winner), "any gap": any(d.real for d in result.differences)}

    return trial


TRIALS = {
    "normal errors, 30 rows": numbers(normal, 30),
    "normal errors, 100 rows": numbers(normal, 100),
    "normal errors, 1,000 rows": numbers(normal, 1000),
    "Laplace errors, 100 rows": numbers(laplace, 100),
    "30 groups of 10, with group": numbers(in_groups, 300),
    "30 groups of 10, without group": numbers(in_groups, 300, tagged=False),
    "500 rows in time, with time": numbers(in_time, 500),
    "500 rows in time, without time": numbers(in_time, 500, tagged=False),
    "two classes, 100 rows": classes(100),
    "2 equal models, normal errors, 30 rows": equals(normal, 30, 2),
    "2 equal models, normal errors, 1,000 rows": equals(normal, 1000, 2),
    "2 equal models, Laplace errors, 100 rows": equals(laplace, 100, 2),
    "2 equal models, one Laplace and one normal, 100 rows": equals(unlike, 100, 2),
    "2 equal models, 30 groups of 10": equals(in_groups, 300, 2),
    "2 equal models, 500 rows in time": equals(in_time, 500, 2),
    "2 equal classifiers, 100 rows": equals(normal, 100, 2, by_class=True),
    "5 equal models, normal errors, 100 rows": equals(normal, 100, 5),
    "5 equal models, Laplace errors, 100 rows": equals(laplace, 100, 5),
}


def shares(name, repeats):
    """The share of trials in which each thing happened."""
    generator = np.random.default_rng(0)
    outcomes = [TRIALS[name](generator) for _ in range(repeats)]
    return {key: np.mean([outcome[key] for outcome in outcomes]) for key in outcomes[0]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a pattern for the trials' names")
    parser.add_argument("--repeats", type=int, default=10_000)
    arguments = parser.parse_args()
    for name in filter(re.compile(arguments.filter).search, TRIALS):
        found = shares(name, arguments.repeats)
        print(
            f"{name}: " + ", ".join(f"{key} {share:.1%}" for key, share in found.items()),
            flush=True,
        )


if __name__ == "__main__":
    main()
