"""`leastwise diagnose`."""

from dataclasses import asdict
from typing import Annotated, Any, get_args

from click import echo

from leastwise.cli.columns import ColumnFlags
from leastwise.cli.flags import Option
from leastwise.cli.models import ModelFlags
from leastwise.cli.reading import Files, Reading
from leastwise.cli.showing import Showing
from leastwise.errors import listing, unknown


def command(
    files: Files,
    columns: ColumnFlags,
    choice: ModelFlags,
    showing: Showing,
    reading: Reading,
    folds: Annotated[
        str, Option(metavar="N|loo|COL", help="How many folds; loo; or a column of fold numbers.")
    ] = "5",
    repeats: Annotated[int, Option(help="Validate this often, on new folds.")] = 1,
    test: Annotated[
        str | None, Option(metavar="SHARE|FILE", help="Rows to lock away and score once.")
    ] = None,
    rows: Annotated[
        str | None, Option(metavar="FILE", help="Write each row's out-of-fold prediction.")
    ] = None,
    fail_on: Annotated[
        str | None,
        Option(metavar="NAMES", help="Exit with 1 on these verdicts or findings: underfit,leak."),
    ] = None,
) -> None:
    """Find how large a model's error is, why it is not smaller, and what to try next.

    \b
    Examples:
      leastwise diagnose cars.csv --target mpg --html report.html
      leastwise diagnose sales.csv --target units --time week --test 0.2 --model ridge
    """
    from leastwise.data.writing import check_output, table_writer
    from leastwise.diagnosis.commands import Source
    from leastwise.diagnosis.diagnosing import diagnosed, guarded, trained
    from leastwise.models.out_of_fold import out_of_fold_parts

    fatal = _fatal(fail_on)
    table = reading.open(files)
    held: Any = test and _share_or_table(test, reading)
    inputs = [*table.sources, *getattr(held, "sources", ())]
    showing.check(inputs, [rows])
    if rows:
        check_output(rows, inputs)
    arguments: Any = columns.arguments(table)
    model, count = (
        choice.build(table, arguments),
        int(folds) if folds.lstrip("-").isdecimal() else folds,
    )
    posed = guarded(table, arguments.pop("target"), model, count, arguments, held, repeats)
    given = ((name, value) for name, value in asdict(reading).items() if value is not None)
    flags = [f"--{n}={item}" for n, x in given for item in (x if isinstance(x, list) else [x])]
    names = [f"./{file}" if file.startswith("-") and file != "-" else file for file in files]
    fit, held_out = trained(posed)
    result = diagnosed(posed, fit, held_out, Source([*names, *flags]))
    if rows:
        with table_writer(rows, inputs) as write:
            for part in out_of_fold_parts(posed, held_out):
                write(part)
    showing.show(result)
    verdicts = {"underfit", "overfit", "both"} if result.verdict == "both" else {result.verdict}
    if found := fatal & {*verdicts, *(finding.check for finding in result.findings)}:
        echo(f"Failing on {listing(sorted(found))}.", err=True)
        raise SystemExit(1)


def _share_or_table(text: str, reading: Reading) -> Any:
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return reading.open([text])


def _fatal(names: str | None) -> set[str]:
    from leastwise.diagnosis.checks import CHECKS
    from leastwise.results.diagnosis import Verdict

    known = [*get_args(Verdict), *CHECKS, "separation"]
    fatal = {name.strip().lower().replace("-", "_") for name in (names or "").split(",")} - {""}
    for name in sorted(fatal.difference(known)):
        raise unknown("verdict or finding", name, known)
    return fatal
