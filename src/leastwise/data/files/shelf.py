"""Keep arrays for later passes: in memory up to a budget, and beyond it in a nameless file."""

import mmap
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import IO

import numpy as np

from leastwise.data.table import Array
from leastwise.errors import LeastwiseError

_ALIGNMENT = 64


class Shelf:
    """The file has no name, so the system frees it however the process ends."""

    def __init__(self, budget: int) -> None:
        self._budget, self._end = budget, 0
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def put(self, arrays: Sequence[Array]) -> Callable[[], Sequence[Array]]:
        """Store contiguous arrays, and return the function that fetches them."""
        size = sum(array.nbytes for array in arrays)
        with self._lock:
            if size <= self._budget:
                self._budget -= size
                return lambda: arrays
            start = self._end + -self._end % mmap.ALLOCATIONGRANULARITY
            places = self._write(arrays, start)
            length = self._end - start

        def fetch() -> list[Array]:
            # Mapped pages count as memory, so each map lasts only as long as its arrays.
            assert self._file
            pages = mmap.mmap(self._file.fileno(), length, access=mmap.ACCESS_COPY, offset=start)
            return [np.ndarray(shape, dtype, pages, at) for shape, dtype, at in places]

        return fetch

    def _write(self, arrays: Sequence[Array], start: int) -> list[tuple[tuple[int, ...], str, int]]:
        import tempfile

        places, at = [], 0
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            for array in arrays:
                at += -at % _ALIGNMENT if array.size else 0
                places.append((array.shape, array.dtype.str, at))
                self._file.seek(start + at)
                rest = array.reshape(-1).view(np.uint8).data
                while rest:
                    rest = rest[self._file.write(rest) :]
                at += array.nbytes
        except OSError as error:
            raise LeastwiseError(
                f"Cannot keep the table's temporary copy in {tempfile.tempdir}: {error.strerror}. "
                "Free some space, or set TMPDIR to another folder."
            ) from error
        self._end = start + at
        return places
