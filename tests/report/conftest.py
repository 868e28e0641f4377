from importlib.resources import files

import numpy as np
import pytest

import leastwise as lw

NAMES = [
    '</text><script>alert("x")</script>',
    "$x^2$ & \\frac{a}{ 50%_#",
    "_\x1b[31m'red'\u202e {{ 7*7 }}",
    "温度 температура درجة",
    "long" * 400,
]


@pytest.fixture(scope="session")
def names():
    """Names that markup, mathematics, templates or terminals could act on."""
    return NAMES


@pytest.fixture(scope="session")
def penguins():
    return str(files("leastwise") / "examples" / "penguins.csv")


@pytest.fixture(scope="session")
def awkward():
    """A curved target, with the awkward names as its own and its columns'."""
    x = np.random.default_rng(0).normal(size=(5, 200))
    columns = dict(zip(NAMES[1:], x[1:], strict=True))
    return columns | {NAMES[0]: x[1] + 2 * x[2] ** 2 + 0.3 * x[0]}


@pytest.fixture(scope="session")
def numbers(awkward):
    return lw.diagnose(awkward, NAMES[0])


@pytest.fixture(scope="session")
def classes(penguins):
    return lw.diagnose(penguins, "sex")


@pytest.fixture(scope="session")
def labelled():
    """A score whose classes and groups have the awkward names."""
    random = np.random.default_rng(1)
    actual, by = random.choice(NAMES, (2, 300))
    return lw.score(actual, random.dirichlet(np.ones(5), 300), labels=NAMES, by=by)
