"""Gradient-boosted trees."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.data.dataset import Batch, Dataset
from leastwise.data.folds import Folds, Places
from leastwise.data.table import Array
from leastwise.errors import real_number, whole_number
from leastwise.models.base import Either
from leastwise.models.fitted import Fit
from leastwise.models.forest import Forest, Inputs
from leastwise.models.scores import require_classes, unseen_chances
from leastwise.results.classes import Importance
from leastwise.solvers.boosting import MOST_ROUNDS, Growth, binned, boost, read_trees
from leastwise.solvers.lightgbm import Sample, library
from leastwise.validation.protocol import Predictor
from leastwise.validation.tuning import inner_folds

#: The default sample of a large table: so many rows, or so many values if those are fewer.
_SAMPLE_ROWS, _SAMPLE_VALUES = 200_000, 2**24
#: Up to this many rows, one held-out share is too few to stop by, and too many to lose.
_FEW_ROWS = 5_000
_SAMPLE_STREAM = 3000


class _Trained(NamedTuple):
    forest: Forest
    gains: Array
    rounds: int
    boosters: int
    rows: int


@dataclass(frozen=True)
class Trees(Either):
    """Boosted trees for numbers or classes: each is fitted to what the earlier ones got wrong.

    With no number of `trees`, growth stops when held-out training rows stop gaining. `leaves` is
    the most in one tree, and `rate` shrinks each. A table of over `max_rows` rows is sampled. By
    default all of these follow from the table's size. `kind="classes"` is for numbered classes.

    >>> import leastwise as lw
    >>> x = [i % 10 for i in range(200)]
    >>> lw.fit(x, [5 * (i > 4) for i in x], model=lw.Trees()).rmse < 0.01
    True
    """

    name = "trees"

    trees: int | None = None
    leaves: int | None = None
    rate: float | None = None
    max_rows: int | None = None

    def __post_init__(self) -> None:
        for name, least, most in (
            ("trees", 1, 10**5),
            ("leaves", 2, 4096),
            ("max_rows", 10, 10**9),
        ):
            if getattr(self, name) is not None:
                whole_number(name, getattr(self, name), least, most)
        if self.rate is not None:
            real_number("rate", self.rate, most=1)

    def check(self, data: Dataset) -> None:
        super().check(data)
        require_classes(data)
        library()

    def train(self, data: Dataset) -> Predictor:
        return self._trained(data).forest

    def fit(self, data: Dataset) -> Fit:
        trained = self._trained(data)
        shares = (trained.gains / (trained.gains.sum() or 1)).tolist()
        ranked = sorted(zip(Inputs(data.design).names, shares, strict=True), key=lambda x: -x[1])
        return self.report(
            data,
            trained.forest,
            statistics={"trees": trained.rounds},
            details={"importance": Importance(dict(ranked))},
            notes=list(self._notes(data, trained)),
        )

    def _notes(self, data: Dataset, trained: _Trained) -> Iterator[str]:
        if trained.rows < data.survey.counted:
            yield (
                f"The trees learnt from a random {trained.rows:,} of the "
                f"{data.survey.counted:,.0f} rows. --max-rows sets how many."
            )
        if self.trees is None and trained.rounds == 0:
            yield "No tree lowered the error on held-out rows, so the model predicts a constant."
        elif self.trees is None and trained.rounds > 0.98 * MOST_ROUNDS:
            yield "The error was still falling at the limit. Try more --leaves or a higher --rate."
        elif trained.boosters > 1:
            yield (
                f"The model is the mean of {trained.boosters} sequences of trees, each stopped by "
                "rows that it did not learn from."
            )
        yield "Trees fit their own rows closely. For the error on new rows, use diagnose."

    def _trained(self, data: Dataset) -> _Trained:
        inputs = Inputs(data.design)
        most = self.max_rows or min(_SAMPLE_ROWS, _SAMPLE_VALUES // max(1, len(inputs.levels)))
        few = min(most, data.survey.counted) <= _FEW_ROWS
        folds = None if self.trees else inner_folds(data, 5 if few else 10)
        sample, cells = _sampled(data, inputs, most, folds)
        unseen = unseen_chances(data) if data.design.classes else np.zeros(0)
        target, start, unit = _rescaled(sample, unseen)
        bins, edges = binned(sample.columns, inputs.levels)
        sample, classes = sample._replace(columns=bins, target=target), bool(len(unseen))
        origin = start if classes else np.zeros(1)
        growth = Growth(inputs.levels, classes, origin, self.leaves, self.rate, data.problem.seed)

        ordered = "time" in data.problem.roles
        splits = _splits(folds, cells)[0 if few and not ordered else -1 :]
        texts, rounds = [""], 0
        if bins.size and target.min() < target.max() and (splits or self.trees):
            texts, rounds = boost(growth, sample, splits, self.trees)
            if ordered and splits and rounds:
                # The latest rows chose when to stop, and are too valuable to go unlearnt.
                texts, rounds = boost(growth, sample, [], rounds)
        arrays = read_trees("".join(texts), edges, inputs.levels)._asdict()
        arrays["values"] *= unit / len(texts)
        gains = arrays.pop("gains")
        forest = Forest(data.design, start, unseen, **arrays)
        return _Trained(forest, gains, rounds, len(texts), len(target))


def _sampled(data: Dataset, inputs: Inputs, most: int, folds: Folds | None) -> tuple[Sample, Array]:
    """About `most` rows at most, and their cells. A counted row comes once for each count."""
    roles, share = data.problem.roles, min(1, most / data.survey.counted)
    depth = Places(data, data.problem.seed, _SAMPLE_STREAM).depth if share < 1 else None
    counts, weights = roles.get("counts"), roles.get("weights")
    cell_of, cell_count = (folds.cell_of, folds.count) if folds else (None, 1)
    dealt = counts and not {"group", "time"} & roles.keys()

    def pieces(batch: Batch) -> tuple[list[Array], ...]:
        cells = cell_of(batch) if cell_of else np.zeros(batch.rows, int)
        if counts or depth:
            copies = batch.block.numbers(counts) * np.float64(share) if counts else share
            whole = np.asarray(copies + (1 - depth(batch) if depth else 0), int)
            rows = np.arange(batch.rows).repeat(whole)
            batch, cells = batch.take(rows), cells[rows]
            if dealt:
                cells = (cells + np.arange(len(rows)) - np.searchsorted(rows, rows)) % cell_count
        own = batch.block.numbers(weights) if weights else np.empty(0)
        return [inputs.of(batch.block)], [batch.target], [np.asarray(own, float)], [cells]

    columns, target, own, cells = map(np.concatenate, data.summarise(pieces, "Sampling"))
    return Sample(columns, target, own / own.mean() if weights else None), cells


def _rescaled(sample: Sample, unseen: Array) -> tuple[Array, Array, float]:
    """The target as LightGBM takes it, the best constant scores, and the scores' unit."""
    if len(unseen):
        target = (np.cumsum(unseen == 0) - 1)[sample.target]
        # A sample can miss a rare class.
        totals = np.bincount(target, sample.weights, np.count_nonzero(unseen == 0))
        scores = np.log(np.where(totals > 0, totals, 0.5))
        return target, np.diff(scores) if len(scores) == 2 else scores, 1.0
    # LightGBM holds the target in float32.
    mean = np.average(sample.target, weights=sample.weights)
    deviations = sample.target - mean
    largest = float(np.abs(deviations).max()) or 1.0
    unit = largest * (float(np.std(deviations / largest)) or 1.0)
    return deviations / unit, np.array([mean]), unit


def _splits(folds: Folds | None, cells: Array) -> list[tuple[Array, Array]]:
    """The training and held rows of each fold that has both."""
    trains = () if folds is None else folds.trains
    pairs = (map(np.flatnonzero, (mask[cells], cells == at)) for at, mask in enumerate(trains))
    return [(training, held) for training, held in pairs if len(training) and len(held)]
