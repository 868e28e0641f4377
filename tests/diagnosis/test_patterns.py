import numpy as np
import pytest

import leastwise as lw
from leastwise.diagnosis.patterns import of_rows
from leastwise.diagnosis.residuals import DRAWN, describe


def described(errors, rows=1000, seed=0):
    random = np.random.default_rng(seed)
    predicted = random.uniform(1, 5, rows)
    return describe("y", predicted + errors(random, predicted), predicted)


@pytest.mark.parametrize("rows", [40, 300, 3000])
def test_normal_errors_are_seldom_called_anything_else(rows):
    each = [described(lambda r, p: r.normal(size=rows), rows, seed) for seed in range(200)]
    assert sum(found.trend.share > 0 for found in each) <= 6
    assert sum(found.trend.unequal for found in each) <= 6
    assert sum(found.quantiles.shape != "normal" for found in each) <= 6


def test_a_bend_gets_its_share_of_the_error():
    found = described(lambda r, p: r.normal(size=len(p)) + 2**0.5 * np.sin(np.pi * p / 2), 20_000)
    assert found.trend.share == pytest.approx(0.5, abs=0.02)
    assert not found.trend.unequal
    assert DRAWN <= len(found.actual) <= DRAWN + 10


def test_a_widening_spread_is_measured():
    found = described(lambda r, p: r.normal(size=len(p)) * p, 20_000)
    assert found.trend.unequal
    assert found.trend.spread == pytest.approx(13 / 5, rel=0.05)


@pytest.mark.parametrize(
    ("shape", "errors"),
    [
        ("heavy", lambda r, p: r.standard_t(3, len(p))),
        ("right", lambda r, p: r.exponential(size=len(p))),
        ("left", lambda r, p: -r.exponential(size=len(p))),
        ("other", lambda r, p: r.uniform(-1, 1, len(p))),
    ],
)
def test_the_law_of_the_errors_is_named(shape, errors):
    assert described(errors).quantiles.shape == shape


def test_rounding_is_not_taken_for_a_pattern():
    found = described(lambda r, p: 1e-15 * p)
    assert (found.within, found.trend, found.quantiles) == (0, None, None)


def test_influence_agrees_with_statsmodels():
    from statsmodels.regression.linear_model import OLS

    random = np.random.default_rng(0)
    x, y = random.normal(size=(50, 2)), random.normal(size=50)
    x[7], y[7] = 6, 9
    theirs = OLS(y, np.column_stack([np.ones(50), x])).fit().get_influence()
    patterns, cooks = of_rows(lw.fit(x, y)), theirs.cooks_distance[0]
    found, order = patterns.leverage, np.argsort(-cooks)
    assert (found.place, found.beyond) == ("row 7", np.sum(cooks > 0.5))
    assert found.largest == pytest.approx(cooks[7])
    np.testing.assert_allclose(found.leverage, theirs.hat_matrix_diag[order])
    np.testing.assert_allclose(found.standardised, theirs.resid_studentized_internal[order])
    leverage, residual = found.boundary
    np.testing.assert_allclose(residual**2 * leverage / (3 * (1 - leverage)), found.limit)
    np.testing.assert_allclose(list(patterns.spreads.values()), x.std(axis=0))


def test_one_influential_row_among_very_many_is_not_lost_to_the_sample():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(300_000, 2)), random.normal(size=300_000)
    x[250_001], y[250_001] = 200, 50
    found = of_rows(lw.fit(x, y))
    assert found.leverage.place == "row 250001"
    assert len(found.leverage.leverage) < 2000
    assert found.residuals.rows == 20_000


def test_a_row_that_alone_sets_a_slope_is_not_passed_over():
    fit = lw.fit([8, 8, 8, 8, 8, 19], [6.6, 5.8, 7.7, 8.8, 8.5, 12.5])
    assert of_rows(fit).leverage.alone == 1
    assert "1 row alone decides a coefficient" in fit._repr_html_()
