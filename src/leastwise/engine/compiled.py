"""Compile plain functions with Numba, on first use, with a disk cache that cannot go stale."""

import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import update_wrapper
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, Generic, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Outcome = TypeVar("Outcome")
Function = TypeVar("Function", bound=Callable[..., Any])

#: Any kernel may use the intrinsics in these files, which are not functions that can be followed.
_ALWAYS_REACHED = {
    str(Path(__file__).with_stem(stem)) for stem in ("compiled", "lanes", "prefetch")
}
_lock = threading.RLock()
_registered: set[Any] = set()
_scalar_forms: dict[Any, Any] = {}


class Kernel(Generic[Arguments, Outcome]):
    """A function that is compiled when first called, and releases the GIL while it runs.

    It may call any plain function of its package by a global name (`square` or `squared.value`):
    those are inlined, and take its fast-math flags. It may also call another kernel, which keeps
    its own flags. `plain` is the uncompiled text.
    """

    def __init__(
        self, plain: Callable[Arguments, Outcome], fastmath: frozenset[str], allocates: bool = True
    ) -> None:
        update_wrapper(self, plain)
        self.plain, self.fastmath, self.allocates = plain, fastmath, allocates
        self._compiled: Callable[Arguments, Outcome] | None = None

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Outcome:
        if self._compiled is None:
            with _lock:
                self._compiled = self._compiled or _compile(self)
        return self._compiled(*args, **kwargs)

    def __reduce__(self) -> str:
        # By name, so that another process uses its own disk cache.
        return self.plain.__qualname__


def kernel(
    *fastmath: str, allocates: bool = True
) -> Callable[[Callable[Arguments, Outcome]], Kernel[Arguments, Outcome]]:
    """Decorate a module-level function as a `Kernel`, with single LLVM fast-math flags.

    Full fast-math would remove NaN checks and break compensated sums, so each kernel names what it
    can bear, such as "reassoc" and "contract". One that `allocates` no array counts no references
    to any, so it compiles sooner, and its helpers cost nothing to call.
    """
    return lambda plain: Kernel(plain, frozenset(fastmath), allocates)


def compiled_as(scalar_form: Callable[..., Any]) -> Callable[[Function], Function]:
    """Decorate a function of arrays, so that kernels use another text for it, on scalars.

    This is for the few steps that cannot be spelt one way for both. The scalar form is never
    reassociated, whatever flags the calling kernel has.
    """

    def register(array_form: Function) -> Function:
        _scalar_forms[array_form] = scalar_form
        return array_form

    return register


def _compile(root: Kernel[Any, Any]) -> Any:
    import numba

    reached: dict[Any, str] = {}
    _reach(root, reached)
    for helper in reached.keys() - _registered:
        _register(helper)
    _registered.update(reached)

    # Numba's cache watches only the kernel's own file, but is filed under the function's name.
    files = sorted({_text(helper).__code__.co_filename for helper in reached} | _ALWAYS_REACHED)
    sources = [Path(file).read_bytes() for file in files if Path(file).is_file()]
    stamp = zlib.crc32(b"".join(sources) + "".join(sorted(reached.values())).encode())
    plain = _text(root)
    named = FunctionType(plain.__code__, plain.__globals__, argdefs=plain.__defaults__)
    named.__qualname__ = f"{plain.__qualname__}_{stamp:08x}"
    options = {"nogil": True, "fastmath": set(root.fastmath) or False, "error_model": "numpy"}
    options |= {} if root.allocates else {"_nrt": False}
    try:
        dispatcher = numba.njit(named, cache=True, **options)
    except RuntimeError:  # no folder is writable
        return numba.njit(named, **options)
    with suppress(AttributeError, ImportError):  # a later Numba may be arranged otherwise
        _load_lightly(dispatcher._cache)
    return dispatcher


def _load_lightly(cache: Any) -> None:
    """Before it reads its cache, Numba imports all that compiling needs: half its time to load."""
    from numba.core.runtime import rtsys

    read, usual, prepare = cache._load_overload, cache.load_overload, rtsys.initialize

    def load(signature: Any, context: Any) -> Any:
        prepare(context)
        try:
            return read(signature, context)
        except OSError:  # which Numba knows how to judge
            return usual(signature, context)

    cache.load_overload = load


def _text(helper: Any) -> FunctionType:
    """The function that Numba compiles for a helper."""
    text = helper.plain if isinstance(helper, Kernel) else _scalar_forms.get(helper, helper)
    assert isinstance(text, FunctionType)
    return text


def _register(helper: Any) -> None:
    from numba.extending import overload

    # A loop that still holds a call is not vectorised.
    options: dict[str, Any] = {"error_model": "numpy", "forceinline": True}
    if isinstance(helper, Kernel):
        options |= {"fastmath": set(helper.fastmath) or False, "forceinline": False}
    elif helper in _scalar_forms:
        options["fastmath"] = {"contract"}
    overload(helper, jit_options=options, strict=False)(lambda *args, **kwargs: _text(helper))


def _reach(helper: Any, reached: dict[Any, str]) -> None:
    """Add a helper and those that it calls, each with the constants that Numba freezes into it."""
    text = _text(helper)
    names = sorted(set(_names(text.__code__)))
    packages = ("leastwise", text.__module__.partition(".")[0])
    values = [text.__globals__.get(name) for name in names]
    for module in [value for value in values if isinstance(value, ModuleType)]:
        if module.__name__.partition(".")[0] in packages:
            values += [vars(module).get(name) for name in names]
    reached[helper] = repr([value for value in values if isinstance(value, int | float | tuple)])
    for value in values:
        callable_anew = isinstance(value, FunctionType | Kernel) and value not in reached
        if callable_anew and value.__module__.partition(".")[0] in packages:
            _reach(value, reached)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


_LOAD_SECONDS = 0.35
_forgone_seconds = 0.0


def worth_compiling(seconds_saved: float) -> bool:
    """Whether to use a kernel for a job that NumPy could do, `seconds_saved` more slowly.

    Loading Numba costs a third of a second, which one small command never earns back. So NumPy
    does the work until the time forgone in this process adds up to that cost.
    """
    global _forgone_seconds
    _forgone_seconds += seconds_saved
    return _forgone_seconds > _LOAD_SECONDS
