"""Run the benchmarks in `bench_*.py`, and print Markdown tables, then the worst cells."""

import argparse
import re
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from itertools import groupby
from multiprocessing import get_context
from pathlib import Path

from harness import CASES, play

#: The goal: this many times the fastest peer, or within so much of a limit.
LEAD, NEAR_LIMIT = 2, 1.25
HEAD = "| Work | leastwise | Fastest peer | Ratio | Others |\n| --- | ---: | --- | ---: | --- |"


def figure(value):
    return f"{value:,.0f}" if value >= 99.5 else f"{value:#.2g}".rstrip(".")


def cost(timing):
    units = ("s", 1), ("ms", 1e-3), ("µs", 1e-6)
    unit, scale = next((pair for pair in units if timing.seconds >= pair[1]), units[-1])
    peak = f", {timing.peak / 1e6:,.0f} MB" if (timing.peak or 0) > 1e6 else ""
    return f"{figure(timing.seconds / scale)} {unit}{peak}"


def fastest(outcome):
    present = [name for name, timing in outcome.peers.items() if timing]
    return min(present, key=lambda name: outcome.peers[name].ratio, default=None)


def falls_short(outcome):
    best = fastest(outcome)
    near = any(limit and limit.ratio * NEAR_LIMIT >= 1 for limit in outcome.limits.values())
    ratio = outcome.peers[best].ratio if best else LEAD
    return ratio < 1 or (ratio < LEAD and not near)


def row(name, outcome):
    best = fastest(outcome)
    rest = {other: timing for other, timing in outcome.peers.items() if other != best}
    rest |= {f"limit: {limit}": timing for limit, timing in outcome.limits.items()}
    others = [f"{x} {figure(t.ratio)}x" if t else f"{x} absent" for x, t in rest.items()]
    if outcome.tenth:
        others.append(f"growth {1 / outcome.tenth.ratio:.1f}")
    peer = ratio = ""
    if best:
        peer, ratio = f"{best} {cost(outcome.peers[best])}", f"{figure(outcome.peers[best].ratio)}x"
    ratio = f"**{ratio}**" if falls_short(outcome) else ratio
    return f"| {name} | {cost(outcome.ours)} | {peer} | {ratio} | {'; '.join(others)} |"


def play_case(home, name, rounds):
    import_module(home)
    return play(CASES[name][1](), rounds)


def play_apart(name, rounds):
    """Each case has a new process, since one case's peers can slow another's.

    For one, loading PyTorch midway splits scikit-learn between two OpenMP libraries, whose idle
    threads fight for the cores: its boosted trees then take many times as long.
    """
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(play_case, CASES[name][0], name, rounds).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a pattern for 'Title: case name'")
    parser.add_argument("--quick", action="store_true", help="three turns instead of seven")
    parser.add_argument("--list", action="store_true", help="only name the cases")
    arguments = parser.parse_args()
    modules = [import_module(f.stem) for f in sorted(Path(__file__).parent.glob("bench_*.py"))]
    titles = {module.__name__: module.TITLE for module in modules}
    cases = [(titles[home], name) for name, (home, _) in CASES.items()]
    cases = [c for c in cases if re.search(arguments.filter, f"{c[0]}: {c[1]}")]
    if arguments.list:
        return print("\n".join(f"{title}: {name}" for title, name in cases))
    outcomes, failed = {}, []
    for title, group in groupby(sorted(cases, key=lambda c: c[0]), lambda c: c[0]):
        print(f"\n## {title}\n\n{HEAD}")
        for _, name in group:
            try:
                outcomes[name] = play_apart(name, 3 if arguments.quick else 7)
            except Exception:
                traceback.print_exc()
                failed.append(name)
            else:
                print(row(name, outcomes[name]), flush=True)
    short = [(o.peers[fastest(o)].ratio, name) for name, o in outcomes.items() if falls_short(o)]
    print(f"\n{len(short)} of {len(outcomes)} fall short of the goal.")
    for ratio, name in sorted(short)[:10]:
        print(f"- {ratio:.2f}x: {name}")
    return f"These failed: {'; '.join(failed)}" if failed else None


if __name__ == "__main__":
    sys.exit(main())
