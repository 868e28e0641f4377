"""Columns in memory, from any library, as a table. Neither pandas nor Polars is imported."""

import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from leastwise.data.amending import amended
from leastwise.data.arrays import columns_table, number_column
from leastwise.data.options import Options
from leastwise.data.table import AS_STORED, Array, Column, Table, spell, spelling_among
from leastwise.errors import LeastwiseError, counted

_TEXT = Column("text")


def is_from(data: Any, module: str, *classes: str) -> bool:
    """Whether data are of a library's classes. They cannot be unless it is loaded already."""
    if loaded := sys.modules.get(module):
        for name in classes:
            if isinstance(data, getattr(loaded, name)):
                return True
    return False


def is_lazy(data: Any) -> bool:
    """Whether data are a Dask frame, series or array."""
    return is_from(data, "dask.array", "Array") or is_from(
        data, "dask.dataframe", "DataFrame", "Series"
    )


def named_columns(data: Any) -> tuple[Sequence[Any], Iterable[Any]] | None:
    """The names and columns of a frame or a dict, or None for anything else."""
    if isinstance(data, Mapping):
        return list(data), data.values()
    if is_from(data, "pandas", "DataFrame"):
        # The public way builds a Series for each column, which takes longer than a small fit.
        arrays = getattr(data, "_iter_column_arrays", lambda: (c for _, c in data.items()))
        return data.columns.tolist(), arrays()
    if is_from(data, "polars", "DataFrame", "LazyFrame"):
        frame = data.collect() if hasattr(data, "collect") else data
        return frame.columns, frame.get_columns()
    if is_from(data, "pandas", "Series") or is_from(data, "polars", "Series"):
        return ["x0" if data.name in (None, "") else data.name], [data]
    if is_from(data, "pyarrow", "Array", "ChunkedArray"):
        return ["x0"], [data]
    if hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dask"):
        import pyarrow as pa

        table = (
            data
            if isinstance(data, pa.Table)
            else pa.RecordBatchReader.from_stream(data).read_all()
        )
        return table.column_names, table.columns
    if isinstance(data, np.ndarray) and data.dtype.names:
        return data.dtype.names, [data[name] for name in data.dtype.names]
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        names = list({name: None for row in data for name in row})
        return names, [[row.get(name) for row in data] for name in names]
    return None


def frame_table(
    names: Sequence[Any], arrays: Iterable[Any], options: Options, title: str = "the table"
) -> Table:
    """Named columns as a table. Numbers stay where they lie, and text is read as a file's is."""
    names = [str(name) for name in names]
    if len(set(names)) < len(names):
        repeated = Counter(names).most_common(1)[0][0]
        raise LeastwiseError(f"Two columns of {title} are called {repeated!r}. Rename one.")
    columns, values, notes, options = {}, {}, [], options.among(names)
    copied, stored = {spelling_among(names, name) for name in options.copied}, {}
    for name, array in zip(names, arrays, strict=True):
        if found := native(array, name):
            columns[name], values[name] = found
            if name in copied:
                from leastwise.data.arrow import from_any

                stored[name] = from_any(array)
        else:
            notes.append(f"{name} is left out: it holds neither numbers, dates nor text")
    if not values:
        raise LeastwiseError(f"There are no columns of numbers, dates or text in {title}.")
    if len(set(map(len, values.values()))) > 1:
        short, *_, long = sorted(values, key=lambda name: len(values[name]))
        raise LeastwiseError(
            f"The columns differ in length: {short!r} has {counted(len(values[short]), 'value')}, "
            f"and {long!r} has {len(values[long]):,}."
        )
    rulings = {}
    if options.text or _TEXT in columns.values():
        from leastwise.data.cells.columns import read_text

        rulings = read_text(columns, values, options)
    values |= {AS_STORED + name: cells for name, cells in stored.items()}
    table = columns_table(values, columns, title)
    if notes or stored:
        types = {name: cells.type for name, cells in stored.items()}
        table = replace(table, notes=tuple(notes), stored=types)
    return amended(table, rulings, options)


