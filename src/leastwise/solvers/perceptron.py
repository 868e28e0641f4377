"""Rosenblatt's rule: when a row is misjudged, move the weights towards it. This loads Numba."""

import math
from typing import NamedTuple

import numpy as np

from leastwise.data.dataset import Dataset
from leastwise.data.feed import Feed
from leastwise.data.scaling import Scaling
from leastwise.data.table import Array
from leastwise.engine import progress
from leastwise.engine.compiled import kernel
from leastwise.engine.lanes import LANES, load, spread, store
from leastwise.engine.prefetch import prefetch
from leastwise.engine.threads import stop_if_abandoned
from leastwise.results.history import History, Stop
from leastwise.solvers.epochs import Best
from leastwise.solvers.stepping import aligned_zeros

#: About this many products make one call of the kernel, so that Ctrl-C acts promptly.
_CALL = 2**26


class Learnt(NamedTuple):
    """Scores by terms, for the centred columns, with the intercept last.

    Two classes have one score, and more have one each. Only the classes that occur take part.
    """

    last: Array
    average: Array
    history: History


def learn(data: Dataset, scales: Scaling, epochs: int, patience: int | None) -> Learnt:
    """Visit the rows until an epoch has no mistake, or the epochs or the patience run out."""
    seen, feed = data.strata.sum(axis=0) > 0, Feed(data)
    codes, classes = np.cumsum(seen) - 1, int(seen.sum())
    inverse, visited, sums = np.append(1 / scales.scale, data.design.intercept), 0, []
    # Padded to whole vectors, so that the kernel's loops have no remainder.
    shape = 2, classes if classes > 2 else 1, -(-len(inverse) // 16) * 16
    last, lag = aligned_zeros(math.prod(shape), float).reshape(shape)
    z = aligned_zeros(shape[2], float)
    units = codes, np.array(scales.centre), inverse, scales.weight / data.rows
    # Rows that a plane divides can go on for long with a mistake or two for each weight.
    few, best = 2 * len(last) * len(inverse) * scales.weight / data.rows, Best()
    with progress.task("Training", epochs, "epochs") as advance:
        for epoch in range(epochs if classes > 1 else 0):
            sums.append(np.zeros(2))
            for (columns, target, weights), order in feed.epoch(epoch, max(1, _CALL // last.size)):
                stop_if_abandoned()
                sums[-1] += _visit(columns, target, weights, order, *units, last, lag, z, visited)
                visited += len(order)
            advance(1)
            loss, mistakes = sums[-1]
            best.offer(loss, last)
            if not mistakes or (mistakes > few and best.waited >= (patience or epochs)):
                break
    losses, rates = (tuple(x) for x in (np.reshape(sums, (-1, 2)).T / scales.weight).tolist())
    settled = not rates or not rates[-1]
    stopped: Stop = "converged" if settled else "patience" if len(rates) < epochs else "epochs"
    history = History("perceptron", losses, (), rates, (), stopped, len(rates), converged=settled)
    last, lag = (x[:, : len(inverse)] * inverse for x in (last, lag))
    return Learnt(last, last - lag / max(visited, 1), history)


@kernel("reassoc", "contract", allocates=False)
def _visit(
    columns: Array,
    target: Array,
    weights: Array,
    order: Array,
    codes: Array,
    centre: Array,
    inverse: Array,
    mean_weight: float,
    last: Array,
    lag: Array,
    z: Array,
    visited: int,
) -> tuple[float, float]:
    """Update `last`. Returns the weighted sums of the wrong margins, and of the mistakes.

    `lag` sums each step times its time, so that the average weights cost nothing between mistakes.
    """
    scores, width, loss, mistakes = len(last), len(centre), 0.0, 0.0
    z[width], whole = inverse[width], width - width % LANES
    for position in range(len(order)):
        prefetch(columns, order, position)
        prefetch(target, order, position)
        row = order[position]
        actual = codes[int(target[row, 0])]
        for j in range(0, whole, LANES):
            store(z, j, (load(columns, row * width + j) - load(centre, j)) * load(inverse, j))
        for j in range(np.uintp(whole), np.uintp(width)):
            z[j] = (columns[row, j] - centre[j]) * inverse[j]
        # Of two classes, the first has a fixed score of 0, and the second has the one score.
        own, best, rival = 0.0, 0.0 if scores == 1 and actual else -np.inf, -1
        actual -= scores == 1
        for k in range(scores):
            raw = 0.0
            for j in range(len(z)):
                raw += last[k, j] * z[j]
            higher = (k != actual) & (raw > best)
            own = raw if k == actual else own
            best, rival = raw if higher else best, k if higher else rival
        if own > best:
            continue
        weight = weights[row] if len(weights) else 1.0
        loss, mistakes = loss + weight * (best - own), mistakes + weight
        k, pull = max(actual, 0), (weight if actual >= 0 else -weight) / mean_weight
        for _ in range(min(scores, 2)):
            now, late, home = spread(pull), spread(pull * (visited + position)), k * len(z)
            for j in range(0, width + 1, LANES):
                store(last, home + j, load(last, home + j) + now * load(z, j))
                store(lag, home + j, load(lag, home + j) + late * load(z, j))
            k, pull = max(rival, 0), -pull
    return loss, mistakes
