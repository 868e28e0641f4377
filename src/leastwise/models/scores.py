"""The predictor of a linear classifier: a score for each class, turned into chances."""

import math
from dataclasses import dataclass

import numpy as np

from leastwise.data.dataset import Dataset
from leastwise.data.design import Design
from leastwise.data.encoding import combine
from leastwise.data.table import Array, Block
from leastwise.errors import LeastwiseError
from leastwise.losses import logistic, softmax


def require_classes(data: Dataset) -> None:
    """Refuse a target whose values are so many that they must be measurements or names."""
    count = len(data.design.classes)
    if count > max(10, data.rows / 2):
        raise LeastwiseError(
            f"{data.design.target_names[0]!r} has {count:,} different values in {data.rows:,} "
            "rows, too many to be classes. To predict a number, use --model linear."
        )


def unseen_chances(data: Dataset) -> Array:
    """For each class that the rows lack, the chance that half a row would give it; else 0."""
    lacking = data.strata.sum(axis=0) == 0
    found: Array = lacking * 0.5 / (data.survey.counted + 0.5 * lacking.sum())
    return found


def chances_of(raw: Array, unseen: Array) -> Array:
    """Rows by classes, from rows by scores: one for each class seen, or each but the first."""
    seen = unseen == 0
    if seen.sum() == 2 and raw.shape[1] == 1:
        chances = logistic.both_chances(raw[:, 0])
    else:
        chances = np.zeros((seen.sum(), len(raw)))
        chances[len(chances) - raw.shape[1] :] = raw.T
        softmax.probabilities(chances, chances)
    if not seen.all():
        chances, own = np.repeat(unseen[:, None], len(raw), axis=1), chances
        chances[seen] = own * (1 - unseen.sum())
    # A finite score rules nothing out, even where its probability underflows.
    return np.asarray(np.maximum(chances, np.finfo(float).tiny, out=chances).T)


@dataclass(frozen=True, eq=False)
class LogOdds:
    """Chances from the scores `offset + (columns - shift) @ slopes`; NaN if any is infinite."""

    design: Design
    shift: Array
    slopes: Array
    offset: Array
    unseen: Array

    def predict(self, block: Block) -> Array:
        raw = combine(self.design, block, self.shift, self.slopes)
        raw += self.offset
        if not math.isfinite(raw.sum()):
            raw[~np.isfinite(raw)] = np.nan
        return chances_of(raw, self.unseen)
