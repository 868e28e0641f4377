"""Fill the template, and write the page."""

import os
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from leastwise import __version__
from leastwise.data.writing import Pathlike, atomic, check_output
from leastwise.errors import LeastwiseError
from leastwise.report.charts.marks import shortened
from leastwise.report.html.content import content
from leastwise.report.html.svg import laid_out
from leastwise.report.text.layout import plain
from leastwise.results.base import Result

#: A notebook displays a result at once, so it reads no more training values again than this.
_MOST_REREAD = 2_000_000
_PAGES = (".html", ".htm")


def _spelt(value: Any) -> Any:
    """Users' control characters, which a browser would drop or obey, become visible."""
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    return "\n".join(map(plain, value.split("\n")))


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("leastwise.report", "html"),
        autoescape=True,
        finalize=_spelt,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {"laid_out": laid_out, "shortened": shortened, "version": __version__}
    return templates


def document(result: Result) -> str:
    return _templates().get_template("page.html").render(page=content(result, True), whole=True)


def fragment(result: Result) -> str:
    """The page's body and style, for a notebook."""
    fit: Any = getattr(result, "fit", result)
    origin = getattr(fit, "origin", None)
    read = not origin or origin.data.rows * (1 + origin.data.design.width) <= _MOST_REREAD
    return _templates().get_template("page.html").render(page=content(result, read), whole=False)


def check(path: Pathlike, inputs: Any = ()) -> None:
    """Refuse a path that cannot be written, or at which something other than a page would be lost.

    `--html a.csv b.csv` is an easy slip, and there a.csv is not known to be an input.
    """
    if not os.fspath(path) or os.fspath(path).startswith("-"):
        raise LeastwiseError(f"Name a file for the page, such as report.html, not {str(path)!r}.")
    check_output(path, inputs)
    path = os.path.expanduser(path)
    if os.path.isfile(path) and os.path.getsize(path) and not path.lower().endswith(_PAGES):
        raise LeastwiseError(f"{path} exists, and would be lost. Give a name that ends in .html.")


def write(result: Result, path: Pathlike) -> None:
    origin = getattr(getattr(result, "fit", result), "origin", None)
    check(path, origin.data.problem.table.sources if origin else ())
    page = document(result).encode()
    with atomic(path) as file:
        file.write(page)
