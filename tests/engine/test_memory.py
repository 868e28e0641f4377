"""The command seldom collects garbage, so a block caught in a cycle would stay for a whole pass."""

import gc

import numpy as np
import pyarrow as pa
import pytest
from pyarrow.parquet import write_table

import leastwise as lw
from leastwise.data.table import Block

JOBS = {
    "fit": lambda path: lw.fit(path, "y ~ spline(a, 3) + poly(b, 2) * town", errors="robust"),
    "classes": lambda path: lw.cross_validate(path, "town", missing="impute", folds=2),
    "predict": lambda path: lw.fit(path, "y").predict_interval(path),
    "curve": lambda path: lw.learning_curve(path, "y", model=lw.Ridge(degree=2), sizes=2),
}


@pytest.mark.parametrize("job", JOBS)
def test_no_block_of_a_file_outlives_its_use(job, tmp_path):
    random = np.random.default_rng(0)
    columns = dict(zip("aby", random.normal(size=(3, 300)), strict=True))
    paths = [tmp_path / f"{at}.parquet" for at in range(2)]
    table = pa.table(columns | {"town": random.choice(["Ely", "Rye"], 300)})
    write_table(table[:123], paths[0])
    write_table(table[123:], paths[1])
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        JOBS[job](paths)
        gc.collect()
        caught = [x for x in gc.garbage if isinstance(x, Block) and x.start == 123]
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
    assert not caught
