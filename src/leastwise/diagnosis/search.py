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
from leastwise.data.subsets import subset
from leastwise.data.table import Array
from leastwise.data.terms import Factor, Term, term_text
from leastwise.diagnosis.proposals import Proposal, propose, sources_of
from leastwise.solvers.cholesky import inverse_root
from leastwise.validation.baseline import outcomes
from leastwise.validation.protocol import Learner, Predictor

#: A larger formula is no advice that anyone could read. Trees take up what is left.
_ROUNDS, _STEPS, _MOST_COLUMNS = 3, 6, 50
#: The chance of taking a term of some kind when there is none to find.
_FALSE_ALARMS = 0.01
#: Each column must explain this share of the residuals, however significant it is.
_WORTH = 0.001
#: So many rows, or so many for each column, show any term that is worth its place.
_ENOUGH_ROWS, _ENOUGH_EACH = 5_000, 40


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
        predictor, most = self.base.train(data), data.design.width + _MOST_COLUMNS
        for turn in range(_ROUNDS):
            terms = _extended(_enough(data, turn), predictor, most)
            if terms is None:
                break
            data = with_terms(data, terms)
            predictor = self.extended.train(data)
        return predictor


def _enough(data: Dataset, turn: int) -> Dataset:
    """The rows to choose terms by, new in each round. Uneven weights or classes need more."""
    most = float(max(_ENOUGH_ROWS, _ENOUGH_EACH * data.design.width))
    if data.design.classes:
        most /= min(1, max(2 * (1 - data.strata.max() / data.rows), 1e-9))
    if data.rows > most and (weights := next(data.batches()).weights) is not None:
        most *= np.mean((weights / weights.mean()) ** 2)
    if data.rows <= most:
        return data
    random = np.random.default_rng([data.problem.seed, turn])
    return subset(data, lambda batch: random.permutation(batch.rows) < most)


def _extended(data: Dataset, predictor: Predictor, most: int) -> list[Term] | None:
    """The terms after a round of selection on the residuals; None if none is added."""
    design, (batch,) = data.design, data.batches()
    room = min((data.rows - design.width - 1) // 2, most - design.width)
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
    columns, selection = (
        _columns(wide.design),
        _Selection(z, residuals, data.rows - design.width - 1),
    )
    selection.take([0, *(at for term in present for at in columns[term])])
    spans = {p: [at for term in p.terms for at in columns[frozenset(term)]] for p in proposals}
    chosen = _select(selection, spans, room)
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
    errors /= (largest := np.abs(errors).max() or 1)
    trimmed = np.clip(errors, *np.outer([-6, 6], errors.std(axis=0)))
    covariance = trimmed.T @ trimmed / max(1, batch.rows - batch.design.width - 1)
    if batch.design.classes:
        # Classes that are nearly separated leave smaller residuals than chance would.
        covariance *= max(
            1, 1 / (curvature.mean() * largest**2 * covariance.diagonal().mean() + 1e-300)
        )
    whitener = inverse_root(covariance)
    return (roots, trimmed @ whitener[:, whitener.any(axis=0)]) if whitener.any() else None


def _columns(design: Design) -> dict[frozenset[Factor], list[int]]:
    """Each term's positions among the dense columns, after the constant."""
    at = np.full(design.width, -1)
    at[design.dense] = 1 + np.arange(len(design.dense))
    return {frozenset(p.term): [i for i in at[p.span].tolist() if i > 0] for p in design.placed}


class _Selection:
    """Columns `z`, and what remains of them and of the residuals once some have been taken."""

    def __init__(self, z: Array, residuals: Array, freedom: int) -> None:
        products = z.T @ z
        scale = np.where(products.diagonal() > 0, products.diagonal(), 1) ** -0.5
        self.z, self.residuals, self.freedom = z, residuals, freedom
        self.products, self.scores = (
            products * scale * scale[:, None],
            z.T @ residuals * scale[:, None],
        )
        # Both as combinations of the columns: what remains of each, and what has been explained.
        self.remains, self.explained = np.diag(scale), np.zeros_like(self.scores)

    def _basis(self, at: list[int]) -> Array:
        """What these columns add to those taken, as orthonormal combinations of them."""
        sizes, directions = np.linalg.eigh(self.products[at][:, at])
        found: Array = directions[:, sizes > 1e-8] / np.sqrt(sizes[sizes > 1e-8])
        return found

    def take(self, at: list[int]) -> None:
        added = self._basis(at)
        along, gained = self.products[:, at] @ added, added.T @ self.scores[at]
        directions = self.remains[:, at] @ added
        self.explained += directions @ gained
        self.remains -= directions @ along.T
        self.products -= along @ along.T
        self.scores -= along @ gained

    def gain(self, at: list[int]) -> tuple[float, int]:
        """The sum of squares that these columns would explain, and its degrees of freedom."""
        gained = self._basis(at).T @ self.scores[at]
        return float((gained * gained).sum()), gained.size

    def noise(self, at: list[int]) -> float:
        """The residual variance in the rows that decide these columns, as HC3 has it."""
        added = self._basis(at)
        both = self.z @ np.hstack([self.remains[:, at] @ added, self.explained])
        directions, explained = np.hsplit(both, [added.shape[1]])
        left = self.residuals - explained - directions @ (added.T @ self.scores[at])
        leverage = np.minimum((directions**2).sum(axis=1), 0.9)
        squares = (left**2).mean(axis=1) / (1 - leverage) ** 2
        return float(squares @ leverage / leverage.sum() * len(left) / self.freedom)


def _select(selection: _Selection, spans: dict[Proposal, list[int]], room: int) -> list[Proposal]:
    """Take proposals, best first, while they explain more than chance and their size require."""
    from scipy.special import chdtri

    chosen: list[Proposal] = []
    while spans and len(chosen) < _STEPS:
        gains, chance = {}, {}
        for proposal, at in spans.items():
            gain, freedom = selection.gain(at)
            if 0 < freedom <= room * selection.scores.shape[1]:
                gains[proposal] = gain - _WORTH * len(selection.z) * freedom
                chance[proposal] = chdtri(freedom, _FALSE_ALARMS / proposal.rivals)
        ranked = sorted(gains, key=lambda p: chance[p] - gains[p])
        # Chance explains more where a term's rows are the noisy ones.
        real = (
            p
            for p in ranked[:3]
            if gains[p] > 20 * chance[p]
            or (gains[p] > 0.6 * chance[p] and gains[p] > chance[p] * selection.noise(spans[p]))
        )
        if (best := next(real, None)) is None:
            break
        chosen.append(best)
        room -= selection.gain(spans[best])[1] // selection.scores.shape[1]
        selection.take(spans[best])
        # What gains little now seldom gains more within a round.
        subject = sources_of(best.terms[-1])
        spans = {
            p: spans[p]
            for p in ranked
            if gains[p] > chance[p] / 5 and sources_of(p.terms[-1]) != subject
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
