"""The one way in: whatever the user calls a table becomes a `Table`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from leastwise.data.arrays import matrix_table, number_column
from leastwise.data.table import Column, Table, Values


def read(
    data: Any, *, na: Sequence[str] = (), sheet: str | None = None, encoding: str | None = None
) -> Table:
    """Open a table."""
    if isinstance(data, Table):
        return data
    matrix = np.asarray(data)
    return matrix_table(matrix[:, None] if matrix.ndim == 1 else matrix)


def read_column(values: Any, role: str) -> tuple[Column, Values]:
    """One column given on its own, such as a target or weights. `role` names it in messages."""
    array = np.asarray(values)
    return number_column(array.dtype), array
