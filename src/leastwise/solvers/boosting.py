"""Grow boosted trees, stop when held-out rows stop gaining, and read the trees into arrays."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from leastwise.data.table import Array
from leastwise.engine import progress
from leastwise.engine.threads import map_in_order, openmp_threads
from leastwise.solvers.lightgbm import Booster, Sample

MOST_ROUNDS = 2_000
_BINS, _DEPTH = 255, 8
#: Edges come from about this many evenly spaced rows.
_EDGE_ROWS = 50_000
#: On fewer values than this, threads cost more than they save.
_THREADED_VALUES = 200_000


class Grown(NamedTuple):
    """Trees as arrays over their nodes, and each column's total gain.

    A row at a node goes to the second of its `children` if its value in the node's column is above
    the threshold. Where `sets` is not 0 the column is a category, and `rightward[set + code]`
    decides, a code of -1 being an unseen level. A leaf is its own child, and has a value. Trees
    take turns among the scores.
    """

    roots: Array
    depths: Array
    columns: Array
    thresholds: Array
    children: Array
    sets: Array
    rightward: Array
    values: Array
    gains: Array


class Growth(NamedTuple):
    """How to grow. `levels` counts each column's levels, or is 0 for a number.

    There is a score for each of `start`: one for a number or two classes, else one for each class.
    """

    levels: Sequence[int]
    classes: bool
    start: Array
    leaves: int | None
    rate: float | None
    seed: int


def binned(columns: Array, levels: Sequence[int]) -> tuple[Array, Array]:
    """Each number's bin, and the bins' upper edges by column.

    LightGBM's own bins treat zero specially, so its trees would change with a column's offset.
    """
    bins, edges = np.empty(columns.shape, np.float32), np.full((len(levels), _BINS), np.inf)

    def cut(at: int) -> Array:
        values = columns[:, at]
        if levels[at]:
            return values
        ordered = np.sort(values[:: -(-len(values) // _EDGE_ROWS)])
        rises = np.flatnonzero(ordered[1:] > ordered[:-1])
        if len(rises) >= _BINS:
            wanted = np.arange(1, _BINS) * len(ordered) // _BINS
            rises = rises[np.unique(np.searchsorted(rises[:-1], wanted))]
        low, high = ordered[rises], ordered[rises + 1]
        # Just past the middle, so that rounding never decides the side of a value that lies there.
        edges[at, : len(rises)] = np.minimum(low + 0.5001 * (high - low), np.nextafter(high, low))
        return np.searchsorted(edges[at], values)

    run = map_in_order if columns.size > _THREADED_VALUES else map
    for at, found in enumerate(run(cut, range(len(levels)))):
        bins[:, at] = found
    return bins, edges


def _settings(growth: Growth, sample: Sample) -> dict[str, Any]:
    rows, scores = len(sample.target), len(growth.start)
    objective = "regression" if not growth.classes else "binary" if scores == 1 else "multiclass"
    least = min(20, max(1, round(rows**0.5 / 3)))
    return {
        "objective": objective,
        "num_class": scores,
        "learning_rate": growth.rate or 0.1,
        "num_leaves": growth.leaves or min(31, max(4, round(rows**0.5 / 2.5))),
        "max_depth": max(_DEPTH, (growth.leaves or 0).bit_length() + 2),
        "min_data_in_leaf": least,
        "min_data_per_group": least,
        "cat_smooth": least / 2,
        "lambda_l2": 1,
        "bagging_fraction": 0.8 if rows >= 100 else 1,
        "bagging_freq": 1,
        "categorical_feature": ",".join(str(at) for at, n in enumerate(growth.levels) if n),
        "max_bin": _BINS + 1,
        "min_data_in_bin": 1,
        "use_missing": "false",
        "boost_from_average": "false",
        "deterministic": "true",
        "force_col_wise": "true",
        # OpenMP's threads meet at every split, so each needs enough values to repay that.
        "num_threads": min(openmp_threads(), 1 + sample.columns.size // _THREADED_VALUES),
        "seed": growth.seed % 2**31,
        "verbosity": -1,
    }


def boost(
    growth: Growth, sample: Sample, splits: Sequence[tuple[Array, Array]], rounds: int | None
) -> tuple[list[str], int]:
    """The text of each booster's trees, and the number of rounds.

    Given `rounds`, one booster learns from all rows. Otherwise there is one for each split into
    training and held rows, and they stop together, at the least pooled loss on the held rows.
    """
    settings = _settings(growth, sample) | ({"num_threads": 1} if len(splits) > 1 else {})
    patience = max(10, round(2 / settings["learning_rate"]))
    weights = [len(h) if sample.weights is None else sample.weights[h].sum() for _, h in splits]
    with ExitStack() as stack:
        advance = stack.enter_context(progress.task("Growing trees", rounds, "rounds"))
        if rounds is not None:
            booster = Booster(stack, settings, growth.start, sample, None)
            for _ in range(rounds):
                booster.grow(1)
                advance(1)
            return [booster.text(booster.rounds())], rounds
        samples = ((sample.take(training), sample.take(held)) for training, held in splits)
        boosters = [Booster(stack, settings, growth.start, *pair) for pair in samples]
        least = float(np.dot(weights, [booster.held_loss() for booster in boosters]))
        # Not rounding, nor gains that could never add up to a visible one.
        floor, kept, best, done = 1e-9 * least, np.zeros(len(boosters)), 0, 0
        # So many rounds are due whatever they gain, so each booster can grow them by itself.
        while due := min(best + patience, MOST_ROUNDS) - done:
            grown = np.array([*map_in_order(partial(Booster.grow, rounds=due), boosters)])
            for losses, counts in grown.transpose(1, 2, 0):
                done += 1
                if (loss := float(np.dot(weights, losses))) < least * (1 - 3e-4) - floor:
                    best, least, kept = done, loss, counts
            advance(due)
        return [b.text(int(count)) for b, count in zip(boosters, kept, strict=True)], best


def read_trees(text: str, edges: Array, levels: Sequence[int]) -> Grown:
    """Trees from LightGBM's text, with thresholds in the columns' own units."""

    def field(name: str, kind: type = int) -> Array:
        return np.array(" ".join(re.findall(f"\n{name}=(.*)", text)).split(), kind)

    leaves = field("num_leaves")
    tree = np.repeat(np.arange(len(leaves)), leaves - 1)
    # The splits of all trees come first, then their leaves.
    splits, first_split = len(tree), np.cumsum(leaves - 1) - (leaves - 1)
    first_leaf, nodes = splits + np.cumsum(leaves) - leaves, splits + leaves.sum()
    own = np.column_stack([field("left_child"), field("right_child")])
    children = np.arange(nodes).repeat(2).reshape(nodes, 2)
    children[:splits] = np.where(
        own < 0, first_leaf[tree, None] + ~own, first_split[tree, None] + own
    )
    columns, sets = np.zeros((2, nodes), int)
    columns[:splits], cuts = field("split_feature"), field("threshold", float).astype(int)
    thresholds = np.zeros(nodes)
    thresholds[:splits] = edges[columns[:splits], cuts.clip(0, _BINS - 1)]

    by_set = np.flatnonzero(field("decision_type") & 1)
    thresholds[by_set], rightward = 0, [np.zeros(1, bool)]
    if len(by_set):
        counts = np.concatenate([field("internal_count"), field("leaf_count")])[children[by_set]]
        bits = np.unpackbits(field("cat_threshold").astype("<u4").view(np.uint8), bitorder="little")
        words = np.diff(field("cat_boundaries"))
        sizes = np.array(levels)[columns[by_set]]
        lefts = np.split(bits, 32 * np.cumsum(words[words > 0]))
        for size, left, (on_left, on_right) in zip(sizes, lefts, counts, strict=False):
            rightward.append(sides := np.ones(1 + size, bool))
            sides[0], sides[1 : 1 + len(left)] = on_right > on_left, left[:size] == 0
        sets[by_set] = 1 + np.cumsum(1 + sizes) - sizes

    heights = np.zeros(nodes, int)
    while (heights[:splits] != (taller := 1 + np.maximum(*heights[children[:splits].T]))).any():
        heights[:splits] = taller
    roots = np.where(leaves > 1, first_split, first_leaf)
    values = np.concatenate([np.zeros(splits), field("leaf_value", float)])
    gains = np.bincount(columns[:splits], field("split_gain", float), len(levels))
    sides = np.concatenate(rightward)
    return Grown(roots, heights[roots], columns, thresholds, children, sets, sides, values, gains)
