"""The `leastwise` command: thin fronts on the public functions."""

import gc
import os
import sys
import warnings
from importlib import import_module
from typing import Any

import click

from leastwise import __version__
from leastwise.cli.flags import Command
from leastwise.cli.progress import terminal_progress
from leastwise.cli.startup import lighten
from leastwise.errors import LeastwiseError, LeastwiseWarning, unknown

#: Each is a module of this package with a function `command`.
COMMANDS = ("diagnose", "fit", "predict", "score", "summarise", "solve", "images")

_HELP = """Measure a model's prediction error, minimise it and explain it.

\b
Examples:
  leastwise diagnose cars.csv --target mpg --html report.html
  leastwise fit cars.csv --target mpg --save model.json
  leastwise predict model.json new.csv
  leastwise score results.csv --actual mpg --predicted guess
"""


class _Commands(click.Group):
    """Each is imported only when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> Command | None:
        if cmd_name not in COMMANDS:
            if ctx.resilient_parsing:  # a shell is completing it
                return None
            raise unknown("command", cmd_name, COMMANDS)
        return Command(cmd_name, import_module(f"leastwise.cli.{cmd_name}").command)

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except BrokenPipeError:
            # The reader has gone, as `head` does. Python would complain again when it flushes.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(141)
        except KeyboardInterrupt:
            sys.exit(130)


def start() -> None:
    """The process's entry point."""
    lighten()
    try:
        main(sys.argv[1:])
    finally:
        gc.freeze()


def main(arguments: list[str]) -> None:
    """Run the command. Bad input prints its message, with no traceback, and exits with 2."""
    versioned = click.version_option(__version__, message="%(prog)s %(version)s")
    app = versioned(_Commands(help=_HELP, context_settings={"max_content_width": 100}))
    try:
        with warnings.catch_warnings(), terminal_progress():
            warnings.simplefilter("always", LeastwiseWarning)
            warnings.showwarning = lambda message, *_, **__: _say("Warning", message)
            app.main(arguments, prog_name="leastwise")
    except LeastwiseError as error:
        _say("Error", error)
        sys.exit(2)
    except MemoryError:
        _say("Error", "There is not enough memory for this job. Try fewer columns or terms.")
        sys.exit(2)


def _say(kind: str, message: Any) -> None:
    from leastwise.report.text.layout import plain

    sys.stderr.write("\n".join(map(plain, f"{kind}: {message}".split("\n"))) + "\n")
