"""Between Arrow and NumPy, through buffers: PyArrow's own conversions import pandas."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from leastwise.data.table import Array, Column

Arrow: TypeAlias = Any  # PyArrow has no type annotations

_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def compute() -> Any:
    """Arrow's functions. They take as long to load as the rest of it, and numbers need none."""
    import pyarrow.compute

    return pyarrow.compute


def whole(array: Arrow) -> Arrow:
    """An array in one piece."""
    if not isinstance(array, pa.ChunkedArray):
        return array
    if array.num_chunks == 0:
        return pa.nulls(0, array.type)
    return array.chunk(0) if array.num_chunks == 1 else pa.concat_arrays(array.chunks)


def _bits(buffer: Arrow, array: Arrow) -> Array:
    bits = np.unpackbits(np.frombuffer(buffer or b"", np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)].view(bool)


def to_numpy(array: Arrow, missing: Any = np.nan) -> Array:
    """Booleans, integers or floats, without a copy where none is null."""
    array = whole(array)
    valid, data = array.buffers()
    if pa.types.is_boolean(array.type):
        values = _bits(data, array)
    else:
        letter = "f" if pa.types.is_floating(array.type) else str(array.type)[0]
        dtype = np.dtype(f"{letter}{array.type.byte_width}")
        values = np.frombuffer(data or b"", dtype, len(array), array.offset * dtype.itemsize)
    return np.where(_bits(valid, array), values, missing) if array.null_count else values


def from_numpy(values: Array, missing: Array | None = None) -> Arrow:
    """A 1-D array of a real dtype, with nulls where `missing` is true."""
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    valid = None if missing is None else pa.py_buffer(np.packbits(~missing, bitorder="little"))
    buffers = [valid, pa.py_buffer(np.ascontiguousarray(data))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def from_bytes(offsets: Array, data: Array | bytes) -> Arrow:
    """Text from UTF-8 bytes and the int64 offsets at which they are cut."""
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)


def to_bytes(text: Arrow) -> tuple[Array, Array]:
    """The inverse of `from_bytes`."""
    _, offsets, data = text.buffers()
    cuts = np.frombuffer(offsets, np.int64, len(text) + 1, text.offset * 8)
    return cuts - cuts[0], np.frombuffer(data or b"", np.uint8)[cuts[0] : cuts[-1]]


def from_strings(strings: Sequence[str]) -> Arrow:
    encoded = [string.encode(errors="replace") for string in strings]
    return from_bytes(np.cumsum([0, *map(len, encoded)], dtype=np.int64), b"".join(encoded))


def from_any(column: Any) -> Arrow:
    """A column of any library, in its own type. Cells of mixed types become text."""
    if isinstance(column, pa.Array | pa.ChunkedArray) or hasattr(column, "to_arrow"):
        return whole(column.to_arrow() if hasattr(column, "to_arrow") else column)
    try:
        return whole(pa.array(column, from_pandas=True))
    except (pa.ArrowException, OverflowError):
        return from_strings(["" if cell is None else str(cell) for cell in column])


def repeated(text: str, rows: int) -> Arrow:
    return from_strings([text]).take(from_numpy(np.zeros(rows, np.int8)))


def column_of(stored: Arrow) -> Column | None:
    """How a column of an Arrow type reads, or None for lists and the like."""
    types = pa.types
    if types.is_floating(stored):
        return Column("number", float(np.finfo(f"f{stored.byte_width}").eps) / 2)
    if types.is_boolean(stored):
        return Column("boolean")
    if types.is_timestamp(stored) or types.is_date(stored):
        return Column("date")
    if types.is_nested(stored) or isinstance(stored, pa.BaseExtensionType):
        return None
    if types.is_dictionary(stored):
        return column_of(stored.value_type) and Column("text")
    if "string" in str(stored):
        return Column("text")
    return None if "binary" in str(stored) or types.is_interval(stored) else Column("number")


def numbers_of(array: Arrow) -> Array:
    """A column that is not text, as a `Block` holds it. Times and durations become seconds."""
    array = whole(array)
    stored = array.type
    if pa.types.is_null(stored):
        return np.full(len(array), np.nan)
    if pa.types.is_decimal(stored):
        # The direct cast is not correctly rounded.
        return to_numpy(array.cast(pa.large_string()).cast(pa.float64()))
    if pa.types.is_temporal(stored):
        ticks = to_numpy(array.view(pa.int32() if stored.byte_width == 4 else pa.int64()))
        if pa.types.is_date32(stored):
            return ticks * 86400.0
        return ticks / _PER_SECOND[getattr(stored, "unit", "ms")]
    return to_numpy(array)
