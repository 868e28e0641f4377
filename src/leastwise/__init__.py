"""Measure a model's prediction error, minimise it and explain it."""

from importlib import import_module

__version__ = "0.1.0"

# The stub lists the public names. Each is imported on first use, so that nothing heavy loads here.
_LINES = map(str.split, __spec__.loader.get_data(__file__ + "i").decode().splitlines())
_HOMES = {words[-1]: words[1] for words in _LINES if words[:1] == ["from"]}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'leastwise' has no attribute {name!r}")
    found = globals()[name] = getattr(import_module(_HOMES[name]), name)
    return found


def __dir__() -> list[str]:
    return __all__
