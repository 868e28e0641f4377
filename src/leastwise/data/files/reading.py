"""Files of any format, one or many, as one table."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from leastwise.data import arrow
from leastwise.data.amending import amended
from leastwise.data.files.chunks import Cells, Chunk, Findings, parser_here, tabulate
from leastwise.data.files.delimited import open_delimited
from leastwise.data.files.sharing import parse_on
from leastwise.data.files.shelf import Shelf
from leastwise.data.files.sources import Source, Stream, find, unpacked
from leastwise.data.files.text import Text
from leastwise.data.options import Options
from leastwise.data.table import Table
from leastwise.errors import LeastwiseError, counted, listing

if TYPE_CHECKING:
    from leastwise.engine.cluster import Cluster

_PARQUET = re.compile(rb"PAR1[^ -~\t\r\n]")
_WORKBOOKS = (b"PK\3\4", b"\xd0\xcf\x11\xe0")
#: How a file of JSON records starts, after any comment or code fence.
_JSON = re.compile(rb'(\s*+(//|```)[^\r\n]*+)*+\s*+(\[\s*+)?\{\s*+["}]')
_TEXT_BUDGET = 2**24


def read_files(paths: Sequence[str], options: Options, cluster: "Cluster | None" = None) -> Table:
    """Open files, whose formats are told by their content. Their columns are matched by name."""
    sources = find(paths)
    name = sources[0].name
    if len(sources) > 1:
        name = f"{name} and {counted(len(sources) - 1, 'more file')}"
    found = None
    if all(map(_is_parquet, sources)):
        from leastwise.data.files.columnar import columnar_table
        from leastwise.data.files.parquet import placed, runs_of

        files = [runs_of(source) for source in sources]
        wanted = list(files[0][0].types())
        for source, runs in zip(sources, files, strict=True):
            _match(sources[0], wanted, source, list(runs[0].types()))
        options = options.among(wanted)
        found = columnar_table(placed(files, cluster) if cluster else files, name, options)
    if found is None:
        findings = Findings()
        if cluster and (own := [source.name for source in sources if not _is_shared(source)]):
            findings.notes.append(f"the cluster is not used, as its workers cannot read {own[0]}")
            cluster = None
        chunks = chunks_of(sources, options, findings, cluster)
        if (options.text or options.copied) and (first := next(chunks, None)):
            options, chunks = options.copying(first.cells(()).columns), chain([first], chunks)
        parser = partial(parse_on, cluster, options) if cluster else parser_here(options)
        sizes = [source.stamp[0] for source in sources if source.stamp and not source.packed]
        size = sum(sizes) if len(sizes) == len(sources) else None
        found = tabulate(chunks, parser, name, size, options, findings)
    table, rulings = found
    local = tuple("/dev/stdin" if source.path == "-" else source.path for source in sources)
    return amended(replace(table, sources=local), rulings, options)


def _is_parquet(source: Source) -> bool:
    return bool(source.stamp and _PARQUET.match(source.read(0, 5)))


def _is_shared(source: Source) -> bool:
    """Whether a worker can read a file piece by piece. Workbooks and zip files are read whole."""
    return bool(source.stamp) and not source.read(0, 4).startswith(_WORKBOOKS)


class _Opened(NamedTuple):
    """The names that a file declares, its chunks, and the notes made by the time those are cut."""

    names: Sequence[str]
    chunks: Iterable[Chunk]
    notes: list[str]


@contextmanager
def _opened(
    source: Source, options: Options, findings: Findings, shelf: Shelf | None
) -> Iterator[_Opened]:
    notes: list[str] = []
    with unpacked(source) as stream:
        names, chunks = _open(source, stream, options, findings, notes, shelf)
        yield _Opened(
            names, (_Foldered(c, source) for c in chunks) if source.folders else chunks, notes
        )


def _opened_on(
    cluster: "Cluster", sources: Sequence[Source], options: Options, findings: Findings
) -> Iterator[AbstractContextManager[_Opened]]:
    """One worker cuts each file, since a quoted line break shows only from the file's start."""

    def cut(source: Source) -> tuple[_Opened, Findings]:
        with _opened(source, options, own := Findings(), None) as file:
            return file._replace(chunks=list(file.chunks)), own

    for file, own in cluster.map(cut, sources):
        findings.notes += own.notes
        findings.nameless |= own.nameless
        findings.semicolons |= own.semicolons
        yield nullcontext(file)


def chunks_of(
    sources: Sequence[Source],
    options: Options,
    findings: Findings,
    cluster: "Cluster | None" = None,
) -> Iterator[Chunk]:
    shelf = Shelf(_TEXT_BUDGET)
    files = (
        _opened_on(cluster, sources, options, findings)
        if cluster
        else (_opened(source, options, findings, shelf) for source in sources)
    )
    model: tuple[Source, Sequence[str]] | None = None
    said: dict[str, list[str]] = {}
    for file, source in zip(files, sources, strict=True):
        with file as (names, chunks, notes):
            if names:
                model = model or (source, names)
                _match(*model, source, names)
            yield from chunks
        for note in notes:
            said.setdefault(note, []).append(source.name)
    for note, named in said.items():
        findings.notes.append(f"in {listing(named, most=2)}, {note}" if sources[1:] else note)


@dataclass(frozen=True)
class _Foldered:
    """A chunk with the columns that its folders' names hold."""

    chunk: Chunk
    source: Source

    @property
    def size(self) -> int:
        return self.chunk.size

    def cells(self, as_text: Collection[str]) -> Cells:
        cells = self.chunk.cells(as_text)
        held = {name: arrow.repeated(text, cells.rows) for name, text in self.source.folders}
        return cells._replace(columns=held | dict(cells.columns))


def _open(
    source: Source,
    stream: Stream,
    options: Options,
    findings: Findings,
    notes: list[str],
    shelf: Shelf | None,
) -> tuple[Sequence[str], Iterable[Chunk]]:
    """The names that a file declares, and its chunks."""
    start = stream.peek(8)
    if start.startswith(_WORKBOOKS):
        from leastwise.data.files.workbook import open_workbook

        return open_workbook(stream.read(), source.name, options, findings, notes)
    if _PARQUET.match(start):
        from leastwise.data.files.parquet import runs_of

        runs = runs_of(source if stream.exact else replace(source, content=stream.read()))
        return list(runs[0].types()), runs
    text = Text(source, stream, options.encoding, shelf, notes)
    if _JSON.match(text.stream.peek(4096)):
        from leastwise.data.files.jsonlines import open_json

        return (), open_json(text)
    if re.match(rb"\s*<(\?xml|!doctype|html|table)", text.stream.ahead, re.IGNORECASE):
        raise LeastwiseError(f"{source.name} is HTML or XML. Save its table as CSV or xlsx.")
    return open_delimited(text, options, findings)


def _match(model: Source, wanted: Sequence[str], source: Source, names: Sequence[str]) -> None:
    lacking, extra = sorted({*wanted} - {*names}), sorted({*names} - {*wanted})
    if lacking or extra:
        ways = [
            f"{verb} {listing(map(repr, some), most=5)}"
            for verb, some in (("lacks", lacking), ("adds", extra))
            if some
        ]
        raise LeastwiseError(
            f"{source.name} does not have the columns of {model.name}: it {' and '.join(ways)}. "
            "Files read as one table need the same columns, in any order."
        )
