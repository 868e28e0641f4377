import numpy as np
import pytest

from leastwise.data import feed
from leastwise.data.dataset import Form
from leastwise.data.feed import Feed
from leastwise.data.preparing import prepare
from leastwise.data.problem import pose
from leastwise.data.scaling import scaling


def dataset(x, y, form=None, **choices):
    return prepare(pose(x, y, choices), form or Form())


def visited(source, number, most=2**62):
    each = [(w.columns[order], w.target[order, 0]) for w, order in source.epoch(number, most)]
    return tuple(map(np.concatenate, zip(*each, strict=True)))


@pytest.fixture(scope="module")
def table():
    x = np.random.default_rng(0).normal(size=(60_001, 40))
    return x, np.arange(len(x), dtype=float)


def test_an_array_is_not_copied_and_its_layout_does_not_change_the_order(table):
    x, y = table
    source = Feed(dataset(x, y))
    assert len(source.data.parts) > 1
    assert np.shares_memory(next(source.epoch(0))[0].columns, x)
    columns, target = visited(source, 0, most=7000)
    assert np.array_equal(np.sort(target), y)
    assert np.array_equal(columns, x[target.astype(int)])
    assert np.array_equal(visited(Feed(dataset(np.asfortranarray(x), y)), 0)[1], target)
    assert not np.array_equal(visited(source, 1)[1], target)


def test_rows_beyond_the_budget_come_once_each_in_mixed_windows(table, monkeypatch):
    monkeypatch.setattr(feed, "BUDGET", 2**19)
    x, y = table
    source = Feed(dataset(np.asfortranarray(x), y))
    for window, _ in source.epoch(0):
        assert window.columns.size <= feed.BUDGET
        assert np.ptp(window.target) > len(y) / 3
    columns, target = visited(source, 0)
    assert np.array_equal(np.sort(target), y)
    assert np.array_equal(columns, x[target.astype(int)])


def test_scaling_gives_weighted_means_and_deviations(table):
    x, y = table[0] * 3 + 1e9, table[1]
    weights = np.random.default_rng(1).uniform(size=len(y))
    found = scaling(dataset(x, y, weights=weights))
    mean = np.average(table[0] * 3, 0, weights)
    assert found.centre - 1e9 == pytest.approx(mean, abs=1e-6)
    assert found.scale**2 == pytest.approx(np.average((table[0] * 3 - mean) ** 2, 0, weights))
    assert found.target_centre == pytest.approx(np.average(y, 0, weights))
    assert found.weight == pytest.approx(weights.sum())


def test_without_an_intercept_nothing_is_centred():
    found = scaling(dataset([[3.0], [3.0]], [1.0, 7.0], Form(intercept=False)))
    assert [x.tolist() for x in found[:4]] == [[0], [3], [0], [5]]
