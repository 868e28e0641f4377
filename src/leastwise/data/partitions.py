"""Dask frames, series and arrays as a table. Each partition is computed once, and kept."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from leastwise.data import arrow
from leastwise.data.amending import amended
from leastwise.data.arrays import default_names
from leastwise.data.arrow import Arrow
from leastwise.data.files.chunks import MEMORY_BUDGET
from leastwise.data.files.columnar import columnar_table, rows_per_run
from leastwise.data.files.shelf import Shelf
from leastwise.data.frames import is_from, is_lazy
from leastwise.data.options import Options
from leastwise.data.table import Array, Table
from leastwise.engine import progress
from leastwise.engine.places import Held, Place
from leastwise.engine.threads import map_in_order
from leastwise.errors import LeastwiseError, counted

if TYPE_CHECKING:
    from leastwise.engine.cluster import Cluster

_TITLE = "the Dask table"


class Beside(NamedTuple):
    """Dask collections with the same rows, side by side, each with the names of its columns."""

    collections: Sequence[Any]
    names: Sequence[Sequence[str]]


def names_of(collection: Any) -> list[str]:
    """What a collection's columns are called when it stands alone."""
    if collection.ndim not in (1, 2):
        raise LeastwiseError(f"A Dask array needs 1 or 2 dimensions, not {collection.ndim}.")
    if hasattr(collection, "chunks"):
        return list(default_names(collection.shape[1] if collection.ndim == 2 else 1))
    own = collection.columns if collection.ndim == 2 else [collection.name or "x0"]
    return list(map(str, own))


def with_roles(data: Any, given: Mapping[str, Any]) -> tuple[Beside, dict[str, Any]]:
    """A collection with the others that play roles, such as its target, and their new names."""
    collections, names, named = [data], [names_of(data)], dict(given)
    for role, column in given.items():
        if not is_lazy(column):
            continue
        own = column.name if is_from(column, "dask.dataframe", "Series") else None
        if _is_frame(data) and own in data.columns and _top(data[own]).equals(_top(column)):
            named[role] = str(own)  # which must then not predict itself
            continue
        wanted = names_of(column)
        if not _is_frame(column):
            wanted = [f"{role}{at}" for at in range(len(wanted))] if wanted[1:] else [own or role]
        while any(str(name) in some for name in wanted for some in names):
            wanted = [f"{name}_" for name in wanted]
        collections.append(column)
        names.append(list(map(str, wanted)))
        named[role] = names[-1] if wanted[1:] else names[-1][0]
    return Beside(collections, names), named


def _is_frame(collection: Any) -> bool:
    return is_from(collection, "dask.dataframe", "DataFrame")


def _top(series: Any) -> Any:
    return series.partitions[0].map_partitions(lambda some: some.iloc[:4096]).compute()


def dask_table(data: Any, options: Options, cluster: "Cluster | None") -> Table:
    """On the cluster if there is one. Otherwise it is kept here, as a text file's columns are."""
    collections, names = data if isinstance(data, Beside) else Beside([data], [names_of(data)])
    flat = [name for some in names for name in some]
    for name in {name for name in flat if flat.count(name) > 1}:
        raise LeastwiseError(f"Two columns of {_TITLE} are called {name!r}. Rename one.")
    rows, options = list(zip(*_aligned(collections), strict=True)), options.among(flat)
    runs: list[list[_Run]] = []
    first = 0
    with progress.task(f"Computing {_TITLE}", len(rows), "partitions") as advance:
        for place, fetches, (types, lengths) in _kept(partial(_encoded, flat), rows, cluster):
            runs.append([])
            for fetch, length in zip(fetches, lengths, strict=True):
                runs[-1].append(_Run(first, length, types, fetch, place))
                first += length
            advance(1)
    found = columnar_table([some for some in runs if some], _TITLE, options)
    if found is None:
        raise LeastwiseError(
            f"A column of {_TITLE} holds numbers in one partition, and text or dates in another. "
            "Give it one type with astype."
        )
    return amended(*found, options)


