import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import leastwise as lw

generator = np.random.default_rng(0)
FRAME = pd.DataFrame({"sold": generator.uniform(5, 9, 60), "shop": ["north", "south"] * 30})
FRAME["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(60) // 2, "D")
FRAME["new"], FRAME["old"] = FRAME.sold.to_numpy() + generator.normal(size=(2, 60)) * [[0.2], [1]]
FRAME["p_south"] = generator.random(60)
FRAME["p_north"] = 1 - FRAME.p_south


@pytest.fixture
def file(tmp_path):
    FRAME.to_csv(tmp_path / "sales.csv", index=False)
    return tmp_path / "sales.csv"


def test_the_command_gives_what_the_function_does(run, file):
    arguments = (
        "score",
        file,
        "--actual",
        "sold",
        "--predicted",
        "new",
        "--by",
        "shop",
        "--time",
        "day",
    )
    printed = json.loads(run(*arguments, "--json").out)
    expected = lw.score(FRAME.sold, FRAME.new, by=FRAME.shop, time=FRAME.day).to_dict()
    assert all(printed[key] == expected[key] for key in ("metrics", "baselines", "groups"))
    text = run(*arguments).out
    assert "Better than always predicting the mean" in text
    assert "Better than repeating the previous value" in text
    assert f"sales.csv, line {printed['worst_rows'][0]['row'] + 2} " in text


@pytest.mark.parametrize("words", ["old new", "old,new", "old --predicted new"])
def test_several_predictions_are_compared(run, file, words):
    done = run("score", file, "--actual", "sold", "--predicted", *words.split())
    assert "new is really better than old" in done.out


@pytest.mark.parametrize(
    "words",
    [
        "--predicted p_south",
        "--predicted p_north",
        "--predicted p_north --labels south,north",
        "--probabilities p_south,p_north",
    ],
)
def test_probabilities_are_matched_to_their_classes(run, file, words):
    printed = json.loads(run("score", file, "--actual", "shop", *words.split(), "--json").out)
    expected = lw.log_loss(FRAME.shop, FRAME.p_south)
    assert printed["metrics"]["log_loss"]["value"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--actual y --predicted p", "p is missing at .*gaps.csv, line 3"),
        ("--actual y --predicted y --weights w", "w is -1 at .*gaps.csv, line 4"),
        ("--actual y --predicted pp", "Did you mean 'p'"),
        ("--actual y", "--predicted COLUMN"),
    ],
)
def test_bad_input_names_its_place(run, tmp_path, words, message):
    (tmp_path / "gaps.csv").write_text("y,p,w\n5,4,1\n6,,1\n7,7,-1\n")
    done = run("score", tmp_path / "gaps.csv", *words.split())
    assert done.status == 2
    assert re.search(message, done.err)


def test_names_match_in_any_letter_case_and_the_file_may_come_last(run, file):
    done = run("score", "--actual", "SOLD", "--predicted", "Old", "New", file)
    assert "New is really better than Old" in done.out


def test_a_small_file_does_not_load_numba(file):
    script = (
        "import atexit, sys; from leastwise.cli import main;"
        "atexit.register(lambda: print('numba' in sys.modules)); main(sys.argv[1:])"
    )
    words = ["score", file, "--actual", "sold", "--predicted", "new"]
    assert subprocess.check_output([sys.executable, "-c", script, *words]).split()[-1] == b"False"


def test_a_mistyped_second_file_is_not_taken_for_a_column(run, tmp_path):
    (first := tmp_path / "a.csv").write_text("y,p\n1,2\n3,3\n")
    done = run("score", first, "b.csv", "--target", "y", "--predicted", "p")
    assert "There is no file b.csv" in done.err


def test_a_mean_error_that_is_only_rounding_reads_as_zero():
    actual = FRAME.sold.to_numpy() * 1000
    centred = FRAME.new.to_numpy() * 1000
    centred += (actual - centred).mean() + 1e-11
    report = str(lw.score(actual, centred, by=["all"] * 60))
    assert re.search(r"mean error +0 ", report)
    assert "e-1" not in report
    assert re.search(r"mean error +2.000e-13", str(lw.score([0, 0], [1e-13, 3e-13])))
