"""The grammar of formulas. The text is parsed into terms, and never evaluated.

formula  = sum-of-numbers "~" terms
terms    = crossed (("+" | "-") crossed)*        with 0 and 1 for the intercept
crossed  = product ("*" product)*
product  = raised (":" raised)*
raised   = atom ("^" whole-number)?
atom     = "." | name | call | "(" terms ")"
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from leastwise.data.expressions import BARE_NAME, FUNCTIONS, Expression, columns_in
from leastwise.data.table import Table, spell
from leastwise.data.terms import MAX_DEGREE, Factor, Term, plain_factor, refuse_too_many
from leastwise.errors import LeastwiseError, unknown

MAX_NESTING = 50
MAX_LENGTH = 1_000_000
MAX_SPLINE = 100

#: A term, or an operator with its operands. The dot's columns are known only after a survey.
Node: TypeAlias = tuple[Any, ...]

_TOKEN = re.compile(
    rf"""\s*(?:(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    |(?P<name>{BARE_NAME.pattern})|`(?P<quoted>(?:[^`]|``)*+)`
    |"(?P<text>(?:[^"]|"")*+)"|'(?P<single>(?:[^']|'')*+)'
    |(?P<symbol>\*\*|[-+*/^:~(),.=])|(?P<end>\Z)|(?P<stray>.))""",
    re.VERBOSE | re.DOTALL,
)


@dataclass(frozen=True)
class Formula:
    """A parsed formula. `named` lists the columns that its terms name."""

    text: str
    target: Expression
    tree: Node
    intercept: bool
    named: tuple[str, ...]
    has_dot: bool

    def terms(self, dot: Sequence[Factor]) -> list[Term]:
        """The terms, single factors before products, given the columns that "." stands for."""
        return sorted(_expand(self.tree, dot).values(), key=len)


def parse(text: str, table: Table) -> Formula:
    """Parse a formula about a table's columns, or raise an error that points at the place."""
    if len(text) > MAX_LENGTH:
        raise LeastwiseError(f"The formula is longer than the limit of {MAX_LENGTH:,} characters.")
    parser = _Parser(text, table)
    if marked := re.match(r"\s*C\s*\(", text):
        remedy = "to predict classes, name the target alone and use --model logistic"
        raise parser.error(f"C() is for predictors; {remedy}", marked.end() - 1)
    target = parser.arithmetic(text_allowed=True)
    if not list(columns_in(target)):
        raise parser.error("the target must name a column", 0)
    parser.expect("~")
    tree = parser.terms()
    if parser.token.kind != "end":
        raise parser.error("expected an operator such as +, or the end")
    named = (c for t in _expand(tree, []).values() for factor in t for c in columns_in(factor.of))
    return Formula(text, target, tree, parser.intercept, tuple(dict.fromkeys(named)), parser.dot)


Terms: TypeAlias = dict[frozenset[Factor], Term]


def _expand(node: Node, dot: Sequence[Factor]) -> Terms:
    operator, *operands = node
    if operator in ("factors", "."):
        factors = operands if operator == "factors" else dot
        return {frozenset([f._replace(reference=None)]): (f,) for f in factors}
    if operator == "^":
        base = terms = _expand(operands[0], dot)
        for _ in range(min(operands[1], len(base)) - 1):
            terms = terms | _products(terms, base)
        return terms
    terms = _expand(operands[0], dot) if operator != "+" else {}
    for operand in operands if operator == "+" else operands[1:]:
        if operator != "+":
            other = _expand(operand, dot)
            products = _products(terms, other)
            terms = products if operator == ":" else terms | other | products
        elif operand[0] == "-":
            for key in _expand(operand[1], dot):
                terms.pop(key, None)
        else:
            terms.update(_expand(operand, dot))
        refuse_too_many(len(terms))
    return terms


def _products(left: Terms, right: Terms) -> Terms:
    refuse_too_many(len(left) * len(right) // 4)
    products: Terms = {}
    for key, term in left.items():
        for other_key, other in right.items():
            if (both := key | other_key) not in products:
                new = (f for f in other if f._replace(reference=None) not in key)
                products[both] = (*term, *new)
    refuse_too_many(len(products))
    return products


class _Token(NamedTuple):
    kind: str
    text: str
    start: int


class _Parser:
    def __init__(self, text: str, table: Table) -> None:
        self.text, self.table = text, table
        self.intercept, self.dot, self.depth, self.position = True, False, 0, 0
        self.token = _Token("", "", 0)
        self.advance()

    def advance(self) -> _Token:
        match = _TOKEN.match(self.text, self.position)
        assert match
        assert match.lastgroup
        kind, text = match.lastgroup, match[match.lastgroup]
        quote = {"quoted": "`", "text": '"', "single": "'"}.get(kind, "")
        start, self.position = match.start(kind) - len(quote), match.end()
        if kind == "stray":
            fault = (
                "this quote is not closed" if text in "`'\"" else f"{text!r} has no meaning here"
            )
            raise self.error(f"{fault}; write a name with such characters in `backquotes`", start)
        text = "^" if (kind, text) == ("symbol", "**") else text.replace(quote * 2, quote)
        passed, self.token = self.token, _Token("text" if kind == "single" else kind, text, start)
        return passed

    def error(self, fault: object, at: int | None = None) -> LeastwiseError:
        at = self.token.start if at is None else at
        before, after = self.text[max(0, at - 40) : at], self.text[at : at + 30]
        shown = "".join(c if c.isprintable() else " " for c in before + after)
        fault = str(fault) if str(fault).endswith("?") else str(fault).rstrip(".") + "."
        return LeastwiseError(
            f"In the formula, at character {at + 1}: {fault}\n  {shown}\n  {' ' * len(before)}^"
        )

    def accept(self, *symbols: str) -> str:
        matches = self.token.kind == "symbol" and self.token.text in symbols
        return self.advance().text if matches else ""

    def expect(self, symbol: str) -> None:
        if not self.accept(symbol):
            raise self.error(f"expected {symbol!r}")

    def deepen(self) -> None:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise self.error(f"brackets and operations nest more than {MAX_NESTING} deep")

    @contextmanager
    def brackets(self) -> Iterator[None]:
        self.expect("(")
        self.deepen()
        yield
        self.depth -= 1
        self.expect(")")

    def whole_number(self, most: int) -> int:
        text = self.token.text
        if self.token.kind != "number" or not text.isdecimal() or not 1 <= float(text) <= most:
            raise self.error(f"expected a whole number from 1 to {most}")
        return int(float(self.advance().text))

    def terms(self) -> Node:
        operands: list[Node] = []
        sign = self.accept("+", "-") or "+"
        while sign:
            if self.token.kind == "number" and self.token.text in ("0", "1"):
                self.intercept = (self.advance().text == "1") == (sign == "+")
            else:
                operand = self.chain("*", lambda: self.chain(":", self.raised))
                operands.append(operand if sign == "+" else ("-", operand))
            sign = self.accept("+", "-")
        return ("+", *operands)

    def chain(self, symbol: str, operand: Callable[[], Node]) -> Node:
        operands = [operand()]
        while self.accept(symbol):
            operands.append(operand())
        return (symbol, *operands) if len(operands) > 1 else operands[0]

    def raised(self) -> Node:
        node, at = self.atom(), self.token.start
        if not self.accept("^"):
            return node
        if node[0] == "factors":
            raise self.error("^ crosses a sum of terms; for a power write I(x^2) or poly(x, 2)", at)
        return ("^", node, self.whole_number(MAX_DEGREE))

    def atom(self) -> Node:
        if self.accept("."):
            self.dot = True
            return (".",)
        if self.token[:2] == ("symbol", "("):
            with self.brackets():
                return self.terms()
        name = self.name()
        if not self.is_call(name):
            column = self.column(name)
            return ("factors", plain_factor(column, self.table.columns[column].kind))
        if name.text == "C":
            return ("factors", self.category())
        if name.text == "flat":
            with self.brackets():
                return ("factors", Factor("spline", self.with_column(self.arithmetic(), name)))
        if name.text not in ("poly", "spline"):
            return ("factors", _number(self.with_column(self.function(name), name)))
        with self.brackets():
            source = self.with_column(self.arithmetic(), name)
            self.expect(",")
            size = self.whole_number(MAX_DEGREE if name.text == "poly" else MAX_SPLINE)
        if name.text == "spline":
            return ("factors", Factor("spline", source, size))
        return ("factors", *(Factor("number", source, power + 1) for power in range(size)))

    def name(self) -> _Token:
        if self.token.kind not in ("name", "quoted"):
            hint = "; a name that starts with a digit goes in `backquotes`"
            raise self.error("expected a column" + hint * (self.token.kind == "number"))
        return self.advance()

    def is_call(self, name: _Token) -> bool:
        return name.kind == "name" and self.token[:2] == ("symbol", "(")

    def column(self, name: _Token) -> str:
        try:
            return self.table.find(name.text)
        except LeastwiseError as error:
            raise self.error(error, name.start) from None

    def category(self) -> Factor:
        with self.brackets():
            column = self.column(self.name())
            if not self.accept(","):
                return Factor("category", column)
            if self.token[:2] in (("name", "ref"), ("name", "reference")):
                self.advance()
                self.expect("=")
            sign = self.accept("-")
            if self.token.kind not in ("text", "number"):
                raise self.error("expected the reference level, as in C(origin, 'Japan')")
            level = self.advance()
            text = spell(float(sign + level.text)) if level.kind == "number" else level.text
            return Factor("category", column, reference=text)

    def function(self, name: _Token) -> Expression:
        if name.text != "I" and name.text not in FUNCTIONS:
            known = ["C", "poly", "spline", "flat", "I", *FUNCTIONS]
            if name.text in known:
                raise self.error(f"{name.text}() cannot be used in arithmetic", name.start)
            raise self.error(unknown("function", name.text, known), name.start)
        with self.brackets():
            inner = self.arithmetic()
        return inner if name.text == "I" else (name.text, inner)

    def with_column(self, expression: Expression, name: _Token) -> Expression:
        if not list(columns_in(expression)):
            raise self.error("a term must name a column", name.start)
        return expression

    def arithmetic(self, symbols: str = "+-", text_allowed: bool = False) -> Expression:
        """A sum of products, or with "*/" a product of powers."""

        def operand() -> Expression:
            return self.arithmetic("*/") if symbols == "+-" else self.power()

        if text_allowed and self.token.kind in ("name", "quoted"):
            following = self.text[self.position :].lstrip()
            if following.startswith("~"):
                return self.column(self.advance())
        depth, expression = self.depth, operand()
        while symbol := self.accept(*symbols):
            self.deepen()
            expression = (symbol, expression, operand())
        self.depth = depth
        return expression

    def power(self) -> Expression:
        depth = self.depth
        expression: Expression
        if self.accept("-"):
            self.deepen()
            expression = ("negative", self.power())
        else:
            expression = self.operand()
            if self.accept("^"):
                self.deepen()
                expression = ("^", expression, self.power())
        self.depth = depth
        return expression

    def operand(self) -> Expression:
        if self.token.kind == "number":
            return float(self.advance().text)
        if self.token[:2] == ("symbol", "("):
            with self.brackets():
                return self.arithmetic()
        name = self.name()
        if self.is_call(name):
            return self.function(name)
        column = self.column(name)
        if self.table.columns[column].kind == "text":
            raise self.error(f"{column!r} holds text, where numbers are needed", name.start)
        return column


def _number(expression: Expression) -> Factor:
    """A whole power is held as such, so that it can be formed in higher precision."""
    if isinstance(expression, tuple) and expression[0] == "^":
        _, base, power = expression
        if isinstance(power, float) and power.is_integer() and 1 <= power <= MAX_DEGREE:
            return Factor("number", base, int(power))
    return Factor("number", expression)
