"""Savings at start-up that only a process of our own may make."""

import gc
import os
import sys
from contextlib import suppress
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any


def lighten() -> None:
    # Collecting while large libraries load, and again at exit, is a fifth of a short command.
    gc.set_threshold(200_000)
    # OpenBLAS's idle threads spin for a tenth of a second after it loads, and after each call.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    sys.meta_path.insert(0, _CompiledFirst())


class _CompiledFirst:
    """Imports `scipy.special` as its compiled functions, and the rest only if that is asked for.

    The rest wraps them for other array libraries, and takes twice as long to load as NumPy does.
    """

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name, path) if name == "scipy.special" else None
        if spec:
            self.loader, spec.loader = spec.loader, self
        return spec  # type: ignore[no-any-return]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, package: Any) -> None:
        compiled: ModuleType | None = None
        with suppress(ImportError):
            compiled = import_module("scipy.special._ufuncs")
        vars(package).update({n: getattr(compiled, n) for n in getattr(compiled, "__all__", ())})

        def rest(name: str) -> Any:
            if name.startswith("_") and name != "__all__":
                raise AttributeError(name)
            del package.__getattr__
            self.loader.exec_module(package)
            return getattr(package, name)

        package.__getattr__ = rest
