"""A fit as one JSON file. Opening it builds plain records of this package, and runs nothing."""

import base64
import hashlib
import json
import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

import numpy as np

from leastwise import __version__
from leastwise.data.stores import is_address, stored, without_keys
from leastwise.data.writing import atomic
from leastwise.errors import LeastwiseError
from leastwise.models.fitted import Fit

VERSION = 1
Saved = TypeVar("Saved")

#: Where the records that a file may name are defined. Their names and fields are the format.
_RECORDS = re.compile(
    r"((models|results)\.[a-z_]+|data\.(design|terms|scaling)|solvers\.descent|validation\.training)\.[A-Z]\w*"
)
_DTYPES = re.compile(r"[<|](f[48]|[iu][1248]|b1)")
#: Longer arrays are written as their bytes, which is shorter and much faster.
_LISTED = 256
_PLAIN = (float, str, int, type(None))
_FOREIGN = "it holds something that no model does"


def save(
    fit: object, path: str | os.PathLike[str], inputs: Iterable[str] = (), noun: str = "model"
) -> None:
    body = _text(_encoded(fit))
    header = {"format": f"leastwise {noun}", "version": VERSION, "written_by": __version__}
    with atomic(path, inputs) as file:
        opening = _text(header | {"sha256": _digest(body)}).removesuffix(b"}")
        file.writelines([opening, b', "fit": ', body, b"}\n"])


def load(path: str | os.PathLike[str]) -> Fit:
    """Open a model that `fit.save` wrote. It predicts bit for bit as the saved one did."""
    return opened(path, Fit, "model", "leastwise fit --save")


def opened(path: str | os.PathLike[str], kind: type[Saved], noun: str, maker: str) -> Saved:
    """The record that `save` wrote under a noun. `maker` is the command that writes one."""
    given, path = os.path.expanduser(path), without_keys(os.fspath(path))
    try:
        with stored(given) if is_address(given) else open(given, "rb") as file:
            # A table given by mistake may be huge.
            saved = (
                json.load(file)
                if file.peek(64).lstrip(b"\xef\xbb\xbf \t\r\n")[:1] == b"{"
                else None
            )
    except LeastwiseError:
        raise
    except OSError as error:
        raise LeastwiseError(f"Cannot open {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise LeastwiseError(f"{path} is damaged, or is not a saved {noun}: {error}.") from None
    if saved is None or saved.get("format") != f"leastwise {noun}":
        raise LeastwiseError(f"{path} is not a saved {noun}. Make one with: {maker}")
    if isinstance(saved.get("version"), int) and saved["version"] > VERSION:
        raise LeastwiseError(
            f"{path} was saved by a later leastwise ({saved.get('written_by')}), in format "
            f"{saved['version']}. This one opens formats up to {VERSION}: upgrade it."
        )
    try:
        if saved["version"] != VERSION or saved["sha256"] != _digest(_text(saved["fit"])):
            raise ValueError("its contents do not match their checksum")
        fit = _decoded(saved["fit"])
        if not isinstance(fit, kind):
            raise ValueError(f"it holds no {noun}")
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        ImportError,
        RecursionError,
    ) as error:
        raise LeastwiseError(f"{path} is damaged ({error}). Restore it, or fit again.") from None
    return fit


def _text(value: Any) -> bytes:
    return json.dumps(value, allow_nan=False, check_circular=False).encode()


def _digest(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()


@cache
def _record(kind: Any) -> tuple[str, Sequence[str]] | None:
    """The name and fields under which a type is saved, if it is a record."""
    if not (is_dataclass(kind) or hasattr(kind, "_fields")):
        return None
    name = f"{kind.__module__}.{kind.__name__}".removeprefix("leastwise.")
    if not _RECORDS.fullmatch(name):
        raise LeastwiseError(f"Only leastwise's own models can be saved, and {name} is not one.")
    return name, [f.name for f in fields(kind) if f.init] if is_dataclass(kind) else kind._fields


@cache
def _kind(name: str) -> Any:
    """The inverse of `_record`."""
    module, _, title = f"leastwise.{name}".rpartition(".")
    kind = getattr(import_module(module), title) if _RECORDS.fullmatch(name) else None
    if getattr(kind, "__module__", None) != module or not _record(kind):
        raise ValueError(_FOREIGN)
    return kind


def _encoded(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else {"float": repr(float(value))}
    if isinstance(value, _PLAIN):
        return value
    if isinstance(value, np.generic):
        return _encoded(float(value) if isinstance(value, np.floating) else value.item())
    if isinstance(value, np.ndarray):
        return _encoded_array(value)
    if record := _record(value.__class__):
        name, keys = record
        return {"record": name, "fields": {key: _encoded(getattr(value, key)) for key in keys}}
    if isinstance(value, Mapping):
        return {"pairs": [[_encoded(key), _encoded(item)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        items = [_encoded(item) for item in value]
        return items if isinstance(value, tuple) else {"list": items}
    raise LeastwiseError(
        f"Only leastwise's own models can be saved: {type(value).__name__} cannot."
    )


def _encoded_array(array: Any) -> dict[str, Any]:
    # BLAS may round differently for another layout, so the layout is kept.
    order = "F" if np.isfortran(array) else "C"
    flat = array.astype(array.dtype.newbyteorder("<")).ravel(order)
    head = {"array": flat.dtype.str, "shape": array.shape, "order": order}
    if flat.size <= _LISTED and np.isfinite(flat).all():
        return head | {"values": flat.tolist()}
    return head | {"base64": base64.b64encode(flat.tobytes()).decode()}


def _decoded(value: Any) -> Any:
    if isinstance(value, _PLAIN):
        return value
    if isinstance(value, list):
        return tuple(map(_decoded, value))
    match value:
        case {"record": name, "fields": held}:
            return _kind(name)(**{key: _decoded(item) for key, item in held.items()})
        case {"float": str(text)}:
            return float(text)
        case {"list": list(items)}:
            return list(map(_decoded, items))
        case {"pairs": list(pairs)}:
            return {_decoded(key): _decoded(item) for key, item in pairs}
        case {"array": str(dtype), "shape": shape, "order": order} if _DTYPES.fullmatch(dtype):
            listed = "values" in value
            flat = (
                value["values"]
                if listed
                else np.frombuffer(base64.b64decode(value["base64"]), dtype)
            )
            return np.array(flat, dtype).reshape(shape, order=order)
    raise ValueError(_FOREIGN)
