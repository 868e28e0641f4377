"""Where a table's bytes come from: files, folders, addresses and standard input."""

import glob
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, unquote

import pyarrow as pa

from leastwise.data.stores import explained, is_address, on_worker, remote, without_keys
from leastwise.errors import LeastwiseError

TABLE_FILE = re.compile(
    r"\.(csv|tsv|tab|parquet|pq|jsonl|ndjson|xls[xmb]?|ods)(\.(gz|bz2|xz|zst|lz4|zip))?$", re.I
)
_CODECS = {
    rb"\x1f\x8b": "gzip",
    rb"BZh\d(1AY|\x17rE)": "bz2",
    rb"\x28\xb5\x2f\xfd": "zstd",
    rb"\x04\x22\x4d\x18": "lz4",
}


@dataclass(frozen=True)
class Source:
    """A file as it was when it was opened. It holds no handle, so it can be pickled."""

    name: str
    path: str
    stamp: tuple[int, int] | None  # size and time of change; None for what can be read only once
    folders: tuple[tuple[str, str], ...] = ()  # the columns that folders like year=2024 hold
    content: bytes | None = field(default=None, repr=False)

    @property
    def packed(self) -> bool:
        return self.name.lower().endswith((".gz", ".bz2", ".xz", ".zst", ".lz4", ".zip"))

    @contextmanager
    def open(self) -> Iterator[Any]:
        with explained(self.name), self.handle() as file:
            yield file
        self.check()

    def handle(self) -> Any:
        """The open file, which the caller closes."""
        self.check()
        if self.content is not None:
            return pa.BufferReader(self.content)
        if self.path == "-":
            return nullcontext(sys.stdin.buffer)
        if is_address(self.path):
            system, path = remote(self.path)
            return system.open_input_file(path)
        return pa.OSFile(self.path) if self.stamp else open(self.path, "rb")

    def check(self) -> None:
        with explained(self.name):
            if self.stamp and _stamp(self.path) != self.stamp:
                changed = f"{self.name} changed while it was being read. Run again."
                raise LeastwiseError(changed + on_worker())

    def read(self, offset: int, length: int) -> bytes:
        with self.open() as file:
            data: bytes = file.read_at(length, offset)
        return data


class Stream:
    """Bytes in order, with a look ahead. `exact` says that they are the file's own, as stored."""

    def __init__(self, file: Any, exact: bool) -> None:
        self._file, self.exact = file, exact
        self.ahead, self.offset, self.ended = b"", 0, False

    def peek(self, size: int) -> bytes:
        """What lies ahead: at least `size` bytes, unless the end comes first."""
        if self.exact and len(self.ahead) < size and not self.ended:
            # To read a little twice is quicker than to join what is read.
            self._file.seek(self.offset)
            self.ahead = b""
        while len(self.ahead) < size and not self.ended:
            more = self._file.read(size - len(self.ahead))
            self.ahead, self.ended = self.ahead + more, not more
        return self.ahead

    def skip(self, size: int) -> None:
        self.ahead, self.offset = self.ahead[size:], self.offset + size

    def read(self, size: int = -1) -> bytes:
        data = self.ahead + self._file.read() if size < 0 else self.peek(size)[:size]
        self.skip(len(data))
        return data

    closed = False

    def close(self) -> None:
        pass


@contextmanager
def unpacked(source: Source) -> Iterator[Stream]:
    """A file's bytes, decompressed if they start as a compressed file's do."""
    with source.open() as file:
        stream = Stream(file, source.stamp is not None)
        start = stream.peek(16)
        codec = next((name for magic, name in _CODECS.items() if re.match(magic, start)), None)
        if codec:
            yield Stream(pa.CompressedInputStream(pa.PythonFile(stream, "r"), codec), False)
        elif start.startswith(b"\xfd7zXZ"):
            import lzma

            try:
                yield Stream(lzma.LZMAFile(stream), False)  # type: ignore[arg-type]  # noqa: SIM115
            except lzma.LZMAError as error:
                raise OSError(str(error)) from error
        elif start.startswith(b"PK\3\4"):
            yield from _unzipped(stream.read(), source.name)
        else:
            yield stream


