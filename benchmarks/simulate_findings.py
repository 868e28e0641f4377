"""How often sound problems get a finding, and how often each check finds its own fault."""

import argparse
from collections import Counter

import numpy as np

import leastwise as lw
from leastwise.diagnosis.challenging import Challenge


class Problem:
    """A linear or logistic problem whose rows, columns, correlation, units and noise all vary."""

    def __init__(self, random, classes=False):
        self.random, self.classes = random, classes
        self.rows = rows = round(np.exp(random.uniform(np.log(80), np.log(5000))))
        count = random.integers(2, min(30, rows // (20 if classes else 8)) + 1)
        rho, apart = random.choice([0, 0.3, 0.6, 0.9]), np.subtract.outer(*[range(count)] * 2)
        correlation = rho ** (np.abs(apart) if random.random() < 0.5 else apart != 0)
        self.x = random.normal(size=(rows, count)) @ np.linalg.cholesky(correlation).T
        shapes = [np.positive, np.positive, np.round, np.sign, np.tanh, lambda x: np.exp(x / 2)]
        for at in range(1, count) if random.random() < 0.5 else ():
            self.x[:, at] = shapes[random.integers(len(shapes))](self.x[:, at])
        slopes = random.normal(size=count) * (random.random(count) < random.choice([0.4, 1]))
        slopes[0] = 1
        signal = self.x @ slopes
        strength = random.uniform(0.7, 3) if classes else np.exp(random.uniform(-1, 2.3))
        self.signal = (signal - signal.mean()) / signal.std() * strength
        self.noise = (random.logistic if classes else random.normal)(size=rows)
        self.noise += random.uniform(-1, 1)
        self.more = {}

    @property
    def y(self):
        return self.signal + self.noise

    def table(self):
        def in_units(values):
            return (values + self.random.choice([0, 10, 1000])) * 10 ** self.random.uniform(-3, 4)

        y = (self.y > 0).astype(int) if self.classes else in_units(self.y)
        return {f"x{at}": in_units(x) for at, x in enumerate(self.x.T)} | self.more | {"y": y}


def leak(p):
    p.more["after"] = p.y + p.y.std() * p.random.uniform(0, 0.08) * p.random.normal(size=p.rows)


def sentinel(p):
    age = p.random.normal(45, 12, p.rows).clip(18).round()
    age[p.random.choice(p.rows, max(2, p.rows // 50))] = p.random.choice([-1, -99, -200, 999])
    p.more["age"] = age


def autocorrelation(p):
    carried = p.random.uniform(0.4, 0.9)
    for row in range(1, p.rows):
        p.noise[row] += carried * p.noise[row - 1]


def duplicates(p):
    copies = p.random.choice(p.rows, (2, p.rows // 10), replace=False)
    for values in (p.x, p.signal, p.noise):
        values[copies[0]] = values[copies[1]]


def identifier(p):
    p.more["order"] = 5000 + p.random.permutation(p.rows)


def missing(p):
    p.x[p.random.random(p.rows) < 0.15, 0] = np.nan


def capped_target(p):
    p.noise = np.minimum(p.y, np.quantile(p.y, p.random.uniform(0.8, 0.93)))
    p.signal = np.zeros(p.rows)


def imbalance(p):
    p.noise -= np.quantile(p.y, 0.95)


def calibration(p):
    # Certain at one end and a coin's toss at the other: no logistic curve does that.
    p.noise[(p.signal > 0) & (p.random.random(p.rows) < 0.5)] = -100
    p.signal *= 10


def nonlinearity(p):
    x = p.x[:, 0]
    pattern = [x * x, np.abs(x), np.sin(2.5 * x), x * p.x[:, 1]][p.random.integers(4)]
    p.signal += 0.7 * (pattern - pattern.mean()) / pattern.std()


def influence(p):
    p.x[0, 0] = np.sqrt(p.rows)
    p.signal[0] = -5 * p.signal.std() - 10


def unequal_variance(p):
    p.noise = (p.noise - p.noise.mean()) * np.exp(0.4 * p.x[:, 0])


def heavy_tails(p):
    p.noise = p.random.standard_t(3, p.rows)


def collinearity(p):
    p.more["twin"] = p.x[:, 0] + 0.1 * p.random.normal(size=p.rows)


FAULTS = [
    *(leak, sentinel, autocorrelation, duplicates, identifier, missing, capped_target, imbalance),
    *(calibration, nonlinearity, influence, unequal_variance, heavy_tails, collinearity),
]


def checks(seed, classes=False, fault=None):
    """One problem's rows, and the checks that report on it."""
    problem = Problem(np.random.default_rng(seed), classes)
    if fault:
        fault(problem)
    return problem.rows, {finding.check for finding in lw.diagnose(problem.table(), "y").findings}


def tally(counts):
    return ", ".join(f"{name} {count}" for name, count in counts.most_common()) or "none"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sound", type=int, default=200, help="sound problems of each kind")
    parser.add_argument("--faulty", type=int, default=30, help="problems with each fault")
    parser.add_argument("--seed", type=int, default=10_000)
    parser.add_argument("--only", nargs="*", help="numbers, classes or some checks")
    parser.add_argument("--no-challengers", action="store_true", help="much faster")
    given = parser.parse_args()
    if given.no_challengers:
        Challenge.run = lambda *_, **__: None
    for kind in ("numbers", "classes"):
        if given.only is None or kind in given.only:
            seeds = range(given.seed, given.seed + given.sound)
            found = [checks(seed, kind == "classes")[1] for seed in seeds]
            alarms = tally(Counter(name for names in found for name in names))
            print(f"{kind}: {np.mean(list(map(bool, found))):.1%} get a finding ({alarms})")
    for fault in FAULTS:
        if given.only is None or (fault.__name__ in given.only):
            name, seeds = fault.__name__, range(given.seed, given.seed + given.faulty)
            found = [checks(seed, fault in (imbalance, calibration), fault) for seed in seeds]
            few = [name in names for rows, names in found if rows < 500]
            many = [name in names for rows, names in found if rows >= 500]
            others = tally(Counter(other for _, names in found for other in names - {name}))
            print(
                f"{name}: {sum(few)} of {len(few)} under 500 rows, {sum(many)} of {len(many)} "
                f"from 500 (also {others})",
                flush=True,
            )


if __name__ == "__main__":
    main()
