"""`leastwise summarise`."""

from typing import Annotated

from click import echo

from leastwise.cli.columns import ColumnFlags
from leastwise.cli.flags import Option
from leastwise.cli.reading import Files, Reading


def command(
    *,
    files: Files,
    output: Annotated[str, Option("--output", "--out", "-o", metavar="FILE", help="A JSON file.")],
    columns: ColumnFlags,
    degree: Annotated[int, Option(help="Add powers and products up to this degree.")] = 1,
    intercept: Annotated[bool, Option(help="Whether the model has an intercept.")] = True,
    reading: Reading,
) -> None:
    """Save what least squares needs of a table, for `leastwise solve` to merge with others.

    \b
    Example:
      leastwise summarise monday.csv --target sales -o monday.json
    """
    from leastwise.data.writing import check_output
    from leastwise.models.linear import Linear
    from leastwise.models.summarised import summarise
    from leastwise.report.text.layout import plain

    table = reading.open(files)
    check_output(output, table.sources)
    summary = summarise(table, model=Linear(degree, intercept), **columns.arguments(table))
    summary.save(output)
    notes = [f"{name} was left out: it {why}." for name, why in summary.left_out.items()]
    notes += [f"On reading: {note}." for note in table.notes]
    echo("\n".join(map(plain, [f"{summary}.", *notes])))
