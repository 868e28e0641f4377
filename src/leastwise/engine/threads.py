"""Our own pool of threads, with BLAS held to one thread inside it."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def thread_count() -> int:
    """How many threads to use: LEASTWISE_THREADS, or else every core open to this process."""
    asked = os.environ.get("LEASTWISE_THREADS", "")
    if asked.isdecimal() and int(asked) > 0:
        return int(asked)
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class _Shared:
    """What all callers in the process share. Threads do not survive a fork, so it is made anew."""

    def __init__(self, forked: bool = False) -> None:
        self.forked = forked
        self.lock = threading.Lock()
        self.pools: dict[int, ThreadPoolExecutor] = {}
        self.local = threading.local()
        self.blas: Any = None
        self.blas_includes_scipy = False
        self.cap: Any = None
        self.cap_users = 0


_shared = _Shared()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _Shared.__init__(_shared, forked=True))


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread. The cap is process-wide, so overlapping uses are counted."""
    with _shared.lock:
        if _shared.cap_users == 0:
            # Finding the libraries costs a millisecond. SciPy brings a second BLAS when it loads.
            scipy_loaded = "scipy.linalg" in sys.modules
            if _shared.blas is None or scipy_loaded != _shared.blas_includes_scipy:
                from threadpoolctl import ThreadpoolController

                _shared.blas = ThreadpoolController().select(user_api="blas")
                _shared.blas_includes_scipy = scipy_loaded
            _shared.cap = _shared.blas.limit(limits=1)
        _shared.cap_users += 1
    try:
        yield
    finally:
        with _shared.lock:
            _shared.cap_users -= 1
            if _shared.cap_users == 0:
                _shared.cap.restore_original_limits()


def between_passes(parts: int) -> AbstractContextManager[None]:
    """For a little algebra between passes over several parts.

    Once woken, BLAS's threads spin for a tenth of a second, and take a core from the next pass.
    """
    return serial_blas() if parts > 1 else nullcontext()


def _pool(threads: int) -> "ThreadPoolExecutor":
    from concurrent.futures import ThreadPoolExecutor

    with _shared.lock:
        if threads not in _shared.pools:
            _shared.pools[threads] = ThreadPoolExecutor(
                threads, "leastwise", initializer=lambda: setattr(_shared.local, "pooled", True)
            )
        return _shared.pools[threads]


def in_pool() -> bool:
    """Whether the caller runs on one of the pool's threads."""
    return hasattr(_shared.local, "pooled")


def openmp_threads() -> int:
    """How many threads a library may start. After a fork, OpenMP would wait for the lost ones."""
    return 1 if in_pool() or _shared.forked else thread_count()


@contextmanager
def as_pooled() -> Iterator[None]:
    """For a thread of another's pool, such as a Dask worker's, whose cores are all spoken for."""
    _shared.local.pooled = True
    try:
        with serial_blas():
            yield
    finally:
        del _shared.local.pooled


def stop_if_abandoned() -> None:
    """Long work calls this now and then, so that Ctrl-C or an error ends it on the pool too."""
    if hasattr(_shared.local, "abandoned") and _shared.local.abandoned.is_set():
        raise KeyboardInterrupt


def map_in_order(work: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
    """`map` on all cores, a few items ahead of the consumer, so that memory stays bounded.

    A single item runs inline, and so does a call from inside the pool, which cannot deadlock.
    An error is raised once the items under way have ended, so that the caller can clean up.
    """
    remaining = iter(items)
    first = list(islice(remaining, 2))
    stop_if_abandoned()
    threads = 1 if len(first) < 2 or in_pool() else thread_count()
    if threads == 1:
        with serial_blas() if first[1:] else nullcontext():
            yield from map(work, chain(first, remaining))
        return
    pool = _pool(threads)
    pending: deque[Future[Outcome]] = deque()
    abandoned = threading.Event()

    def watched(item: Item) -> Outcome:
        _shared.local.abandoned = abandoned
        return work(item)

    with serial_blas():
        try:
            for item in chain(first, remaining):
                pending.append(pool.submit(watched, item))
                if len(pending) > 2 * threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        except Exception:
            abandoned.set()
            for future in [future for future in pending if not future.cancel()]:
                future.exception()
            raise
        finally:
            abandoned.set()
            for future in pending:
                future.cancel()
