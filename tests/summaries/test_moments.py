import numpy as np
import pytest
from scipy import stats

from leastwise.measure.intervals import differences, mean_losses, rate
from leastwise.summaries.moments import Moments

generator = np.random.default_rng(0)
LOSSES = generator.normal(size=(2, 300)) ** 2 + np.linspace(0, 3, 300)
WEIGHTS = generator.integers(0, 5, 300) * 0.5


def figures(moments):
    return np.array([list(vars(estimate).values()) for estimate in mean_losses(moments)])


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("cut", [0, 1, 120, 299])
def test_any_split_equals_the_whole(weights, cut):
    first, second = (
        Moments.of(LOSSES[:, rows], None if weights is None else weights[rows])
        for rows in (slice(cut), slice(cut, None))
    )
    whole = Moments.of(LOSSES, weights)
    np.testing.assert_allclose(figures(first.merge(second)), figures(whole), rtol=1e-13)


@pytest.mark.parametrize("unit", [1e-200, 1e-90, 1e90, 1e200])
def test_units_of_values_and_weights_change_nothing(unit):
    scaled = Moments.of(LOSSES[:, :1] * unit, WEIGHTS[:1] / unit).merge(
        Moments.of(LOSSES[:, 1:] * unit, WEIGHTS[1:] / unit)
    )
    np.testing.assert_allclose(figures(scaled) / unit, figures(Moments.of(LOSSES, WEIGHTS)), 1e-12)


def test_error_and_skew_match_scipy_at_any_offset():
    error, skew = Moments.of(LOSSES + 1e6).error_and_skew()
    np.testing.assert_allclose(error, stats.sem(LOSSES, axis=1), rtol=1e-9)
    np.testing.assert_allclose(skew, stats.skew(LOSSES, axis=1) / 300**0.5, rtol=1e-8)


def test_symmetric_differences_get_students_interval():
    values = np.array([1.0, 2, 3, 4, 5])
    (estimate,) = differences(Moments.of(values))
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert (estimate.low, estimate.high) == pytest.approx(expected)


def test_rates_get_wilsons_interval():
    expected = stats.binomtest(3, 40).proportion_ci(method="wilson")
    assert (rate(3 / 40, 40).low, rate(3 / 40, 40).high) == pytest.approx(expected)


def test_one_row_has_no_interval_and_equal_rows_a_point():
    assert np.isnan(figures(Moments.of(np.array([4.0])))[0, 1:]).all()
    twice = Moments.of(np.zeros(3)).merge(Moments.of(np.zeros(2)))
    assert figures(twice).tolist() == [[0, 0, 0]]
    assert mean_losses(Moments.of(np.array([1, np.inf])))[0].value == np.inf
