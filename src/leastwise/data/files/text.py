"""Cut a text file into pieces of whole records, each of which can be parsed alone."""

import codecs
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import numpy as np

from leastwise.data.files.shelf import Shelf
from leastwise.data.files.sources import Source, Stream, unpacked
from leastwise.data.options import flag
from leastwise.data.table import Array
from leastwise.errors import LeastwiseError

PIECE_BYTES = 2**23
LONGEST_RECORD = 2**24
#: The last piece holds at least this much, so that a footer is never cut.
TAIL_BYTES = 2**14
LINE_END = re.compile(rb"\r\n?|\n")

_NON_ASCII_LINE = re.compile(rb"(?<![^\r\n])[^\r\n\x80-\xff]*+[\x80-\xff][^\r\n]*")
_resumed = threading.local()


def encoding_of(sample: bytes, name: str, among: list[str]) -> str:
    from charset_normalizer import from_bytes

    found = from_bytes(sample, cp_isolation=among, threshold=1000, preemptive_behaviour=False)
    # Bytes that are valid UTF-8 are so by design, however odd the text that they spell.
    best = min(found, key=lambda match: "utf_8" not in match.could_be_from_charset, default=None)
    if best is None:
        raise LeastwiseError(
            f"{name} is not text in UTF-8, UTF-16 or cp1252. If it is a table, name its encoding, "
            f"as in {flag('encoding', 'cp1251')}."
        )
    return best.encoding


def count_lines(data: bytes, end: int) -> int:
    """How many lines end before a position."""
    text = np.frombuffer(data, np.uint8, end)
    feeds = sum(np.count_nonzero(text[at : at + 2**17] == 10) for at in range(0, end, 2**17))
    if data.find(b"\r", 0, end) < 0:
        return int(feeds)
    after_returns = np.flatnonzero(text == 13) + 1
    return int(feeds + np.count_nonzero(text.take(after_returns, mode="clip") != 10))


def last_line_end(data: bytes, limit: int) -> int:
    """Where the last line that ends before `limit` does, or 0."""
    feed = data.rfind(b"\n", 0, limit) + 1
    end = max(feed, data.rfind(b"\r", feed, limit) + 1)
    return end + (end > 0 and data[end - 1 : end + 1] == b"\r\n")


def _undecodable(name: str, line: int, error: UnicodeDecodeError) -> LeastwiseError:
    line += bytes(error.object).count(b"\n", 0, error.start)
    return LeastwiseError(
        f"{name}, line {line} is not text in {error.encoding}. Name the file's encoding, as in "
        f"{flag('encoding', 'cp1252')}."
    )


class _Recoder:
    """A stream of text in some encoding, as UTF-8."""

    def __init__(self, stream: Stream, encoding: str, name: str) -> None:
        try:
            "".encode(encoding)
            self._decoder = codecs.getincrementaldecoder(encoding)()
        except LookupError:
            raise LeastwiseError(f"There is no encoding called {encoding!r}.") from None
        self._stream, self._name, self._line = stream, name, 1

    def read(self, size: int = -1) -> bytes:
        data = self._stream.read(size if size < 0 else size + 64)
        try:
            text = self._decoder.decode(data, final=not self._stream.peek(1))
        except UnicodeDecodeError as error:
            raise _undecodable(self._name, self._line, error) from error
        self._line += text.count("\n")
        return text.encode()


@dataclass(frozen=True)
class Piece:
    """Whole records of a file. Unless it lies on a shelf, it pickles as a path and a range."""

    name: str
    fetch: Callable[[], bytes]
    size: int
    line: int
    lines: int
    encoding: str

    def data(self) -> bytes:
        """The bytes, in UTF-8."""
        data = self.fetch()
        try:
            return data if self.encoding == "ascii" else data.decode(self.encoding).encode()
        except UnicodeDecodeError as error:
            raise _undecodable(self.name, self.line, error) from error


