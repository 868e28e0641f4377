"""Rosenblatt's rule: when a row is misjudged, move the weights towards it. This loads Numba."""

from typing import NamedTuple

import numpy as np

from leastwise.data.dataset import Dataset
from leastwise.data.feed import Feed
from leastwise.data.scaling import Scaling
from leastwise.data.table import Array
from leastwise.engine import progress
from leastwise.engine.compiled import kernel
from leastwise.engine.threads import stop_if_abandoned
from leastwise.results.history import History, Stop
from leastwise.solvers.prefetch import prefetch

#: About this many products make one call of the kernel, so that Ctrl-C acts promptly.
_CALL = 2**26


class Learnt(NamedTuple):
    """Scores by terms, for the centred columns, with the intercept last.

    Two classes have one score, and more have one each. Only the classes that occur take part.
    """

    last: Array
    average: Array
    history: History


def learn(data: Dataset, scales: Scaling, epochs: int) -> Learnt:
    """Visit the rows until an epoch has no mistake, or the epochs run out."""
    seen, feed = data.strata.sum(axis=0) > 0, Feed(data)
    codes, classes = np.cumsum(seen) - 1, int(seen.sum())
    last, lag = np.zeros((2, classes if classes > 2 else 1, data.design.width + 1))
    # A step on standardised columns, in the columns' own units, for a row of average weight.
    gains = np.append(scales.scale**-2.0, data.design.intercept) * (data.rows / scales.weight)
    centre, visited, sums = np.array(scales.centre), 0, []
    with progress.task("Training", epochs, "epochs") as advance:
        for epoch in range(epochs if classes > 1 else 0):
            sums.append(np.zeros(2))
            for window, order in feed.epoch(epoch, max(1, _CALL // last.size)):
                stop_if_abandoned()
                sums[-1] += _visit(*window, order, codes, centre, gains, last, lag, visited)
                visited += len(order)
            advance(1)
            if not sums[-1][1]:
                break
    losses, rates = (tuple(x) for x in (np.reshape(sums, (-1, 2)).T / scales.weight).tolist())
    settled = not rates or not rates[-1]
    stopped: Stop = "converged" if settled else "epochs"
    history = History("perceptron", losses, (), rates, (), stopped, len(rates), converged=settled)
    return Learnt(last, last - lag / max(visited, 1), history)


@kernel("reassoc", "contract")
def _visit(
    columns: Array,
    target: Array,
    weights: Array,
    order: Array,
    codes: Array,
    centre: Array,
    gains: Array,
    last: Array,
    lag: Array,
    visited: int,
) -> tuple[float, float]:
    """Update `last`. Returns the weighted sums of the wrong margins, and of the mistakes.

    `lag` sums each step times its time, so that the average weights cost nothing between mistakes.
    """
    scores, width, loss, mistakes = len(last), len(centre), 0.0, 0.0
    for position in range(len(order)):
        prefetch(columns, order, position)
        prefetch(target, order, position)
        row = order[position]
        values, actual = columns[row], codes[int(target[row, 0])]
        # Of two classes, the first has a fixed score of 0, and the second has the one score.
        own, best, rival = 0.0, 0.0 if scores == 1 and actual else -np.inf, -1
        actual -= scores == 1
        for k in range(scores):
            line = last[k]
            raw = line[width]
            for j in range(width):
                raw += line[j] * (values[j] - centre[j])
            if k == actual:
                own = raw
            elif raw > best:
                best, rival = raw, k
        if own > best:
            continue
        weight = weights[row] if len(weights) else 1.0
        loss, mistakes = loss + weight * (best - own), mistakes + weight
        for k, pull in ((actual, weight), (rival, -weight)):
            if k >= 0:
                line, behind, time = last[k], lag[k], float(visited + position)
                for j in range(width):
                    step = pull * gains[j] * (values[j] - centre[j])
                    line[j] += step
                    behind[j] += time * step
                line[width] += pull * gains[width]
                behind[width] += time * pull * gains[width]
    return loss, mistakes
