"""The loop on a Dask cluster: send parts to the workers, and merge their summaries in a tree."""

import os
import pickle
import platform
import time
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial, reduce
from itertools import groupby
from pathlib import Path
from typing import Any

import leastwise
from leastwise.engine.loop import merge
from leastwise.engine.places import Place, holding, place_of
from leastwise.engine.progress import Advance
from leastwise.engine.threads import as_pooled, stop_if_abandoned
from leastwise.errors import LeastwiseError

#: How many summaries one task merges.
FAN_IN = 8
#: How long to wait, in seconds, while the cluster has no worker.
PATIENCE = 60.0


@cache
def _digest() -> str:
    files = sorted(Path(leastwise.__file__).parent.rglob("*.py"), key=Path.as_posix)
    source = b"".join(file.read_bytes() for file in files).replace(b"\r", b"")
    return f"{zlib.crc32(source):08x}"


def build() -> str:
    """The version, and a digest of the source: two clones may share a version but no code."""
    return f"{leastwise.__version__} ({_digest()})"


def _entrance(wanted: str) -> Callable[..., Any]:
    """The function of every task. It travels as code, so it runs where leastwise is absent."""

    def enter(job: bytes, *inputs: Any) -> Any:
        from distributed import get_worker

        try:
            from leastwise.engine.cluster import build, run

            found = f"has leastwise {build()}"
        except ImportError as error:
            found = f"cannot import leastwise ({error})"
        if found != f"has leastwise {wanted}":
            raise ImportError(
                f"The worker {get_worker().address} {found}, but this process has {wanted}. "
                "Install the same one on every machine, and restart the workers."
            )
        return run(job, *inputs)

    return enter


def run(job: bytes, *inputs: Any) -> Any:
    """A worker's side of a task."""
    _keep_temporaries()
    with as_pooled():
        return pickle.loads(job)(*inputs)


@cache
def _keep_temporaries() -> None:
    """Dask's workers tell glibc to free memory at once, so each block's would be paged in anew."""
    if "MALLOC_TRIM_THRESHOLD_" in os.environ and platform.libc_ver()[0] == "glibc":
        import ctypes

        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 2**26)
        ctypes.CDLL(None).mallopt(mmap_threshold, 2**24)


def _packed(value: Any) -> bytes:
    """As bytes, a job needs no leastwise on the scheduler, and no retry finds its input changed."""
    from cloudpickle import dumps

    packed: bytes = dumps(value)
    return packed


def _answer(work: Callable[[Any], Any], item: Any, held: Any = None) -> bytes:
    with holding(held[0] if held else ()):
        return _packed(work(item))


def _kept(work: Callable[..., tuple[Any, Any]], *inputs: Any) -> tuple[Any, bytes]:
    arrays, report = work(*inputs)
    return arrays, _packed(report)


def _report(kept: tuple[Any, bytes]) -> bytes:
    return kept[1]


def _merged(*packed: bytes) -> bytes:
    return _packed(reduce(merge, map(pickle.loads, packed)))


