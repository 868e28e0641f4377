import os
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from tabular import contents, save

import leastwise as lw
from leastwise.data.folders import whole_folder
from leastwise.data.table import Labels
from leastwise.data.writing import atomic, table_writer

BLOCK = {
    "x": np.array([0.1 + 0.2, np.nan, -1e-300]),
    "label": Labels(np.array([1, -1, 0]), ['a,"b"', "é"]),
    "flag": np.array([True, False, True]),
    "day": np.array(["1970-01-02", "NaT", "1970-01-03"], "datetime64[D]"),
}


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.csv.gz", "t.parquet"])
def test_blocks_read_back(tmp_path, name):
    with table_writer(tmp_path / name) as write:
        write(BLOCK)
        write(BLOCK)
    assert contents(tmp_path / name) == {
        "x": [0.1 + 0.2, None, -1e-300] * 2,
        "label": ["é", None, 'a,"b"'] * 2,
        "flag": [1, 0, 1] * 2,
        "day": [86400, None, 172800] * 2,
    }
    assert os.listdir(tmp_path) == [name]


def test_formulas_stay_text_on_standard_output(capsys):
    with table_writer(None) as write:
        write({"=name": Labels(np.arange(4), ["=1+1", " @SUM(A1)", "-2+3", "-2"])})
    assert capsys.readouterr().out.split("\n")[:5] == [
        f'"{text}"' for text in ("'=name", "'=1+1", "' @SUM(A1)", "'-2+3", "-2")
    ]


@pytest.mark.parametrize("stop", [KeyboardInterrupt, OSError(28, "No space left on device")])
@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_a_failed_write_leaves_the_earlier_output(tmp_path, stop, name):
    path = save(tmp_path, "earlier", name)

    def fail():
        with table_writer(path) as write:
            write(BLOCK)
            raise stop

    with pytest.raises((KeyboardInterrupt, lw.LeastwiseError)):
        fail()
    assert os.listdir(tmp_path) == [name]
    assert (tmp_path / name).read_text() == "earlier"


def test_an_interrupted_folder_leaves_nothing_though_a_writer_goes_on(tmp_path):
    def write_on(draft):
        with suppress(OSError):
            for number in range(20_000):
                Path(draft, str(number)).touch()
                began.set()

    def interrupted():
        with whole_folder(f"{tmp_path}/out/") as draft:
            writers.append(threading.Thread(target=write_on, args=[draft]))
            writers[0].start()
            began.wait()
            raise KeyboardInterrupt

    began, writers = threading.Event(), []
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    writers[0].join()
    assert not list(tmp_path.iterdir())


def test_an_input_is_never_overwritten(tmp_path):
    table = lw.read(save(tmp_path, "x\n1\n"))
    (tmp_path / "link.csv").symlink_to("t.csv")
    os.link(tmp_path / "t.csv", tmp_path / "twin.csv")
    for name in ("t.csv", "link.csv", "twin.csv"):
        with pytest.raises(lw.LeastwiseError, match="is an input"):
            atomic(tmp_path / name, table.sources).__enter__()


def test_a_replaced_file_keeps_its_permissions_and_links(tmp_path):
    os.chmod(save(tmp_path, "earlier"), 0o600)
    (tmp_path / "link.csv").symlink_to("t.csv")
    with atomic(tmp_path / "link.csv") as file:
        file.write(b"later")
    assert (tmp_path / "t.csv").read_text() == "later"
    assert (tmp_path / "t.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("name", "named"), [("no/t.csv", "folder"), ("t.xlsx", r"\.parquet")])
def test_an_impossible_output_is_refused(tmp_path, name, named):
    with pytest.raises(lw.LeastwiseError, match=named):
        table_writer(tmp_path / name).__enter__()
