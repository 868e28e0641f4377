"""The check of a model's setting that is a real number."""

from numbers import Real
from typing import Any

from leastwise.errors import LeastwiseError


def real_number(name: str, value: Any, most: float, zero: bool = False) -> None:
    """Refuse a setting that is not a number above 0 (or with `zero`, from 0), and up to `most`."""
    real = isinstance(value, Real) and not isinstance(value, bool)
    if not real or not 0 <= value <= most or (value == 0 and not zero):
        span = f"{'of 0 or more' if zero else 'above 0'}, up to {most:g}"
        raise LeastwiseError(f"{name} must be a number {span}, not {value!r}.")
