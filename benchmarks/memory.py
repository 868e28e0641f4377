"""Peak memory, of a call in this process or of a whole process. It is measured on Linux alone."""

import ctypes
import gc
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

# A child inherits its parent's peak, so a small process starts it, and reports the child's own.
_WATCHER = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{usage.ru_maxrss * 1024}", end="", file=sys.stderr)
sys.exit(status != 0)
"""


class Process:
    """A contestant that runs a command, and returns what it printed."""

    def __init__(self, command, first_run=False):
        self.command, self.first_run = list(map(str, command)), first_run
        self.watched, self.peak = False, None

    def __call__(self):
        watcher = [sys.executable, "-S", "-c", _WATCHER] if self.watched else []
        with tempfile.TemporaryDirectory() as empty:
            environment = os.environ | ({"NUMBA_CACHE_DIR": empty} if self.first_run else {})
            done = subprocess.run(
                watcher + self.command, capture_output=True, text=True, env=environment
            )
        if done.returncode:
            absent = "ModuleNotFoundError" in done.stderr
            raise (ImportError if absent else RuntimeError)(done.stderr)
        if self.watched:
            self.peak = int(done.stderr.rpartition("\n")[2])
        return done.stdout


def peak_of(contestant, run):
    """`run(contestant)`, and the bytes that a process held, or that a call added to this one."""
    if sys.platform != "linux":
        return run(contestant), None
    if isinstance(contestant, Process):
        contestant.watched = True
        outcome, contestant.watched = run(contestant), False
        return outcome, contestant.peak
    # Memory that an allocator has kept from earlier calls would be reused unseen.
    gc.collect(1)
    if "pyarrow" in sys.modules:
        sys.modules["pyarrow"].default_memory_pool().release_unused()
    getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = _peak()
    return run(contestant), max(0, _peak() - before)


def _peak():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
