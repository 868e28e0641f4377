"""The terms of a model: each is a product of factors, and each factor comes from columns."""

import math
from collections.abc import Iterable, Sequence
from itertools import combinations_with_replacement, groupby
from typing import Literal, NamedTuple, TypeAlias

from leastwise.data.expressions import Expression, columns_in, quoted, written
from leastwise.errors import LeastwiseError

MAX_TERMS = 100_000
MAX_DEGREE = 30


class Factor(NamedTuple):
    """A number to the power `size`, a spline of `size` columns, a category or a missing flag."""

    kind: Literal["number", "spline", "category", "missing"]
    of: Expression
    size: int = 1
    reference: str | None = None


Term: TypeAlias = tuple[Factor, ...]


def plain_factor(name: str, kind: str) -> Factor:
    """A column as it stands: text is a category, and anything else a number."""
    return Factor("category" if kind == "text" else "number", name)


def refuse_too_many(count: int) -> None:
    if count > MAX_TERMS:
        raise LeastwiseError(
            f"This model would have {count:,} terms, and the limit is {MAX_TERMS:,}. "
            "Lower the degree, or choose fewer columns with --use or --drop."
        )


def polynomial(factors: Sequence[Factor], degree: int) -> list[Term]:
    """Each factor alone, then the powers and products of the numbers, in rising degree."""
    terms: list[Term] = [(factor,) for factor in factors]
    if degree > 1:
        numbers = [factor for factor in factors if factor.kind == "number"]
        refuse_too_many(math.comb(len(numbers) + degree, degree) - 1)
        terms += [
            tuple(factor._replace(size=len(list(run))) for factor, run in groupby(chosen))
            for power in range(2, degree + 1)
            for chosen in combinations_with_replacement(numbers, power)
        ]
    return terms


def columns_of(terms: Iterable[Term]) -> list[str]:
    """The columns that terms read, each once, in order."""
    sources = dict.fromkeys(factor.of for term in terms for factor in term)
    return list(dict.fromkeys(name for source in sources for name in columns_in(source)))


def factor_name(factor: Factor) -> str:
    """What a table of coefficients calls a factor, before any level or basis number."""
    name = written(factor.of)
    if factor.kind == "number":
        return name if factor.size == 1 else f"{name}^{factor.size}"
    if factor[::2] == ("spline", 1):
        return f"flat({name})"
    return name if factor.kind == "category" else f"{factor.kind}({name})"


def term_name(term: Term) -> str:
    return ":".join(map(factor_name, term))


def term_text(term: Term) -> str:
    """A term as a formula writes it."""
    return ":".join(map(_factor_text, term))


def _factor_text(factor: Factor) -> str:
    name = written(factor.of, quoted)
    if factor.kind == "spline":
        return f"flat({name})" if factor.size == 1 else f"spline({name}, {factor.size})"
    if factor.kind == "category":
        level = factor.reference
        return (
            f"C({name})" if level is None else f'C({name}, "{level.replace(chr(34), chr(34) * 2)}")'
        )
    return name if factor.size == 1 else f"I({name}^{factor.size})"
