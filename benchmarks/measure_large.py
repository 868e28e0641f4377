"""What a contest cannot show of large tables: memory, growth, and the costs of a cluster."""

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from statistics import median

from large_files import ROWS, millions

import leastwise as lw
from leastwise.data.files.parquet import MOST_RUNS
from leastwise.engine import cluster
from leastwise.engine.connecting import local_cluster
from leastwise.engine.loop import summarise
from leastwise.engine.places import parts_per_task, place_of


def command(name, sizes):
    """A whole process's time and peak memory. The files are made first, in another process."""
    for size in sizes:
        # A diagnosis would notice repeated rows, and do another job: keep them in one fold.
        with ProcessPoolExecutor(1) as maker:
            paths = maker.submit(millions, size, size if name == "diagnose" else 0).result()
        line = [sys.executable, "-m", "leastwise", name, *paths, "--target", "y"]
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(line, stdout=subprocess.DEVNULL).pid, 0)
        seconds = time.perf_counter() - start
        assert status == 0
        print(
            f"{name}, {size * ROWS:,} rows: {seconds:.2f} s, "
            f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU, peak {usage.ru_maxrss / 1024:.0f} MB"
        )


def workers(size):
    """One worker against two, in alternate turns."""
    from distributed import Client

    paths, times = millions(size), {1: [], 2: []}
    with local_cluster(1) as one, local_cluster(2) as two, Client(one) as a, Client(two) as b:
        for turn in range(4):
            for count, client in (1, a), (2, b):
                start = time.perf_counter()
                lw.fit(paths if turn else paths[:4], "y", client=client)
                times[count] += [time.perf_counter() - start] if turn else []
    ratio = median(a / b for a, b in zip(*times.values(), strict=True))
    print(f"1 worker {median(times[1]):.2f} s, 2 workers {median(times[2]):.2f} s: {ratio:.2f}x")


def costs(size):
    """What each task of a fit costs, and what would follow for 100 workers and 10 billion rows."""
    from distributed import Client

    paths, sent, answers = millions(size), [], []
    pack, result = cluster._packed, cluster.Cluster._result
    cluster._packed = lambda job: sent.append(len(packed := pack(job))) or packed
    cluster.Cluster._result = lambda self, x: answers.append(len(x.result())) or result(self, x)
    with local_cluster(2) as local, Client(local) as client:
        lw.fit(paths[:4], "y", client=client)

        def spent(job):
            """The CPU time of the caller, the scheduler and the workers."""
            clocks = []
            for step in job, bool:
                workers = sum(client.run(time.process_time).values())
                clocks.append(
                    (time.thread_time(), client.run_on_scheduler(time.thread_time), workers)
                )
                step()
            return [after - before for before, after in zip(*clocks, strict=True)]

        opening = spent(lambda: lw.read(paths, client=client))[0] / len(paths)
        table = lw.read(paths, client=client)
        del sent[:], answers[:]
        own, _, work = spent(lambda: lw.fit(table, "y"))
        tasks, out, back = len(set(map(place_of, table.parts))), sum(sent), min(answers)
        # Tasks with no work keep the scheduler busy, so that its idle chores hardly count.
        idle = [part for _ in range(20) for part in lw.read(paths, client=client).parts]
        scheduler = spent(lambda: summarise(idle, lambda part: part.rows))[1] / (20 * tasks)
    print(f"{table.rows:,} rows in {len(paths)} files, {len(table.parts)} parts and {tasks} tasks")
    print(
        f"a task: {out / tasks:,.0f} bytes out and {back:,} back, {work / tasks:.2f} s of a worker"
    )
    print(
        f"a task: {scheduler * 1e3:.1f} ms of the scheduler, {own / tasks * 1e3:.1f} of the caller"
    )
    print(f"a file: {opening * 1e3:.1f} ms to open")
    scale = 1e10 / table.rows
    many = scale * len(table.parts) / parts_per_task(scale * len(table.parts), MOST_RUNS)
    print(
        f"projected to 10 billion rows: {opening * len(paths) * scale:.0f} s to open the files, "
        f"then {many:,.0f} tasks, which take {work * scale / 100:.0f} s on each of 100 workers, "
        f"{scheduler * many:.0f} s of the scheduler and at most {own * scale:.0f} s of the caller"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["fit", "diagnose", "workers", "costs"])
    parser.add_argument("millions", type=int, nargs="+", help="of rows")
    asked = parser.parse_args()
    if asked.what in ("fit", "diagnose"):
        command(asked.what, asked.millions)
    else:
        {"workers": workers, "costs": costs}[asked.what](asked.millions[0])
