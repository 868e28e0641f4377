"""From what the user calls a cluster to a connection. Nothing else starts one."""

import atexit
import logging
import signal
import threading
from typing import Any

from leastwise.engine.cluster import Cluster
from leastwise.engine.threads import thread_count
from leastwise.errors import LeastwiseError, require

_CONNECT_SECONDS = 5
_lock = threading.Lock()
#: The clients that were opened here, by address. Each lasts as long as the process.
_opened: dict[str, Any] = {}


def connect(client: Any) -> Cluster:
    """`client` is a Dask client, a scheduler's address, or "local" to start a cluster."""
    distributed = require("distributed", "dask")
    if isinstance(client, str):
        with _lock:
            if client not in _opened or _opened[client].status != "running":
                _opened[client] = _open(distributed, client)
            client = _opened[client]
    if not isinstance(client, distributed.Client) or client.asynchronous:
        raise LeastwiseError(
            "client must be a synchronous dask.distributed.Client, a scheduler's address or "
            f'"local", not {client!r:.60}.'
        )
    return Cluster(client)


def _open(distributed: Any, address: str) -> Any:
    target = address
    if address == "local":
        target = local_cluster(thread_count())
        atexit.register(target.close)
    elif not address.rpartition(":")[2].rstrip("/").isdecimal():
        raise LeastwiseError(
            f"{address!r} is not a cluster. Give a scheduler's address with its port, such as "
            "tcp://127.0.0.1:8786, or the word local."
        )
    try:
        client = distributed.Client(target, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise LeastwiseError(
            f"Cannot reach a Dask scheduler at {address} ({str(error).splitlines()[0]}). Check "
            "the address, and that `dask scheduler` is running there."
        ) from None
    atexit.register(client.close)
    # This runs first. Closing a lost connection logs tracebacks, which would bury our message.
    atexit.register(logging.disable)
    if address == "local":
        # Ctrl-C reaches the workers too, and each would print a traceback. We close them instead.
        client.run(_ignore_interrupts)
    return client


def _ignore_interrupts() -> None:
    # The former handler is not returned, since it may not pickle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def local_cluster(workers: int) -> Any:
    """Processes of one thread each, which listen on loopback alone, with no dashboard."""
    return require("distributed", "dask").LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        # Without these, the scheduler's status pages would still listen on every interface.
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    )
