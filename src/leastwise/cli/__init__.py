"""The `leastwise` command: thin fronts on the public functions."""

import sys
from importlib import import_module

from leastwise.errors import LeastwiseError

#: Each is a module of this package with a function `command`.
COMMANDS = ("diagnose", "fit", "predict", "score", "images")


def main(arguments: list[str] | None = None) -> None:
    """Run the command. Bad input prints its message, with no traceback, and exits with 2."""
    import typer

    from leastwise.report.text.layout import plain

    arguments = sys.argv[1:] if arguments is None else arguments
    # Plain help: Rich's takes longer to draw than NumPy takes to import.
    app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.callback(help="Measure a model's prediction error, minimise it and explain it.")(
        lambda: None
    )
    for name in [name for name in COMMANDS if name in arguments[:1]] or COMMANDS:
        app.command(name)(import_module(f"leastwise.cli.{name}").command)
    try:
        app(arguments, prog_name="leastwise")
    except LeastwiseError as error:
        typer.echo("\n".join(map(plain, f"Error: {error}".split("\n"))), err=True)
        sys.exit(2)
