"""Compare whole results, figure by figure."""

import pytest


def flat(value, path=""):
    if hasattr(value, "to_dict"):
        value = value.to_dict()
    if isinstance(value, dict | list | tuple):
        pairs = value.items() if isinstance(value, dict) else enumerate(value)
        return {at: x for key, item in pairs for at, x in flat(item, f"{path}/{key}").items()}
    return {path: value}


def assert_same(found, expected, rel=1e-10):
    """Every number agrees, and so does all text but that which may name a file."""
    found, expected = (
        {at: x for at, x in flat(result).items() if not at.endswith(_WORDED) and "notes" not in at}
        for result in (found, expected)
    )
    assert found.keys() == expected.keys()
    for at, value in expected.items():
        near = pytest.approx(value, rel=rel, abs=1e-13) if isinstance(value, float) else value
        assert found[at] == near, at


_WORDED = ("command", "message", "place", "where")
