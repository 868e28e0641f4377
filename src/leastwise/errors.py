"""The one error type, and the wording that messages share."""

from collections.abc import Iterable
from importlib import import_module
from types import ModuleType


class LeastwiseError(ValueError):
    """Bad input. The message says what is wrong, where, and what to do."""


class LeastwiseWarning(UserWarning):
    """A figure is undefined for these data. The message gives the reason."""


def listing(items: Iterable[object], most: int = 8) -> str:
    """Items as a phrase.

    >>> listing("abc"), listing("abcde", most=2)
    ('a, b and c', 'a, b and 3 more')
    """
    words = [str(item) for item in items]
    if len(words) > most:
        words[most:] = [f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: float, noun: str, plural: str = "") -> str:
    """A count with its noun.

    >>> counted(1, "row"), counted(1200, "class", "classes")
    ('1 row', '1,200 classes')
    """
    return f"{count:,.0f} {noun if count == 1 else plural or noun + 's'}"


def unknown(kind: str, name: str, known: Iterable[str], where: str = "") -> LeastwiseError:
    """The error for a name that is not among the known ones, with the nearest of them."""
    from difflib import get_close_matches

    names = list(known)
    by_folded = {option.casefold(): option for option in names}
    nearest = get_close_matches(str(name).casefold().strip(), by_folded, n=1)
    hint = (
        f"Did you mean {by_folded[nearest[0]]!r}?"
        if nearest
        else f"Choose from {listing(map(repr, names), most=20)}."
    )
    return LeastwiseError(f"There is no {kind} {name!r}{where and ' in ' + where}. {hint}")


def whole_number(name: str, value: object, least: int = 1, most: float = float("inf")) -> None:
    """Refuse a setting that is not a whole number in a range."""
    whole = hasattr(value, "__index__") and not isinstance(value, bool)
    if not whole or not least <= value <= most:  # type: ignore[operator]
        span = f"of {least} or more" if most == float("inf") else f"from {least} to {most:,}"
        raise LeastwiseError(f"{name} must be a whole number {span}, not {value!r}.")


def real_number(
    name: str, value: object, *, most: float = 1e300, below: float | None = None, zero: bool = False
) -> None:
    """Refuse what is not a positive number (or `zero`) up to `most`, or `below` a bound."""
    real = hasattr(value, "__float__") and not isinstance(value, bool | str)
    real = real and not getattr(value, "ndim", 0)
    number = float(value) if real else -1.0  # type: ignore[arg-type]
    if not (0 < number <= most or (zero and number == 0)) or (below and number >= below):
        least = "zero or a positive number" if zero else "a positive number"
        bound = f" below {below:g}" if below else f" up to {most:g}" * (most < 1e300)
        raise LeastwiseError(f"{name} must be {least}{bound}, not {value!r}.")


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise LeastwiseError(
            f"This needs {module}, which could not be imported ({error}). "
            f'In a clone of leastwise, run: pip install ".[{extra}]"'
        ) from error
