"""Dates as people write them, read as seconds since 1970. With no offset, a time is UTC."""

import re
from functools import lru_cache

import numpy as np

from leastwise.data.table import Array

ORDERS = ("dmy", "mdy")

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for length in (3, 4, None)
}
_YEAR, _NAME, _DAY = (
    r"(?P<year>9999|99)",
    r"(?P<name>[a-z]{3,9})\.?",
    r"(?P<day>99?)(?:st|nd|rd|th)?",
)
_TIME = (
    r"(?:(?:t|,? +)(?P<hour>99?)[:.](?P<minute>99)(?:[:.](?P<second>99)(?:[.,](?P<part>9+))?)?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<hours>99)(?::?(?P<minutes>99))?)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_PATTERNS = [
    re.compile(_WEEKDAY + date + _TIME)
    for date in (
        r"(?P<year>9999)(?P<gap>[-/.])(?P<month>99?)(?P=gap)(?P<day>99?)",
        r"(?P<day>99?)\. ?(?P<month>99?)\. ?(?P<year>9999)",
        r"(?P<day>99)\.(?P<month>99)\.(?P<year>99)",
        rf"(?P<first>99?)(?P<gap>[-/])(?P<then>99?)(?P=gap){_YEAR}",
        rf"{_DAY}\.?[- /]?{_NAME},?[- /]?{_YEAR}",
        rf"{_NAME}[- ]{_DAY},?[- ]{_YEAR}",
        rf"{_NAME}[- ](?P<year>9999)",
        r"(?P<year>9999)-(?P<month>99)",
    )
]


@lru_cache(maxsize=4096)
def date_shaped(shape: str) -> re.Match[str] | None:
    """Where the fields lie in a shape that is a date's."""
    shape = shape.lower().replace("0", "9")
    found = next(filter(None, (pattern.fullmatch(shape) for pattern in _PATTERNS)), None)
    return found if found and found.groupdict().get("name", "may") in _MONTH_NUMBERS else None


def dates_from(found: re.Match[str], digits: Array) -> dict[str, Array]:
    """For each order of day and month, the dates of the cells of one shape. NaN if impossible."""
    fields = found.groupdict()

    def field(name: str, default: int = 0) -> Array:
        if not fields.get(name):
            return np.full(len(digits), default)
        start, width = found.string.count("9", 0, found.start(name)), min(len(fields[name]), 9)
        value: Array = (digits[:, start : start + width] - 48) @ 10 ** np.arange(width)[::-1]
        return value / 10**width if name == "part" else value

    year, hour, minute, second = map(field, ("year", "hour", "minute", "second"))
    if len(fields["year"]) == 2:
        year = year + np.where(year < 69, 2000, 1900)
    possible = (hour <= 24) & (minute < 60) & (second <= 60)
    if fields["half"]:
        hour = hour % 12 + 12 * (fields["half"] == "pm")
    offset = (field("hours") * 60 + field("minutes")) * (-1 if fields["sign"] == "-" else 1)
    time = hour * 3600 + (minute - offset) * 60 + second + field("part")

    def seconds(day: Array, month: Array) -> Array:
        months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
        days = months.astype("datetime64[D]") + (day - 1)
        real = possible & (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
        return np.where(real, days.astype(np.int64) * 86400.0 + time, np.nan)

    if "first" in fields:
        first, then = field("first"), field("then")
        return {"dmy": seconds(first, then), "mdy": seconds(then, first)}
    month = field("month", _MONTH_NUMBERS.get(fields.get("name", ""), 0))
    return dict.fromkeys(ORDERS, seconds(field("day", 1), month))
