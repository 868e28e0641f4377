"""`leastwise solve`."""

import os
from typing import Annotated

from leastwise.cli.flags import Argument, Option
from leastwise.cli.showing import Showing
from leastwise.errors import LeastwiseError


def command(
    files: Annotated[
        list[str], Argument(metavar="SUMMARY...", help="Files that `leastwise summarise` wrote.")
    ],
    showing: Showing,
    save: Annotated[
        str | None, Option(metavar="MODEL", help="Save the model, for `leastwise predict`.")
    ] = None,
    merged: Annotated[
        str | None, Option(metavar="FILE", help="Save the summaries as one, to add to later.")
    ] = None,
) -> None:
    """Merge saved summaries, and show the fit that all their rows would give.

    \b
    Example:
      leastwise solve monday.json tuesday.json --merged week.json --save model.json
    """
    from leastwise.data.writing import check_output
    from leastwise.models.summarised import Summary

    outputs = [path for path in (save, merged) if path]
    for path in outputs:
        check_output(path, files)
    if len({os.path.realpath(os.path.expanduser(path)) for path in outputs}) < len(outputs):
        raise LeastwiseError("--save and --merged name the same file. Give each its own.")
    whole = Summary.load(files[0])
    for file in files[1:]:
        summary = Summary.load(file)
        try:
            whole = whole.merge(summary)
        except LeastwiseError as error:
            raise LeastwiseError(f"Cannot merge {file} with what precedes it. {error}") from None
    fit = whole.fit()
    if merged:
        whole.save(merged)
    if save:
        fit.save(save)
    showing.show(fit)
