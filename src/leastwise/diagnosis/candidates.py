"""What is tried in place of the user's model."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

from leastwise.data.dataset import Dataset, is_transformed
from leastwise.data.design import Design
from leastwise.data.expressions import written
from leastwise.data.terms import Factor, Term, plain_factor
from leastwise.diagnosis.search import formula_text
from leastwise.errors import listing
from leastwise.models.base import Model, model_class
from leastwise.models.linear import Linear
from leastwise.models.logistic import Logistic

#: A fit's cost is about its rows times its columns squared. Dearer challengers are passed over.
_AFFORDABLE = 4e9


class Candidate(NamedTuple):
    """A model, with a formula where its terms are not the user's own."""

    action: str
    model: Model
    formula: str | None = None
    #: Whether it changes every column, rather than some that it names.
    sweeping: bool = False


def unpenalised(data: Dataset) -> Linear | Logistic:
    """The plain linear model for these rows' target."""
    return (Logistic if data.design.classes else Linear)(intercept=data.form.intercept)


def steadied(data: Dataset) -> Model:
    """The model for added terms. They soon separate classes, so those get a very light penalty."""
    if not data.design.classes:
        return unpenalised(data)
    penalty = max(6, data.design.width) / (200 * data.rows)
    return Logistic(intercept=data.form.intercept, penalty=float(f"{penalty:.0e}"))


def _penalised(data: Dataset, name: str, degree: int) -> Model:
    settings: dict[str, Any] = {"degree": degree, "intercept": data.form.intercept}
    if data.design.classes:
        name, settings = (
            "logistic",
            {**settings, "penalty": "cv", "l1_ratio": float(name == "lasso")},
        )
    return model_class(name)(**settings)


def first_order(design: Design) -> list[Factor]:
    """The numbers that the design's terms are made of."""
    sources = (f.of for term in design.terms for f in term if f.kind in ("number", "spline"))
    return [Factor("number", source) for source in dict.fromkeys(sources)]


def simpler(data: Dataset, thorough: bool) -> Iterator[Candidate]:
    """Ways to lower the variance. Where there is little, one is enough to show it."""
    degree = data.form.degree
    yield Candidate("a ridge penalty", _penalised(data, "ridge", degree))
    if not thorough:
        return
    yield Candidate("a lasso penalty", _penalised(data, "lasso", degree))
    if not data.design.classes and data.design.width > 1:
        stepwise: Any = model_class("stepwise")
        yield Candidate("fewer terms", stepwise(degree=degree, intercept=data.form.intercept))
    for lower in sorted({degree - 1, (degree + 1) // 2, 3, 2} & set(range(2, degree))):
        yield Candidate(f"lower the degree to {lower}", replace(unpenalised(data), degree=lower))


def other_target(data: Dataset) -> Iterator[Candidate]:
    """The logarithm of a positive target, or the plain target in place of a transformed one."""
    design = data.design
    if design.classes or len(design.targets) > 1:
        return
    name, model = design.target_columns[0], unpenalised(data)
    if is_transformed(design):
        text = formula_text(name, design.terms, design.intercept)
        yield Candidate(f"predict {name} untransformed", model, text)
    elif design.targets == (name,) and design.ranges[name][0] > 0:
        text = formula_text(("log", name), design.terms, design.intercept)
        yield Candidate(f"predict the logarithm of {name}", model, text)


def squares_and_products(data: Dataset) -> Iterator[Candidate]:
    """All of them, under a penalty."""
    count = len(first_order(data.design))
    width = data.design.width + math.comb(count + 1, 2)
    if (
        count
        and data.problem.formula is None
        and data.form.degree == 1
        and _affordable(data, width)
    ):
        yield Candidate("add all squares and products", _penalised(data, "ridge", 2))


def dense(data: Dataset) -> Iterator[Candidate]:
    """Many small curves, or many small products, which no search finds one by one."""
    design, numbers = data.design, first_order(data.design)
    rest = [t for t in design.terms if len(t) > 1 or t[0].kind == "category"]

    def candidate(action: str, terms: Sequence[Term], width: int) -> Iterator[Candidate]:
        width += design.width
        if (
            numbers
            and width <= data.rows / (12 if design.classes else 4)
            and _affordable(data, width)
        ):
            text = formula_text(design.targets[0], [*terms, *rest], design.intercept)
            yield Candidate(action, steadied(data), text, sweeping=True)

    def curves(size: int) -> list[Term]:
        return [(Factor("spline", factor.of, size),) for factor in numbers]

    yield from candidate("a curve in every column", curves(4), 3 * len(numbers))
    if 1 < len(numbers) <= 40:
        pairs = list(combinations([Factor("spline", factor.of) for factor in numbers], 2))
        yield from candidate(
            "a bend in every column, and all products",
            [*curves(2), *pairs],
            len(pairs) + len(numbers),
        )


def _affordable(data: Dataset, width: int) -> bool:
    classes = len(data.design.classes)
    passes = 10 * (classes - 1) ** 2 if classes else 1
    return width <= 1000 and passes * data.rows * width * min(width, data.rows) <= _AFFORDABLE


def flexible(data: Dataset, name: str, action: str) -> Candidate:
    """A model that finds its own curves and products, on the columns as they stand."""
    design, columns = data.design, data.problem.table.columns
    if data.problem.formula is None:
        return Candidate(action, model_class(name)())
    kinds = {
        column: "text" if column in design.levels else columns[column].kind
        for column in design.columns
    }
    terms = [(plain_factor(column, kind),) for column, kind in kinds.items()]
    return Candidate(action, model_class(name)(), formula_text(design.targets[0], terms, True))


def described(before: Design, after: Design) -> str:
    """In words, the terms that a search has added."""
    known = set(map(frozenset, before.terms))
    added = [
        term for term in after.terms if frozenset(term) not in known and term[0].kind != "missing"
    ]
    curves = [written(t[0].of) for t in added if len(t) == 1 and t[0].kind == "spline"]
    codes = [written(t[0].of) for t in added if len(t) == 1 and t[0].kind == "category"]
    products = list(
        dict.fromkeys(" x ".join(written(f.of) for f in t) for t in added if len(t) > 1)
    )
    phrases = [
        curves and f"add {'a curve' if len(curves) == 1 else 'curves'} in {listing(curves, 5)}",
        codes
        and f"treat {listing(codes, 5)} as {'a category' if len(codes) == 1 else 'categories'}",
        products and f"add the product{'s' * (len(products) > 1)} {listing(products, 4)}",
    ]
    said = [phrase for phrase in phrases if isinstance(phrase, str)]
    return ", and ".join(filter(None, [", ".join(said[:-1]), *said[-1:]]))
