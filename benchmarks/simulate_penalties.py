"""What selection claims on pure noise, and how often a tuned model's interval covers its error."""

import argparse

import numpy as np

import leastwise as lw

MODELS = [lw.Ridge(), lw.Lasso(), lw.Stepwise()]


def noise(model, generator):
    """On 40 x 1,000: the MSE over the baseline's, nested and at the best point; a false gain."""
    x, y = generator.normal(size=(40, 1000)), generator.normal(size=40)
    errors, curve = lw.cross_validate(x, y, model=model), lw.complexity_curve(x, y, model=model)
    nested, baseline = errors.cv["mse"], errors.baseline["mse"].value
    best = curve.points[curve.best].cv.value
    return nested.value / baseline, best / baseline, nested.high < baseline


def covers(model, generator):
    """On 200 x 10: whether the interval holds the true MSE of the model fitted to all rows."""
    slopes = np.append(generator.normal(size=5), np.zeros(5))
    x = generator.normal(size=(200, 10))
    y = x @ slopes + generator.normal(size=200)
    fitted = np.array([c.estimate for c in lw.fit(x, y, model=model).coefficients])
    truth = 1 + np.sum((fitted - np.append(0, slopes)) ** 2)
    interval = lw.cross_validate(x, y, model=model).cv["mse"]
    return interval.low <= truth <= interval.high


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--noise-trials", type=int, default=100)
    parser.add_argument("--coverage-trials", type=int, default=1000)
    parser.add_argument("--model", choices=[model.name for model in MODELS])
    arguments = parser.parse_args()
    print("| Model | Noise: nested | Noise: best point | False gains | Coverage |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for model in MODELS:
        if arguments.model in (None, model.name):
            generator = np.random.default_rng(0)
            trials = [noise(model, generator) for _ in range(arguments.noise_trials)]
            nested, best, gains = np.mean(trials, axis=0)
            covered = np.mean([covers(model, generator) for _ in range(arguments.coverage_trials)])
            print(f"| {model.name} | {nested:.2f} | {best:.2f} | {gains:.0%} | {covered:.1%} |")


if __name__ == "__main__":
    main()