def _unzipped(content: bytes, name: str) -> Iterator[Stream]:
    import io
    import zipfile
    import zlib

    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        members = [m for m in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", m)]
        if {"[Content_Types].xml", "mimetype"} & set(members):  # a workbook is a zip file too
            yield Stream(io.BytesIO(content), False)
            return
        members = [member for member in members if TABLE_FILE.search(member)] or members
        if len(members) != 1:
            raise LeastwiseError(f"{name} holds {len(members)} files. Unpack it and name one.")
        yield Stream(archive.open(members[0]), False)
    except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise OSError(f"it is damaged or locked ({error})") from error


def _stamp(path: str) -> tuple[int, int] | None:
    if is_address(path):
        system, inner = remote(path)
        found = system.get_file_info(inner)
        if not found.is_file:
            raise FileNotFoundError("there is no such file")
        return found.size, found.mtime_ns
    status = os.stat(path)
    return (status.st_size, status.st_mtime_ns) if os.path.isfile(path) else None


def find(paths: Sequence[str]) -> list[Source]:
    """The files that paths name, in order. A folder or a pattern gives its files by name."""
    sources: dict[str, Source] = {}
    for given in paths:
        if given == "-":
            sources[given] = Source("standard input", given, None)
            continue
        # An address may hold a key, which messages must not show.
        shown = without_keys(given)
        with explained(shown):
            for path in _expand(given) if is_address(given) else _expand_local(given):
                name, stamp = without_keys(path), _stamp(path)
                folders = _folders(name.removeprefix(shown))
                if not is_address(path):
                    path = os.path.realpath(path) if stamp else path
                if path in sources:
                    raise LeastwiseError(f"{name} is given twice, so its rows would count twice.")
                sources[path] = Source(name, path, stamp, folders)
    return list(sources.values())


def _folders(path: str) -> tuple[tuple[str, str], ...]:
    pairs = re.findall(r"([^/\\=]+)=([^/\\]*)[/\\]", path)
    return tuple((key, "" if "__HIVE_DEFAULT" in text else unquote(text)) for key, text in pairs)


def _expand_local(given: str) -> list[str]:
    path = given if os.path.exists(given) else os.path.expanduser(given)
    if os.path.isdir(path):
        inside = glob.glob("**", root_dir=path, recursive=True)
        files = [name for name in inside if os.path.isfile(os.path.join(path, name))]
        return [os.path.join(path, name) for name in _tables_among(files, given)]
    if os.path.exists(path):
        return [path]
    if matches := glob.glob(path):
        return sorted(matches, key=_natural)
    from difflib import get_close_matches

    beside = glob.glob(os.path.join(glob.escape(os.path.dirname(path)), "*"))
    nearest = get_close_matches(path, beside, n=1, cutoff=0.8)
    hint = f" Did you mean {nearest[0]}?" if nearest else ""
    raise LeastwiseError(f"There is no file {given[:300]}.{hint}")


def _expand(address: str) -> list[str]:
    from pyarrow.fs import FileSelector, FileType

    if address.startswith(("http://", "https://")):
        raise LeastwiseError(f"{without_keys(address)} is a web address. Download the file first.")
    system, path = remote(address)
    if system.get_file_info(path).type != FileType.Directory:
        return [address]
    found = system.get_file_info(FileSelector(path, recursive=True))
    inside = [entry.path[len(path.rstrip("/")) + 1 :] for entry in found if entry.is_file]
    folder, mark, query = address.partition("?")
    return [
        f"{folder.rstrip('/')}/{quote(name, '/=')}{mark}{query}"
        for name in _tables_among(inside, without_keys(address))
    ]


def _tables_among(files: Sequence[str], folder: str) -> list[str]:
    """The tables in a folder, without hidden files, lock files and the markers of data tools."""
    tables = [f for f in files if TABLE_FILE.search(f) and not re.search(r"(^|[/\\])[._~]", f)]
    if not tables:
        raise LeastwiseError(
            f"The folder {folder} holds no CSV, Parquet, Excel or JSON Lines file."
        )
    return sorted(tables, key=_natural)


def _natural(name: str) -> list[Any]:
    """A key by which part-2 comes before part-10."""
    return [int(run) if i % 2 else run for i, run in enumerate(re.split(r"([0-9]+)", name))]
