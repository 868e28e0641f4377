"""`leastwise predict`."""

from typing import Annotated, Any

from click import echo

from leastwise.cli.columns import split
from leastwise.cli.flags import Argument, Option
from leastwise.cli.reading import Files, Reading
from leastwise.errors import counted


def command(
    model: Annotated[str, Argument(help="A file that `leastwise fit --save` wrote.")],
    files: Files,
    reading: Reading,
    output: Annotated[
        str | None,
        Option(
            "--output",
            "--out",
            "-o",
            metavar="PATH",
            help="A .csv, .tsv or .parquet file, or a folder/ to fill with Parquet files.",
        ),
    ] = None,
    interval: Annotated[
        list[str] | None,
        Option(metavar="prediction|confidence", help="Add an interval for a new row, or the mean."),
    ] = None,
    level: Annotated[float, Option(help="The intervals' coverage.")] = 0.95,
    keep: Annotated[
        list[str] | None, Option(metavar="COL", help="Copy these columns to the output.")
    ] = None,
) -> None:
    """Predict each row of a table with a saved model. CSV goes to standard output by default.

    A row that cannot be predicted gets an empty cell and a `reason`. `outside_range` names a
    column whose value lies beyond those that the model was trained on.

    \b
    Example:
      leastwise predict model.json new.csv --interval prediction --keep name -o predicted.csv
    """
    from leastwise.models.predicting import predicted_columns, rows_to_predict, write_predictions
    from leastwise.models.saving import load

    # Until the table is open, a comma may part two names or lie within one.
    fit, named = load(model), [name for given in keep or () for name in {given, *given.split(",")}]
    table = rows_to_predict(fit, files, named, output, **reading.options())
    kept = [table.find(name) for name in split(keep, table) or ()]
    kinds: Any = [kind for given in interval or () for kind in given.split(",")]
    columns = predicted_columns(fit, table, kept, kinds, level)
    _, refused, beyond = write_predictions(table, columns, output, [model, *table.sources])
    if output or refused or beyond:
        echo(
            f"Predicted {table.rows - refused:,} of {counted(table.rows, 'row')}"
            + (" (see the column `reason`)" if refused else "")
            + (f"; {beyond:,} outside the training range." if beyond else "."),
            err=True,
        )
