"""Try other models on the same folds: to bound the noise, and to find advice that works."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from leastwise.data.table import Array
from leastwise.diagnosis import candidates
from leastwise.diagnosis.candidates import Candidate
from leastwise.diagnosis.limits import bracketed, by_deviance, by_leverage, training_share
from leastwise.diagnosis.sample import Sample
from leastwise.diagnosis.search import Search, formula_text, with_terms
from leastwise.diagnosis.trials import Attempt, attempt, boosted
from leastwise.errors import LeastwiseError
from leastwise.models.base import Model
from leastwise.models.trees import Trees

#: A gain of less than this share of the loss is not worth advising, or following up.
MATERIAL = 0.03
#: Trees are not grown in full if a few leave this many times the loss of a rival.
_HOPELESS = 1.6
#: A network is tried from this many rows.
_NETWORK_ROWS = 1_000
#: A term that was picked from many flatters a fit about as much as this many more coefficients.
_PICKED = 4


class Challenger(NamedTuple):
    """Each row's held-out prediction and loss, and its loss in the limit.

    Without an `attempt` it bounds the noise, but is no model that a user could fit.
    """

    action: str
    held_out: Array
    losses: Array
    limit: Array
    attempt: Attempt | None


@dataclass
class Challenge:
    """The challengers to one model. `notes` say what could not be tried."""

    model: Model
    sample: Sample
    metric: str
    challengers: list[Challenger] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        losses = self.sample.losses(self.sample.held_out, self.metric)
        self.own = Challenger("the model", self.sample.held_out, losses, losses, None)

    def run(self, variance: float) -> None:
        """Try each candidate that could gain, given the share of the loss that is variance."""
        data, partial = self.sample.data, self.sample.partial
        if not data.design.width:
            return
        room = data.rows * training_share(self.sample) - 5
        crowded = data.design.width > 0.7 * room
        self._each(candidates.simpler(data, thorough=crowded or variance > 0.8 * MATERIAL))
        self._each(() if crowded else candidates.other_target(data))
        searched = self._search(room)
        self._each(candidates.dense(data), rigid=True)
        if not partial or self._best() is not self.own:
            self._each(candidates.squares_and_products(data))
        # Trees alone, and networks, are slow. They can win only if trees find what formulas miss.
        best = self._best()
        if len(data.design.targets) > 1 or len(data.design.columns) > data.rows / 8:
            return
        on_top = searched and self._boost(searched)
        if not on_top or self._gains(on_top, best, MATERIAL / 2):
            self._trees(on_top)
        if data.rows >= _NETWORK_ROWS and self._gains(self._best(), best):
            self._each([candidates.flexible(data, "network", "a neural network")])

    def _trees(self, on_top: Challenger | None) -> None:
        """Trees alone. On a mostly linear target they need thousands of rounds, and still lose."""
        trees, mean = (
            candidates.flexible(self.sample.data, "trees", "boosted trees"),
            self.sample.mean,
        )
        quick = on_top and self._try(trees._replace(model=Trees(trees=60, rate=0.3)), False)
        if on_top and quick and mean(quick.losses) > _HOPELESS * mean(on_top.losses):
            self._add(quick._replace(action="a few boosted trees", attempt=None))
        else:
            self._each([trees])

    def _best(self) -> Challenger:
        """The challenger of least loss, if it clearly beats the model; else the model."""
        best = min([self.own, *self.challengers], key=lambda c: self.sample.mean(c.losses))
        return best if self._gains(best, self.own) else self.own

    def _gains(self, one: Challenger, other: Challenger, share: float = MATERIAL) -> bool:
        change = self.sample.change(other.held_out, one.held_out, self.metric)
        return change.high < 0 and change.value < -share * self.sample.mean(other.losses)

    def _each(self, some: Iterable[Candidate], rigid: bool = False) -> None:
        for candidate in some:
            if (candidate.model, candidate.formula) != (self.model, None):
                self._add(self._try(candidate, rigid))

    def _add(self, challenger: Challenger | None) -> Challenger | None:
        if challenger is None or not np.isfinite(self.sample.mean(challenger.losses)):
            return None
        self.challengers.append(challenger)
        return challenger

    def _try(
        self, candidate: Candidate, rigid: bool, search: Search | None = None
    ) -> Challenger | None:
        try:
            tried = attempt(candidate, self.sample, search, whole=rigid and not self.sample.partial)
            losses = self.sample.losses(tried.held_out, self.metric)
            limit = self._limit(tried, losses) if rigid else losses
        except LeastwiseError as error:
            self.notes.append(f"Could not try {candidate.action}. {error}")
            return None
        return Challenger(candidate.action, tried.held_out, losses, limit, tried)

    def _limit(self, tried: Attempt, losses: Array) -> Array:
        """The limit of an unpenalised model, which lies below its loss on these folds."""
        sample, share = self.sample, training_share(self.sample)
        if sample.partial:
            spent = tried.per_fold[0].design.width / (share * sample.data.rows)
            return losses / (1 + spent * (self.metric == "mse"))
        design, found = tried.whole.design, None
        picked = _PICKED * len(set(design.terms) - set(tried.data.design.terms))
        if self.metric == "log_loss":
            found = by_deviance(sample, tried.fitted, tried.held_out, design.width + picked)
        elif self.metric == "mse":
            found = by_leverage(
                with_terms(tried.data, design.terms) if picked else tried.data, sample
            )
            found = found and found._replace(limit=found.limit * (1 + picked / sample.data.rows))
        found = found or bracketed(sample, tried.fitted, tried.held_out, self.metric, True, share)
        return found.limit if found.sound else losses

    def _search(self, room: float) -> tuple[Challenger, Attempt] | None:
        """The plain linear model, with the terms that a search inside each fold adds to it."""
        data, action = self.sample.data, "a search for curves and products"
        if (len(data.design.columns) if data.form.degree > 1 else data.design.width) >= 0.9 * room:
            self.notes.append("There are too few rows to look for curves or products.")
            return None
        plain, steady = candidates.unpenalised(data), candidates.steadied(data)
        found = self._try(Candidate(action, plain), True, Search(plain, steady))
        if not found or not (tried := found.attempt):
            return None
        found = found._replace(attempt=None)
        if self._gains(found, self.own):
            design, named = tried.whole.design, None
            if added := candidates.described(tried.data.design, design):
                text = formula_text(design.targets[0], design.terms, design.intercept)
                named = Candidate(added, steady, text)
            elif plain != self.model:
                named = Candidate("a plain linear model", plain)
            if named:
                renamed = replace(tried, candidate=named, trained_whole=tried.whole)
                found = found._replace(action=named.action, attempt=renamed)
        return (found, tried) if self._add(found) else None

    def _boost(self, searched: tuple[Challenger, Attempt]) -> Challenger | None:
        (base, tried), sample = searched, self.sample
        design, action = sample.data.design, "trees on top of a linear model"
        if len(design.classes) > 2:
            return None
        try:
            held_out = boosted(tried)
        except LeastwiseError as error:
            self.notes.append(f"Could not try {action}. {error}")
            return None
        # The trees' gain carries over, in proportion, to the limit of the model beneath them.
        losses = sample.losses(held_out, self.metric)
        scale = min(1, sample.mean(base.limit) / (sample.mean(base.losses) or 1))
        limit = base.limit + scale * (losses - base.losses)
        return self._add(Challenger(action, held_out, losses, limit, None))
