"""Addresses such as s3://bucket/key, which go through PyArrow's file systems, and their faults."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from io import BufferedReader
from typing import Any
from urllib.parse import unquote

from leastwise.errors import LeastwiseError


def is_address(path: str) -> bool:
    return bool(re.match(r"[a-z][a-z0-9]+://", path))


def without_keys(path: str) -> str:
    """An address as a message may show it."""
    return re.sub(r"(?<=//)[^?]*@|\?.*", "", path) if is_address(path) else path


@lru_cache(maxsize=16)
def _store(root: str, query: str) -> Any:
    from pyarrow.fs import FileSystem

    return FileSystem.from_uri(root + query)


def remote(address: str) -> tuple[Any, str]:
    """The file system of an address, and the path within it."""
    found = re.fullmatch(r"([^/]*//[^/?]*)([^?]*)(.*)", address, re.DOTALL)
    assert found
    root, path, query = found.groups()
    system, base = _store(root if root != "file://" else "file:///", query)
    return system, base.rstrip("/") + unquote(path)


@contextmanager
def explained(name: str, verb: str = "read") -> Iterator[None]:
    """Word a failure to read or write as an error that names the file."""
    from pyarrow import ArrowException

    try:
        yield
    except (OSError, EOFError, ArrowException) as error:
        reason = getattr(error, "strerror", None) or str(error).split("\n")[0][:300]
        reason = re.sub(r"(?<=//)\S*@", "", reason)  # an address may hold a key
        raise LeastwiseError(f"Cannot {verb} {name}: {reason.rstrip('.')}.{on_worker()}") from error


@contextmanager
def stored(address: str) -> Iterator[BufferedReader]:
    """A store's file, open for reading."""
    with explained(without_keys(address)):
        system, path = remote(address)
        with system.open_input_stream(path, compression=None) as stream:
            yield BufferedReader(stream)


def on_worker() -> str:
    """On a cluster's worker, the sentence that names it."""
    with suppress(KeyError, ValueError):
        worker = sys.modules["distributed"].get_worker().address
        return f" This was on the worker {worker}: each needs the same files, at the same paths."
    return ""
