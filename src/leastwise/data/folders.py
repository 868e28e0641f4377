"""A folder of files that are written apart, by threads or workers, and appear together."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from leastwise.data.stores import explained, is_address, remote, without_keys
from leastwise.errors import LeastwiseError


def is_folder(path: str) -> bool:
    """Whether an output names a folder: one that exists, or any name that ends in a slash."""
    if is_address(path):
        return path.partition("?")[0].endswith("/")
    return path.endswith(("/", os.sep)) or os.path.isdir(os.path.expanduser(path))


def inside(folder: str, name: str) -> str:
    """The path or address of a file in a folder."""
    if not is_address(folder):
        return os.path.join(folder, name)
    base, mark, query = folder.partition("?")
    return f"{base.rstrip('/')}/{name}{mark}{query}"


@contextmanager
def whole_folder(path: str) -> Iterator[str]:
    """A draft folder, whose files take their place in `path` if the block ends without an error.

    `path` must be new or empty: the files of two runs would otherwise read as one table.
    """
    with (_in_store if is_address(path) else _on_disk)(path) as draft:
        yield draft


def _occupied(name: str) -> LeastwiseError:
    return LeastwiseError(f"The folder {name} is not empty. Name a new one, or empty it first.")


@contextmanager
def _on_disk(path: str) -> Iterator[str]:
    target = os.path.realpath(os.path.expanduser(path))
    # A folder that exists may be a mount, or someone's working directory, so it stays.
    parent = target if os.path.exists(target) else os.path.dirname(target)
    draft = os.path.join(parent, f".{os.urandom(4).hex()}.tmp")
    with explained(path, "write"):
        if parent == target and os.listdir(target):
            raise _occupied(path)
        os.mkdir(draft)
    try:
        yield draft
        with explained(path, "write"):
            for name in os.listdir(draft):
                if name.startswith("."):  # left by a worker that was lost
                    os.unlink(os.path.join(draft, name))
                elif parent == target:
                    os.rename(os.path.join(draft, name), os.path.join(target, name))
            if parent != target:
                os.rename(draft, target)
    finally:
        # After Ctrl-C or a lost connection, writers may still run. They know only the old name.
        with suppress(OSError):
            os.rename(draft, draft := draft.removesuffix("tmp") + "old")
        for _ in range(2):  # a file that was being created just then can miss the first
            shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def _in_store(address: str) -> Iterator[str]:
    from pyarrow.fs import FileSelector

    name, hidden = without_keys(address), f"_{os.urandom(4).hex()}.tmp"
    with explained(name, "write"):
        system, path = remote(address)
        path = path.rstrip("/")
        if system.get_file_info(FileSelector(path, allow_not_found=True)):
            raise _occupied(name)
        system.create_dir(f"{path}/{hidden}")
    try:
        yield inside(address, hidden)
        with explained(name, "write"):
            for file in system.get_file_info(FileSelector(f"{path}/{hidden}")):
                if not file.base_name.startswith("."):
                    system.move(file.path, f"{path}/{file.base_name}")
    finally:
        with suppress(OSError):
            system.delete_dir(f"{path}/{hidden}")
