from functools import reduce

import numpy as np
import pytest

from leastwise.summaries.picks import Highest
from leastwise.summaries.tally import Tally, ordered_keys

VALUES = np.random.default_rng(0).normal(size=500).round(2)
ROWS = np.arange(500.0)


@pytest.mark.parametrize("most", [8, 100, 500])
def test_a_tally_does_not_depend_on_the_split(most):
    whole = Tally.of(ordered_keys(VALUES), ROWS[None], most)
    runs = np.split(np.arange(500), [1, 30, 400])
    parts = [Tally.of(ordered_keys(VALUES[run]), ROWS[None, run], most) for run in runs]
    merged = reduce(Tally.merge, parts)
    np.testing.assert_equal(vars(merged), vars(whole))
    assert len(whole.keys) <= most
    assert whole.binned == (most < len(np.unique(VALUES)))
    for least, greatest, total in zip(*whole.edges(), whole.sums[0], strict=True):
        assert total == ROWS[(least <= VALUES) & (greatest >= VALUES)].sum()


def test_the_highest_rows_are_the_earliest_of_equals_in_any_split():
    keys = VALUES.round()
    parts = [Highest.of(20, keys[run], ROWS[run]) for run in np.split(np.arange(500), 20)]
    expected = np.sort(np.argsort(-keys, kind="stable")[:20])
    np.testing.assert_equal(reduce(Highest.merge, parts).chosen()[1], expected)


def test_keys_that_differ_only_in_their_lowest_bits_are_put_in_order():
    keys = np.random.default_rng(0).permutation(np.append(np.arange(-400, 400), [-(2**62), 2**62]))
    tally = Tally.of(keys, [keys * 1.0], 1000)
    np.testing.assert_equal([tally.keys, tally.sums[0]], [np.sort(keys)] * 2)
    np.testing.assert_equal(Tally.of(keys.repeat(2), None, 1000).sums, 2)
