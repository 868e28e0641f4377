import json
import math
import tracemalloc
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import leastwise as lw
from leastwise.solvers import least_squares

NIST = "norris pontius noint1 noint2 filip longley wampler1 wampler2 wampler3 wampler4 wampler5"


def digits(found, true):
    error = abs(Fraction(found) - true) / (abs(true) or 1)
    return -math.log10(error) if error else 17


def exact_fit(rows, target, weights=None):
    """Coefficients and standard errors, by Gauss-Jordan elimination on fractions."""
    z = np.array([[Fraction(1), *row] for row in rows])
    y = np.array([Fraction(float(value)) for value in target])
    w = np.array([Fraction(float(v)) for v in (np.ones(len(y)) if weights is None else weights)])
    size = z.shape[1]
    work = np.column_stack([(z.T * w) @ z, (z.T * w) @ y, np.eye(size, dtype=int).astype(object)])
    for at in range(size):
        pivot = work[at] / work[at, at]
        work -= np.outer(work[:, at], pivot)
        work[at] = pivot
    variance = w @ (y - z @ work[:, size]) ** 2 / (len(y) - size)
    errors = [Fraction(math.sqrt(variance * x)) for x in work[:, size + 1 :].diagonal()]
    return work[:, size], errors


def assert_digits(fit, coefficients, errors, least=12.5):
    for found, estimate, error in zip(fit.coefficients, coefficients, errors, strict=True):
        assert digits(found.estimate, estimate) >= least, found
        assert digits(found.std_error, error) >= least - 0.5, found


@pytest.mark.parametrize("name", NIST.split())
def test_nist_certified_values(name, reference):
    certified = json.loads(Path(reference("nist/certified.json")).read_text())[name]
    model = lw.Linear(degree=certified["degree"] or 1, intercept=certified["intercept"])
    fit = lw.fit(reference(f"nist/{name}.csv"), "y", model=model)
    assert_digits(fit, *(list(map(Fraction, certified[key])) for key in ("coef", "se")))
    assert digits(fit.residual_sd, Fraction(certified["residual_sd"])) >= 12
    assert digits(fit.r2, Fraction(certified["r2"])) >= 12


@pytest.mark.parametrize(("degree", "offset"), [(2, 1e4), (5, 30), (9, 2)])
@pytest.mark.parametrize("weighted", [False, True])
def test_polynomials_match_exact_arithmetic(degree, offset, weighted):
    random = np.random.default_rng(degree)
    x = offset + random.uniform(-1, 1, 40)
    y = np.sin(3 * x) + random.normal(0, 0.01, 40)
    weights = random.uniform(0.1, 5, 40) if weighted else None
    rows = [[Fraction(value) ** (k + 1) for k in range(degree)] for value in x]
    fit = lw.fit(x, y, model=lw.Linear(degree), weights=weights)
    assert_digits(fit, *exact_fit(rows, y, weights))


@given(st.integers(0, 10**6), st.integers(0, 9), st.integers(0, 9))
def test_collinear_columns_match_exact_arithmetic(seed, closeness, quietness):
    random = np.random.default_rng(seed)
    x = random.normal(size=(25, 1)) + 10.0**-closeness * random.normal(size=(25, 3))
    y = 2 + x @ [1, 2, 3] + 10.0**-quietness * random.normal(size=25)
    rows = [list(map(Fraction, row)) for row in x]
    assert_digits(lw.fit(x, y), *exact_fit(rows, y), least=11.5)


def test_many_blocks_of_an_ill_conditioned_problem_keep_their_digits():
    x = np.linspace(3, 9, 30)
    y = np.cos(x)
    coefficients, _ = exact_fit([[Fraction(v) ** (k + 1) for k in range(8)] for v in x], y)
    fit = lw.fit(np.tile(x, 10_000), np.tile(y, 10_000), model=lw.Linear(8))
    assert min(map(digits, (c.estimate for c in fit.coefficients), coefficients)) > 12.5


def test_columns_of_very_different_scale():
    x = np.column_stack([np.arange(1, 7) * 1e6, [0, 1, 0, 1, 1, 0]])
    fit = lw.fit(x, x[:, 0] / 1e6 + 5 * x[:, 1])
    assert [c.estimate for c in fit.coefficients] == pytest.approx(
        [0, 1e-6, 5], abs=1e-18, rel=1e-13
    )
    assert fit.r2 == 1
    assert all(math.isnan(c.p_value) for c in fit.coefficients)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_copy_in_other_units_is_named_and_unestimated(dtype):
    x = np.arange(1, 7, dtype=dtype)
    fit = lw.fit({"x": x, "z": 1.8 * x + 32}, [2, 3, 7, 8, 9, 13])
    estimates = [c["estimate"] for c in fit.to_dict()["coefficients"]]
    assert estimates == [pytest.approx(-0.4), pytest.approx(74 / 35), None]
    assert "not estimated: z" in fit.notes[0]


