"""The flags of classifiers and maps."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ClassifierFlags:
    pass
