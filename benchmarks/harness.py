"""Time contestants against one another: answers are checked first, and turns alternate."""

import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
from memory import Process, peak_of

CASES = {}
#: A contestant that takes longer than this, in seconds, is timed once.
SLOW = 4


@dataclass
class Contest:
    """One job. `agree(ours, theirs)` raises unless a peer's answer matches; `limits` give none.

    `tenth` is our own job on a tenth of the rows, which shows how time grows.
    """

    ours: Callable
    peers: dict[str, Callable] = field(default_factory=dict)
    agree: Callable | None = None
    limits: dict[str, Callable] = field(default_factory=dict)
    tenth: Callable | None = None


class Timing(NamedTuple):
    """The median seconds, the median ratio to ours, and the peak memory in bytes."""

    seconds: float
    ratio: float
    peak: int | None


class Outcome(NamedTuple):
    """A peer that is absent has None."""

    ours: Timing
    peers: dict[str, Timing | None]
    limits: dict[str, Timing | None]
    tenth: Timing | None


def case(name):
    """Register a function that makes its data and returns a `Contest`.

    A peer imports its package inside its own function, and is shown as absent if that fails.
    The case is listed under the `TITLE` of the module that calls this.
    """
    home = sys._getframe(1).f_globals["__name__"]

    def register(build):
        assert name not in CASES, f"two cases are called {name!r}"
        CASES[name] = home, build

    return register


def close(tolerance):
    """An `agree` for numbers."""
    return lambda ours, theirs: np.testing.assert_allclose(ours, theirs, tolerance, tolerance)


def no_worse(loss, slack=0.0):
    """An `agree` for answers that differ by design: ours must have no more loss."""

    def agree(ours, theirs):
        mine, other = loss(ours), loss(theirs)
        assert np.all(mine <= other * (1 + slack)), f"our loss is {mine}, and the peer's {other}"

    return agree


def python(code, *arguments, first_run=False):
    """A contestant that is a whole Python process, and returns what it printed."""
    return Process([sys.executable, "-c", code, *arguments], first_run)


def leastwise(*arguments, first_run=False):
    """The command. With `first_run`, it finds no compiled loops on disk, as after an install."""
    return Process([Path(sys.executable).with_name("leastwise"), *arguments], first_run)


def _timed(contestant, repeats=1):
    # Pools of OpenMP and BLAS spin for a while after a call, and would slow the next contestant.
    time.sleep(0.12)
    start = time.perf_counter()
    for _ in range(repeats):
        answer = contestant()
    return answer, (time.perf_counter() - start) / repeats


class _Entrant:
    """First calls load what is needed. The next gives the answer and the peak memory."""

    def __init__(self, contestant, warming=0.0):
        self.contestant, self.times = contestant, []
        (self.answer, self.seconds), self.peak = peak_of(contestant, _timed)
        start = time.perf_counter()
        while self.seconds < SLOW and time.perf_counter() - start < warming:
            contestant()
        if self.seconds < 3 * SLOW:
            (self.answer, self.seconds), self.peak = peak_of(contestant, _timed)
        if self.seconds > SLOW:
            self.times.append(self.seconds)

    def take_turn(self):
        if self.seconds <= SLOW:
            repeats = max(1, int(0.1 / self.seconds))
            self.times.append(_timed(self.contestant, repeats)[1])

    def against(self, ours):
        paired = len(self.times) == len(ours.times)
        mine = ours.times if paired else [median(ours.times)] * len(self.times)
        ratio = median(a / b for a, b in zip(self.times, mine, strict=True))
        return Timing(median(self.times), ratio, self.peak)


def _entered(contestant):
    try:
        return _Entrant(contestant)
    except ImportError:
        return None


def play(contest, rounds):
    """Every contestant's timing, once each peer's answer has been checked against ours."""
    with warnings.catch_warnings(action="ignore"):
        # Some loops are compiled only once a process has spent a while without them.
        ours = _Entrant(contest.ours, warming=1.0)
        peers = {name: _entered(peer) for name, peer in contest.peers.items()}
        for peer in filter(None, peers.values()):
            contest.agree(ours.answer, peer.answer)
        limits = {name: _entered(limit) for name, limit in contest.limits.items()}
        tenth = contest.tenth and _Entrant(contest.tenth)
        for _ in range(rounds):
            for entrant in filter(None, [ours, *peers.values(), *limits.values(), tenth]):
                entrant.take_turn()

    def timings(entrants):
        return {name: entrant and entrant.against(ours) for name, entrant in entrants.items()}

    return Outcome(
        ours.against(ours), timings(peers), timings(limits), tenth and tenth.against(ours)
    )
