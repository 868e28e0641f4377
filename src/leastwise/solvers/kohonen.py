"""Train a map's prototypes, which are cells by standardised columns."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from leastwise.data.dataset import Dataset
from leastwise.data.feed import Feed, Window
from leastwise.data.scaling import Scaling
from leastwise.data.table import Array
from leastwise.engine import progress
from leastwise.engine.compiled import kernel
from leastwise.engine.threads import between_passes, stop_if_abandoned
from leastwise.solvers.lattice import Lattice

#: The rows that the first plane is found from.
_PLANE_ROWS = 2_000
#: Online, the radius and the rate fall in at least this many stages.
_STAGES = 100
#: The rate ends at this share of its start.
_LAST_RATE = 0.02
_INERTIA = 1e-12


class Schedule(NamedTuple):
    """The radius falls geometrically to `radius`. Online, so does the rate, from `rate`."""

    lattice: Lattice
    epochs: int
    radius: float
    rate: float

    def radius_at(self, done: float) -> float:
        """The last fifth of the run settles at the final radius."""
        first = max(self.radius, (self.lattice.rows * self.lattice.columns) ** 0.5 / 4)
        return float(first * (self.radius / first) ** min(1, done / 0.8))


def nearest(rows: Array, prototypes: Array, count: int = 1) -> Array:
    """Each row's nearest cells, in order: `count` by rows."""
    found = np.empty((count, len(rows)), np.intp)
    # |x - p|² ranks as |p|² - 2 x p does.
    terms = np.vstack([-2 * prototypes.T, np.einsum("ij,ij->i", prototypes, prototypes)])
    step = max(64, 2**18 // len(prototypes))
    for start in range(0, len(rows), step):
        tile = np.ones((len(rows[start : start + step]), len(terms)))
        tile[:, :-1] = rows[start : start + step]
        distances = np.dot(tile, terms)
        for rank in found[:, start : start + step]:
            distances.argmin(axis=1, out=rank)
            distances[np.arange(len(tile)), rank] = np.inf
    return found


def _plane(feed: Feed, scales: Scaling, lattice: Lattice) -> Array:
    """Prototypes on the first two principal components, the first along the longer side."""
    sample = feed.sample(_PLANE_ROWS)
    rows = (sample.columns - scales.centre) / scales.scale
    if len(sample.weights):
        rows *= np.sqrt(sample.weights / sample.weights.mean())[:, None]
    wide = rows.shape[1] > len(rows)
    variances, axes = np.linalg.eigh((rows @ rows.T if wide else rows.T @ rows) / len(rows))
    variances, axes = variances[::-1][:2].clip(0), axes.T[::-1][:2]
    axes = axes @ rows / len(rows) ** 0.5 if wide else axes * np.sqrt(variances)[:, None]
    # An axis's sign is arbitrary. The map's orientation should not be.
    axes *= np.where(axes @ np.geomspace(2, 1, axes.shape[1]) < 0, -1, 1)[:, None]
    points = lattice.points[:: -1 if lattice.columns > lattice.rows else 1]
    points = points - points.mean(axis=1, keepdims=True)
    points = points / np.maximum(points.std(axis=1, keepdims=True), 1e-9)
    prototypes: Array = points[: len(axes)].T @ axes
    return prototypes


def _totals(window: Window, scales: Scaling, prototypes: Array) -> Array:
    """For each cell, the weighted sum of its rows, and their weight."""
    rows = (window.columns - scales.centre) / scales.scale
    (cells,), count = nearest(rows, prototypes), len(prototypes)
    weights = window.weights if len(window.weights) else np.ones(len(rows))
    rows *= weights[:, None]
    return np.column_stack([np.bincount(cells, values, count) for values in (*rows.T, weights)])


def train_batch(data: Dataset, scales: Scaling, schedule: Schedule) -> Array:
    """In each epoch a prototype becomes the mean of all rows, weighted by their cells' nearness."""
    feed, lattice = Feed(data, in_order=False), schedule.lattice
    with (
        between_passes(len(data.parts)),
        progress.task("Mapping", schedule.epochs, "epochs") as advance,
    ):
        prototypes = _plane(feed, scales, lattice)
        for epoch in range(1, schedule.epochs + 1):
            stop_if_abandoned()
            totals = feed.summarise(partial(_totals, scales=scales, prototypes=prototypes))
            totals = lattice.blurred(
                totals / scales.weight, schedule.radius_at(epoch / schedule.epochs)
            )
            # A cell that is far from every row stays where it is, between its neighbours.
            prototypes = (totals[:, :-1] + _INERTIA * prototypes) / (totals[:, -1:] + _INERTIA)
            advance(1)
    return prototypes


def train_online(data: Dataset, scales: Scaling, schedule: Schedule) -> Array:
    """Each row in turn draws the prototypes towards it, by their nearness to its own cell."""
    feed, lattice, total = Feed(data), schedule.lattice, schedule.epochs * data.rows
    with between_passes(len(data.parts)):
        plane = _plane(feed, scales, lattice)
    # Columns by cells, in pairs. Single precision doubles the speed, and each step is noisy anyway.
    padded = np.zeros((-(-plane.shape[1] // 2) * 2, len(plane)), np.float32)
    padded[: plane.shape[1]] = plane.T
    places = (lattice.steps[0] * (2 * lattice.span - 1) + lattice.steps[1]).astype(np.uint32)
    most, done = max(1, min(total // _STAGES, 2**28 // padded.size, 2**20 // len(padded))), 0

    def stages() -> Iterator[tuple[Window, Array]]:
        for epoch in range(schedule.epochs):
            yield from feed.epoch(epoch, most)

    with progress.task("Mapping", total) as advance:
        for window, order in stages():
            stop_if_abandoned()
            bell = np.outer(*lattice.bells(schedule.radius_at(done / total))).ravel()
            bell = np.where(bell > 1e-6, bell, 0).astype(np.float32)
            rows = np.zeros((len(order) + 1, len(padded)), np.float32)
            rows[1:, : plane.shape[1]] = (window.columns[order] - scales.centre) / scales.scale
            # A row of weight w moves a prototype as far as w rows of weight 1 would.
            weights = np.ones(len(order))
            if len(window.weights):
                weights = window.weights[order] * (data.rows / scales.weight)
            rates = 1 - (1 - schedule.rate * _LAST_RATE ** (done / total)) ** weights
            _draw(padded, rows, rates.astype(np.float32), bell, places)
            done += len(order)
            advance(len(order))
    return np.array(padded[: plane.shape[1]].T, float, order="C")


@kernel("contract")
def _draw(prototypes: Array, rows: Array, rates: Array, bell: Array, places: Array) -> None:
    """Visit each of `rows` but the first. One sweep moves towards a row, and measures the next."""
    cells = len(places)
    pulls, distances = np.zeros(cells, np.float32), np.zeros(cells, np.float32)
    for at in range(len(rows)):
        row, following = rows[at], rows[min(at + 1, len(rates))]
        for cell in range(cells):
            distances[cell] = 0
        for j in range(0, len(row), 2):
            first, second = prototypes[j], prototypes[j + 1]
            a, b, next_a, next_b = row[j], row[j + 1], following[j], following[j + 1]
            for cell in range(cells):
                pull = pulls[cell]
                p = first[cell] + pull * (a - first[cell])
                q = second[cell] + pull * (b - second[cell])
                first[cell], second[cell] = p, q
                distances[cell] += (p - next_a) * (p - next_a) + (q - next_b) * (q - next_b)
        if at == len(rates):
            break
        winner, least = 0, distances[0]
        for cell in range(cells):
            if distances[cell] < least:
                winner, least = cell, distances[cell]
        around, rate = bell[len(bell) // 2 - places[winner] :], rates[at]
        for cell in range(cells):
            pulls[cell] = rate * around[places[cell]]
