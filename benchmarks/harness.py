"""Time contestants against one another: answers are checked first, and turns alternate."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

CASES = {}


@dataclass
class Contest:
    """One job. `agree(ours, theirs)` raises unless a peer's answer matches; `limits` give none."""

    ours: Callable
    peers: dict[str, Callable]
    agree: Callable
    limits: dict[str, Callable] = field(default_factory=dict)


def case(name):
    """Register a function that makes its data and returns a `Contest`.

    A peer imports its package inside its own function, and is shown as absent if that fails.
    """
    return lambda build: CASES.setdefault(name, build)


def process(*command):
    """A contestant that runs a whole process, and returns what it printed."""
    return lambda: subprocess.run(command, check=True, capture_output=True, text=True).stdout


def leastwise(*arguments):
    return process(str(Path(sys.executable).with_name("leastwise")), *map(str, arguments))


def _seconds(contestant, repeats):
    # Pools of OpenMP and BLAS spin for a while after a call, and would slow the next contestant.
    time.sleep(0.15)
    start = time.perf_counter()
    for _ in range(repeats):
        contestant()
    return (time.perf_counter() - start) / repeats


def _warm(contestant):
    """The answer, and the time of a call once imports and compilation are done."""
    start = time.perf_counter()
    answer = contestant()
    first = time.perf_counter() - start
    return answer, first if first > 5 else _seconds(contestant, 1)


def play(contest, rounds):
    """Our median time, and for each other contestant its median time and median ratio to ours."""
    answer, seconds = _warm(contest.ours)
    start = time.perf_counter()
    while time.perf_counter() - start < 1:
        contest.ours()
    entrants, absent = {"ours": (contest.ours, seconds)}, []
    for name, contestant in (contest.peers | contest.limits).items():
        try:
            theirs, seconds = _warm(contestant)
        except ImportError:
            absent.append(name)
            continue
        if name in contest.peers:
            contest.agree(answer, theirs)
        entrants[name] = contestant, seconds
    # A peer that takes very long is timed once, by the call that gave its answer.
    times = {name: [seconds] * (seconds > 15) for name, (_, seconds) in entrants.items()}
    for turn in range(rounds):
        for name, (contestant, seconds) in entrants.items():
            if seconds < 2 or turn < (3 if seconds < 5 else seconds <= 15):
                times[name].append(_seconds(contestant, max(1, int(0.05 / seconds))))
    ours = times.pop("ours")
    others = {
        name: (median(theirs), median(t / o for t, o in zip(theirs, ours, strict=False)))
        for name, theirs in times.items()
    }
    return median(ours), others | dict.fromkeys(absent)
