"""A real cluster of two processes, on loopback, which is shared because it is slow to start."""

import gzip
import json
import os
import socket
import subprocess
import sys
import time
from itertools import pairwise

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client
from figures import assert_same

import leastwise as lw
from leastwise.engine import cluster, connecting
from leastwise.engine.loop import summarise
from leastwise.engine.threads import map_in_order

CUTS = [0, 0, 700, 701, 701, 1900, 3000]
USE = {"use": ["x", "wild", "town"]}


def pieces(frame):
    return [frame[a:b] for a, b in pairwise(CUTS)]


@pytest.fixture(scope="module")
def client():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(connecting, "thread_count", lambda: 2)
        patch.setattr(cluster, "FAN_IN", 2)
        found = connecting.connect("local").client
        found.run(exec, "from leastwise.data.files import text; text.PIECE_BYTES = 30_000", {})
        yield found
        found.close()
        found.cluster.close()


@pytest.fixture(scope="module")
def frame():
    """A level and a text cell that come late, line breaks in quotes, and a scale that jumps."""
    random, rows = np.random.default_rng(0), CUTS[-1]
    table = pd.DataFrame({"x": random.normal(size=rows), "w": random.integers(1, 4, rows)})
    table["wild"] = random.normal(size=rows) * np.repeat([1e-4, 1, 1e4], rows // 3)
    table["town"] = random.choice(["Ely", "Rye"], rows)
    table.loc[rows - 40 :, "town"] = "Ayr"
    table["code"] = [*map(str, random.integers(3, size=rows // 2)), *["a", "b", "c"] * (rows // 6)]
    table["remark"] = 'one,\n"two"\nthree'
    table["y"] = table.x + table.wild / 1e4 + (table.town == "Rye") + random.normal(size=rows)
    table["won"] = table.y + random.normal(size=rows) > 0
    table.loc[5::97, "x"] = np.nan
    return table


@pytest.fixture(scope="module")
def files(frame, tmp_path_factory):
    root = tmp_path_factory.mktemp("tables")
    for kind in "csv", "parquet":
        (root / kind).mkdir()
    for at, piece in enumerate(pieces(frame)):
        piece.to_csv(root / "csv" / f"{at}.csv", index=False)
        piece.to_parquet(root / "parquet" / f"{at}.parquet", index=False)
    frame.to_csv(root / "one.csv", index=False)
    (root / "one.csv.gz").write_bytes(
        gzip.compress((root / "one.csv").read_text().encode("utf-16"))
    )
    return root


@pytest.fixture
def lazy(frame):
    return dd.from_map(lambda piece: piece, pieces(frame), meta=frame[:0])


@pytest.mark.parametrize("name", ["csv", "parquet", "one.csv", "one.csv.gz", "dask"])
def test_every_source_gives_the_same_figures_here_and_on_a_cluster(
    name, frame, files, lazy, client
):
    source = lazy if name == "dask" else files / name
    remote = lw.read(source, client=client)
    assert len(remote.parts) > 3
    fit, rows = lw.fit(frame, "y"), lw.out_of_fold(frame, "y", **USE)
    for table in lw.read(source), remote:
        assert_same(lw.fit(table, "y"), fit)
        found = lw.out_of_fold(table, "y", **USE)
        np.testing.assert_array_equal(found["fold"], rows["fold"])
        np.testing.assert_allclose(found["predicted"], rows["predicted"], rtol=1e-10, atol=1e-12)


JOBS = {
    "robust": lambda **on: lw.fit(target="y", errors="robust", weights="w", **on),
    "precise": lambda **on: lw.fit(target="y", model=lw.Linear(degree=3), **on),
    "summary": lambda **on: lw.summarise(target="y", **on).fit(),
    "folds": lambda **on: lw.cross_validate(target="y", **on),
    "ridge": lambda **on: lw.complexity_curve(target="y", model="ridge", values=5, **on),
    "lasso": lambda **on: lw.fit(target="y", model="lasso", **on),
    "learning": lambda **on: lw.learning_curve(target="y", sizes=3, **on),
    "refits": lambda **on: lw.cross_validate(target="y", missing="impute", folds=2, **on),
    "logistic": lambda **on: lw.fit(target="won", **on),
    "descent": lambda **on: lw.fit(
        target="y", model=lw.Linear(solver=lw.Descent(batch=None, epochs=5)), **on
    ),
    "map": lambda **on: lw.fit(model=lw.SelfOrganizingMap(shape=(3, 3), epochs=3), **on),
}


@pytest.mark.parametrize("job", JOBS)
def test_jobs_agree_with_memory(job, frame, files, client):
    expected = JOBS[job](data=frame, **USE)  # first, so that the workers find its kernels compiled
    assert_same(JOBS[job](data=files / "parquet", client=client, **USE), expected)


def test_a_fit_that_streams_through_the_caller_says_so(frame, files, client):
    model = lw.Linear(solver=lw.Descent(epochs=1))
    far = lw.fit(files / "parquet", "y", model=model, client=client, **USE)
    (note,) = (x for x in far.notes if "streamed" in x)
    assert "--batch full" in note
    assert note not in lw.fit(frame, "y", model=model, **USE).notes


def test_diagnose_agrees_with_memory(frame, files, client):
    found = lw.diagnose(files / "parquet", "y", client=client, **USE)
    assert_same(found, lw.diagnose(frame, "y", **USE), rel=1e-7)


def test_dask_arrays_and_series(frame, lazy, client):
    whole = frame.dropna()
    x, y, w = whole[["x", "wild"]].to_numpy(np.float32), whole.y.to_numpy(), whole.w.to_numpy()
    lazy_x, lazy_y, lazy_w = da.from_array(x, (800, 1)), da.from_array(y, 500), da.from_array(w)
    for on in None, client:
        assert_same(lw.fit(lazy_x, lazy_y, weights=lazy_w, client=on), lw.fit(x, y, weights=w))
    assert_same(lw.fit(lazy, lazy.y, client=client), lw.fit(frame, "y"))
    assert_same(lw.fit(lazy[["x"]], lazy.y, client=client), lw.fit(frame[["x"]], frame.y))
    assert_same(
        lw.score(lazy.y, lazy.x, by=lazy.town, missing="drop", client=client).metrics["mse"].low,
        lw.score(frame.y, frame.x, missing="drop").metrics["mse"].low,
    )
    each = lw.mse(lazy_x, lazy_x + 1, per_output=True)
    np.testing.assert_allclose(each, lw.mse(x, x + 1, per_output=True))
    with pytest.raises(lw.LeastwiseError, match="differ in length"):
        lw.fit(lazy_x, lazy_y[1:], client=client)


def test_only_summaries_travel(files, client, monkeypatch, tmp_path):
    """A job for 70,000 rows takes less than a byte for every three."""
    sizes, packed = [], cluster._packed
    monkeypatch.setattr(
        cluster, "_packed", lambda job: sizes.append(len(packed(job))) or packed(job)
    )
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(300_000, 3)), columns=list("aby"))
    table.assign(won=table.y > 0).to_parquet(tmp_path / "long.parquet", row_group_size=70_000)
    options = {"data": tmp_path / "long.parquet", "use": ["a", "b"], "client": client}
    lw.cross_validate(target="y", model="ridge", folds=2, **options)
    lw.fit(target="won", **options)
    assert len(sizes) > 20
    assert max(sizes) < 20_000


def test_predicting_to_a_folder_or_a_file(frame, files, client, run, tmp_path):
    fit, address = lw.fit(frame, "y", **USE), client.scheduler.address
    fit.save(model := tmp_path / "model.json")
    fit.predict_to(frame, tmp_path / "expected.parquet", keep=["w"], intervals=["prediction"])
    expected = pd.read_parquet(tmp_path / "expected.parquet")
    flags = ["--keep", "w", "--interval", "prediction", "-o"]
    (tmp_path / "made").mkdir()
    for name, on in ("new/", address), ("made", address), ("one.parquet", address), ("here/", None):
        given = [*flags, f"{tmp_path}/{name}", *(["--cluster", on] if on else [])]
        assert "Predicted 2,969 of 3,000" in run("predict", model, files / "csv", *given).err
        pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / name), expected, check_dtype=False)
    assert len(os.listdir(tmp_path / "new")) > 3
    assert "is not empty" in run("predict", model, files / "csv", "-o", tmp_path / "new").err
    assert not list(tmp_path.rglob(".*"))


