"""Dask collections as one source of batches, whose rows stay where they lie."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from leastwise.data.frames import is_from
from leastwise.data.opening import read
from leastwise.data.partitions import Beside, names_of
from leastwise.measure.sources import Source, from_table


def from_dask(
    given: Mapping[str, Any], missing: str, titles: Mapping[str, str], client: Any
) -> Source:
    """A source from a Dask frame, series or array for each role that is not None."""
    given = {role: data for role, data in given.items() if data is not None}
    frames = {role: x for role, x in given.items() if is_from(x, "dask.dataframe", "DataFrame")}
    order = list(frames["actual"].columns) if "actual" in frames else []
    frames |= {role: x[order] for role, x in frames.items() if set(x.columns) == set(order)}
    given = {**given, **frames}
    names = {role: [f"{role} {name}" for name in names_of(x)] for role, x in given.items()}
    table = read(Beside(list(given.values()), list(names.values())), client=client)
    source = from_table(table, {role: x if x[1:] else x[0] for role, x in names.items()}, missing)
    roles = {
        role: replace(
            found,
            name=titles.get(role, role),
            headings=() if hasattr(given[role], "chunks") else tuple(names_of(given[role])),
        )
        for role, found in source.roles.items()
    }
    arrays = {**given, **{role: frame.to_dask_array() for role, frame in frames.items()}}
    return replace(source, roles=roles, arrays=arrays)
