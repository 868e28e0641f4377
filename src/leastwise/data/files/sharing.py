"""Text files on a cluster: workers cut them into chunks, parse those, and keep the columns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from leastwise.data.cells.survey import Evidence
from leastwise.data.files.chunks import Chunk, Parsed, parse
from leastwise.data.options import Options
from leastwise.data.table import Array
from leastwise.engine.places import Held, parts_per_task

if TYPE_CHECKING:
    from leastwise.engine.cluster import Cluster

#: At most this many chunks, of 8 MB each, are parsed by one task.
_MOST_CHUNKS = 16


def parse_on(
    cluster: "Cluster", options: Options, chunks: Iterable[Chunk], styles: Mapping[str, str] | None
) -> Iterator[tuple[Parsed, dict[str, Evidence]]]:
    """What `parse` gives for each chunk. Its arrays stay on the worker that made them."""
    listed = list(chunks)
    step = parts_per_task(len(listed), _MOST_CHUNKS)
    runs = (listed[at : at + step] for at in range(0, len(listed), step))
    for place, found in cluster.keep((partial(_parse_all, run, options, styles),) for run in runs):
        for one, evidence in found:
            fetch = replace(one.stored.fetch, place=place)
            yield one._replace(stored=replace(one.stored, fetch=fetch, place=place)), evidence


def _parse_all(
    chunks: Sequence[Chunk], options: Options, styles: Mapping[str, str] | None
) -> tuple[list[Sequence[Array]], list[Any]]:
    kept: list[Sequence[Array]] = []

    def put(arrays: Sequence[Array]) -> Held:
        kept.append(arrays)
        return Held(None, len(kept) - 1)

    return kept, [parse(chunk, options, put, styles) for chunk in chunks]
