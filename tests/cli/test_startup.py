import os
import subprocess
import sys
from pathlib import Path

import leastwise as lw


def test_special_functions_load_alone_and_the_rest_follows_when_asked_for():
    code = """if True:
        from leastwise.cli.startup import lighten
        lighten()
        import sys
        from scipy.special import chdtrc, chdtri, fdtrc, ndtri, stdtr, stdtrit
        print(stdtr(1, 1.0).round(9), "scipy.special._basic" in sys.modules)
        from scipy.special import comb
        from scipy.stats import t
        print(comb(4, 2), t.cdf(1.0, 1).round(9))
    """
    environment = os.environ | {"PYTHONPATH": str(Path(lw.__file__).parents[1])}
    said = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert said == "0.75 False\n6.0 0.75\n"


def test_a_mistyped_command_gets_the_nearest(run):
    done = run("fti", "cars.csv")
    assert (done.status, done.err) == (2, "Error: There is no command 'fti'. Did you mean 'fit'?\n")


def test_a_switch_that_is_not_given_is_neither_on_nor_off(run):
    fit = "fit", Path(lw.__file__).parent / "examples" / "penguins.csv", "--formula", "year ~ sex"
    assert "intercept" in run(*fit).out
    assert "\n  intercept" not in run(*fit, "--no-intercept").out
