"""The package as a process meets it: what loads, what compiles, threads and forks."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import leastwise as lw

PACKAGE = Path(lw.__file__).parent
PENGUINS = PACKAGE / "examples" / "penguins.csv"


def python(code, folder=PACKAGE.parent, **variables):
    """What some code prints in a new process. One that hangs fails the test."""
    environment = os.environ | {"PYTHONPATH": str(folder)} | variables
    command = [sys.executable, "-c", textwrap.dedent(code)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_stub_names_every_public_object():
    stub = (PACKAGE / "__init__.pyi").read_text()
    assert len(lw.__all__) == stub.count(" import ") == stub.count("\nfrom leastwise.")
    for name in lw.__all__:
        assert f" import {name} as {name}\n" in stub
        assert getattr(lw, name).__name__ == name


def test_importing_and_help_load_nothing_heavy():
    lines = python("""
        import contextlib, io, sys
        before = set(sys.modules)
        def show():
            loaded = {name.split(".")[0] for name in set(sys.modules) - before}
            print(*loaded - sys.stdlib_module_names)
        import leastwise
        show()
        from leastwise.cli import COMMANDS, main
        for command in [[], *([name] for name in COMMANDS)]:
            with contextlib.suppress(SystemExit), contextlib.redirect_stdout(io.StringIO()):
                main([*command, "--help"])
        show()
    """).splitlines()
    assert lines[0] == "leastwise"
    assert not {"numpy", "scipy", "numba", "pyarrow", "matplotlib"} & set(lines[1].split())


def test_the_main_job_needs_no_extra_and_a_missing_one_gives_the_command(tmp_path):
    said = python(f"""
        import sys
        class Absent:
            def find_spec(self, name, *_):
                if name in ("sklearn", "pandas", "polars", "dask", "distributed", "imagecodecs"):
                    raise ModuleNotFoundError(name)
        sys.meta_path.insert(0, Absent())
        import leastwise as lw
        path, image = {str(PENGUINS)!r}, {str(tmp_path / "a.png")!r}
        print(lw.diagnose(path, "body_mass_g").verdict)
        open(image, "wb").close()
        for needy in (
            lambda: __import__("leastwise.sklearn"),
            lambda: lw.read(path, client="local"),
            lambda: lw.compare_images(image, image),
        ):
            try:
                needy()
            except lw.LeastwiseError as error:
                print(error)
    """).splitlines()
    assert said[0] == "good"
    for line, extra in zip(said[1:], ("sklearn", "dask", "images"), strict=True):
        assert line.endswith(f'pip install ".[{extra}]"')


#: Jobs that use the pool, kernels of several kinds and LightGBM's own threads.
JOBS = """
    import hashlib, numpy as np, leastwise as lw
    random = np.random.default_rng(0)
    x = random.normal(size=(40_000, 30))
    y = x[:, 0] + x[:, 1] ** 2 + random.normal(size=len(x))
    def jobs():
        models = lw.Linear(), lw.Ridge(), lw.Linear(solver=lw.Descent(epochs=1)), lw.Trees(trees=3)
        found = [lw.fit(x, y, model=model).predict(x[:50]) for model in models]
        found.append(lw.fit(x, y > 1, model=lw.Perceptron(epochs=1)).predict(x[:50]))
        found.append(lw.cross_validate(x, y).cv["mse"].value)
        return hashlib.sha256(np.hstack(found).round(9).tobytes()).hexdigest()
"""


def test_a_second_process_compiles_nothing():
    code = f"""{JOBS}
    from numba.core import event
    with event.install_recorder("numba:compile") as compiled:
        jobs()
    print(len(compiled.buffer))
    """
    assert python(code) == "0\n" or python(code) == "0\n"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there are no forks here")
def test_threads_and_forks_give_the_same_answers():
    answers = python(
        f"""{JOBS}
    import multiprocessing
    from concurrent.futures import ThreadPoolExecutor
    with ThreadPoolExecutor(3) as threads:
        print(*threads.map(lambda _: jobs(), range(3)))
    print(jobs(), flush=True)
    with multiprocessing.get_context("fork").Pool(2) as forks:
        print(*forks.starmap_async(jobs, [(), ()]).get(120))
    """,
        LEASTWISE_THREADS="2",
    ).split()
    assert answers == answers[:1] * 6


def test_a_kernel_runs_where_no_cache_can_be_written(tmp_path):
    # Permissions do not stop root, but no one can make a folder where a file is.
    copy = shutil.copytree(PACKAGE, tmp_path / "leastwise", ignore=lambda *_: ["__pycache__"])
    for module in copy.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(copy / "py.typed"))
    code = """
        import leastwise as lw
        print(lw.fit(range(100), model=lw.SelfOrganizingMap((4, 1))).predict([0, 99]), lw.__file__)
    """
    assert python(code, tmp_path, **nowhere) == f"[0. 3.] {copy / '__init__.py'}\n"
    assert not list(copy.rglob("*.nbi"))
