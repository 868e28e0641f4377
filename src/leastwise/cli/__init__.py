"""The `leastwise` command: thin fronts on the public functions."""

import gc
import os
import sys
import warnings
from importlib import import_module
from typing import Annotated, Any

from leastwise import __version__
from leastwise.errors import LeastwiseError, LeastwiseWarning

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


def start() -> None:
    """The process's entry point."""
    # Collecting while large libraries load, and again at exit, is a fifth of a short command.
    gc.set_threshold(200_000)
    # OpenBLAS's idle threads spin for a tenth of a second after it loads, and after each call.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    try:
        main(sys.argv[1:])
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would complain again when it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()


def main(arguments: list[str]) -> None:
    """Run the command. Bad input prints its message, with no traceback, and exits with 2."""
    import typer

    from leastwise.cli.progress import terminal_progress

    def version(asked: bool) -> None:
        if asked:
            typer.echo(f"leastwise {__version__}")
            raise typer.Exit

    option = typer.Option("--version", callback=version, is_eager=True, help="Show the version.")

    def top(version: Annotated[bool, option] = False) -> None:
        pass

    # Plain help: Rich's takes longer to draw than NumPy takes to import.
    app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.callback(help=_HELP)(top)
    for name in [name for name in COMMANDS if name in arguments[:1]] or COMMANDS:
        app.command(name)(import_module(f"leastwise.cli.{name}").command)
    try:
        with warnings.catch_warnings(), terminal_progress():
            warnings.simplefilter("always", LeastwiseWarning)
            warnings.showwarning = lambda message, *_, **__: _say("Warning", message)
            app(arguments, prog_name="leastwise")
    except LeastwiseError as error:
        _say("Error", error)
        sys.exit(2)
    except MemoryError:
        _say("Error", "There is not enough memory for this job. Try fewer columns or terms.")
        sys.exit(2)


def _say(kind: str, message: Any) -> None:
    from leastwise.report.text.layout import plain

    sys.stderr.write("\n".join(map(plain, f"{kind}: {message}".split("\n"))) + "\n")