class Cluster:
    """A Dask client, with the few things that the loop asks of it. Any thread may call them."""

    def __init__(self, client: Any) -> None:
        self.client, self._enter = client, _entrance(build())
        self.name = (
            f"the cluster at {client.scheduler.address}" if client.scheduler else "the client"
        )
        with self._explained():
            versions = client.run(platform.python_version_tuple)
        for worker, version in versions.items():
            if tuple(version[:2]) != platform.python_version_tuple()[:2]:
                raise LeastwiseError(
                    f"The worker {worker} runs Python {'.'.join(version)}, but this process runs "
                    f"{platform.python_version()}. Use the same one on every machine."
                )

    def summarise(
        self, parts: Sequence[Any], summary_of: Callable[[Any], Any], advance: Advance
    ) -> Any:
        """The merged summaries. The tree's shape follows from the parts, never from the workers."""
        places, bundles = _bundled(parts)
        levels: list[list[Any]] = [[]]
        tasks = self._asked(lambda some: reduce(merge, map(summary_of, some)), bundles, places)
        for bundle, task in zip(bundles, self._in_order(tasks), strict=True):
            advance(sum(part.rows for part in bundle))
            for level in levels:
                level.append(task)
                if len(level) < FAN_IN:
                    break
                task = self._submit("merge", _merged, *level)
                level.clear()
            else:
                levels.append([task])
        rest = [task for level in reversed(levels) for task in level]
        return reduce(merge, map(self._result, map(self._finished, rest)))

    def each(self, work: Callable[[Any], Any], parts: Sequence[Any]) -> Iterator[Any]:
        """What a function gives for each part, in order."""
        places, bundles = _bundled(parts)
        for answers in self.map(lambda some: list(map(work, some)), bundles, places):
            yield from answers

    def map(
        self, work: Callable[[Any], Any], items: Sequence[Any], places: Sequence[Place] = ()
    ) -> Iterator[Any]:
        """What a function gives for each item, in order, and at its place if it has one."""
        return map(self._result, self._in_order(self._asked(work, items, places)))

    def keep(self, jobs: Iterable[tuple[Any, ...]]) -> Iterator[tuple[Place, Any]]:
        """Run jobs that each give arrays and a report. The arrays stay where they were made.

        A job is a function, then any futures that it takes. If a worker is lost, Dask runs its
        jobs again.
        """
        places: deque[Place] = deque()

        def reports() -> Iterator[Any]:
            for work, *inputs in jobs:
                places.append(Place(self, self._submit("keep", partial(_kept, work), *inputs)))
                yield self._submit("report", _report, places[-1].held)

        return ((places.popleft(), self._result(task)) for task in self._in_order(reports()))

    def _asked(
        self, work: Callable[[Any], Any], items: Sequence[Any], places: Sequence[Place]
    ) -> Iterator[Any]:
        for at, item in enumerate(items):
            held = places[at].held if places else None
            yield self._submit("parts", partial(_answer, work, item), held)

    def _submit(self, kind: str, job: Callable[..., Any], *inputs: Any) -> Any:
        try:
            packed = _packed(job)
        except (TypeError, pickle.PicklingError) as error:
            raise LeastwiseError(f"The job cannot be sent to {self.name}: {error}.") from error
        with self._explained():
            key = f"leastwise_{kind}-{os.urandom(16).hex()}"
            return self.client.submit(self._enter, packed, *inputs, key=key)

    def _in_order(self, tasks: Iterable[Any]) -> Iterator[Any]:
        """Finished tasks. Only a few for each thread are under way, so memory stays bounded.

        The first to fail, in order, is reported once the others have ended, so that the caller can
        clean up. Dask drops those that nothing refers to.
        """
        pending: deque[Any] = deque()
        ahead = 0

        def first() -> Any:
            if self._ended(task := pending.popleft()).status == "error":
                for other in pending:
                    self._ended(other)
            return self._finished(task)

        for count, task in enumerate(tasks):
            pending.append(task)
            if count % 64 == 4:  # workers come and go
                ahead = 4 * self._threads()
            while len(pending) > max(ahead, 4):
                yield first()
        while pending:
            yield first()

    def _finished(self, task: Any) -> Any:
        if self._ended(task).status not in ("finished", "lost", "pending"):
            self._result(task)
        return task

    def _ended(self, task: Any) -> Any:
        manned = time.monotonic()
        with self._explained():
            while not task.done():
                stop_if_abandoned()
                try:
                    task.exception(timeout=min(1.0, PATIENCE))
                except TimeoutError:
                    manned = time.monotonic() if self._threads() else manned
                    if time.monotonic() - manned > PATIENCE:
                        raise LeastwiseError(
                            f"There has been no worker on {self.name} for {PATIENCE:g} seconds. "
                            "Start one with `dask worker`, and run again."
                        ) from None
        return task

    def _result(self, task: Any) -> Any:
        with self._explained():
            return pickle.loads(task.result())

    def _threads(self) -> int:
        with self._explained():
            return int(sum(self.client.nthreads().values()))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from concurrent.futures import CancelledError

        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        if self.client.status != "running":
            raise LeastwiseError(f"The connection to {self.name} is closed. Connect again.")
        try:
            yield
        except ImportError as error:
            raise LeastwiseError(str(error)) from None
        except KilledWorker as error:
            raise LeastwiseError(
                f"Workers keep dying on one part of the table, most recently "
                f"{error.last_worker.address}. See its log: it may need more memory."
            ) from None
        except Exception as error:
            lost = isinstance(error, CancelledError | CommClosedError)
            if not lost and self.client.status == "running":
                raise
            raise LeastwiseError(f"The connection to {self.name} was lost. Run again.") from error


def _bundled(parts: Sequence[Any]) -> tuple[list[Any], list[list[Any]]]:
    """The places, and the run of parts at each, which is one task."""
    runs = [(place, list(run)) for place, run in groupby(parts, place_of)]
    return [place for place, _ in runs], [run for _, run in runs]
