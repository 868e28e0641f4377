"""The flags of penalised and stepwise models."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SelectionFlags:
    pass