def _aligned(collections: Sequence[Any]) -> list[Sequence[Any]]:
    """Each collection's partitions, cut alike where their lengths are known."""
    cut: Any = None
    each: list[Sequence[Any]] = []
    for collection in collections:
        if hasattr(collection, "chunks"):
            own = collection.chunks[0]
            cut = cut or own
            collection = collection.rechunk({1: -1}) if collection.ndim == 2 else collection
            if sum(cut) == sum(own):  # which unknown lengths, being NaN, are not
                collection = collection.rechunk({0: cut})
        partitions = collection.to_delayed()
        each.append(partitions if isinstance(partitions, list) else list(partitions.flat))
    if len({len(partitions) for partitions in each}) > 1:
        raise _misaligned()
    return each


def _misaligned() -> LeastwiseError:
    return LeastwiseError(
        "The Dask collections differ in length, or in how their rows are cut into partitions. "
        "Put them in one frame, and name the columns."
    )


def _kept(
    encode: Callable[..., Any], rows: Sequence[Sequence[Any]], cluster: "Cluster | None"
) -> Iterator[tuple[Place | None, Sequence[Callable[[], Sequence[Array]]], Any]]:
    """For each row of partitions: its place, the means to fetch each run, and its report."""
    if cluster:
        futures, width = cluster.client.compute([one for row in rows for one in row]), len(rows[0])
        jobs = ((encode, *futures[at : at + width]) for at in range(0, len(futures), width))
        for place, report in cluster.keep(jobs):
            yield place, [Held(place, at) for at in range(len(report[1]))], report
        return
    from dask import compute

    shelf = Shelf(MEMORY_BUDGET)
    for runs, report in map_in_order(lambda row: encode(*compute(*row, scheduler="sync")), rows):
        yield None, [shelf.put(arrays) for arrays in runs], report


def _encoded(names: Sequence[str], *partitions: Any) -> tuple[list[list[Array]], Any]:
    """Runs of rows in Arrow's own format, and a report of the columns' types and the lengths."""
    if len(set(map(len, partitions))) > 1:
        raise _misaligned()
    columns = [column for partition in partitions for column in _columns(partition)]
    if len(columns) != len(names):
        raise LeastwiseError(
            f"A partition of {_TITLE} has {counted(len(columns), 'column')}, but Dask expected "
            f"{len(names):,}. Correct its `meta`."
        )
    table, runs, lengths = pa.Table.from_arrays(columns, names), [], []
    for start in range(0, len(table), step := rows_per_run(len(names))):
        sink, run = pa.BufferOutputStream(), table.slice(start, step)
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(run)
        runs.append([np.frombuffer(sink.getvalue(), np.uint8)])
        lengths.append(len(run))
    return runs, (dict(zip(names, table.schema.types, strict=True)), lengths)


def _columns(partition: Any) -> Iterator[Arrow]:
    if hasattr(partition, "iloc"):
        columns = [c for _, c in partition.items()] if partition.ndim == 2 else [partition]
    else:
        matrix = partition.toarray() if hasattr(partition, "toarray") else partition
        columns = list(matrix.T) if matrix.ndim == 2 else [matrix]
    return map(arrow.from_any, columns)


@dataclass(frozen=True)
class _Run:
    first: int
    rows: int
    stored: Mapping[str, Arrow]
    fetch: Callable[[], Sequence[Array]]
    place: Place | None
    folders = ()

    def types(self) -> Mapping[str, Arrow]:
        return self.stored

    def columns(self, names: Sequence[str]) -> dict[str, Arrow]:
        table = pa.ipc.open_stream(pa.py_buffer(self.fetch()[0])).read_all()
        return {name: table.column(name) for name in names}

    def locate(self, row: int) -> str:
        return f"row {self.first + row}"
