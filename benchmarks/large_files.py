"""Parquet files of a million rows: 20 columns of random float64, and a target.

Unless more are asked for, only five differ. The others are hard links to those, so 100 million rows
take about 1 GB of disk, and come from the system's cache. Set LEASTWISE_BENCH_DATA to keep them.
"""

import os
import tempfile
from pathlib import Path

import numpy as np

ROWS, COLUMNS, DISTINCT = 1_000_000, 20, 5
NAMES = [f"x{at}" for at in range(COLUMNS)]
_FOLDER = tempfile.TemporaryDirectory()


def millions(count, distinct=DISTINCT):
    """The paths of so many files."""
    import pyarrow as pa
    from pyarrow.parquet import write_table

    folder = Path(os.environ.get("LEASTWISE_BENCH_DATA", _FOLDER.name))
    own = range(DISTINCT, distinct)
    paths = [folder / f"part{'-own' * (at in own)}-{at}.parquet" for at in range(count)]
    for at, path in enumerate(paths):
        if path.exists():
            continue
        if at >= max(distinct, DISTINCT):
            os.link(paths[at % DISTINCT], path)
            continue
        random = np.random.default_rng(at)
        x = random.normal(size=(COLUMNS, ROWS))
        y = np.linspace(-1, 1, COLUMNS) @ x + x[0] ** 2 + random.normal(size=ROWS)
        write_table(pa.table([*x, y], [*NAMES, "y"]), path)
    return list(map(str, paths))
