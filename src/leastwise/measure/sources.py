"""Arrays, or the columns of a table, as one source of batches."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

from leastwise.data.frames import as_array, is_from, is_lazy, named_columns
from leastwise.data.opening import read_column
from leastwise.data.table import Kind, Labels, Part, Table, Values
from leastwise.engine.loop import summarise
from leastwise.errors import LeastwiseError, counted, unknown
from leastwise.measure.batches import TAGS, Batch, Fault, cleaned
from leastwise.summaries.picks import Keyed

Summary = TypeVar("Summary")

#: How many values NumPy takes at a time: its temporary arrays then stay in the processor's cache.
CHUNK = 2**15


@dataclass(frozen=True)
class Role:
    """What fills a role: its name in messages, the kind and shape of a row, any column names."""

    name: str
    kind: Kind
    shape: tuple[int, ...] = ()
    headings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Source:
    roles: Mapping[str, Role]
    parts: Sequence[Any]
    read: Callable[[Any], Batch]
    drop_missing: bool
    locate: Callable[[int], str] = lambda row: f"row {row}"
    notes: tuple[str, ...] = ()
    #: The whole columns, where they are in memory.
    arrays: Mapping[str, Any] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        return int(self.parts[-1].start + self.parts[-1].rows)

    @property
    def models(self) -> list[str]:
        return [role for role in self.roles if role.startswith("predicted")]

    @property
    def width(self) -> int:
        """How many values a row holds, in the widest role."""
        return max(math.prod(role.shape) for role in self.roles.values())

    def head(self) -> Batch:
        """The first rows, as they are."""
        return next(self.read(next(part for part in self.parts if part.rows)).cut(1024))

    def summarise(
        self,
        summary_of: Callable[[Batch], Summary],
        *,
        chunk: int = CHUNK,
        infinite: bool = False,
        quick: Callable[[Batch], Summary | None] | None = None,
    ) -> Summary:
        """The merged summaries of clean chunks of about `chunk` values.

        `quick` is first tried on each part as it is. It returns None on meeting anything odd.
        """
        clean = partial(cleaned, drop_missing=self.drop_missing, infinite=infinite)
        size = max(chunk // self.width, 1)
        job = partial(_part_summary, self.read, quick, clean, size, summary_of)
        try:
            whole: Summary | None = summarise(self.parts, job, "Scoring").get("whole")
        except Fault as fault:
            raise self.worded(*fault.args) from None
        if whole is None:
            raise LeastwiseError(
                f"Of {counted(self.rows, 'row')}, none is left to score: each has a missing value "
                "or a weight of 0."
            )
        return whole

    def spell_level(self, level: str) -> str:
        """A value of the `by` column as people write it: dates and booleans are held as numbers."""
        if self.roles["by"].kind == "date":
            return str(
                np.datetime_as_string(np.datetime64(round(float(level) * 1e6), "us"), "auto")
            )
        return str(level == "1").lower() if self.roles["by"].kind == "boolean" else level

    def worded(self, role: str, row: int, at: int | None, what: str, advice: str) -> LeastwiseError:
        """The error for a `Fault`."""
        found, place = self.roles[role], self.locate(row)
        if at is not None and len(found.shape) > 1:
            place = f"position {(row, *map(int, np.unravel_index(at, found.shape)))}"
        elif at is not None:
            place += f", column {repr(found.headings[at]) if found.headings else at}"
        return LeastwiseError(f"{found.name} is {what} at {place}. {advice}")

    def require_numbers(self) -> None:
        """Refuse anything but actual and predicted numbers of one shape."""
        actual = self.roles["actual"]
        for found in (self.roles[role] for role in ("actual", *self.models)):
            if found.kind == "text":
                raise LeastwiseError(f"{found.name} holds text, but this needs numbers.")
            if found.shape != actual.shape:
                raise LeastwiseError(
                    f"{actual.name} has shape {(self.rows, *actual.shape)}, but {found.name} has "
                    f"shape {(self.rows, *found.shape)}. They must match: nothing is broadcast."
                )

    def flattened(self) -> "Source":
        """Several outputs as one long column, where that needs no copy and changes no mean."""
        shape = (self.rows, *self.roles["actual"].shape)
        if (
            len(shape) == 1
            or self.drop_missing
            or len(self.arrays) != 2
            or is_lazy(self.arrays["actual"])
        ):
            return self
        for order in ("C", "F"):
            if all(array.flags[f"{order}_CONTIGUOUS"] for array in self.arrays.values()):
                flat = {role: array.ravel(order) for role, array in self.arrays.items()}
                return replace(from_arrays(flat), locate=partial(_position, shape, order))
        return self


@np.errstate(all="ignore")
def _part_summary(
    read: Callable[[Any], Batch],
    quick: Callable[[Batch], Any] | None,
    clean: Callable[[Batch], Batch],
    size: int,
    summary_of: Callable[[Batch], Any],
    part: Any,
) -> Keyed:
    """The summary under the name "whole", which is absent if no row of the part counts."""
    batch = read(part)
    if quick and batch.rows and (found := quick(batch)) is not None:
        return Keyed(whole=found)
    chunks = (Keyed(whole=summary_of(chunk)) for chunk in map(clean, batch.cut(size)) if chunk.rows)
    return reduce(Keyed.merge, chunks, Keyed())


def _position(shape: tuple[int, ...], order: Any, row: int) -> str:
    at = tuple(map(int, np.unravel_index(row, shape, order)))
    return f"row {at[0]}, column {at[1]}" if len(at) == 2 else f"position {at}"


def from_arrays(
    given: Mapping[str, Any],
    missing: str = "refuse",
    names: Mapping[str, str] | None = None,
    client: Any = None,
) -> Source:
    """A source from whatever users hold, by role. An optional role may be None."""
    roles, columns = {}, {}
    if is_lazy(given["actual"]) and all(x is None or is_lazy(x) for x in given.values()):
        from leastwise.measure.lazy import from_dask

        return from_dask(given, missing, names or {}, client)
    for role, data in given.items():
        if data is not None or role not in (*TAGS, "weights"):
            roles[role], columns[role] = _values_of(data, (names or {}).get(role, role))
    rows, headings = _length(columns["actual"]), roles["actual"].headings
    for role, found in roles.items():
        if _length(columns[role]) != rows:
            raise LeastwiseError(
                f"actual has {counted(rows, 'row')}, but {found.name} has "
                f"{_length(columns[role]):,}. Give one for each row, in the same order."
            )
        if (
            found.shape
            and found.headings != headings
            and sorted(found.headings) == sorted(headings)
        ):
            order = [found.headings.index(heading) for heading in headings]
            roles[role] = replace(found, headings=headings)
            columns[role] = np.asarray(columns[role])[:, order]
    source = Source(roles, [Batch(0, rows, columns)], _same, _drops(missing), arrays=columns)
    _check(source)
    # A kernel gets through a part so fast that small ones would be mostly overhead.
    values = rows * source.width
    if values < 2**18:
        return source
    count = 2 * -(-values // 2**22)
    return replace(source, parts=list(source.parts[0].cut(-(-rows // count))))


def from_table(table: Table, given: Mapping[str, Any], missing: str = "refuse") -> Source:
    """A source from the name of a column, or a list of names, for each role."""
    roles: dict[str, Role] = {}
    names: dict[str, Any] = {
        role: table.find(name) if isinstance(name, str) else [*map(table.find, name)]
        for role, name in given.items()
        if name is not None
    }
    for role, name in names.items():
        if isinstance(name, str):
            roles[role] = Role(name, table.column(name).kind, (), (name,))
            continue
        for heading in name:
            if table.column(heading).kind == "text":
                raise LeastwiseError(f"{heading} holds text, but this needs numbers.")
        roles[role] = Role(",".join(name), "number", (len(name),), tuple(name))
    read = partial(_read_part, names)
    source = Source(roles, table.parts, read, _drops(missing), table.locate, table.notes)
    _check(source)
    return source


def _same(batch: Batch) -> Batch:
    return batch


def _read_part(names: Mapping[str, Any], part: Part) -> Batch:
    wanted = [[name] if isinstance(name, str) else name for name in names.values()]
    block = part.read(list(dict.fromkeys(name for several in wanted for name in several)))
    columns = {
        role: block.values[name]
        if isinstance(name, str)
        else np.column_stack([block.numbers(heading) for heading in name])
        for role, name in names.items()
    }
    return Batch(block.start, block.rows, columns)


def _drops(missing: str) -> bool:
    if missing not in ("refuse", "drop"):
        raise unknown("rule for missing values", missing, ["refuse", "drop"])
    return missing == "drop"


def _check(source: Source) -> None:
    if not source.rows or any(0 in role.shape for role in source.roles.values()):
        raise LeastwiseError("There are no values to score.")
    for role, found in source.roles.items():
        if found.shape and role in (*TAGS, "weights"):
            shape = (source.rows, *found.shape)
            raise LeastwiseError(f"{found.name} needs one value a row, but has shape {shape}.")
        if found.kind == "text" and role in ("weights", "time"):
            needs = "numbers or dates" if role == "time" else "numbers"
            raise LeastwiseError(f"{found.name} holds text, but must hold {needs}.")


def _length(values: Values) -> int:
    return len(values.codes if isinstance(values, Labels) else values)


def _values_of(data: Any, name: str) -> tuple[Role, Values]:
    headings: tuple[str, ...] = ()
    if type(data) is not np.ndarray and (frame := named_columns(data)):
        headings = tuple(map(str, frame[0]))
        if len(headings) == 1:
            column, values = read_column(data, name)
            return Role(name, column.kind, (), headings), values
        if not is_from(data, "pandas", "DataFrame"):
            pieces = [read_column(piece, name)[1] for piece in frame[1]]
            if any(isinstance(piece, Labels) for piece in pieces):
                raise LeastwiseError(f"{name} has several columns, so they must hold numbers.")
            data = np.array(pieces).T
    array = data if type(data) is np.ndarray else as_array(data, name)
    if array.ndim == 0:
        raise LeastwiseError(f"{name} must have a value for each row, but is {data!r:.40}.")
    if array.ndim > 1 and array.size == len(array):
        array, headings = array.reshape(-1), ()
    if array.dtype.kind in "fiub" and type(array) is np.ndarray:
        kind: Kind = "boolean" if array.dtype.kind == "b" else "number"
        return Role(name, kind, array.shape[1:], headings), array
    column, values = read_column(array.ravel(), name)
    if array.ndim == 1:
        return Role(name, column.kind), values
    if isinstance(values, Labels):
        raise LeastwiseError(f"{name} has several columns, so they must hold numbers.")
    return Role(name, column.kind, array.shape[1:], headings), values.reshape(array.shape)


def column_of(source: Source, output: int) -> Source:
    """One of several outputs in memory, counted along the last axis."""
    columns = {
        role: values if role == "weights" else values[..., output]
        for role, values in source.arrays.items()
    }
    names = {role: f"output {output} of {role}" for role in ("actual", "predicted")}
    return from_arrays(columns, "drop" if source.drop_missing else "refuse", names)
