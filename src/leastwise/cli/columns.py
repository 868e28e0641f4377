"""The flags that say what to predict, and from what."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from leastwise.cli.flags import Option
from leastwise.errors import LeastwiseError

if TYPE_CHECKING:
    from leastwise.data.table import Table


def _columns(help: str) -> Any:
    return Option(metavar="COL", help=help)


@dataclass(frozen=True)
class ColumnFlags:
    target: Annotated[list[str] | None, _columns("The column to predict.")] = None
    formula: Annotated[
        str | None, Option(help='The target and terms, as in "log(y) ~ a + spline(b, 4)".')
    ] = None
    use: Annotated[list[str] | None, _columns("Use only these columns: a,b or repeated.")] = None
    drop: Annotated[list[str] | None, _columns("Leave these columns out.")] = None
    weights: Annotated[str | None, _columns("Each row's precision.")] = None
    counts: Annotated[str | None, _columns("How many times each row was seen.")] = None
    missing: Annotated[
        str, Option(metavar="drop|impute", help="What to do with incomplete rows.")
    ] = "drop"
    group: Annotated[str | None, _columns("Rows that share its value stay in one fold.")] = None
    time: Annotated[str | None, _columns("The rows' order in time; folds run forward.")] = None
    seed: Annotated[int, Option(help="The seed of every shuffle.")] = 0

    def arguments(self, table: "Table") -> dict[str, Any]:
        """The arguments of `fit` that these flags stand for."""
        targets = split(self.target, table) or [self.formula]
        named_twice = self.target and len(targets) == 1
        if self.formula is not None and (named_twice or "~" not in self.formula):
            raise LeastwiseError('A formula names its own target, as in --formula "y ~ a + b".')
        return {
            "formula": self.formula if targets[1:] else None,
            "target": targets if len(targets) > 1 else targets[0],
            "use": split(self.use, table),
            "drop": split(self.drop, table),
            "weights": self.weights,
            "counts": self.counts,
            "missing": self.missing,
            "group": self.group,
            "time": self.time,
            "seed": self.seed,
        }


def split(values: list[str] | None, table: "Table") -> list[Any] | None:
    """Names given by a repeated flag or with commas. A name may itself hold commas."""
    from leastwise.data.table import folded

    if values is None:
        return None
    known = set(map(folded, table.columns))
    whole = (folded(value) in known or "~" in value for value in values)
    pieces = ([v] if kept else v.split(",") for v, kept in zip(values, whole, strict=True))
    return [name for piece in pieces for name in piece if name.strip()]
