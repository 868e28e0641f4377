from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from leastwise.cli import main

settings.register_profile(
    "quick", max_examples=40, derandomize=True, deadline=None, suppress_health_check=HealthCheck
)
settings.load_profile("quick")

REFERENCE_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def reference():
    """The path of a reference file that the project does not ship; the test skips without it."""

    def path(name):
        if not (REFERENCE_DATA / name).exists():
            pytest.skip(f"the reference file {name} is absent")
        return str(REFERENCE_DATA / name)

    return path


@pytest.fixture
def run(capsys):
    """Run the command in this process, and return its status, output and error output."""

    def command(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=out, err=err)

    return command
