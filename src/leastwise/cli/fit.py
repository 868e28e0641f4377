"""`leastwise fit`."""

import os
from dataclasses import replace
from typing import Annotated

from click import echo

from leastwise.cli.columns import ColumnFlags, split
from leastwise.cli.flags import Option
from leastwise.cli.models import ModelFlags
from leastwise.cli.reading import Files, Reading
from leastwise.cli.showing import Showing
from leastwise.errors import LeastwiseError


def command(
    files: Files,
    columns: ColumnFlags,
    choice: ModelFlags,
    showing: Showing,
    reading: Reading,
    save: Annotated[
        str | None, Option(metavar="MODEL", help="Save the model, for `leastwise predict`.")
    ] = None,
    errors: Annotated[
        str | None,
        Option(
            metavar="KIND",
            help="Standard errors: classical, hc1, hc3 or robust, clustered (by --group), or "
            "newey-west (in the order of --time, or else of the rows).",
        ),
    ] = None,
    lags: Annotated[int | None, Option(help="How far back Newey-West errors reach.")] = None,
    f_test: Annotated[
        list[str] | None,
        Option(metavar="TERMS", help="Test terms a,b together, or against a smaller formula."),
    ] = None,
    standardised: Annotated[
        bool,
        Option(
            "--standardised", "--vif", help="Show standardised coefficients and variance inflation."
        ),
    ] = False,
    influence: Annotated[
        str | None,
        Option(metavar="FILE", help="Write each row's residual, leverage and Cook's distance."),
    ] = None,
    by: Annotated[str | None, Option(metavar="COL", help="Fit each of its values apart.")] = None,
) -> None:
    """Fit a model, and show its coefficients with their standard errors.

    \b
    Examples:
      leastwise fit cars.csv --target mpg
      leastwise fit cars.csv --formula "log(mpg) ~ spline(weight, 4) + C(origin)"
      leastwise fit cars.csv --target mpg --errors robust --influence rows.csv
    """
    from leastwise.data.writing import check_output
    from leastwise.diagnosis.fitting import fit
    from leastwise.report.text.fit import scaled

    table = reading.open(files)
    arguments = columns.arguments(table)
    outputs = [path for path in (save, influence) if path]
    showing.check(table.sources, outputs)
    for path in outputs:
        check_output(path, table.sources)
    if len({os.path.realpath(os.path.expanduser(path)) for path in outputs}) < len(outputs):
        raise LeastwiseError("--save and --influence name the same file. Give each its own.")
    arguments |= {"model": choice.build(table, arguments), "errors": errors, "lags": lags}
    if by is not None:
        if outputs or f_test or standardised:
            raise LeastwiseError(
                "--save, --influence, --f-test and --standardised need one fit: leave out --by."
            )
        showing.show(fit(table, by=by, **arguments))
        return
    result = fit(table, **arguments)
    if standardised and not (result.origin and result.origin.solution):
        raise LeastwiseError("--standardised is only for least squares. Use --model linear.")
    if f_test:
        asked = (result.f_test(x if "~" in x else split([x], table) or ()) for x in f_test)
        tests = {test.terms: test for test in (*result.details.get("f_tests", ()), *asked)}
        result = replace(result, details={**result.details, "f_tests": tuple(tests.values())})
    if influence:
        result.write_influence(influence)
    if save:
        result.save(save)
    showing.show(result)
    if standardised and not (showing.json or showing.format):
        echo("\n".join(["", *scaled(result)]))
