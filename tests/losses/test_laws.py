"""Every loss passes the same laws, run by NumPy and compiled."""

import math

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, logit
from scipy.special import softmax as reference_softmax

from leastwise.engine.compiled import kernel
from leastwise.losses import choice, elementary, logistic, softmax, squared_log

PARAMETER = 0.3
generator = np.random.default_rng(0)
ACTUAL = generator.uniform(0.05, 0.95, 201)
RAW = generator.uniform(-0.9, 3, 201)
each_loss = pytest.mark.parametrize("code", choice.CODES.values(), ids=choice.CODES)


@kernel("reassoc", "contract")
def compiled_loss(code, actual, raw, out):
    for i in range(len(actual)):
        out[0, i] = choice.value(code, actual[i], raw[i], PARAMETER)
        out[1, i], out[2, i] = choice.derivatives(code, actual[i], raw[i], PARAMETER)


@kernel("reassoc", "contract")
def compiled_steps(x, out):
    for i in range(len(x)):
        out[0, i] = elementary.exp(x[i])
        out[1, i] = elementary.log(x[i])
        out[2, i] = elementary.log1p(x[i])


@kernel()
def compiled_softmax(actual, raw, losses, slopes):
    for i in range(len(actual)):
        losses[i] = softmax.value(actual[i], raw[i])
        softmax.slopes(actual[i], raw[i], slopes[i])


@each_loss
def test_derivatives_match_finite_differences(code):
    step = 1e-6
    slope, curvature = choice.derivatives(code, ACTUAL, RAW, PARAMETER)
    rise = [choice.value(code, ACTUAL, RAW + h, PARAMETER) for h in (step, -step)]
    bend = [choice.derivatives(code, ACTUAL, RAW + h, PARAMETER)[0] for h in (step, -step)]
    np.testing.assert_allclose(slope, (rise[0] - rise[1]) / (2 * step), rtol=1e-6, atol=1e-7)
    np.testing.assert_allclose(curvature, (bend[0] - bend[1]) / (2 * step), rtol=1e-6, atol=1e-7)


@each_loss
def test_compiled_equals_numpy(code):
    out = np.empty((3, len(ACTUAL)))
    compiled_loss(code, ACTUAL, RAW, out)
    plain = choice.value(code, ACTUAL, RAW, PARAMETER)
    expected = np.broadcast_arrays(plain, *choice.derivatives(code, ACTUAL, RAW, PARAMETER))
    np.testing.assert_allclose(out, expected, rtol=1e-13, atol=1e-15)


@each_loss
def test_a_missing_value_gives_a_missing_loss(code):
    out = np.empty((3, 2))
    actual, raw = np.array([np.nan, 1.0]), np.array([0.5, np.nan])
    compiled_loss(code, actual, raw, out)
    assert np.isnan([out[0], choice.value(code, actual, raw, PARAMETER)]).all()


@pytest.mark.parametrize(
    ("name", "best"),
    [
        ("squared", ACTUAL.mean()),
        ("absolute", np.median(ACTUAL)),
        ("pinball", np.quantile(ACTUAL, PARAMETER, method="inverted_cdf")),
        ("squared_log", np.expm1(np.log1p(ACTUAL).mean())),
        ("percentage", np.quantile(ACTUAL, 0.5, weights=1 / ACTUAL, method="inverted_cdf")),
        ("logistic", logit(ACTUAL.mean())),
    ],
)
def test_best_constant(name, best):
    def risk(constant):
        return choice.value(choice.CODES[name], ACTUAL, constant, PARAMETER).mean()

    found = minimize_scalar(risk, bounds=(-0.9, 2), options={"xatol": 1e-9})
    assert found.x == pytest.approx(best, abs=1e-6)


def test_compiled_steps_are_right_over_the_whole_range():
    sizes = np.exp(generator.uniform(-744, 709, 20_000))
    edges = [0, 1, -1, -2, np.inf, -np.inf, np.nan, 5e-324, 709.78, 709.79, -745, -746, 1.7e308]
    x = np.concatenate([sizes, -sizes, generator.uniform(-745, 709, 20_000), RAW, edges])
    out = np.empty((3, len(x)))
    compiled_steps(x, out)
    with np.errstate(all="ignore"):
        expected = [np.exp(x), np.log(x), np.log1p(x)]
    np.testing.assert_allclose(out, expected, rtol=4.5e-16, atol=5e-324)


def test_confident_scores_keep_their_digits():
    assert logistic.value(1.0, 50.0) == pytest.approx(math.exp(-50), rel=1e-15, abs=0)
    assert logistic.derivatives(1.0, 50.0)[0] == pytest.approx(-math.exp(-50), rel=1e-15, abs=0)
    assert logistic.value(0.0, 1000.0) == 1000
    assert logistic.value(1.0, math.inf) == 0
    assert logistic.value_of_probability(0.0, 1e-30) == 1e-30
    assert softmax.value(1, np.array([0.0, 50])) == pytest.approx(math.exp(-50), rel=1e-15, abs=0)
    assert squared_log.value(2.0**40 - 1, 2.0**40) == pytest.approx(2.0**-80, rel=1e-11, abs=0)


def test_probabilities_and_scores_give_one_loss():
    by_probability = logistic.value_of_probability(ACTUAL, logistic.probability(RAW))
    np.testing.assert_allclose(by_probability, logistic.value(ACTUAL, RAW), rtol=1e-14)


def test_softmax_matches_scipy():
    raw = generator.normal(size=(50, 4)) * 5
    raw[0], raw[1, 3] = 2, -np.inf
    actual = generator.integers(3, size=50)
    expected = -log_softmax(raw, axis=1)[np.arange(50), actual]
    expected_slopes = reference_softmax(raw, axis=1) - np.eye(4)[actual]
    losses, slopes, plain_slopes = np.empty(50), np.empty((50, 4)), np.empty((50, 4))
    compiled_softmax(actual, raw, losses, slopes)
    softmax.slopes(actual, raw.T, plain_slopes.T)
    np.testing.assert_allclose([losses, softmax.value(actual, raw.T)], [expected] * 2, atol=1e-14)
    np.testing.assert_allclose([slopes, plain_slopes], [expected_slopes] * 2, atol=1e-15)


@kernel("reassoc", "contract")
def compiled_growth(base, gap, out):
    for i in range(len(out)):
        out[i] = elementary.log_growth(base[i], gap[i])


def test_the_compiled_logarithm_of_a_growth_is_right_over_the_whole_range():
    base = np.exp(generator.uniform(-36, 600, 40_000))
    gap = base * np.exp(
        np.append(generator.uniform(-90, 90, 20_000), generator.normal(size=20_000))
    )
    base = np.append(base, [1, 1, 0, -1, np.nan, 1, 1.7e308])
    gap = np.append(gap, [0, np.inf, 1, 1, 1, np.nan, 1.7e308])
    compiled_growth(base, gap, out := np.empty(len(gap)))
    np.testing.assert_allclose(out, elementary.log_growth(base, gap), rtol=9e-16)
