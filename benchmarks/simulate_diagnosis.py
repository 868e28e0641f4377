"""How often the verdict and the budget are right, on generated problems whose truth is known."""

import argparse
import time
from collections import Counter
from dataclasses import dataclass

import numpy as np

import leastwise as lw

PATTERNS = {
    "square": lambda z: z[0] ** 2,
    "cube": lambda z: z[0] ** 3,
    "kink": lambda z: np.abs(z[0] - 0.3),
    "step": lambda z: (z[0] > 0.2) * 1.0,
    "wave": lambda z: np.sin(2.5 * z[0]),
    "growth": lambda z: np.exp(0.8 * z[0]),
    "bump": lambda z: np.exp(-(z[0] ** 2) - z[1] ** 2),
    "product": lambda z: z[0] * z[1],
    "larger": lambda z: np.maximum(z[0], z[1]),
    "switch": lambda z: np.sign(z[0]) * z[1],
    "squares": lambda z: z[0] ** 2 - z[1] ** 2 + z[2] ** 2,
    "ridge": lambda z: np.cos(z[0] + z[1]),
    "triple": lambda z: z[0] * z[1] * z[2],
}
KINDS = ("good", "underfit", "overfit", "both", "underfit", "good", "overfit", "no_signal")
SHARES = ("noise", "bias", "variance")
#: The right verdict is clear where each of bias and variance lies outside this band.
SMALL, LARGE = 0.08, 0.25


@dataclass
class Problem:
    x: np.ndarray
    y: np.ndarray
    label: str
    verdict: str | None
    shares: dict
    well_specified: bool


