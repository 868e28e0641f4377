"""Files of any format, one or many, as one table."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from leastwise.data import arrow
from leastwise.data.amending import amended
from leastwise.data.files.chunks import Cells, Chunk, Findings, tabulate
from leastwise.data.files.delimited import open_delimited
from leastwise.data.files.shelf import Shelf
from leastwise.data.files.sources import Source, Stream, find, unpacked
from leastwise.data.files.text import Text
from leastwise.data.options import Options
from leastwise.data.table import Table
from leastwise.errors import LeastwiseError, counted, listing

_PARQUET = b"PAR1\x15"
_WORKBOOKS = (b"PK\3\4", b"\xd0\xcf\x11\xe0")
#: How a file of JSON records starts, after any comment or code fence.
_JSON = re.compile(rb'(\s*+(//|```)[^\r\n]*+)*+\s*+(\[\s*+)?\{\s*+["}]')
_TEXT_BUDGET = 2**24


def read_files(paths: Sequence[str], options: Options) -> Table:
    """Open files, whose formats are told by their content. Their columns are matched by name."""
    sources = find(paths)
    name = sources[0].name
    if len(sources) > 1:
        name = f"{name} and {counted(len(sources) - 1, 'more file')}"
    found = None
    if all(map(_is_parquet, sources)):
        from leastwise.data.files.parquet import parquet_table, runs_of

        files = [runs_of(source) for source in sources]
        for source, runs in zip(sources, files, strict=True):
            _match(sources[0], list(files[0][0].types()), source, list(runs[0].types()))
        found = parquet_table(files, name, options)
    if found is None:
        findings = Findings()
        sizes = [source.stamp[0] for source in sources if source.stamp and not source.packed]
        size = sum(sizes) if len(sizes) == len(sources) else None
        found = tabulate(chunks_of(sources, options, findings), name, size, options, findings)
    table, rulings = found
    local = tuple("/dev/stdin" if source.path == "-" else source.path for source in sources)
    return amended(replace(table, sources=local), rulings, options)


def _is_parquet(source: Source) -> bool:
    return bool(source.stamp) and source.read(0, 5) == _PARQUET


def chunks_of(sources: Sequence[Source], options: Options, findings: Findings) -> Iterator[Chunk]:
    shelf = Shelf(_TEXT_BUDGET)
    model: tuple[Source, Sequence[str]] | None = None
    said: dict[str, list[str]] = {}
    for source in sources:
        notes: list[str] = []
        with unpacked(source) as stream:
            names, chunks = _open(source, stream, options, findings, notes, shelf)
            if names:
                model = model or (source, names)
                _match(*model, source, names)
            yield from (_Foldered(c, source) for c in chunks) if source.folders else chunks
        for note in notes:
            said.setdefault(note, []).append(source.name)
    for note, files in said.items():
        findings.notes.append(f"in {listing(files, most=2)}, {note}" if sources[1:] else note)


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
    shelf: Shelf,
) -> tuple[Sequence[str], Iterable[Chunk]]:
    """The names that a file declares, and its chunks."""
    start = stream.peek(8)
    if start.startswith(_WORKBOOKS):
        from leastwise.data.files.workbook import open_workbook

        return open_workbook(stream.read(), source.name, options, findings, notes)
    if start.startswith(_PARQUET):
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
