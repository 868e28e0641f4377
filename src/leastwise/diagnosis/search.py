"""Find the curves, categories and products that a linear model misses, by forward selection."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from leastwise.data.dataset import Batch, Dataset, Form
from leastwise.data.design import Design
from leastwise.data.encoding import shifted
from leastwise.data.expressions import Expression, quoted, written
from leastwise.data.formula import parse
from leastwise.data.preparing import prepare
from leastwise.data.problem import Problem
from leastwise.data.table import Array
from leastwise.data.terms import Factor, Term, term_text
from leastwise.diagnosis.proposals import Proposal, propose, sources_of
from leastwise.solvers.cholesky import inverse_root
from leastwise.validation.baseline import outcomes
from leastwise.validation.protocol import Learner, Predictor

_ROUNDS, _STEPS = 4, 8
#: The chance of taking a term of some kind when there is none to find.
_FALSE_ALARMS = 0.01
#: Each column must explain this share of the residuals, however significant it is.
_WORTH = 0.001


def formula_text(target: Expression, terms: Sequence[Term], intercept: bool) -> str:
    texts = [term_text(term) for term in terms if term[0].kind != "missing"]
    return f"{written(target, quoted)} ~ {' + '.join(['0'] * (not intercept) + texts) or '1'}"


def reposed(problem: Problem, text: str) -> Problem:
    """A problem about the same rows, with another formula."""
    formula = parse(text, problem.table)
    targets = (formula.target, *problem.targets[1:])
    return replace(problem, targets=targets, formula=formula, offered=(), named=formula.named)


def with_terms(data: Dataset, terms: Sequence[Term]) -> Dataset:
    text = formula_text(data.design.targets[0], terms, data.design.intercept)
    return prepare(reposed(data.problem, text), Form())


@dataclass(frozen=True)
class Search(Learner):
    """Extends the terms from one block of rows alone, so that it can be validated as a whole."""

    base: Learner
    extended: Learner

    def train(self, data: Dataset) -> Predictor:
        predictor = self.base.train(data)
        for _ in range(_ROUNDS):
            terms = _extended(data, predictor)
            if terms is None:
                break
            data = with_terms(data, terms)
            predictor = self.extended.train(data)
        return predictor


def _extended(data: Dataset, predictor: Predictor) -> list[Term] | None:
    """The terms after a round of selection on the residuals; None if none is added."""
    design, (batch,) = data.design, data.batches()
    room = (data.rows - design.width - 1) // 2
    found = _residuals(batch, predictor.predict(batch.block))
    if room < 4 or found is None:
        return None
    roots, residuals = found
    present = set(map(frozenset, design.terms))
    each = propose(design, batch.block, residuals * (roots / np.sqrt(np.mean(roots**2)))[:, None])
    proposals = [p for p in dict.fromkeys(each) if not _covered(p.terms[-1], design.terms)]
    new = {frozenset(t): t for p in proposals for t in p.terms if frozenset(t) not in present}
    if not new:
        return None
    # Every proposal is encoded at once, and selection is algebra on one matrix of cross-products.
    wide = with_terms(data, [*design.terms, *new.values()])
    z = shifted(wide.design, next(wide.batches()).block, wide.shift[wide.design.dense], before=1)
    z[:, 0] = design.intercept
    z *= roots[:, None]
    chosen = _select(z, residuals, proposals, _columns(wide.design), present, room)
    if not chosen:
        return None
    terms = [*design.terms, *(term for proposal in chosen for term in proposal.terms)]
    return _pruned(terms)


def _residuals(batch: Batch, predicted: Array) -> tuple[Array, Array] | None:
    """Each row's root weight, and weighted residuals that have unit variance if nothing is missed.

    For classes these are the weights and residuals of Newton's next step, so that what a column
    explains of them is the score test of adding it.
    """
    weights = np.ones(batch.rows) if batch.weights is None else batch.weights
    if batch.design.classes:
        curvature = np.maximum((predicted * (1 - predicted)).mean(axis=1), 1e-3)
        errors = (outcomes(batch) - predicted)[:, 1:] / curvature[:, None]
        weights = weights * curvature
    else:
        errors = (batch.target - predicted).reshape(batch.rows, -1)
    roots = np.sqrt(weights / weights.mean())
    errors = errors * roots[:, None]
    errors /= np.abs(errors).max() or 1
    trimmed = np.clip(errors, *np.outer([-6, 6], errors.std(axis=0)))
    whitener = inverse_root(trimmed.T @ trimmed / max(1, batch.rows - batch.design.width - 1))
    return (roots, trimmed @ whitener[:, whitener.any(axis=0)]) if whitener.any() else None


def _columns(design: Design) -> dict[frozenset[Factor], list[int]]:
    """Each term's positions among the dense columns, after the constant."""
    at = np.full(design.width, -1)
    at[design.dense] = 1 + np.arange(len(design.dense))
    return {frozenset(p.term): [i for i in at[p.span].tolist() if i > 0] for p in design.placed}