def generate(seed, classes):
    random = np.random.default_rng([seed, classes])
    kind = KINDS[seed % len(KINDS)]
    crowded, misses = kind in ("overfit", "both"), kind in ("underfit", "both")
    least, most = (
        (250 if classes else 150, 900) if kind == "both" else (80, 700 if crowded else 5000)
    )
    rows = int(np.exp(random.uniform(np.log(least), np.log(most))))
    per_row = random.uniform(0.13, 0.2) if classes else random.uniform(0.28, 0.5)
    columns = (
        int(rows * per_row) if crowded else int(random.integers(3, max(4, min(25, rows // 40))))
    )

    # The rows to diagnose come first. The many after them give the truth.
    total, correlation = rows + (20_000 if crowded else 40_000), random.choice([0, 0.3, 0.6])
    z = (
        random.uniform(-1.73, 1.73, (columns, total))
        if seed % 3 == 0
        else random.normal(size=(columns, total))
    )
    for at in range(1, columns):
        z[at] = correlation * z[at - 1] + np.sqrt(1 - correlation**2) * z[at]
    slopes = random.normal(size=columns) * (random.uniform(size=columns) < random.choice([0.3, 1]))
    slopes[0] += 1 + abs(slopes[0])
    line = slopes @ z
    signal = (
        line
        / line.std()
        * random.uniform(*((1.5, 2.5) if classes else (1.8, 4) if crowded else (1, 3)))
    )
    pattern = random.choice(list(PATTERNS)) if misses else "none"
    if misses:
        chosen = z[random.permutation(columns)[:3]]
        curve = PATTERNS[pattern](chosen)
        linear = np.vstack([np.ones(total), chosen]).T
        curve -= linear @ np.linalg.lstsq(linear, curve)[0]
        signal += curve / curve.std() * random.uniform(*((2, 3.5) if classes else (0.8, 1.6)))
    signal *= kind != "no_signal"
    x = z.T * 10 ** random.uniform(-2, 3, columns)
    x += x[:100].std(axis=0) * random.normal(0, 3, columns)

    if classes:
        chance = 1 / (1 + np.exp(-np.clip(signal + random.uniform(-0.7, 0.7), -30, 30)))
        y = (random.uniform(size=total) < chance).astype(int)
        chance = chance[rows:]

        def loss(fit):
            own = np.column_stack([1 - chance, chance])
            return -np.mean(
                (own * np.log(own if fit is None else fit.predict_proba(x[rows:]))).sum(axis=1)
            )

        limit = lw.fit(
            np.vstack([x[rows:]] * 2),
            np.repeat([0, 1], len(chance)),
            weights=np.append(1 - chance, chance),
        )
    else:
        noise = (
            random.laplace(size=total) / np.sqrt(2) if seed % 5 == 0 else random.normal(size=total)
        )
        unit = 10 ** random.uniform(-3, 4)
        y = (signal + noise) * unit

        def loss(fit):
            return (
                1
                if fit is None
                else 1 + np.mean((fit.predict(x[rows:]) / unit - signal[rows:]) ** 2)
            )

        limit = lw.fit(x[rows:], signal[rows:] * unit + (kind == "no_signal") * 1e-9 * y[rows:])
    floor, eventual, now = loss(None), loss(limit), loss(lw.fit(x[:rows], y[:rows]))
    shares = dict(
        zip(SHARES, np.array([floor, eventual - floor, now - eventual]) / now, strict=True)
    )
    high = tuple(shares[name] > LARGE for name in ("bias", "variance"))
    verdict = {(0, 0): "good", (1, 0): "underfit", (0, 1): "overfit", (1, 1): "both"}[high]
    if any(SMALL < shares[name] <= LARGE for name in ("bias", "variance")):
        verdict = None
    label = f"seed {seed}: {rows} x {columns}, {pattern}"
    verdict = "no_signal" if kind == "no_signal" else verdict
    return Problem(x[:rows], y[:rows], label, verdict, shares, kind == "good")


def tally(problem, diagnosis):
    """Each measure that applies to this problem, and whether it was met."""
    met = {}
    if problem.verdict:
        met["verdict right"] = met[f"  where it is {problem.verdict}"] = (
            diagnosis.verdict == problem.verdict
        )
    size = "from 500 rows" if len(problem.y) >= 500 else "under 500 rows"
    found = diagnosis.budget_intervals
    met[f"all three shares within 0.10, {size}"] = all(
        abs(found[n].value - problem.shares[n]) <= 0.1 for n in SHARES
    )
    for name in SHARES:
        covered = found[name].low - 1e-3 <= problem.shares[name] <= found[name].high + 1e-3
        met[f"interval covers {name}, {size}"] = covered
    if problem.well_specified:
        met["advice on a well-specified problem"] = bool(diagnosis.advice)
        met["a finding on a well-specified problem"] = bool(diagnosis.findings)
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=10_000, help="the first seed")
    parser.add_argument("--clear", type=int, default=400, help="how many clear problems to judge")
    parser.add_argument("--classes", action="store_true")
    parser.add_argument("--misses", action="store_true", help="list the problems that were missed")
    arguments = parser.parse_args()
    hits, counts, seed, start = Counter(), Counter(), arguments.first, time.perf_counter()
    while counts["verdict right"] < arguments.clear:
        problem = generate(seed, arguments.classes)
        diagnosis = lw.diagnose(problem.x, problem.y)
        met = tally(problem, diagnosis)
        counts.update(list(met))
        hits.update(name for name in met if met[name])
        missed = [name for name in met if met[name] == name.endswith("specified problem")]
        if arguments.misses and set(missed) - {"all three shares within 0.10, under 500 rows"}:
            truth = " ".join(f"{problem.shares[name]:.2f}" for name in SHARES)
            found = " ".join(
                "{:.2f} ({:.2f}-{:.2f})".format(*vars(x).values())
                for x in diagnosis.budget_intervals.values()
            )
            print(
                f"{problem.label}: {problem.verdict} {truth}; said {diagnosis.verdict} {found}",
                flush=True,
            )
        seed += 1
    for name in sorted(counts, key=lambda name: "verdict right" + name if name[0] == " " else name):
        print(f"{name:48} {hits[name] / counts[name]:6.1%} of {counts[name]}")
    print(f"{seed - arguments.first} problems in {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    main()
