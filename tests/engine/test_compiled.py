import os
import pickle
import subprocess
import sys

import numpy as np

from leastwise.engine import compiled
from leastwise.engine.compiled import kernel, worth_compiling


def lost_in_sum(large, small):
    return ((large + small) - large) - small


@kernel("reassoc", "nsz")
def loose(large, small):
    return lost_in_sum(large, small)


@kernel()
def strict(large, small):
    return lost_in_sum(large, small)


@kernel("reassoc", "nsz")
def loose_around_strict(large, small):
    return strict(large, small)


def test_flags_of_one_kernel_do_not_leak_into_another():
    assert loose(1e20, 1.0) == 0
    assert strict(1e20, 1.0) == loose_around_strict(1e20, 1.0) == -1
    assert strict.plain(np.array([1e20]), 1.0) == [-1]


def test_a_kernel_is_pickled_by_name():
    assert pickle.loads(pickle.dumps(strict)) is strict


def test_the_cache_is_used_until_a_helper_or_constant_in_another_file_changes(tmp_path):
    package = tmp_path / "sample"
    package.mkdir()
    (package / "main.py").write_text(
        "from leastwise.engine.compiled import kernel\n"
        "from sample import helper\n"
        "from sample.constant import SHIFT\n"
        "@kernel()\n"
        "def work(x): return helper.scale(x) + SHIFT\n"
        "print(work(1), len(work._compiled.stats.cache_hits))\n"
    )

    def run(factor, shift):
        (package / "helper.py").write_text(f"def scale(x): return {factor} * x")
        (package / "constant.py").write_text(f"SHIFT = {shift}")
        path = os.pathsep.join([str(tmp_path), *sys.path])
        command = [sys.executable, "-B", "-c", "import sample.main"]
        return subprocess.check_output(command, env=os.environ | {"PYTHONPATH": path}).split()

    runs = [run(2, 0), run(2, 0), run(3, 0), run(3, 1)]
    assert runs == [[b"2", b"0"], [b"2", b"1"], [b"3", b"0"], [b"4", b"0"]]


def test_compiling_waits_until_it_has_paid_for_itself(monkeypatch):
    monkeypatch.setattr(compiled, "_forgone_seconds", 0.0)
    assert [worth_compiling(0.15) for _ in range(4)] == [False, False, True, True]
