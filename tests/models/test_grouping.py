import json

import numpy as np
import pandas as pd
import pytest

import leastwise as lw
from leastwise.models import grouping


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    x, shop = random.normal(size=9000), random.integers(8, 12, 9000).astype(float)
    frame = pd.DataFrame({"x": x, "shop": shop, "y": shop * x + random.normal(size=9000)})
    frame.loc[[0, 1], "shop"] = 99, np.nan
    frame.loc[5, "x"] = np.nan
    return frame


@pytest.mark.parametrize("held", [0, grouping._HELD])
@pytest.mark.parametrize("options", [{"errors": "robust"}, {"model": lw.Ridge()}])
def test_each_group_is_fitted_as_its_own_table(frame, options, held, monkeypatch):
    monkeypatch.setattr(grouping, "_HELD", held)
    fits = lw.fit(frame, "y", by="shop", **options)
    assert list(fits) == ["8", "9", "10", "11"]
    for shop in (8, 9, 10, 11):
        alone = lw.fit(frame[frame.shop == shop], "y", drop="shop", **options)
        assert str(fits[shop]) == str(alone)
    assert fits.notes == ("1 row with no shop went into no fit.",)


def test_a_degenerate_group_gets_a_reason_and_the_others_finish(frame, run, tmp_path):
    frame.loc[7, ["shop", "x"]] = 8, np.inf
    frame.to_csv(tmp_path / "t.csv", index=False)
    command = "fit", tmp_path / "t.csv", "--target", "y", "--by", "shop"
    found = json.loads(run(*command, "--json").out)
    assert list(found["fits"]) == ["9", "10", "11"]
    assert "line 9" in found["failed"]["8"]
    assert "Only one row" in found["failed"]["99"]
    assert "A fit for 3 values of shop, and none for 2" in run(*command).out


def test_groups_may_be_dates_or_values_of_their_own(frame):
    days = pd.Series(pd.to_datetime(["2024-01-31", "2024-02-01"] * 4500))
    assert list(lw.fit(frame, "y", by=days)) == ["2024-01-31", "2024-02-01"]


def test_no_group_that_can_be_fitted_is_an_error(frame):
    with pytest.raises(lw.LeastwiseError, match="No value of 'x' could be fitted"):
        lw.fit(frame[:20], "y", by="x")
