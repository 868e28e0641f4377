"""The baseline for rows in time: each value is predicted by the one before it in its series."""

from collections.abc import Callable
from typing import Any

import numpy as np

from leastwise.data.table import Array
from leastwise.measure.batches import Batch
from leastwise.measure.dependence import Means, hashed
from leastwise.measure.intervals import differences
from leastwise.measure.tasks import baseline, gain_over
from leastwise.results.score import Baseline
from leastwise.summaries.picks import Highest

#: Rows may come in any order, so they are held to be sorted: the latest, up to this many.
MOST_ROWS = 500_000


def latest_rows(batch: Batch, actual: Array, losses: Array) -> Highest:
    """Time, series, group, actual value, loss and weight. A series is one `group` within `by`."""
    group, by = (
        hashed(batch.columns[tag]) >> 12 if tag in batch.columns else np.zeros(batch.rows, np.int64)
        for tag in ("group", "by")
    )
    fields = (group + (by >> 1), group, actual, losses, batch.weights_or_ones())
    return Highest.of(MOST_ROWS, batch.columns["time"], *fields)


def previous_value(
    latest: Highest, metric: str, loss: Callable[..., Array], rows: int
) -> tuple[Baseline | None, list[str]]:
    """The baseline, paired with the model on the rows that have a previous one, and any notes."""
    times, series, groups, values, losses, weights = latest.chosen()
    before: Any
    after: Any
    # `by` tells series apart only where times would repeat without it.
    for keys in (groups, series):
        if not np.ptp(keys) and (times[1:] > times[:-1]).all():
            before, after = slice(-1), slice(1, None)
            break
        order = np.lexsort((times, keys))
        same = np.flatnonzero(np.diff(keys[order]) == 0)
        before, after = order[same], order[same + 1]
        if (times[before] != times[after]).all():
            break
    else:
        return None, [
            "There is no previous value to compare with, because several rows share a time. "
            "Name the column that tells their series apart with group= (--group)."
        ]
    time, group, losses, weights = (field[after] for field in (times, groups, losses, weights))
    if not len(time):
        return None, ["There is no previous value to compare with: each series has one row."]
    naive = loss(values[after], values[before])
    varied = {"weights": weights, "group": group}
    tags = {"time": time} | {tag: values for tag, values in varied.items() if np.ptp(values)}
    paired = Means.of(Batch(0, len(time), tags), [losses - naive])
    difference = paired.estimates(lambda view: {"": differences(view.moments)[0]})[""]
    error = float(np.average(naive, weights=tags.get("weights")))
    notes = [f"The previous value is tried on the latest {MOST_ROWS:,} rows."] * (rows > MOST_ROWS)
    return baseline(metric, error, gain_over(error, difference)), notes
