"""Run the benchmarks in `bench_*.py`, and print a Markdown table."""

import argparse
import re
from importlib import import_module
from pathlib import Path

from harness import CASES, play


def clock(seconds):
    for unit, scale in (("s", 1), ("ms", 1e-3)):
        if seconds >= scale:
            return f"{seconds / scale:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a pattern for the cases' names")
    parser.add_argument("--quick", action="store_true", help="three rounds instead of seven")
    arguments = parser.parse_args()
    for file in sorted(Path(__file__).parent.glob("bench_*.py")):
        import_module(file.stem)
    print("| Work | leastwise | Others: time (ratio to ours) |\n| --- | ---: | --- |")
    for name, build in CASES.items():
        if re.search(arguments.filter, name):
            ours, others = play(build(), 3 if arguments.quick else 7)
            cells = [
                f"{other} {clock(timing[0])} ({timing[1]:.3g}x)" if timing else f"{other} absent"
                for other, timing in others.items()
            ]
            print(f"| {name} | {clock(ours)} | {'; '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
