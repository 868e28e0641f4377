"""The whole diagnosis, with its report, against the script that an analyst would write.

That script and auto-mpg are not shipped. They are taken from a folder beside the checkout.
"""

import json
import re
import sys
from pathlib import Path

from bench_reading import FOLDER, numbers_file
from harness import Contest, case, leastwise
from memory import Process

TITLE = "Diagnosis"
REFERENCE = Path(__file__).parents[2] / "shared"
BY_HAND = REFERENCE / "baselines" / "diagnose_by_hand.py"
CARS = REFERENCE / "data" / "tables" / "auto-mpg.csv"


def agree(ours, theirs):
    # The two shuffle their folds differently.
    by_hand = float(re.search(r"^train \S+ cv (\S+)", theirs, re.MULTILINE)[1])
    assert abs(json.loads(ours)["errors"]["cv"]["mse"]["value"] / by_hand - 1) < 0.05


def contest(path, target):
    page, picture = Path(FOLDER.name, "report.html"), Path(FOLDER.name, "report.png")
    by_hand = Process([sys.executable, BY_HAND, "diagnose", path, target, picture])
    return Contest(
        leastwise("diagnose", path, "--target", target, "--html", page, "--json"),
        {"pandas, statsmodels, scikit-learn and matplotlib": by_hand} if BY_HAND.exists() else {},
        agree,
    )


if CARS.exists():
    case("The diagnose command on auto-mpg, with its report")(lambda: contest(CARS, "mpg"))


@case("The diagnose command on a 260 MB CSV, with its report")
def _():
    return contest(numbers_file(), "y")


if CARS.exists() and BY_HAND.exists():

    @case("The fit command on auto-mpg")
    def _():
        def same_r2(ours, theirs):
            by_hand = float(re.search(r"R-squared:\s+(\S+)", theirs)[1])
            assert abs(json.loads(ours)["r2"] - by_hand) < 1e-3

        peers = {"pandas and statsmodels": Process([sys.executable, BY_HAND, "fit", CARS, "mpg"])}
        return Contest(leastwise("fit", CARS, "--target", "mpg", "--json"), peers, same_r2)
