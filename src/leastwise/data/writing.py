"""Write outputs whole or not at all, and never over an input."""

import os
import re
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from leastwise.data.stores import explained, is_address, on_worker, remote, without_keys
from leastwise.data.table import Column, Labels, Values
from leastwise.engine.threads import map_in_order
from leastwise.errors import LeastwiseError

Pathlike = str | os.PathLike[str]

_FORMULA = re.compile(r"\s*[-+=@](?![0-9.,]*\Z|[0-9.,]+[eE][-+]?[0-9]+\Z)")
_SPELT_ROWS = 2**14
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
_UNWRITTEN = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".ndjson", ".zip", ".xz", ".feather")


def check_output(path: Pathlike, inputs: Iterable[Pathlike] = ()) -> None:
    """Refuse an output that cannot be written or is an input. Call it before a long job."""
    path = os.path.expanduser(path)
    if is_address(path):
        if without_keys(path) in (without_keys(os.fspath(source)) for source in inputs):
            raise _lost(without_keys(path))
        return
    for source in inputs:
        with suppress(OSError):
            if os.path.isfile(path) and os.path.samefile(path, source):
                raise _lost(path)
    if os.path.isdir(path):
        raise LeastwiseError(f"{path} is a folder. Name a file to write.")
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise LeastwiseError(f"Cannot write {path}: its folder does not exist.{on_worker()}")
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise LeastwiseError(f"Cannot write {path}: it is read-only.")


def _lost(name: str) -> LeastwiseError:
    return LeastwiseError(f"{name} is an input, and would be lost. Choose another name.")


@contextmanager
def _uploaded(address: str) -> Iterator[BinaryIO]:
    """A stream to a store is published when it closes, however that is, so it has a draft name."""
    import shutil
    import tempfile

    with explained(without_keys(address), "write"), tempfile.TemporaryFile() as file:
        yield file
        system, path = remote(address)
        draft = f"{path.rpartition('/')[0]}/.{os.urandom(4).hex()}.tmp"
        file.seek(0)
        try:
            with system.open_output_stream(draft) as stream:
                shutil.copyfileobj(file, stream)
            system.move(draft, path)
        finally:
            with suppress(OSError):
                system.delete_file(draft)


@contextmanager
def atomic(path: Pathlike, inputs: Iterable[Pathlike] = ()) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only if the block ends without an error.

    `inputs` are the paths that must not be overwritten, such as a table's `sources`.
    """
    check_output(path, inputs)
    path = os.path.expanduser(path)
    if is_address(path):
        with _uploaded(path) as upload:
            yield upload
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name[:50]}.{os.urandom(4).hex()}.tmp")
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device
            with open(path, "wb") as file:
                yield file
            return
        with open(draft, "xb") as file:
            if target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise LeastwiseError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def is_parquet(path: Pathlike) -> bool:
    suffixes = [suffix.lower() for suffix in Path(without_keys(os.fspath(path))).suffixes]
    return [x for x in suffixes if x not in _CODECS][-1:] in ([".parquet"], [".pq"])


@contextmanager
def table_writer(
    path: Pathlike | None, inputs: Iterable[Pathlike] = ()
) -> Iterator[Callable[[Mapping[str, Values]], None]]:
    """A function that appends a block of named columns to CSV, TSV or Parquet, by the suffix.

    With no path, or "-", CSV goes to standard output. A column is `Labels`, Arrow's or an array:
    NaN is written as an empty cell, and `datetime64` as a date. Every block has the same columns.
    """
    import pyarrow as pa

    name = without_keys(os.fspath(path or "-"))
    suffixes = [suffix.lower() for suffix in Path(name).suffixes]
    codec = _CODECS[suffixes.pop()] if suffixes and suffixes[-1] in _CODECS else None
    suffix = suffixes[-1] if suffixes else ""
    if suffix in _UNWRITTEN:
        raise LeastwiseError(f"Cannot write {name}: tables are written as .csv, .tsv or .parquet.")
    parquet = is_parquet(name)
    with ExitStack() as stack:
        if path is None or path == "-":
            sys.stdout.flush()
            sink: Any = sys.stdout.buffer
            stack.callback(sink.flush)
        else:
            sink = stack.enter_context(atomic(path, inputs))
        if codec:
            # Closing the compressor closes its file, which `atomic` still needs.
            twin = stack.enter_context(open(os.dup(sink.fileno()), "wb"))
            sink = stack.enter_context(pa.CompressedOutputStream(twin, codec))
        writer: Any = None
        schema: Any = None

        def write(block: Mapping[str, Values]) -> None:
            nonlocal writer, schema
            names = list(block) if parquet else [inert(name) for name in block]
            table = pa.Table.from_arrays([_to_arrow(v, parquet) for v in block.values()], names)
            first, schema = schema is None, table.schema if schema is None else schema
            table = table if table.schema == schema else table.cast(schema)
            if parquet:
                writer = writer or stack.enter_context(_parquet_writer(sink, schema))
                writer.write_table(table)
            else:
                for text in _delimited(table, "\t" if suffix == ".tsv" else ",", first):
                    sink.write(text)

        yield write


def _parquet_writer(sink: Any, schema: Any) -> Any:
    from pyarrow.parquet import ParquetWriter
    from pyarrow.types import is_floating

    # Seeking repeats among floats takes five times as long as writing them.
    repeating = [field.name for field in schema if not is_floating(field.type)]
    return ParquetWriter(sink, schema, use_dictionary=repeating)


def _delimited(table: Any, separator: str, header: bool) -> Iterator[Any]:
    """A table's text, in pieces that are spelt on all cores."""
    from pyarrow import BufferOutputStream
    from pyarrow.csv import WriteOptions, write_csv

    def spelt(start: int) -> Any:
        options = WriteOptions(include_header=header and not start, delimiter=separator)
        write_csv(table.slice(start, _SPELT_ROWS), text := BufferOutputStream(), options)
        return text.getvalue()

    return map_in_order(spelt, range(0, max(len(table), 1), _SPELT_ROWS))


def _to_arrow(values: Any, parquet: bool) -> Any:
    import pyarrow as pa

    from leastwise.data.arrow import column_of, from_numpy, from_strings, to_numpy

    if isinstance(values, pa.Array):
        if parquet or column_of(values.type) != Column("text"):
            return values
        text = values.cast(pa.large_string()).dictionary_encode()
        values = Labels(to_numpy(text.indices, -1), text.dictionary.to_pylist())
    if isinstance(values, Labels):
        if parquet and values.codes.max(initial=-1) < 0:
            return pa.nulls(len(values.codes), pa.large_string())
        codes = from_numpy(values.codes.astype(np.int32), values.codes < 0)
        if parquet:
            return from_strings(values.levels).take(codes)
        # The CSV writer looks the levels up itself, which spares loading Arrow's functions.
        return pa.DictionaryArray.from_arrays(codes, from_strings([*map(inert, values.levels)]))
    if values.dtype.kind == "M":
        unit = np.datetime_data(values.dtype)[0]
        if unit == "D":
            return from_numpy(values.astype(np.int32), np.isnat(values)).view(pa.date32())
        return from_numpy(values.view(np.int64), np.isnat(values)).view(pa.timestamp(unit))
    return from_numpy(values, values != values)


def inert(text: str) -> str:
    """Text that a spreadsheet would run as a formula, behind the apostrophe that stops it.

    >>> inert("=1+1"), inert("-"), inert("-2.5")
    ("'=1+1", '-', '-2.5')
    """
    return "'" + text if _FORMULA.match(text) else text
