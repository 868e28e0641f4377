import threading
from types import SimpleNamespace

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from leastwise.engine.loop import summarise
from leastwise.engine.threads import map_in_order, serial_blas

PARTS = [SimpleNamespace(rows=1, value=value) for value in range(50)]


@pytest.mark.parametrize("threads", ["1", "2", "7"])
def test_parts_merge_in_order_on_any_number_of_threads(threads, monkeypatch):
    monkeypatch.setenv("LEASTWISE_THREADS", threads)
    merged = summarise(PARTS, lambda part: ([part.value], np.array([part.value, 1]), None))
    assert merged[0] == list(range(50))
    assert merged[1].tolist() == [1225, 50]
    assert merged[2] is None


def test_a_single_part_runs_inline():
    assert summarise(PARTS[:1], lambda part: threading.get_ident()) == threading.get_ident()


def test_a_loop_inside_the_pool_does_not_deadlock():
    sums = map_in_order(lambda _: summarise(PARTS, lambda part: part.value), range(9))
    assert list(sums) == [1225] * 9


def test_an_error_in_a_part_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        summarise(PARTS, lambda part: 1 / (part.value - 30))


def test_overlapping_caps_on_blas_are_lifted():
    before = threadpool_info()
    first, second = serial_blas(), serial_blas()
    first.__enter__(), second.__enter__()
    first.__exit__(None, None, None), second.__exit__(None, None, None)
    assert threadpool_info() == before
