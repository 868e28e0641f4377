"""`leastwise fit`."""

from typing import Annotated

from typer import Option

from leastwise.cli.columns import ColumnFlags
from leastwise.cli.flags import grouped
from leastwise.cli.models import ModelFlags
from leastwise.cli.reading import Files, Reading
from leastwise.cli.showing import Showing


@grouped
def command(
    files: Files,
    columns: ColumnFlags,
    choice: ModelFlags,
    showing: Showing,
    reading: Reading,
    save: Annotated[
        str | None, Option(metavar="MODEL", help="Save the model, for `leastwise predict`.")
    ] = None,
) -> None:
    """Fit a model, and show its coefficients with their standard errors.

    \b
    Examples:
      leastwise fit cars.csv --target mpg
      leastwise fit cars.csv --formula "log(mpg) ~ spline(weight, 4) + C(origin)"
    """
    from leastwise.data.writing import check_output
    from leastwise.models.fitting import fit

    table = reading.open(files)
    arguments = columns.arguments(table)
    if save:
        check_output(save, table.sources)
    result = fit(table, model=choice.build(table, arguments), **arguments)
    if save:
        result.save(save)
    showing.show(result)
