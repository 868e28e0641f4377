"""What every result shares: it is frozen, prints well and turns into strict JSON."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: Metadata for a dataclass field that `to_dict` leaves out, such as one figure for each row.
UNLISTED = {"listed": False}


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% interval. An undefined figure or bound is NaN."""

    value: float
    low: float = math.nan
    high: float = math.nan

    def __float__(self) -> float:
        return float(self.value)


class Result:
    """Base of the results. Subclasses are declared `@dataclass(frozen=True, repr=False)`."""

    #: The module under `report/text/` whose `render` prints this result.
    view: ClassVar[str]

    def entries(self) -> dict[str, Any]:
        """The keys of `to_dict`, with their values as they are."""
        return listed(self)

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--json`. An undefined or infinite figure is None."""
        plain: dict[str, Any] = as_json(self)
        return plain

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write the result, with its plots, as one page that needs no network and no script."""
        _report("html.page").write(self, path)

    def plot(self, *names: str) -> "Figure":
        """The page's plots, or the named ones, as a matplotlib figure. Each axes has its name.

        >>> import leastwise as lw
        >>> figure = lw.score([1, 2, 3, 4], [1, 2, 3, 5]).plot()
        >>> [axes.get_label() for axes in figure.axes]
        ['predicted', 'residuals', 'quantiles']
        """
        figure: Figure = _report("charts.figure").plot(self, names)
        return figure

    def tables(self) -> dict[str, Any]:
        """The result's tables by name, the main one first."""
        found: dict[str, Any] = _report("tables.extract").tables(self)
        return found

    def table(self, name: str | None = None) -> Any:
        """One of `tables`, which has `to_pandas`, `to_polars`, `to_arrow`, `to_markdown`, `to_csv`
        and `to_latex`.

        >>> import leastwise as lw
        >>> lw.fit([1, 2, 3, 4], [3, 5, 7, 10]).table().columns["term"]
        ['intercept', 'x0']
        """
        return _report("tables.extract").table(self, name)

    def __repr__(self) -> str:
        text: str = _report("text.layout").render(self)
        return text

    def _repr_html_(self) -> str:
        page: str = _report("html.page").fragment(self)
        return page


def _report(module: str) -> Any:
    # The one place where a lower folder reaches up: showing is lazy, and lives in report/.
    return import_module(f"leastwise.report.{module}")


def listed(value: Any) -> dict[str, Any]:
    """A dataclass's fields, but for those marked `UNLISTED`."""
    names = (field.name for field in fields(value) if field.metadata.get("listed", True))
    return {name: getattr(value, name) for name in names}


def as_json(value: Any) -> Any:
    """A value as the types of strict JSON."""
    if is_dataclass(value):
        return as_json(value.entries() if isinstance(value, Result) else listed(value))
    if isinstance(value, Mapping):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if hasattr(value, "tolist"):
        return as_json(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value
