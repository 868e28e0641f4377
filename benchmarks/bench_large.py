"""Least squares on Parquet files, against reading them and peers. See also measure_large."""

import warnings

import numpy as np
from harness import Contest, case, close
from large_files import NAMES, millions

import leastwise as lw

TITLE = "Large files"


def fitted(paths, client=None):
    return np.array([c.estimate for c in lw.fit(paths, "y", client=client).coefficients])


def only_reading(paths):
    """In batches, on all cores, which is quicker than whole files."""
    from pyarrow.parquet import ParquetFile

    for path in paths:
        for _ in ParquetFile(path, pre_buffer=False, buffer_size=2**18).iter_batches(2**17):
            pass


def dask_arrays(paths):
    import dask.dataframe as dd
    from pyarrow.parquet import read_metadata

    lengths = [read_metadata(path).num_rows for path in paths]
    both = dd.read_parquet(paths).to_dask_array(lengths=lengths)
    return both[:, : len(NAMES)], both[:, -1]


def by_cross_products(paths):
    """A file at a time, with no shift and no check of the condition."""
    import polars as pl

    products = 0
    for path in paths:
        z = pl.read_parquet(path).select(pl.lit(1.0), pl.all()).to_numpy()
        products = products + z.T @ z
    return np.linalg.solve(products[:-1, :-1], products[-1, :-1])


def by_dask_ml(paths):
    """With its fastest exact solver. The default, ADMM, is penalised and far slower."""
    from dask_ml.linear_model import LinearRegression

    with warnings.catch_warnings(action="ignore"):
        model = LinearRegression(solver="newton").fit(*dask_arrays(paths))
    return np.array([model.intercept_, *model.coef_])


@case("fit 10,000,000 x 20 in Parquet")
def _():
    paths = millions(10)
    peers = {
        "Polars and NumPy": lambda: by_cross_products(paths),
        "dask-ml": lambda: by_dask_ml(paths),
    }
    limits = {"only reading": lambda: only_reading(paths)}
    return Contest(lambda: fitted(paths), peers, close(1e-8), limits, lambda: fitted(paths[:1]))
