"""Compile plain functions with Numba, on first use, with a disk cache that cannot go stale."""

import threading
import zlib
from collections.abc import Callable, Iterator
from functools import update_wrapper
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, Generic, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Outcome = TypeVar("Outcome")

_lock = threading.RLock()
_registered: set[FunctionType] = set()


class Kernel(Generic[Arguments, Outcome]):
    """A function that is compiled when first called, and releases the GIL while it runs.

    It may call any plain function of this package by its global name (`square` or
    `squared.value`); those are compiled with it. `plain` is the uncompiled text.
    """

    def __init__(self, plain: Callable[Arguments, Outcome], fastmath: frozenset[str]) -> None:
        update_wrapper(self, plain)
        self.plain = plain
        self._fastmath = fastmath
        self._compiled: Callable[Arguments, Outcome] | None = None

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Outcome:
        if self._compiled is None:
            with _lock:
                self._compiled = self._compiled or _compile(self.plain, self._fastmath)
        return self._compiled(*args, **kwargs)

    def __reduce__(self) -> str:
        # By name, so that another process uses its own disk cache.
        return self.plain.__qualname__


def kernel(*fastmath: str) -> Callable[[Callable[Arguments, Outcome]], Kernel[Arguments, Outcome]]:
    """Decorate a module-level function as a `Kernel`, with single LLVM fast-math flags.

    Full fast-math would remove NaN checks and break compensated sums, so each kernel names what it
    can bear, such as "reassoc" and "contract".
    """
    return lambda plain: Kernel(plain, frozenset(fastmath))


def _compile(plain: Any, fastmath: frozenset[str]) -> Any:
    import numba
    from numba.extending import register_jitable

    helpers = _helpers(plain, set())
    for helper in helpers - _registered:
        register_jitable(error_model="numpy")(helper)
    _registered.update(helpers)

    # Numba's cache watches only the kernel's own file, but is filed under the function's name.
    files = sorted({function.__code__.co_filename for function in helpers | {plain}})
    stamp = zlib.crc32(b"".join(Path(file).read_bytes() for file in files))
    named = FunctionType(plain.__code__, plain.__globals__, argdefs=plain.__defaults__)
    named.__qualname__ = f"{plain.__qualname__}_{stamp:08x}"
    options = {"nogil": True, "fastmath": set(fastmath) or False, "error_model": "numpy"}
    try:
        return numba.njit(named, cache=True, **options)
    except RuntimeError:  # no folder is writable
        return numba.njit(named, **options)


def _helpers(function: FunctionType, found: set[FunctionType]) -> set[FunctionType]:
    """This package's plain functions that `function` reaches through global names."""
    names = set(_names(function.__code__))
    reached = [function.__globals__.get(name) for name in names]
    for module in [value for value in reached if isinstance(value, ModuleType)]:
        reached += [vars(module).get(name) for name in names]
    for value in reached:
        if not isinstance(value, FunctionType) or value in found:
            continue
        if value.__module__.startswith("leastwise."):
            found.add(value)
            _helpers(value, found)
    return found


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


_LOAD_SECONDS = 0.5
_forgone_seconds = 0.0


def worth_compiling(seconds_saved: float) -> bool:
    """Whether to use a kernel for a job that NumPy could do, `seconds_saved` more slowly.

    Loading Numba costs about half a second, which one small command never earns back. So NumPy
    does the work until the time forgone in this process adds up to that cost.
    """
    global _forgone_seconds
    _forgone_seconds += seconds_saved
    return _forgone_seconds > _LOAD_SECONDS