def as_array(data: Any, name: str) -> Array:
    """Lists, tensors and arrays of any kind as a NumPy array, which may be masked."""
    if isinstance(data, np.ma.MaskedArray):
        return data
    if is_from(data, "torch", "Tensor"):
        data = data.detach().cpu()
        data = data.float() if str(data.dtype) == "torch.bfloat16" else data
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise LeastwiseError(f"The rows of {name} differ in length.") from error
    if array.dtype.kind == "U" and isinstance(data, list | tuple):
        return np.array(data, object)  # or the numbers among the text would become text too
    return array


def native(array: Any, name: str) -> tuple[Column, Any] | None:
    """A column as NumPy or Arrow numbers, or as Arrow text that is still to be read."""
    if is_from(array, "polars", "Series"):
        array = _from_polars(array)
    if type(array) is not np.ndarray:
        if is_from(array, "pandas", "Series", "Index"):
            array = array.array
        if is_from(array, "pandas.api.extensions", "ExtensionArray"):
            array = _from_pandas(array)
        if is_from(array, "pyarrow", "Array", "ChunkedArray"):
            from leastwise.data.arrow import column_of

            column = column_of(array.type)
            return column and (column, array)
        array = as_array(array, name)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise LeastwiseError(f"{name} must be one column of values, but has shape {array.shape}.")
    if isinstance(array, np.ma.MaskedArray):
        if array.dtype.kind in "fiub":
            return number_column(array.dtype), np.where(array.mask, np.nan, array.data)
        array = np.where(array.mask, np.array(None), array.data.astype(object))
    if array.dtype.kind in "fiub":
        return number_column(array.dtype), array
    if array.dtype.kind == "M":
        return Column("date"), (array - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    if array.dtype.kind == "m":
        return Column("number"), array / np.timedelta64(1, "s")
    if array.dtype.kind == "c":
        raise LeastwiseError(f"{name} holds complex numbers. Give their parts as real columns.")
    return _from_objects(array.tolist())


def _from_objects(cells: list[Any]) -> tuple[Column, Any] | None:
    types = set(map(type, cells)) - {type(None)}
    if all(issubclass(found, Real | np.bool_) for found in types):
        boolean = types and types <= {bool, np.bool_}
        return Column("boolean" if boolean else "number"), np.array(cells, float)
    if any(
        issubclass(found, list | tuple | np.ndarray) or found.__hash__ is None for found in types
    ):
        return None
    from leastwise.data.arrow import from_numpy, from_strings

    distinct = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
    codes = np.fromiter(map(distinct.__getitem__, cells), np.int64, len(cells))
    decoded = (c.decode(errors="replace") if isinstance(c, bytes) else c for c in distinct)
    levels = from_strings(["" if cell is None else str(cell) for cell in decoded])
    return _TEXT, levels.take(from_numpy(codes))


def _from_pandas(array: Any) -> Any:
    if hasattr(array, "categories"):
        import pyarrow as pa

        from leastwise.data.arrow import from_numpy, from_strings

        levels = [spell(x) if isinstance(x, float) else str(x) for x in array.categories.tolist()]
        codes = from_numpy(array.codes, array.codes < 0)
        return pa.DictionaryArray.from_arrays(codes, from_strings(levels))
    nullable = array.dtype.kind in "fiub" and hasattr(array, "__arrow_array__")
    if nullable or getattr(array.dtype, "storage", "") == "pyarrow":
        return array.__arrow_array__()
    return np.asarray(array.tz_convert(None) if getattr(array, "tz", None) else array)


def _from_polars(series: Any) -> Any:
    dtype = type(series.dtype).__name__
    if dtype.endswith("Int128"):  # which neither NumPy nor Arrow has
        return series.cast(float).to_numpy()
    if dtype.startswith(("Float", "Int", "UInt")) and series.n_chunks() == 1:
        return series.to_numpy()
    return series.to_list() if dtype == "Object" else series.to_arrow()
