import pytest

from leastwise.measure import kernels


@pytest.fixture(autouse=True)
def by_numpy(monkeypatch):
    """Whether a kernel runs depends on what ran before, so each test fixes the route."""
    monkeypatch.setattr(kernels, "pays", lambda *_: False)


@pytest.fixture
def by_kernels(monkeypatch):
    """Call this to switch to the compiled route."""
    return lambda: monkeypatch.setattr(kernels, "pays", lambda *_: True)


@pytest.fixture(params=["numpy", "kernels"])
def route(request, by_kernels):
    if request.param == "kernels":
        by_kernels()


@pytest.fixture
def assert_same():
    """Compare two results' JSON: the same keys and text, and figures equal to a tolerance."""

    def check(ours, theirs, rel=1e-9, at=""):
        if isinstance(ours, dict):
            assert ours.keys() == theirs.keys(), at
            for key in ours:
                check(ours[key], theirs[key], rel, f"{at}/{key}")
        elif isinstance(ours, list):
            for position, pair in enumerate(zip(ours, theirs, strict=True)):
                check(*pair, rel, f"{at}/{position}")
        elif not isinstance(ours, float):
            assert ours == theirs, at
        else:
            assert ours == pytest.approx(theirs, rel=rel, abs=1e-13), at

    return check
