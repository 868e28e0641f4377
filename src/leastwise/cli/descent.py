"""The flags of gradient descent and networks."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DescentFlags:
    pass
