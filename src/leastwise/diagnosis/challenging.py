"""Try other models on the same folds: to bound the noise, and to find advice that works."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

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
#: Rough trees take a third of the time, and leave about this many times the loss of fine ones.
_ROUGH, _FINER = Trees(rate=0.3), 1.05
#: A network is tried from this many rows, and at first until it has seen this many.
_NETWORK_ROWS, _BRIEF = 1_000, 300_000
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


#: The searched formula, on which trees are grown.
Base = tuple[Challenger, Attempt]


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
        if len(data.design.targets) == 1 and len(data.design.columns) <= data.rows / 8:
            self._flexible(searched if len(data.design.classes) < 3 else None)

    def _flexible(self, base: Base | None) -> None:
        """Trees and networks are slow, so quick trials on the scout decide which to run in full."""
        scout, best = self.sample.scout, self._best()
        on_top = base and self._boost(base, scout, _ROUGH)
        tried = not on_top or self._gains(scout, on_top, best, MATERIAL / 2)
        alone = self._trees(on_top) if tried else None
        if base and on_top:
            loss = scout.mean(on_top.losses)
            hopeful = loss < (1 - MATERIAL / 2) * scout.mean(best.losses)
            # Finer trees on top are worth growing only if they could move the budget.
            reach = loss / _FINER + MATERIAL / 2 * scout.mean(self.own.losses)
            beaten = alone and scout.mean(alone.losses) < reach
            if self.sample.partial or (scout is self.sample and not hopeful):
                self._add(on_top)
            elif not beaten:
                on_top = self._add(self._boost(base, self.sample, Trees()))
                if not tried and on_top and self._gains(self.sample, on_top, best, MATERIAL / 2):
                    self._trees(on_top)
        # A network can win only if trees find what formulas miss.
        if self.sample.data.rows >= _NETWORK_ROWS and self._gains(self.sample, self._best(), best):
            self._network()

    def _trees(self, on_top: Challenger | None) -> Challenger | None:
        """Trees alone. On a mostly linear target they need thousands of rounds, and still lose."""
        trees = candidates.flexible(self.sample.data, "trees", "boosted trees")
        if on_top:
            return self._raced(trees, replace(_ROUGH, trees=60), on_top, _HOPELESS)
        return self._raced(trees, _ROUGH, self._best(), _FINER**2)

    def _network(self) -> None:
        network = candidates.flexible(self.sample.data, "network", "a neural network")
        if self.sample.scout is self.sample:
            self._each([network])
        else:
            brief: Any = network.model
            epochs = _BRIEF // self.sample.data.rows
            brief = replace(brief, solver=replace(brief.solver, epochs=epochs))
            # Where most of the loss is noise, more epochs can win back only a part of the gain.
            mean, best = self.sample.mean, self._best()
            slack = 0.1 * min(1, mean(self.own.losses) / (mean(best.losses) or 1) - 1)
            self._raced(network, brief, best, 1 + slack)

    def _raced(
        self, candidate: Candidate, quick: Model, rival: Challenger, hopeless: float
    ) -> Challenger | None:
        """A candidate, unless a quick form of it leaves `hopeless` times the loss of its rival."""
        scout = self.sample.scout
        if (candidate.model, candidate.formula) == (self.model, None):
            return self.own
        if not (trial := self._try(candidate._replace(model=quick), scout)):
            return None
        if not scout.mean(trial.losses) > hopeless * scout.mean(rival.losses):
            return self._add(self._try(candidate, self.sample, whole=True))
        if scout is self.sample:
            self._add(trial._replace(action=f"a short run of {candidate.action}", attempt=None))
        else:
            self.notes.append(
                f"A short run of {candidate.action} on one fold lost to {rival.action}, and was "
                "not followed up."
            )
        return None

    def _best(self) -> Challenger:
        """The challenger of least loss, if it clearly beats the model; else the model."""
        best = min([self.own, *self.challengers], key=lambda c: self.sample.mean(c.losses))
        return best if self._gains(self.sample, best, self.own) else self.own

    def _each(self, some: Iterable[Candidate], rigid: bool = False) -> None:
        for candidate in some:
            if (candidate.model, candidate.formula) != (self.model, None):
                self._add(self._try(candidate, self.sample, whole=rigid, rigid=rigid))

    def _gains(
        self, sample: Sample, one: Challenger, other: Challenger, share: float = MATERIAL
    ) -> bool:
        change = sample.change(other.held_out, one.held_out, self.metric)
        return change.high < 0 and change.value < -share * sample.mean(other.losses)

    def _add(self, challenger: Challenger | None) -> Challenger | None:
        if challenger is None or not np.isfinite(self.sample.mean(challenger.losses)):
            return None
        self.challengers.append(challenger)
        return challenger

    def _try(
        self,
        candidate: Candidate,
        sample: Sample,
        search: Search | None = None,
        whole: bool = False,
        rigid: bool = False,
    ) -> Challenger | None:
        """With `whole`, it is trained on all rows too, beside the folds and not after them."""
        try:
            tried = attempt(candidate, sample, search, whole and not sample.partial)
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

    def _search(self, room: float) -> Base | None:
        """The plain linear model, with the terms that a search inside each fold adds to it."""
        data, action = self.sample.data, "a search for curves and products"
        if (len(data.design.columns) if data.form.degree > 1 else data.design.width) >= 0.9 * room:
            self.notes.append("There are too few rows to look for curves or products.")
            return None
        plain, steady = candidates.unpenalised(data), candidates.steadied(data)
        found = self._try(Candidate(action, plain), self.sample, Search(plain, steady), True, True)
        if not found or not (tried := found.attempt):
            return None
        found = found._replace(attempt=None)
        if self._gains(self.sample, found, self.own):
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

    def _boost(self, searched: Base, sample: Sample, trees: Trees) -> Challenger | None:
        (base, tried), action = searched, "trees on top of a linear model"
        try:
            held_out = boosted(tried, sample, trees)
        except LeastwiseError as error:
            self.notes.append(f"Could not try {action}. {error}")
            return None
        # The trees' gain carries over, in proportion, to the limit of the model beneath them.
        losses = sample.losses(held_out, self.metric)
        scale = min(1, sample.mean(base.limit) / (sample.mean(base.losses) or 1))
        limit = base.limit + scale * (losses - base.losses)
        return Challenger(action, held_out, losses, limit, None)
