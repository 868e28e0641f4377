import contextlib

import formulaic
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline

import leastwise as lw
from leastwise.data.splines import spline_basis
from leastwise.data.terms import term_text

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(RANDOM.uniform(1, 4, (120, 4)), columns=["y", "a", "b", "odd name"])
FRAME = FRAME.assign(
    g=RANDOM.choice(list("pqr"), 120), h=RANDOM.choice(list("uv"), 120), n=np.arange(120) % 4
)


@pytest.mark.parametrize(
    "terms",
    [
        "a + b",
        "a + b - 1",
        "0 + g + h + a",
        "a * b * g",
        "a:g",
        "a + a:g",
        "g:h",
        "g + g:h",
        "a:g + b:h",
        "(a + b + g)^2",
        "(a + b + h)**3 - a:b",
        "`odd name` + C(n)",
        "log(a) + sqrt(b):exp(a)",
        "I(a**2 / (b + 1) - 3 * -a) + I(b**3)",
        "(a + g):(b + h)",
        "1",
        ("poly(a, 3) * h", "poly(a, 3, raw=True) * h"),
        (". - n", "a + b + `odd name` + g + h"),
    ],
)
def test_fitted_values_match_formulaic(terms):
    ours, theirs = (terms, terms) if isinstance(terms, str) else terms
    y, x = formulaic.model_matrix(f"y ~ {theirs}", FRAME, context={"sqrt": np.sqrt})
    expected = sm.OLS(np.asarray(y), np.asarray(x, float)).fit()
    fit = lw.fit(FRAME, f"y ~ {ours}")
    np.testing.assert_allclose(fit.predict(FRAME), expected.fittedvalues, rtol=1e-9)
    assert fit.degrees_of_freedom == expected.df_resid
    written = " + ".join([str(int(fit.design.intercept)), *map(term_text, fit.design.terms)])
    assert lw.fit(FRAME, f"y ~ {written}").statistics == pytest.approx(fit.statistics)


def test_the_reference_level_can_be_chosen():
    fit = lw.fit(FRAME, "y ~ C(g, 'q') + C(n, ref=2)")
    assert [c.term for c in fit.coefficients] == [
        "intercept",
        "g[p]",
        "g[r]",
        "n[0]",
        "n[1]",
        "n[3]",
    ]


def test_splines_are_natural_and_flat_outside():
    knots, x = np.array([0, 1, 1.5, 4, 9.0]), np.linspace(-3, 12, 50)
    expected = CubicSpline(knots, np.eye(5), bc_type="natural")(np.clip(x, 0, 9))[:, 1:]
    np.testing.assert_allclose(spline_basis(x, knots), expected, atol=1e-13)
    assert len(lw.fit(FRAME, "y ~ spline(a, 5)").coefficients) == 6


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ a + bb", "character 9: There is no column 'bb'.*Did you mean 'b'"),
        ("y ~ a +", "character 8: expected a column"),
        ("y ~ (a + b", "expected '\\)'"),
        ("y ~ a^2", "I\\(x\\^2\\)"),
        ("y ~ lgo(a)", "Did you mean 'log'"),
        ("y ~ log(g)", "holds text"),
        ("y ~ log(a - 2)", "log\\(a - 2\\) is undefined in"),
        ("y ~ C(g, 'z')", "no level 'z'"),
        ("y ~ __import__('os')", "no function"),
        ("C(y) ~ a", "--model logistic"),
        ("y ~ a + y", "is the target"),
        ("y ~ " + "(" * 900 + "a" + ")" * 900, "nest more than 50"),
        ("y ~ I(" + "a + " * 900 + "a)", "nest more than 50"),
        ("y ~ " + ":".join(["(poly(a, 30) + poly(b, 30))"] * 9), "limit is 100,000"),
    ],
)
def test_a_bad_formula_gets_a_message(formula, message):
    with pytest.raises(lw.LeastwiseError, match=message):
        lw.fit(FRAME, formula)


PIECES = [*"abgny.+-*:^()~,012 `'/=", "log(", "I(", "C(", "poly(", "spline(", "1e9", "exp(", ", 2)"]


@settings(max_examples=400)
@given(
    st.sampled_from(["y ~ ", "y ~ a + ", "log(y) ~ I(a ", ""]),
    st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=9),
)
def test_any_text_gives_a_design_or_a_message(start, pieces):
    with contextlib.suppress(lw.LeastwiseError):
        fit = lw.fit(FRAME, start + "".join(pieces), model=lw.Linear())
        assert len(fit.coefficients) == fit.design.width + fit.design.intercept
