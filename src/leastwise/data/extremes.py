"""The least and greatest value of each column."""

from collections.abc import Sequence

import numpy as np

from leastwise.data.table import Array, Block

#: So few values are copied to where each column is contiguous, which takes the fewest calls.
_SMALL = 2**15


def extremes(block: Block, runs: Sequence[Sequence[str]], skip_missing: bool = False) -> Array:
    """Two rows, with a column for each name. A missing value makes both NaN, unless skipped."""
    shape = 2, sum(map(len, runs))
    if not block.rows:
        return np.full(shape, np.nan)
    out = np.empty(shape)
    least, greatest = (np.fmin, np.fmax) if skip_missing else (np.minimum, np.maximum)
    start = 0
    for run in runs:
        span = slice(start, start := start + len(run))
        if not skip_missing and tuple(run) in block.extremes:
            out[:, span] = block.extremes[tuple(run)]
        elif len(run) > 1 and (matrix := block.side_by_side(run)) is not None:
            if matrix.size <= _SMALL:
                matrix = np.asfortranarray(matrix)
            out[0, span], out[1, span] = _down(matrix, least), _down(matrix, greatest)
        else:
            for at, name in enumerate(run, span.start):
                values = block.numbers(name)
                out[0, at], out[1, at] = least.reduce(values), greatest.reduce(values)
    return out


def _down(matrix: Array, extreme: np.ufunc) -> Array:
    rows, width = matrix.shape
    stacked = min(2048 // width, int(rows**0.5))
    if matrix.flags.c_contiguous and stacked > 1:
        # NumPy's inner loop runs along a row, and is slow when rows are short: join several.
        whole = rows - rows % stacked
        joined = extreme.reduce(matrix[:whole].reshape(-1, stacked * width))
        matrix = np.concatenate([joined.reshape(stacked, width), matrix[whole:]])
    found: Array = extreme.reduce(matrix)
    return found
