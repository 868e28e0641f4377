"""A fit as one JSON file. Opening it builds plain records of this package, and runs nothing."""

import base64
import hashlib
import json
import math
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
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


def save(
    fit: object, path: str | os.PathLike[str], inputs: Iterable[str] = (), noun: str = "model"
) -> None:
    body = _encoded(fit)
    header = {"format": f"leastwise {noun}", "version": VERSION, "written_by": __version__}
    with atomic(path, inputs) as file:
        file.write(json.dumps(header | {"sha256": _digest(body), "fit": body}).encode() + b"\n")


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
        if saved["version"] != VERSION or saved["sha256"] != _digest(saved["fit"]):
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


def _digest(body: Any) -> str:
    return hashlib.sha256(json.dumps(body, allow_nan=False).encode()).hexdigest()


def _encoded(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": repr(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray):
        return _encoded_array(value)
    if is_dataclass(value) or hasattr(value, "_fields"):
        name = f"{type(value).__module__}.{type(value).__name__}".removeprefix("leastwise.")
        if not _RECORDS.fullmatch(name):
            raise LeastwiseError(
                f"Only leastwise's own models can be saved, and {name} is not one."
            )
        names = [f.name for f in fields(value) if f.init] if is_dataclass(value) else value._fields
        return {"record": name, "fields": {key: _encoded(getattr(value, key)) for key in names}}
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
    match value:
        case list():
            return tuple(map(_decoded, value))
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
        case {"record": str(name), "fields": dict(held)} if _RECORDS.fullmatch(name):
            module, _, title = f"leastwise.{name}".rpartition(".")
            kind = getattr(import_module(module), title)
            if kind.__module__ == module and (is_dataclass(kind) or hasattr(kind, "_fields")):
                return kind(**{key: _decoded(item) for key, item in held.items()})
        case None | str() | int() | float():
            return value
    raise ValueError("it holds something that no model does")