def test_the_command_scores_on_a_cluster(files, client, run):
    flags = ["--actual", "y", "--predicted", "wild", "--by", "town", "--json"]
    found = run("score", files / "parquet", *flags, "--cluster", client.scheduler.address)
    assert_same(json.loads(found.out), json.loads(run("score", files / "parquet", *flags).out))


def test_a_local_cluster_listens_on_loopback_alone(client):
    processes = [psutil.Process(), *map(psutil.Process, client.run(os.getpid).values())]
    listening = [c.laddr.ip for p in processes for c in p.net_connections() if c.status == "LISTEN"]
    assert set(listening) == {"127.0.0.1"}
    assert not client.cluster.scheduler.http_application.applications[1:]


def test_with_no_flag_dask_is_not_imported(files):
    script = (
        "import sys, leastwise as lw; lw.fit(sys.argv[1], 'y');"
        "assert not {'dask', 'distributed'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script, files / "parquet"], check=True)


def test_an_unreachable_scheduler(files, run, monkeypatch):
    monkeypatch.setattr(connecting, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        ran = run("fit", files / "csv", "--target", "y", "--cluster", address)
    assert (ran.status, ran.out) == (2, "")
    assert f"Cannot reach a Dask scheduler at {address}" in ran.err
    assert "with its port" in run("fit", files / "csv", "--target", "y", "--cluster", "lokal").err


def test_a_cluster_with_no_worker_or_a_closed_client(files, monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE", 0.2)
    with connecting.local_cluster(0) as empty, Client(empty, set_as_default=False) as client:
        table = lw.read(files / "parquet", text=["town", "code", "remark"], client=client)
        with pytest.raises(lw.LeastwiseError, match="no worker on the cluster at tcp://127"):
            lw.fit(table, "y")
    with pytest.raises(lw.LeastwiseError, match="is closed"):
        lw.fit(table, "y")


def test_a_worker_with_another_version(files, client):
    change = "import leastwise; leastwise.__version__ = {!r}"
    client.run(exec, change.format("0.0.1"), {})
    try:
        with pytest.raises(lw.LeastwiseError, match=r"worker tcp://127\S+ has leastwise 0\.0\.1"):
            lw.fit(files / "parquet", "y", client=client)
    finally:
        client.run(exec, change.format(lw.__version__), {})


@pytest.mark.parametrize("on_cluster", [False, True])
def test_faults_in_files_are_named(on_cluster, frame, client, tmp_path):
    on, paths = client if on_cluster else None, [tmp_path / f"{at}.parquet" for at in range(3)]
    for path in paths:
        frame[["x", "y"]].to_parquet(path)
    table = lw.read(paths, client=on)
    frame[["x", "y"]][1:].to_parquet(paths[2])
    with pytest.raises(lw.LeastwiseError, match=r"2\.parquet changed while"):
        lw.fit(table, "y")
    paths[1].rename(tmp_path / "away")
    with pytest.raises(
        lw.LeastwiseError, match=r"1\.parquet: No such" + ".*worker tcp" * on_cluster
    ):
        lw.fit(table, "y")
    data = (tmp_path / "away").read_bytes()
    paths[1].write_bytes(data[:4] + b"\xff" * 2000 + data[2004:])
    with pytest.raises(lw.LeastwiseError, match=r"Cannot read .*1\.parquet"):
        lw.fit(paths, "y", client=on)
    fit = lw.fit(frame, "y", use="x")
    with pytest.raises(lw.LeastwiseError, match=r"Cannot read .*1\.parquet"):
        fit.predict_to(paths, f"{tmp_path}/out/", client=on)
    assert {path.name for path in tmp_path.iterdir()} == {"away", *(path.name for path in paths)}
    (path := tmp_path / "bad.csv").write_text(
        "x,y\n" + "1.25,2.5\n3.5,1.5\n" * 9000 + "inf,2\n" * 9000
    )
    with pytest.raises(lw.LeastwiseError, match=r"infinite in .*bad\.csv, line 18002"):
        lw.fit(path, "y", client=on)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the size of files")
def test_a_full_disk_on_a_worker(frame, files, client, tmp_path):
    import resource

    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    client.run(resource.setrlimit, resource.RLIMIT_FSIZE, (4096, usual[1]))
    try:
        with pytest.raises(lw.LeastwiseError, match=r"Cannot write .*part-00000.*too large"):
            lw.fit(frame, "y").predict_to(files / "parquet", f"{tmp_path}/out/", client=client)
    finally:
        client.run(resource.setrlimit, resource.RLIMIT_FSIZE, usual)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("on_cluster", [False, True])
def test_an_error_waits_for_the_parts_under_way(on_cluster, client, tmp_path, monkeypatch):
    """Or they would write into an output that the caller has already cleared away."""
    monkeypatch.setenv("LEASTWISE_THREADS", "2")

    def work(item):
        if item == 0:
            for _ in range(500):
                time.sleep(0 if (tmp_path / "began").exists() else 0.01)
            raise lw.LeastwiseError("the first fails")
        (tmp_path / "began").touch()
        time.sleep(0.3)
        (tmp_path / "ended").touch()

    run = cluster.Cluster(client).map if on_cluster else map_in_order
    with pytest.raises(lw.LeastwiseError, match="the first fails"):
        list(run(work, [0, 1]))
    assert (tmp_path / "ended").exists()


def test_a_worker_killed_in_mid_run_changes_no_figure(files, client, tmp_path):
    """It dies with parsed columns and finished summaries in its memory."""
    table, token = lw.read(files / "one.csv", client=client), tmp_path / "token"
    last, before = table.parts[-1].start, lw.fit(table, "y").to_dict()

    def total(part):
        if part.start == last and token.exists():
            token.unlink()
            os._exit(1)
        return part.rows, part.read(["y"]).numbers("y").sum()

    expected, workers = summarise(table.parts, total), set(client.nthreads())
    token.touch()
    assert summarise(table.parts, total) == expected
    assert workers - set(client.nthreads())
    assert lw.fit(table, "y").to_dict() == before