def _select(
    z: Array,
    residuals: Array,
    proposals: Sequence[Proposal],
    columns: dict[frozenset[Factor], list[int]],
    present: set[frozenset[Factor]],
    room: int,
) -> list[Proposal]:
    from scipy.special import chdtri

    products, scores = z.T @ z, z.T @ residuals
    scale = np.where(products.diagonal() > 0, products.diagonal(), 1) ** -0.5
    products, scores = products * scale * scale[:, None], scores * scale[:, None]
    outputs, rows, chosen = residuals.shape[1], len(z), list[Proposal]()
    # What remains of each column, as a combination of all, and what remains of the residuals.
    remains, left = np.diag(scale), residuals

    def basis(at: list[int]) -> Array:
        """What these columns add to those taken, as orthonormal combinations of them."""
        sizes, directions = np.linalg.eigh(products[at][:, at])
        found: Array = directions[:, sizes > 1e-8] / np.sqrt(sizes[sizes > 1e-8])
        return found

    def take(at: list[int]) -> None:
        nonlocal products, scores, remains, left
        added = basis(at)
        along, explained = products[:, at] @ added, added.T @ scores[at]
        left = left - z @ (remains[:, at] @ added @ explained)
        remains = remains - remains[:, at] @ added @ along.T
        products, scores = products - along @ along.T, scores - along @ explained

    def merit(proposal: Proposal, robust: bool = False) -> float:
        """What it explains, beyond what chance and its number of columns require."""
        added = basis(at := spans[proposal])
        freedom, explained = added.shape[1] * outputs, added.T @ scores[at]
        if not 0 < added.shape[1] <= room:
            return 0.0
        noise = 1.0
        if robust:
            # Chance explains more where the term's rows are the noisy ones.
            directions = z @ (remains[:, at] @ added)
            squares = ((left - directions @ explained) ** 2).sum(axis=1)
            leverage = np.minimum((directions**2).sum(axis=1), 0.9)
            noise = (squares / (1 - leverage) ** 2) @ leverage / freedom * rows / (2 * room + 1)
        needed = chdtri(freedom, _FALSE_ALARMS / proposal.rivals) * noise + _WORTH * rows * freedom
        return float((explained**2).sum() - needed)

    take([0, *(at for term in present for at in columns[term])])
    spans = {p: [at for t in p.terms for at in columns[frozenset(t)]] for p in proposals}
    while spans and len(chosen) < _STEPS:
        merits = {proposal: merit(proposal) for proposal in spans}
        leaders = sorted(merits, key=merits.__getitem__)[-4:]
        checked = {
            proposal: merit(proposal, robust=True) for proposal in leaders if merits[proposal] > -5
        }
        best = max(checked, key=lambda p: (checked[p] > 0, merits[p]), default=None)
        if best is None or checked[best] <= 0:
            break
        chosen.append(best)
        room -= len(spans[best]) // 2
        take(spans[best])
        # What has no merit now seldom gains any within a round.
        subject = sources_of(best.terms[-1])
        spans = {
            p: at
            for p, at in spans.items()
            if merits[p] > -15 and sources_of(p.terms[-1]) != subject
        }
    return chosen


def _covers(larger: Term, term: Term) -> bool:
    """Whether one term is a freer form of another: a longer spline, or a category."""
    freedom = {
        f.of: np.inf if f.kind == "category" else f.size if f.kind == "spline" else 0
        for f in larger
    }
    simple = all(
        f.kind != "missing" and (f.kind != "number" or f.size == 1) for f in (*larger, *term)
    )
    if not simple or len(term) != len(larger) or freedom.keys() != sources_of(term):
        return False
    return all(
        freedom[f.of] >= (np.inf if f.kind == "category" else f.size * (f.kind == "spline"))
        for f in term
    )


def _covered(term: Term, terms: Sequence[Term]) -> bool:
    first = term[0].of
    return any(_covers(other, term) for other in terms if any(f.of == first for f in other))


def _pruned(terms: Sequence[Term]) -> list[Term]:
    """Each term in its freest form, at the place of its first."""
    kept: list[Term] = []
    for term in terms:
        if not _covered(term, kept):
            lesser = [at for at, other in enumerate(kept) if _covers(term, other)]
            kept = [other for at, other in enumerate(kept) if at not in lesser]
            kept.insert(lesser[0] if lesser else len(kept), term)
    return kept
