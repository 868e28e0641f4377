"""Parquet files, whose parts read their own rows of just the columns asked for."""

import threading
from collections import OrderedDict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from leastwise.data import arrow
from leastwise.data.arrow import Arrow
from leastwise.data.files.chunks import Cells, from_arrow
from leastwise.data.files.columnar import rows_per_run
from leastwise.data.files.sources import Source
from leastwise.data.stores import explained, on_worker
from leastwise.data.table import Column
from leastwise.engine.places import Place, parts_per_task
from leastwise.engine.threads import in_pool, thread_count
from leastwise.errors import LeastwiseError, unknown

if TYPE_CHECKING:
    from leastwise.engine.cluster import Cluster

#: A task on a cluster reads about this many runs at most, which takes a second or so.
MOST_RUNS = 64


@lru_cache(maxsize=8)
def _metadata(source: Source) -> Any:
    from pyarrow.parquet import read_metadata

    with source.open() as file:
        return read_metadata(file)


def _reader(source: Source, file: Any) -> Any:
    from pyarrow.parquet import ParquetFile

    # With a buffer, a column is read page by page rather than a row group at once.
    return ParquetFile(
        file,
        metadata=_metadata(source),
        buffer_size=2**18,
        pre_buffer=False,
        page_checksum_verification=True,
    )


def _readers() -> int:
    """How many row groups may be part read. The pool's threads read one or two between them."""
    if not in_pool():
        return 1
    return thread_count() if on_worker() else 2 + thread_count() // 4


class _Cursor:
    """A large row group can only be read from its start, so its parts share one reader."""

    _open: "OrderedDict[object, _Cursor]" = OrderedDict()  # noqa: RUF012
    _guard = threading.Lock()

    def __init__(self) -> None:
        self._lock, self._next = threading.Lock(), 0
        self._batches: Iterator[Arrow] | None = None
        self._early: dict[int, Arrow] = {}

    @classmethod
    def batch(cls, run: "Run", names: Sequence[str]) -> Arrow:
        key = run.source, run.groups, tuple(names)
        with cls._guard:
            cursor = cls._open[key] = cls._open.pop(key) if key in cls._open else cls()
            while len(cls._open) > _readers():
                cls._open.popitem(last=False)
        return cursor._take(run, names)

    def _take(self, run: "Run", names: Sequence[str]) -> Arrow:
        wanted = run.offset // run.step
        with self._lock:
            if wanted not in self._early and (self._batches is None or wanted < self._next):
                reader = _reader(run.source, run.source.handle())
                # Only one of our threads reads at a time, so Arrow's help. A worker has its core.
                self._batches = reader.iter_batches(run.step, run.groups, names, not on_worker())
                self._next = 0
            batches, self._batches = self._batches, None  # a reader that fails is not kept
            # After a short step, another of the pool's threads is about to ask for what is passed.
            racing = in_pool() and wanted - self._next < thread_count()
            while wanted not in self._early:
                assert batches
                self._early[self._next] = next(batches, None)
                self._early.pop(self._next - (thread_count() if racing else 1), None)
                self._next += 1
            if self._next * run.step < _metadata(run.source).row_group(run.groups[0]).num_rows:
                self._batches = batches
            return self._early.pop(wanted)


@dataclass(frozen=True)
class Run:
    """Whole row groups or, where there is a `step`, that many rows of one from `offset` on."""

    source: Source
    groups: tuple[int, ...]
    first: int
    rows: int
    size: int
    folders: Mapping[str, str]
    offset: int = 0
    step: int = 0
    place: Place | None = None

    def columns(self, names: Sequence[str]) -> dict[str, Arrow]:
        stored = [name for name in names if name not in self.folders]
        found = {}
        if stored and self.rows:
            with self.source.open() as file:
                if self.step:
                    table = _Cursor.batch(self, stored)
                else:
                    reader = _reader(self.source, file)
                    table = reader.read_row_groups(self.groups, stored, use_threads=False)
                if table is None or (table.num_columns and len(table) != self.rows):
                    raise OSError("it is damaged, and holds fewer rows than it says")
                for column in table.columns:
                    column.validate(full=arrow.column_of(column.type) == Column("text"))
            for name in {*stored} - {*table.column_names}:
                raise unknown("column", name, self.types(), self.source.name)
            found = {name: table.column(name) for name in stored}
        found |= {n: arrow.repeated(self.folders[n], self.rows) for n in names if n in self.folders}
        return {name: found[name] if name in found else pa.nulls(self.rows) for name in names}

    def cells(self, as_text: Collection[str]) -> Cells:
        columns = self.columns(
            [name for name, kind in self.types().items() if arrow.column_of(kind)]
        )
        cells = {name: from_arrow(column, name in as_text) for name, column in columns.items()}
        return Cells(self.rows, cells, self.locate)

    def types(self) -> dict[str, Arrow]:
        with explained(self.source.name):
            schema = _metadata(self.source).schema.to_arrow_schema()
        types = dict.fromkeys(self.folders, pa.string())
        for name, stored in zip(schema.names, schema.types, strict=True):
            if name in types and name not in self.folders:
                raise LeastwiseError(f"Two columns of {self.source.name} are called {name!r}.")
            if not name.startswith("__index_level_"):  # pandas's row labels
                types[name] = stored
        return types

    def locate(self, row: int) -> str:
        return f"{self.source.name}, row {self.first + row + 1}"


def runs_of(source: Source) -> list[Run]:
    """A file in runs of about the same number of values, however its row groups are cut."""
    metadata = _metadata(source)
    step = rows_per_run(metadata.num_columns)
    stored = set(metadata.schema.names)
    folders = {key: value for key, value in source.folders if key not in stored}
    runs: list[Run] = []
    first = 0
    for group in range(metadata.num_row_groups):
        rows = metadata.row_group(group).num_rows
        if rows > 2 * step:
            runs += [
                Run(source, (group,), first + at, min(step, rows - at), 0, folders, at, step)
                for at in range(0, rows, step)
            ]
        elif runs and not runs[-1].step and runs[-1].rows + rows <= step:
            runs[-1] = replace(
                runs[-1], groups=(*runs[-1].groups, group), rows=runs[-1].rows + rows
            )
        elif rows:
            runs.append(Run(source, (group,), first, rows, 0, folders))
        first += rows
    return runs or [Run(source, (), 0, 0, 0, folders)]


def placed(files: Sequence[Sequence[Run]], cluster: "Cluster") -> list[list[Run]]:
    """Runs with their places. Those of one row group share a reader, and so a place."""
    step = parts_per_task(sum(map(len, files)), MOST_RUNS)
    count, place, found = 0, Place(cluster), list[list[Run]]()
    for runs in files:
        found.append([])
        for run in runs:
            if count >= step and not run.offset:
                count, place = 0, Place(cluster)
            found[-1].append(replace(run, place=place))
            count += 1
    return found
