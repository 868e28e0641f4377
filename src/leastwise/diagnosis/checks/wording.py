"""Phrases that findings share."""

import math
import shlex
from collections.abc import Sequence

from leastwise.data.dataset import Dataset


def share(part: float) -> str:
    """A share that is never rounded to none or all.

    >>> share(0.0471), share(0.5), share(0.99962), share(0.00004)
    ('4.7%', '50%', '99.96%', '0.004%')
    """
    margin = min(part, 1 - part)
    places = max(part < 0.1, -2 - math.floor(math.log10(1.0001 * margin))) if margin > 0 else 0
    return f"{part:.{places:d}%}"


def place(data: Dataset, row: int) -> str:
    """Where a row is, such as "line 12". Its file is named only where there are several."""
    table = data.problem.table
    found = table.locate(row)
    return found.removeprefix(f"{table.name}, ") if len(table.sources) == 1 else found


def option(name: str, value: str) -> str:
    """A flag with a column's name, safe to paste into a shell.

    >>> option("time", "sold on"), option("time", "-t")
    ("--time 'sold on'", '--time=-t')
    """
    return f"--{name}{'=' if value.startswith('-') else ' '}{shlex.quote(value)}"


def leave_out(data: Dataset, names: Sequence[str]) -> str:
    """How to do without some columns, which depends on how they were chosen."""
    them, problem = "it" if len(names) == 1 else "them", data.problem
    if set(names) & set(problem.named):
        return f"take {them} out of {'the formula' if problem.formula else '--use'}"
    values = names if any("," in name for name in names) else [",".join(names)]
    return f"leave {them} out with {' '.join(option('drop', value) for value in values)}"
