import json
from importlib.resources import files

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import leastwise as lw
from leastwise.solvers import kohonen
from leastwise.solvers.lattice import Lattice

PENGUINS = str(files("leastwise") / "examples" / "penguins.csv")
SHEET = np.random.default_rng(0).uniform(size=(1500, 2)) * [5, 2]
both_grids = pytest.mark.parametrize("grid", ["square", "hexagonal"])
both_ways = pytest.mark.parametrize("online", [False, True])


def mapped(rows, weights=None, **settings):
    return lw.fit(rows, model=lw.SelfOrganizingMap(**settings), weights=weights)


@pytest.mark.parametrize("shape", [(5, 2), (2, 5), (4, 1), (1, 4), (4, 3)])
@pytest.mark.parametrize("hexagonal", [False, True])
def test_neighbours_and_nearness_follow_the_cells_centres(shape, hexagonal):
    lattice = Lattice(*shape, hexagonal)
    row, column = np.indices(shape).reshape(2, -1)
    points = np.c_[row * 0.75**0.5, column + row % 2 / 2] if hexagonal else np.c_[row, column]
    gaps = cdist(points, points)
    touching = np.argwhere(np.triu(gaps < (1.01 if hexagonal else 1.42), 1))
    assert np.array_equal(np.transpose(lattice.pairs()), touching)
    assert lattice.blurred(np.eye(len(gaps)), 1.3) == pytest.approx(np.exp(-(gaps**2) / 3.38))


@both_grids
@both_ways
@pytest.mark.parametrize("shape", [(5, 2), (2, 5)])
def test_a_long_map_lies_along_a_long_sheet(grid, online, shape):
    fit = mapped(SHEET, shape=shape, grid=grid, online=online, scale=False)
    cells, long = fit.cells(SHEET), np.argmax(shape)
    assert (cells.max(axis=0) + 1).tolist() == list(shape)
    assert abs(np.corrcoef(cells[:, long], SHEET[:, 0])[0, 1]) > 0.95
    assert abs(np.corrcoef(cells[:, 1 - long], SHEET[:, 1])[0, 1]) > 0.8
    assert fit.topographic_error < 0.1


@both_grids
def test_the_figures_follow_from_the_prototypes(grid):
    random = np.random.default_rng(1)
    x, weights = random.normal(size=(400, 5)) * [1, 10, 100, 1, 1] + 50, random.uniform(size=400)
    fit = mapped(x, weights, shape=(4, 6), grid=grid)
    scale = np.sqrt(np.cov(x.T, aweights=weights, ddof=0).diagonal())
    prototypes, points = fit.map.prototypes.reshape(24, 5) / scale, fit.map.points.reshape(24, 2)
    distances, touching = cdist(x / scale, prototypes), cdist(points, points) < 1.42
    first, second = distances.argsort(axis=1)[:, :2].T
    assert (fit.predict(x) == first).all()
    assert fit.distance(x) == pytest.approx(distances.min(axis=1))
    assert fit.quantisation_error == pytest.approx(np.average(fit.distance(x), weights=weights))
    assert fit.topographic_error == pytest.approx(np.average(~touching[first, second], 0, weights))
    assert fit.map.counts.ravel() == pytest.approx(np.bincount(first, weights, 24))
    means = (cdist(prototypes, prototypes) * touching).sum(axis=1) / (touching.sum(axis=1) - 1)
    assert fit.map.distances.ravel() == pytest.approx(means)


@both_grids
def test_online_steps_follow_kohonens_rule(grid, monkeypatch):
    x = np.random.default_rng(2).normal(size=(30, 3))
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    prototypes = np.random.default_rng(3).normal(size=(12, 3))
    monkeypatch.setattr(kohonen, "_plane", lambda *_: prototypes.copy())
    monkeypatch.setattr(kohonen, "_LAST_RATE", 1)
    monkeypatch.setattr(kohonen, "_STAGES", 4)
    fit = mapped(x, shape=(3, 4), grid=grid, online=True, epochs=1, rate=0.3, radius=1.5)
    points = fit.map.points.reshape(12, 2)
    ((_, order),) = kohonen.Feed(fit.origin.data).epoch(0)
    for row in x[order]:
        squares = cdist(points, points)[cdist([row], prototypes).argmin()] ** 2
        prototypes += 0.3 * np.exp(-squares / 4.5)[:, None] * (row - prototypes)
    assert fit.map.prototypes.reshape(12, 3) == pytest.approx(prototypes, abs=1e-5)


@both_ways
def test_units_change_nothing(online):
    x = np.random.default_rng(4).normal(size=(200, 3)) @ np.tri(3)
    moved = x * [1e-6, 1, 1e6] + [0, 1e4, 0]
    first, second = (mapped(rows, shape=(4, 3), online=online).cells(rows) for rows in (x, moved))
    assert np.array_equal(first, second)


@both_ways
def test_weights_draw_the_prototypes(online):
    x = np.linspace(0, 1, 200)
    fit = mapped(x, np.where(x > 0.5, 1, 1e-3), shape=(6, 1), online=online)
    assert np.median(fit.map.prototypes) == pytest.approx(0.75, abs=0.05)


def test_a_ridge_divides_two_clusters():
    x = np.random.default_rng(5).normal(size=(300, 4)) + 8 * (np.arange(300) % 2)[:, None]
    fit = mapped(x, shape=(9, 4))
    assert fit.map.distances.mean(axis=1).argmax() == 4
    assert fit.map.counts[4].sum() == 0


@both_ways
@pytest.mark.parametrize("rows", [[[0.0], [1.0]], np.eye(3, 8)])
def test_more_cells_or_columns_than_rows(rows, online):
    assert mapped(rows, shape=(8, 8), online=online).quantisation_error < 0.1


def test_the_command_draws_saves_and_predicts(run, tmp_path):
    flags = "--model", "som", "--shape", "5x2", "--grid", "hexagonal"
    assert "██" in run("fit", PENGUINS, *flags, "--save", tmp_path / "m.json").out
    header, first = run("predict", tmp_path / "m.json", PENGUINS).out.splitlines()[:2]
    assert "cell_row,cell_column,distance" in header.replace('"', "")
    assert first
    printed = json.loads(run("fit", PENGUINS, *flags, "--json").out)
    assert np.sum(printed["map"]["counts"]) == printed["rows"]["used"]


@pytest.mark.parametrize(
    "settings",
    [{"shape": (0, 3)}, {"shape": 5}, {"shape": (1, 1)}, {"grid": "round"}, {"radius": 0},
     {"rate": -1, "online": True}, {"rate": 0.1}, {"epochs": 0}],
)  # fmt: skip
def test_bad_settings_are_named(settings):
    with pytest.raises(lw.LeastwiseError, match=next(iter(settings))):
        lw.SelfOrganizingMap(**settings)
