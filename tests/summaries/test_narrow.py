"""The compiled sweep against plain NumPy, alone and under whole fits."""

import math

import numpy as np
import pandas as pd
import pytest
from figures import assert_same
from hypothesis import given, settings
from hypothesis import strategies as st

import leastwise as lw
from leastwise.summaries import gathering, narrow

DTYPES = st.sampled_from(["f8", "f4", "f2", ">f8", "i8", "i4", "i1", "u1", "u8", "?"])
LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "reversed": lambda x: x[::-1, ::-1],
    "gaps": lambda x: np.repeat(x, 3, axis=1)[:, ::3],
    "one column": lambda x: x[:, 0],
    "one row, repeated": lambda x: np.broadcast_to(x[0], x.shape),
}
PIECES = st.lists(st.tuples(DTYPES, st.sampled_from(list(LAYOUTS)), st.integers(1, 9)), min_size=1)


@settings(deadline=None, max_examples=200)
@given(PIECES, st.integers(1, 1100), st.sets(st.sampled_from("rwcx")), st.integers(0, 9))
def test_a_sweep_equals_the_product(kinds, length, options, seed):
    random = np.random.default_rng(seed)
    pieces = [
        LAYOUTS[layout](random.uniform(0, 99, (length, width)).astype(dtype))
        for dtype, layout, width in kinds[:4]
    ]
    rows = random.integers(length, size=length // 2 + 1) if "r" in options else None
    x = np.column_stack([piece.astype(float) for piece in pieces])
    x = x if rows is None else x[rows]
    shift, size = random.normal(50, 9, x.shape[1]), 1 + x.shape[1]
    roots = random.uniform(0, 2, len(x)) if "w" in options else None
    cells = np.append(0, random.integers(-1, 3, len(x) - 1)) if "c" in options else None
    changed = random.random(size) < 0.3
    remainders = np.triu(random.normal(size=(size, size)), 1) * changed if "x" in options else None

    pieces = gathering.readable(pieces)
    passed = gathering.rows_of(pieces, shift, rows, roots, cells, 3)
    totals, ends = narrow.products(passed, remainders), passed.extremes()

    z = np.column_stack([np.ones(len(x)), x - shift]) * (1 if roots is None else roots[:, None])
    cells = np.zeros(len(x), int) if cells is None else cells
    z = z if remainders is None else z + z @ remainders
    sure = slice(None) if remainders is None else remainders.any(axis=0)
    for cell, found in enumerate(totals):
        own = z[cells == cell]
        np.testing.assert_allclose(found[sure], (own.T @ own)[sure], 1e-11, 1e-6)
    assert ends.tolist() == [x[cells >= 0].min(axis=0).tolist(), x[cells >= 0].max(axis=0).tolist()]


@pytest.mark.parametrize("width", [*range(92, 101), *range(189, 196), 300])
def test_panels_of_columns_meet_exactly(width):
    x = np.random.default_rng(width).integers(9, size=(300, width))
    z = np.column_stack([np.ones(300), x])
    np.testing.assert_array_equal(narrow.products(gathering.rows_of([x], 0 * x[0]))[0], z.T @ z)


def troubled(trouble):
    random, rows = np.random.default_rng(5), 40_000
    x = random.normal(9, 2, (rows, 7)).astype(np.float32 if trouble == "float32" else float)
    y, options = np.abs(x[:, 0] + random.normal(size=rows)), {}
    if trouble == "weights":
        options["weights"] = random.integers(0, 3, rows)
    if trouble == "late gaps":
        x[[25_000, rows - 1], [3, 6]] = np.nan
    if trouble == "early gaps":
        x[::50, 1] = x[30_000, 2] = x[30_001, 4] = y[7] = np.nan
        x[100, 5] = np.inf  # in a row that is not used
    if trouble == "powers":
        options["model"] = lw.Linear(degree=2)
    if trouble not in ("frame", "formula"):
        return x, y, options
    frame = pd.DataFrame(x[:, :2], columns=["a", "b"]).assign(y=y, n=x[:, 2].astype("i2"))
    frame = frame.assign(flag=x[:, 3] > 9, kind=random.choice(["p", "q", "r"], rows))
    return frame, "y" if trouble == "frame" else "sqrt(y) ~ a * kind + spline(b, 3)", options


@pytest.mark.parametrize(
    "trouble",
    ["none", "weights", "late gaps", "early gaps", "float32", "powers", "frame", "formula"],
)
def test_fits_are_the_same_with_the_sweep_and_with_blas(trouble, monkeypatch):
    data, target, options = troubled(trouble)

    def figures(large, glance):
        monkeypatch.setattr("leastwise.data.preparing._LARGE", (large, large))
        monkeypatch.setattr("leastwise.data.preparing._GLANCE", glance)
        fit, errors = lw.fit(data, target, **options), lw.cross_validate(data, target, **options)
        return [fit.to_dict(), errors.to_dict()], fit.predictor.design.ranges

    (swept, ranges), (plain, expected) = figures(0, 4096), figures(math.inf, 10**9)
    assert_same(swept, plain, 1e-7)
    assert ranges == expected


@pytest.mark.parametrize("large", [0, math.inf])
def test_bad_values_are_named_though_arithmetic_came_first(large, monkeypatch):
    monkeypatch.setattr("leastwise.data.preparing._LARGE", (large, large))
    x, y, options = troubled("weights")
    options["weights"][30_000:30_002] = 1, -1
    with pytest.raises(lw.LeastwiseError, match=r"'weights' is negative in row 30,?001"):
        lw.fit(x, y, **options)
    x[30_000, 5] = -np.inf
    with pytest.raises(lw.LeastwiseError, match=r"'x5' is infinite in row 30,?000"):
        lw.fit(x, y, **options)
