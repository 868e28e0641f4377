"""What every result shares: it is frozen, prints well and turns into strict JSON."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from importlib import import_module
from typing import Any, ClassVar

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
        return _listed(self)

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--json`. An undefined or infinite figure is None."""
        plain: dict[str, Any] = as_json(self)
        return plain

    def __repr__(self) -> str:
        # The one place where a lower folder reaches up: printing is lazy, and lives in report/.
        text: str = import_module("leastwise.report.text.layout").render(self)
        return text


def _listed(value: Any) -> dict[str, Any]:
    listed = (field.name for field in fields(value) if field.metadata.get("listed", True))
    return {name: getattr(value, name) for name in listed}


def as_json(value: Any) -> Any:
    """A value as the types of strict JSON."""
    if is_dataclass(value):
        return as_json(value.entries() if isinstance(value, Result) else _listed(value))
    if isinstance(value, Mapping):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if hasattr(value, "tolist"):
        return as_json(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value
