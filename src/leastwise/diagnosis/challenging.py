"""Try other models on the same folds: to bound the noise, and to find advice that works."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from leastwise.data.table import Array
from leastwise.diagnosis import candidates
from leastwise.diagnosis.candidates import Candidate
from leastwise.diagnosis.limits import Limit, bracketed, by_leverage, training_share
from leastwise.diagnosis.sample import Sample
from leastwise.diagnosis.search import Search, formula_text, with_terms
from leastwise.diagnosis.trials import Attempt, attempt, boosted
from leastwise.errors import LeastwiseError
from leastwise.measure.intervals import differences
from leastwise.models.base import Model

#: A gain of less than this share of the loss is not worth advising, or following up.
MATERIAL = 0.03
#: A network is tried from this many rows.
_NETWORK_ROWS = 1_000


class Challenger(NamedTuple):
    """Each row's held-out loss, and its loss in the limit. With no attempt, it is no advice."""

    action: str
    losses: Array
    limit: Array
    attempt: Attempt | None


@dataclass
class Challenge:
    """The challengers to one model, whose held-out `losses` are given. `notes` say what failed."""

    model: Model
    sample: Sample
    metric: str
    losses: Array
    challengers: list[Challenger] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def run(self, variance: float) -> None:
        """Try each candidate that could gain, given the share of the loss that is variance."""
        data = self.sample.data
        if not data.design.width:
            return
        plain = candidates.unpenalised(data)
        roomy = data.design.width + 5 < 0.7 * data.rows * training_share(self.sample)
        if variance > MATERIAL / 2 or not roomy:
            self._each(candidates.simpler(data))
        self._each(candidates.other_target(data) if roomy else ())
        base = self._search(plain)
        self._each(candidates.dense(data), rigid=True)
        best = min((self.losses, *(c.losses for c in self.challengers)), key=self.sample.mean)
        stacked = base and self._boost(base)
        curved = any(self._gains(c.losses, self.losses) for c in self.challengers)
        if curved or not self.sample.partial:
            self._each(candidates.squares_and_products(data))
        # Where the rows are many, trees alone are slow, and cannot win unless something else has.
        if curved or not stacked or data.rows <= _NETWORK_ROWS:
            self._each(
                [candidates.flexible(data, "trees", "boosted trees")]
                * (len(data.design.targets) == 1)
            )
        if data.rows >= _NETWORK_ROWS and any(
            self._gains(c.losses, best) for c in self.challengers
        ):
            self._each([candidates.flexible(data, "network", "a neural network")])

    def _gains(self, losses: Array, over: Array) -> bool:
        (gain,) = differences(self.sample.moments(over - losses))
        return gain.low > 0 and gain.value > MATERIAL * self.sample.mean(over)

    def _each(self, some: Iterable[Candidate], rigid: bool = False) -> None:
        for candidate in some:
            if (candidate.model, candidate.formula) != (self.model, None):
                self._add(candidate, rigid)

    def _add(
        self, candidate: Candidate, rigid: bool, search: Search | None = None
    ) -> Attempt | None:
        try:
            tried = attempt(candidate, self.sample, search, whole=rigid and not self.sample.partial)
            losses = self.sample.losses(tried.held_out, self.metric)
            limit = self._limit(tried, losses) if rigid else losses
        except LeastwiseError as error:
            self.notes.append(f"Could not try {candidate.action}. {error}")
            return None
        if np.isfinite(self.sample.mean(losses)):
            self.challengers.append(Challenger(candidate.action, losses, limit, tried))
        return tried

    def _limit(self, tried: Attempt, losses: Array) -> Array:
        sample = self.sample
        share = training_share(sample)
        if sample.partial:
            spent = tried.per_fold[0].design.width / (share * sample.data.rows)
            return losses / (1 + spent * (self.metric == "mse"))
        found: Limit | None = None
        if self.metric == "mse":
            design = tried.whole.design
            found = by_leverage(
                tried.data if design is tried.data.design else with_terms(tried.data, design.terms),
                sample,
            )
        found = found or bracketed(sample, tried.fitted, tried.held_out, self.metric, True, share)
        return found.limit if found.sound else losses

    def _search(self, plain: Model) -> Attempt | None:
        """The plain linear model, with the terms that a search inside each fold adds to it."""
        action = "named curves, categories and products"
        width = (
            len(self.sample.data.design.columns)
            if self.sample.data.form.degree > 1
            else self.sample.data.design.width
        )
        if width + 5 >= 0.9 * self.sample.data.rows * training_share(self.sample):
            self.notes.append(f"There are too few rows to look for {action}.")
            return None
        tried = self._add(Candidate(action, plain), True, Search(plain))
        if tried and self.challengers and self.challengers[-1].attempt is tried:
            self.challengers[-1] = self._named(self.challengers[-1], tried)
        return tried

    def _named(self, found: Challenger, tried: Attempt) -> Challenger:
        if self.sample.partial and not self._gains(found.losses, self.losses):
            return found._replace(attempt=None)
        design = tried.whole.design
        if added := candidates.described(tried.data.design, design):
            text = formula_text(design.targets[0], design.terms, design.intercept)
            candidate = Candidate(added, tried.candidate.model, text)
        elif tried.candidate.model != self.model:
            candidate = Candidate("a plain linear model", tried.candidate.model)
        else:
            return found._replace(attempt=None)
        renamed = replace(tried, candidate=candidate, trained_whole=tried.whole)
        return found._replace(action=candidate.action, attempt=renamed)

    def _boost(self, base: Attempt) -> bool:
        design = self.sample.data.design
        if len(design.classes) > 2 or len(design.targets) > 1 or self.sample.data.rows < 50:
            return False
        action = "trees on top of a linear model"
        try:
            losses = self.sample.losses(boosted(base), self.metric)
        except LeastwiseError as error:
            self.notes.append(f"Could not try {action}. {error}")
            return False
        # The trees' gain carries over to the limit of the model beneath them.
        before = self.sample.losses(base.held_out, self.metric)
        beneath = next(
            (
                c.limit
                for c in self.challengers
                if c.losses is not None and np.array_equal(c.losses, before)
            ),
            before,
        )
        ratio = self.sample.mean(losses) / self.sample.mean(before)
        limit = beneath + min(1, self.sample.mean(beneath) / self.sample.mean(before)) * (
            losses - before
        )
        if np.isfinite(ratio):
            self.challengers.append(Challenger(action, losses, limit, None))
        return True