def test_the_powers_of_a_redundant_column_are_redundant():
    x = np.random.default_rng(0).uniform(0, 30, 200).astype(np.float32)
    fit = lw.fit({"c": x, "f": 1.8 * x + 32}, np.sin(x / 9), model=lw.Linear(2))
    assert [c.term for c in fit.coefficients if c.estimate == c.estimate] == [
        "intercept",
        "c",
        "c^2",
    ]


@pytest.mark.parametrize("rows", [300, 60_000])
@pytest.mark.parametrize(("scale", "offset"), [(2.0**-200, 0), (2.0**200, 0), (1, 2.0**40)])
def test_units_and_offsets_change_nothing(rows, scale, offset):
    random = np.random.default_rng(1)
    x = random.integers(0, 1000, (rows, 12)).astype(float)
    y = np.round(x @ random.normal(size=12) + random.normal(0, 50, rows))
    plain, moved = lw.fit(x, y), lw.fit(x * scale + offset, y * scale + offset)
    for a, b in zip(plain.coefficients[1:], moved.coefficients[1:], strict=True):
        assert (b.estimate, b.std_error) == pytest.approx((a.estimate, a.std_error), rel=1e-10)


@pytest.mark.parametrize("noise", [1e-3, 1e-7, 0])
def test_a_nearly_perfect_large_fit_keeps_its_residual(noise):
    random = np.random.default_rng(2)
    x, errors = random.normal(size=(50_000, 10)), random.normal(size=50_000)
    expected = noise * lw.fit(x, errors).residual_sd
    assert lw.fit(x, x.sum(axis=1) + noise * errors).residual_sd == pytest.approx(expected, 1e-7, 0)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_large_category_matches_its_dummies(weighted):
    random = np.random.default_rng(3)
    codes, other = random.integers(0, 90, 3000), random.integers(0, 60, 3000)
    x, size = random.normal(size=3000), random.normal(size=90)[codes]
    y = x + np.sin(codes) + random.normal(size=3000)
    weights = random.uniform(1, 2, 3000) if weighted else None
    table = {"a": codes, "x": x, "b": other, "size": size, "y": y}
    dummies = np.column_stack([np.eye(90)[codes][:, 1:], x, np.eye(60)[other][:, 1:]])
    expected = [(c.estimate, c.std_error) for c in lw.fit(dummies, y, weights=weights).coefficients]
    for formula in ("y ~ C(a) + x + C(b)", "y ~ C(a) + x + C(b) + size"):
        found = [
            (c.estimate, c.std_error) for c in lw.fit(table, formula, weights=weights).coefficients
        ]
        np.testing.assert_allclose(found[:150], expected, rtol=1e-8)
    assert math.isnan(found[150][0])


def test_extra_memory_is_a_few_blocks(monkeypatch):
    monkeypatch.setenv("LEASTWISE_THREADS", "2")
    x = np.random.default_rng(4).normal(size=(400_000, 30))
    y = x[:, 0] + x[:, 1] ** 2
    lw.fit(x, y)
    tracemalloc.start()
    lw.fit(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 5


@pytest.mark.parametrize("large", [0, math.inf])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("closeness", [1, 1e-3, 1e-4])
def test_refining_a_large_fit_agrees_with_double_double(
    closeness, weighted, intercept, large, monkeypatch
):
    monkeypatch.setattr("leastwise.data.preparing._LARGE", (large, large))
    random = np.random.default_rng(6)
    x = random.normal(size=(30_000, 1)) + closeness * random.normal(size=(30_000, 8))
    dummies = np.eye(4)[random.integers(0, 4, len(x))]
    x = np.column_stack([x, dummies, x[:, 0] - 3 * x[:, 5], random.normal(size=len(x))])
    y = x @ random.normal(size=14) + 1e-3 * random.normal(size=len(x))
    options = {"model": lw.Linear(intercept=intercept)}
    options["weights"] = random.uniform(1, 9, len(x)) if weighted else None
    with monkeypatch.context() as patch:
        patch.setattr(least_squares, "solve_precisely", None)
        refined = lw.fit(x, y, **options)
    monkeypatch.setattr(least_squares, "_refined", lambda *_: None)
    precise = lw.fit(x, y, **options)
    found, expected = (
        [(c.estimate, c.std_error) for c in f.coefficients] for f in (refined, precise)
    )
    assert np.isnan(expected).sum() == 2 + 2 * intercept
    np.testing.assert_allclose(found, expected, rtol=1e-10)
