"""The flags of penalised and stepwise models."""

from dataclasses import dataclass
from typing import Annotated, Any

from leastwise.cli.flags import Option


def _flag(help: str, metavar: str | None = None) -> Any:
    return Option(help=help, metavar=metavar, section="Penalties and selection")


@dataclass(frozen=True)
class SelectionFlags:
    l1_ratio: Annotated[
        float | None, _flag("The lasso's share of an elastic net's penalty. 0.5 by default.")
    ] = None
    terms: Annotated[
        int | None, _flag("How many terms a stepwise model takes. Chosen by default.")
    ] = None
    rule: Annotated[
        str | None,
        _flag(
            "Choose the model of least error, or the simplest within one standard error of it.",
            "min|1se",
        ),
    ] = None
    inner_folds: Annotated[
        int | None, _flag("The folds on which a penalty or terms are chosen. 5 by default.")
    ] = None
