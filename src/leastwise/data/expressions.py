"""Arithmetic on columns, held as a tree and never as code."""

import re
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from leastwise.data.table import Array, spell

#: A column's name, a constant, or an operation followed by its operands.
Expression: TypeAlias = str | float | tuple[Any, ...]

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "abs": np.abs,
}
_OPERATIONS: dict[str, Callable[..., Any]] = FUNCTIONS | {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "negative": np.negative,
}
BARE_NAME = re.compile(r"[^\W\d][\w.]*")


def evaluate(expression: Expression, column: Callable[[str], Array]) -> Any:
    """An expression's values, given each column's. Outside its domain they are not finite."""
    if isinstance(expression, str):
        return column(expression)
    if isinstance(expression, float):
        return expression
    operands = (np.asarray(evaluate(part, column), float) for part in expression[1:])
    with np.errstate(all="ignore"):
        return _OPERATIONS[expression[0]](*operands)


def columns_in(expression: Expression) -> Iterator[str]:
    """The columns that an expression reads, as often as it reads them."""
    if isinstance(expression, str):
        yield expression
    elif isinstance(expression, tuple):
        for operand in expression[1:]:
            yield from columns_in(operand)


def quoted(name: str) -> str:
    """A column's name as a formula writes it."""
    return name if BARE_NAME.fullmatch(name) else f"`{name.replace('`', '``')}`"


def written(expression: Expression, name: Callable[[str], str] = str) -> str:
    """An expression as a term of a formula.

    >>> written(("log", ("+", "x", 1.0))), written(("*", ("-", "a", "b"), 2.0))
    ('log(x + 1)', 'I((a - b) * 2)')
    """
    if isinstance(expression, str):
        return name(expression)
    text = _arithmetic(expression, name)
    return text if isinstance(expression, tuple) and expression[0] in FUNCTIONS else f"I({text})"


def _arithmetic(expression: Expression, name: Callable[[str], str], nested: bool = False) -> str:
    if not isinstance(expression, tuple):
        return name(expression) if isinstance(expression, str) else spell(expression)
    operation, *operands = expression
    if operation in FUNCTIONS:
        return f"{operation}({_arithmetic(operands[0], name)})"
    texts = [_arithmetic(operand, name, nested=True) for operand in operands]
    text = f"-{texts[0]}" if operation == "negative" else f" {operation} ".join(texts)
    return f"({text})" if nested else text


# Each solves "operation(x, c) = v", or "operation(c, x) = v", for x.
_SOLVED: dict[tuple[str, int], Callable[[Array, float], Any]] = {
    ("log", 0): lambda v, c: np.exp(v),
    ("log2", 0): lambda v, c: np.exp2(v),
    ("log10", 0): lambda v, c: 10**v,
    ("log1p", 0): lambda v, c: np.expm1(v),
    ("sqrt", 0): lambda v, c: np.maximum(v, 0) ** 2,
    ("exp", 0): lambda v, c: np.log(v),
    ("negative", 0): lambda v, c: -v,
    ("+", 0): lambda v, c: v - c,
    ("+", 1): lambda v, c: v - c,
    ("-", 0): lambda v, c: v + c,
    ("-", 1): lambda v, c: c - v,
    ("*", 0): lambda v, c: v / c,
    ("*", 1): lambda v, c: v / c,
    ("/", 0): lambda v, c: v * c,
    ("/", 1): lambda v, c: c / v,
    ("^", 0): lambda v, c: np.sign(v) * np.abs(v) ** np.divide(1, c),
    ("^", 1): lambda v, c: np.log(v) / np.log(c),
}


def solved(expression: Expression, values: Array) -> Array | None:
    """The values of an expression's one column that give it these values; None if there are none.

    >>> solved(("sqrt", ("+", "y", 1.0)), np.array([3.0]))
    array([8.])
    """
    if len(list(columns_in(expression))) != 1:
        return None
    while isinstance(expression, tuple):
        operation, *operands = expression
        side = 0 if list(columns_in(operands[0])) else 1
        if (operation, side) not in _SOLVED:
            return None
        expression = operands.pop(side)
        constant = evaluate(operands[0], np.asarray) if operands else 0.0
        with np.errstate(all="ignore"):
            values = _SOLVED[operation, side](values, constant)
    return values
