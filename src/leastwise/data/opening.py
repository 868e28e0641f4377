"""The one way in: whatever the user calls a table becomes a `Table`."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from leastwise.data.amending import amended
from leastwise.data.arrays import (
    as_numbers,
    default_names,
    matrix_table,
    number_column,
    sparse_table,
)
from leastwise.data.frames import as_array, frame_table, is_from, is_lazy, named_columns, native
from leastwise.data.options import Options
from leastwise.data.table import Column, Labels, Table, Values
from leastwise.engine.places import place_of
from leastwise.errors import LeastwiseError

if TYPE_CHECKING:
    from leastwise.engine.cluster import Cluster

_DEFAULTS = Options()
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}


def read(
    data: Any,
    *,
    na: str | float | Iterable[str | float] = (),
    text: str | Iterable[str] = (),
    copied: str | Iterable[str] = (),
    decimal: str | None = None,
    dates: str | None = None,
    separator: str | None = None,
    header: int | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    client: Any = None,
) -> Table:
    """Open a table once, to pass to any function that takes `data`.

    `data` is a path, a list of paths, a folder, "-" for standard input, a 1-D or 2-D array, a dict
    of columns, a sparse matrix, a pandas, Polars or Arrow table, or a Dask frame or array. With a
    `client` (Dask's, a scheduler's address or "local"), every pass over files or Dask data runs on
    that cluster. The other options settle what a table leaves open:

    - `na`: more codes for a missing value. A number matches however it is spelt.
    - `text`: columns to read as labels, as they are written.
    - `copied`: the same, for those that a text file or workbook has. Others keep their types.
    - `decimal`: "." or ",". `dates`: "dmy" or "mdy".
    - `separator`: one character, "tab" or "space".
    - `header`: the line or row that holds the column names, from 1, or 0 if none does.
    - `sheet`: the name of a workbook's sheet. `encoding`: a text file's, such as "cp1251".

    >>> table = read({"price": ["$1,200.50", "n/a", "$80"], "town": ["Ely", "Ely ", "Rye"]})
    >>> table.rows, table.columns["price"].kind, table.columns["town"].kind
    (3, 'number', 'text')
    """
    given = (_several(na), _several(text), _several(copied), decimal, dates)
    layout = (_SEPARATORS.get(separator or "", separator), header, sheet, encoding)
    options = _DEFAULTS
    if any(given) or layout != (None,) * 4:
        options = Options(*given, *layout)
    if isinstance(data, Table):
        if options is not _DEFAULTS or (client and data.sources and not place_of(data.parts[0])):
            raise LeastwiseError(f"{data.name} is already read. Give the options with its source.")
        return data
    if type(data) is np.ndarray and not data.dtype.names:
        return _array_table(data, options)
    paths = data if isinstance(data, list | tuple) else [data]
    if paths and all(isinstance(path, str | os.PathLike) for path in paths):
        from leastwise.data.files.reading import read_files

        return read_files([os.fspath(path) for path in paths], options, _cluster(client))
    if is_lazy(data) or is_from(data, "leastwise.data.partitions", "Beside"):
        from leastwise.data.partitions import dask_table

        return dask_table(data, options, _cluster(client or _default_client()))
    if columns := named_columns(data):
        return frame_table(*columns, options)
    if is_from(data, "scipy.sparse", "spmatrix", "sparray"):
        return amended(sparse_table(data), {}, options)
    return _array_table(as_array(data, "the array"), options, type(data).__name__)


def _cluster(client: Any) -> "Cluster | None":
    if client is None:
        return None
    from leastwise.engine.connecting import connect

    return connect(client)


def _default_client() -> Any:
    """The client on which Dask itself would compute, if there is one."""
    with suppress(KeyError, ValueError):
        return sys.modules["distributed"].Client.current()
    return None


def _several(values: Any) -> tuple[str, ...]:
    if isinstance(values, str) or not hasattr(values, "__iter__"):
        values = () if values is None else (values,)
    return tuple([str(value).strip() for value in values])


def _array_table(array: Any, options: Options, given: str = "ndarray") -> Table:
    if array.ndim not in (1, 2) or 0 in array.shape[1:]:
        found = f"an array of shape {array.shape}" if array.ndim else f"a {given}"
        raise LeastwiseError(
            f"A table is a path, a frame or an array of rows and columns, but this is {found}."
        )
    matrix = array[:, None] if array.ndim == 1 else array
    if type(matrix) is np.ndarray and matrix.dtype.kind in "fiub" and not options.text:
        return amended(matrix_table(matrix), {}, options)
    return frame_table(default_names(matrix.shape[1]), matrix.T, options, "the array")


def read_column(values: Any, role: str) -> tuple[Column, Values]:
    """One column given on its own, such as a target or weights. `role` names it in messages."""
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind in "fiub":
        return number_column(values.dtype), values
    if columns := named_columns(values):
        if len(columns[0]) != 1:
            raise LeastwiseError(f"{role} must be one column, but has {len(columns[0])}.")
        (values,) = columns[1]
    if found := native(values, role):
        column, values = found
        if column.kind != "text":
            return column, as_numbers(values)
    table = frame_table([role], [values], _DEFAULTS, role)
    pieces: list[Any] = [part.read([role]).values[role] for part in table.parts]
    if len(pieces) == 1:
        return table.columns[role], pieces[0]
    if isinstance(pieces[0], Labels):
        codes = np.concatenate([piece.codes for piece in pieces])
        return table.columns[role], Labels(codes, pieces[0].levels)
    return table.columns[role], np.concatenate(pieces)
