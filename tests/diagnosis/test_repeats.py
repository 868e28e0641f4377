import numpy as np
import pytest

import leastwise as lw
from leastwise.diagnosis.diagnosing import guarded
from leastwise.diagnosis.repeats import folds_for_repeats, repeats
from leastwise.models.validating import study


def posed(x, y, folds=5, **choices):
    return study(x, y, None, folds, choices)


@pytest.mark.parametrize("rows", [300, 120_000])
def test_copies_are_counted_and_share_a_fold(rows):
    random = np.random.default_rng(0)
    source = random.permutation(np.append(np.arange(rows), random.choice(rows, rows // 4)))
    table = random.normal(size=(rows, 4))[source]
    s = posed(table[:, :3], table[:, 3])
    found = repeats(s.data)
    assert found.rows == pytest.approx(rows // 4, rel=0.05 if found.estimated else 0)
    assert source[found.pair[0]] == source[found.pair[1]]
    assert found.pair[0] < found.pair[1]
    (folds,) = folds_for_repeats(s.data, s.plan).rounds
    cells = np.concatenate([folds.cell_of(batch) for batch in s.data.batches()])
    assert len(set(zip(source, cells, strict=True))) == rows
    assert np.bincount(cells) == pytest.approx([len(source) / 5] * 5, rel=0.03)


@pytest.mark.parametrize("rows", [200, 3_000, 150_000])
@pytest.mark.parametrize("kind", ["grid", "exact grid", "survey", "shops", "sparse"])
def test_rows_that_agree_by_chance_are_not_copies(kind, rows):
    random = np.random.default_rng(1)
    x = {
        "survey": (random.normal(size=(rows, 1)) + random.normal(0, 0.5, (rows, 8))).round(),
        "shops": random.normal(size=(30, 5))[random.integers(30, size=rows)],
        "sparse": random.poisson(0.1, (rows, 20)),
    }.get(kind, random.integers(6, size=(rows, 3)))
    y = x @ np.sqrt([2, 3, 5]) if kind == "exact grid" else x[:, 0] + random.logistic(size=rows) > 1
    assert repeats(posed(x, y).data) is None


def test_copies_are_found_where_only_the_target_tells_rows_apart():
    random = np.random.default_rng(2)
    x, y = random.integers(3, size=200), random.normal(size=200)
    assert repeats(posed(np.tile(x, 2), np.tile(y, 2)).data).rows == 200


def test_a_lone_predictor_is_excused_only_if_it_has_few_values_to_take():
    random = np.random.default_rng(7)
    x, y = random.normal(50, 10, (2, 30)).round(1)
    assert repeats(posed(np.tile(x, 2), np.tile(y, 2)).data).rows == 30
    for values in np.arange(30) / 10, [1, 2, 5, 10, 20, 50, 100]:
        x = random.choice(values, 90)
        assert repeats(posed(x, np.sqrt(x)).data) is None


def test_the_users_own_folds_are_kept():
    table = np.tile(np.random.default_rng(3).normal(size=(50, 3)), (2, 1))
    for options in ({"folds": np.arange(100) % 3}, {"time": np.arange(100)}, {"folds": "loo"}):
        s = posed(table[:, :2], table[:, 2], **options)
        assert folds_for_repeats(s.data, s.plan) is None


def test_a_model_that_learns_by_heart_is_not_flattered_by_copies():
    neighbours = pytest.importorskip("sklearn.neighbors")
    table = np.tile(np.random.default_rng(4).normal(size=(100, 3)), (3, 1))
    found = lw.diagnose(table[:, :2], table[:, 2], model=neighbours.KNeighborsRegressor(1))
    assert found.errors.cv["mse"].value > found.errors.baseline["mse"].value
    assert (found.findings[0].check, found.findings[0].serious) == ("duplicates", True)


@pytest.mark.parametrize("rows", [200, 30_000])
def test_copies_stay_on_one_side_of_a_test_share(rows):
    table = np.tile(np.random.default_rng(5).normal(size=(rows, 3)), (2, 1))
    s = guarded(table[:, :2], table[:, 2], None, 5, {}, 0.25, 1)
    learnt, tested = ({y for b in side.batches() for y in b.target} for side in (s.data, s.test))
    assert not learnt & tested
    assert s.test.rows == pytest.approx(rows / 2, rel=0.05)
    assert s.plan.at_random == "copies"


def test_a_lone_file_is_not_named_again_for_each_row(tmp_path):
    table = np.tile(np.random.default_rng(6).normal(size=(30, 3)), (2, 1))
    np.savetxt(path := tmp_path / "twice.csv", table, delimiter=",", header="x,z,y", comments="")
    assert "; line 32 repeats line 2." in lw.diagnose(path, "y").findings[0].message
