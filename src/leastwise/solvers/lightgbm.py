"""LightGBM, through its C interface.

Its Python package imports pandas and scikit-learn wherever they are installed, which takes longer
than a whole diagnosis. The library itself loads in milliseconds.
"""

import ctypes
import threading
from collections.abc import Mapping
from contextlib import ExitStack
from ctypes import byref, c_double, c_int, c_int64, c_void_p
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from leastwise.data.table import Array
from leastwise.engine.threads import stop_if_abandoned
from leastwise.errors import LeastwiseError

_TYPE_CODES = {np.float32: 0, np.float64: 1}


@cache
def library() -> Any:
    """The loaded library, or an error that says how to get it."""
    try:
        spec = find_spec("lightgbm")
        folders = map(Path, (spec and spec.submodule_search_locations) or ())
        files = [file for folder in folders for file in folder.glob("*/lib_lightgbm.*")]
        files = [file for file in files if file.suffix in (".so", ".dylib", ".dll")]
        # Only a wheel keeps the library inside the package.
        path = files[0] if files else import_module("lightgbm.basic")._LIB._name
        loaded = ctypes.CDLL(str(path))
    except (ImportError, OSError) as error:
        raise LeastwiseError(
            f"Trees need LightGBM, which could not be loaded ({error}). Run `pip install "
            "lightgbm`, and install the OpenMP library that it uses: `apt install libgomp1` on "
            "Debian and Ubuntu, or `brew install libomp` on macOS."
        ) from error
    loaded.LGBM_GetLastError.restype = ctypes.c_char_p
    return loaded


def _call(name: str, *arguments: Any) -> None:
    if getattr(library(), f"LGBM_{name}")(*arguments):
        reason = library().LGBM_GetLastError().decode(errors="replace").strip()
        raise LeastwiseError(f"LightGBM could not fit these rows: {reason}")


class Sample(NamedTuple):
    """Rows to learn from or to judge by."""

    columns: Array
    target: Array
    weights: Array | None

    def take(self, rows: Array) -> "Sample":
        weights = None if self.weights is None else self.weights[rows]
        return Sample(self.columns[rows], self.target[rows], weights)


class Booster:
    """Trees that grow from the scores `start`. The `stack` frees them, and their rows."""

    def __init__(
        self,
        stack: ExitStack,
        settings: Mapping[str, Any],
        start: Array,
        training: Sample,
        held: Sample | None,
    ) -> None:
        self._stack, self._start, self._handle = stack, start, c_void_p()
        self._settings = " ".join(f"{name}={value}" for name, value in settings.items()).encode()
        rows = self._dataset(training, None)
        judges = None if held is None else self._dataset(held, rows)
        _call("BoosterCreate", rows, self._settings, byref(self._handle))
        self._growing, self._judged = threading.Lock(), judges is not None
        stack.callback(self._free)
        if judges:
            _call("BoosterAddValidData", self._handle, judges)

    def _dataset(self, sample: Sample, binned_like: c_void_p | None) -> c_void_p:
        columns, handle = np.ascontiguousarray(sample.columns, np.float32), c_void_p()
        matrix = c_void_p(columns.ctypes.data), _TYPE_CODES[np.float32], *columns.shape, 1
        _call("DatasetCreateFromMat", *matrix, self._settings, binned_like, byref(handle))
        self._stack.callback(_call, "DatasetFree", handle)
        for name, values, kind in (
            (b"label", sample.target, np.float32),
            (b"weight", sample.weights, np.float32),
            (b"init_score", self._start.repeat(len(columns)), np.float64),
        ):
            if values is not None:
                field = np.ascontiguousarray(values, kind)
                pointer = c_void_p(field.ctypes.data)
                _call("DatasetSetField", handle, name, pointer, len(field), _TYPE_CODES[kind])
        return handle

    def grow(self, rounds: int) -> list[tuple[float, int]]:
        """In each round, add a tree for each score, unless no split is left to make.

        Returns the `held_loss` and the `rounds` after each. It may run on any thread.
        """
        found = []
        # LightGBM keeps a verbosity for each thread, which any call with settings sets.
        _call("GetSampleCount", 1, b"verbosity=-1", byref(c_int()))
        with self._growing:
            for _ in range(rounds):
                stop_if_abandoned()
                _call("BoosterUpdateOneIter", self._handle, byref(c_int()))
                found.append((self.held_loss(), self.rounds()))
        return found

    def _free(self) -> None:
        # After Ctrl-C, another thread may still be in the midst of a round.
        with self._growing:
            _call("BoosterFree", self._handle)

    def held_loss(self) -> float:
        """The mean loss of the held rows, or 0 if there are none."""
        loss = c_double()
        if self._judged:
            _call("BoosterGetEval", self._handle, 1, byref(c_int()), byref(loss))
        return loss.value

    def rounds(self) -> int:
        """How many trees each score has."""
        count = c_int()
        _call("BoosterGetCurrentIteration", self._handle, byref(count))
        return count.value

    def text(self, rounds: int) -> str:
        """The trees of the first rounds, in LightGBM's text format."""
        size = c_int64(8192 * rounds * len(self._start) + 2**16)
        while rounds:
            room, buffer = size.value, ctypes.create_string_buffer(size.value)
            arguments = 0, rounds, 0, c_int64(room), byref(size), buffer
            _call("BoosterSaveModelToString", self._handle, *arguments)
            if size.value <= room:
                return buffer.value.decode()
        return ""
