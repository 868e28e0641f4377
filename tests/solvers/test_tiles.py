import numpy as np
import pytest

from leastwise.engine.compiled import Kernel
from leastwise.solvers import tiles

FINISHED = {
    tiles.STORE: lambda p, v: p,
    tiles.RECTIFY: lambda p, v: np.maximum(p, 0),
    tiles.ADD: lambda p, v: p + v,
    tiles.THROUGH_RELU: lambda p, v: p * (v > 0),
    tiles.THROUGH_TANH: lambda p, v: p * (1 - v * v),
    tiles.THROUGH_SIGMOID: lambda p, v: p * v * (1 - v),
}


@pytest.mark.parametrize("paired", [False, True])
def test_products_match_numpy_and_stay_within_whole_tiles(paired, monkeypatch):
    monkeypatch.setattr(tiles, "PAIRED", paired)
    multiply = Kernel(tiles.multiply.plain, frozenset(), allocates=False)
    random = np.random.default_rng(0)
    # Small whole numbers, so that every order of summing is exact.
    a, b, before = (random.integers(-4, 5, (18, 96)).astype(np.float32) for _ in range(3))
    for columns, room in [(1, 16), (16, 16), (17, 32), (32, 32), (33, 48), (49, 64), (70, 80)]:
        for finish, finished in FINISHED.items():
            out, expected = before.copy(), before.copy()
            expected[:12, :room] = finished(a[:12, :11] @ b[:11, :room], before[:12, :room])
            operands = (a.ctypes.data, 96, 1), (b.ctypes.data, 96), (out.ctypes.data, 96)
            multiply(*operands, (7, 11, columns), finish)
            np.testing.assert_array_equal(out, expected)
