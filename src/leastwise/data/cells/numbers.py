"""Numbers as people write them: with either decimal mark, grouped, signed and with a unit."""

import re
from functools import lru_cache
from typing import NamedTuple

MARKS = (".", ",")

_SIGNS = "-+\u2212\u2013"
CURRENCY = r"(?:[A-Z]{1,2}(?=\$))?[$£¥¢\u20a0-\u20bf]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|CNY|kr\.?|zł"
# Without a space before them, other letters make a label: 3B, 1st, 1990s.
_UNIT = r"\s?(?:%|‰|°[CF]?|[kmµ]?g|[kcm]m|m[ls²³]|lbs?|oz|ft|kWh?)|\s[^\W\d][\w/²³]{0,9}"
_NUMBER = re.compile(
    rf"(?P<open>\()?(?P<sign>[{_SIGNS}])?(?:(?P<before>{CURRENCY})\s*(?P<late>[{_SIGNS}(])?)?"
    r"(?P<body>[.,]?[09](?:[09.,'\u2019\s]*[09])?\.?)(?P<exponent>[eE][-+]?[09]+)?"
    rf"(?P<minus>-)?(?P<after>\s*(?:{CURRENCY})|{_UNIT})?(?P<close>\))?"
)
_MASKED = re.compile(r"[1-9]|(?<=[0-9])0")
_GROUPED = r"9{1,3}(?:[%s'\u2019 \xa0\u202f\u2009][09]99)+"
_BODIES = {
    ".": re.compile(rf"([09]*|{_GROUPED % ','}|99?(?:,[09]9)+,[09]99)(\.[09]*)?"),
    ",": re.compile(rf"([09]*|{_GROUPED % '.'})(,[09]+|\.)?"),
}


class Number(NamedTuple):
    """For each decimal mark that can read a shape, the plain shape that it then stands for."""

    plain: dict[str, str]
    unit: str


@lru_cache(maxsize=4096)
def number_shaped(shape: str) -> Number | None:
    """How a shape reads as a number, if it does.

    >>> number_shaped("($9,999)")
    Number(plain={'.': '-9999', ',': '-9.999'}, unit='$')
    """
    found = _NUMBER.fullmatch(shape)
    if not found:
        return None
    signs = [sign for sign in found.group("open", "sign", "late", "minus") if sign]
    if len(signs) > 1 or (signs == ["("]) != bool(found["close"]):
        return None
    sign = "-" if signs and signs != ["+"] else ""
    plain = {}
    for mark, pattern in _BODIES.items():
        if body := pattern.fullmatch(found["body"]):
            digits = re.sub("[^09]", "", body[1]) + (body[2] or "").replace(",", ".")
            plain[mark] = sign + digits + (found["exponent"] or "")
    if found["exponent"] and len(plain) == 2:
        plain = dict.fromkeys(MARKS, plain["," if "," in shape else "."])
    unit = (found["before"] or "") + (found["after"] or "").strip()
    return Number(plain, unit) if plain else None


def number_in(cell: str, mark: str = ".") -> float | None:
    """One cell's number, by the other decimal mark if this one cannot read it.

    >>> number_in("-200,0"), number_in("1,204"), number_in("none")
    (-200.0, 1204.0, None)
    """
    number = number_shaped(shape_of(cell.strip()))
    if number is None:
        return None
    digits = iter(re.findall("[0-9]", cell))
    plain = number.plain.get(mark) or next(iter(number.plain.values()))
    return float(re.sub("[09]", lambda _: next(digits), plain))


def shape_of(cell: str) -> str:
    """One cell's shape: each digit becomes 9, except a 0 that starts a run of digits.

    >>> shape_of("-0,105 kg")
    '-0,999 kg'
    """
    return _MASKED.sub("9", cell)