class Text:
    """A text file, from its start to its end. `line` is the number of the next line.

    What is unpacked or recoded is kept on the shelf. With none, it is unpacked again when needed.
    """

    def __init__(
        self,
        source: Source,
        stream: Stream,
        encoding: str | None,
        shelf: Shelf | None,
        notes: list[str],
    ) -> None:
        self.name, self.line, self.notes = source.name, 1, notes
        self._source, self._shelf = source, shelf
        head = stream.peek(4096)[:4096]
        if not encoding and (
            head.count(0) * 4 > len(head) or head[:2] in (b"\xff\xfe", b"\xfe\xff")
        ):
            encoding = encoding_of(head, self.name, ["utf_16", "utf_16_le", "utf_16_be"])
        self._encoding = "utf_8" if encoding else "ascii"
        self.stream, self._recoded_from = _recoded(stream, encoding, self.name), encoding
        if self.stream.peek(3).startswith(codecs.BOM_UTF8):
            self._encoding = "utf_8"
            self.stream.skip(3)
        head = self.stream.peek(4096)[:4096]
        if len(odd := re.findall(rb"[\x01-\x08\x0e-\x19]|\0\0", head)) * 50 > len(head):
            line = count_lines(head, head.index(odd[0])) + 1
            raise LeastwiseError(
                f"{self.name}, line {line} is binary data, not text. A table is CSV, TSV, Parquet, "
                "Excel or JSON Lines."
            )

    def head(self, size: int) -> str:
        """The next whole lines, to about `size` bytes, without moving on."""
        end = self._cut(size, last_line_end)
        return self._piece(end, lambda: self.stream.ahead[:end]).data().decode()

    def skip_to(self, line: int) -> None:
        while self.line < line and self.stream.peek(1):
            end = self._cut(2**16, last_line_end)
            for found in LINE_END.finditer(self.stream.ahead, 0, end):
                self.line += 1
                if self.line == line:
                    end = found.end()
                    break
            self.stream.skip(end)

    def pieces(
        self,
        boundary: Callable[[bytes, int], int] = last_line_end,
        footer: Callable[[bytes, str], int] | None = None,
        size: int = 0,
    ) -> Iterator[Piece]:
        """The rest. `boundary` finds the end of a record, and `footer` where the table ends."""
        stream = self.stream
        while stream.peek(1):
            end = used = self._cut(size or PIECE_BYTES, boundary)
            if footer and stream.ended and end == len(stream.ahead):
                used = footer(stream.ahead, self._detect(end))
            fetch: Callable[[], bytes] = partial(self._source.read, stream.offset, used)
            if not stream.exact and not self._shelf:
                fetch = partial(
                    _unpack_again, self._source, self._recoded_from, stream.offset, used
                )
            elif not stream.exact and self._shelf:
                fetch = partial(_fetch, self._shelf.put([np.frombuffer(stream.ahead[:used], "B")]))
            piece = self._piece(used, fetch)
            self.line += piece.lines - (stream.ahead[end - 1] not in b"\r\n")
            stream.skip(end)
            yield piece

    def _piece(self, end: int, fetch: Callable[[], bytes]) -> Piece:
        data = self.stream.ahead
        lines = count_lines(data, end) + (data[end - 1 : end] not in b"\r\n")
        return Piece(self.name, fetch, end, self.line, lines, self._detect(end))

    def _cut(self, size: int, boundary: Callable[[bytes, int], int]) -> int:
        for limit in (size, max(size, PIECE_BYTES), max(size, LONGEST_RECORD)):
            data = self.stream.peek(limit + TAIL_BYTES)
            if self.stream.ended and len(data) < limit + TAIL_BYTES:
                return len(data)
            if end := boundary(data, limit):
                return end
        raise LeastwiseError(
            f"{self.name}, line {self.line} starts a row of over {LONGEST_RECORD >> 20} MB, which "
            "is the limit. Check that the file is a table, and that no quote is left open."
        )

    def _detect(self, end: int) -> str:
        """The encoding, which shows with the first letter outside ASCII."""
        data = self.stream.ahead
        if self._encoding == "ascii" and not data.isascii():
            found = _NON_ASCII_LINE.finditer(data, 0, end)
            if lines := [line[0] for _, line in zip(range(200), found, strict=False)]:
                self._encoding = encoding_of(b"\n".join(lines), self.name, ["utf_8", "cp1252"])
                if self._encoding == "cp1252":
                    self.notes.append("the text is read as cp1252")
        return self._encoding


def _fetch(stored: Callable[[], Sequence[Array]]) -> bytes:
    return stored()[0].tobytes()


def _recoded(stream: Stream, encoding: str | None, name: str) -> Stream:
    return Stream(_Recoder(stream, encoding, name), False) if encoding else stream


def _unpack_again(source: Source, encoding: str | None, offset: int, size: int) -> bytes:
    """Such a file can be read only from its start, so each thread goes on where it left off."""
    key, stack, stream = vars(_resumed).pop("reader", (None, ExitStack(), None))
    with stack:
        if key != (source, encoding) or stream.offset > offset:
            stack.close()
            stream = _recoded(stack.enter_context(unpacked(source)), encoding, source.name)
        while stream.offset < offset and stream.read(min(PIECE_BYTES, offset - stream.offset)):
            pass
        data: bytes = stream.read(size)
        source.check()
        if stream.peek(1):
            _resumed.reader = (source, encoding), stack.pop_all(), stream
    return data
