"""How far a new row's target may lie from its prediction."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from leastwise.data.dataset import Batch, Dataset
from leastwise.data.design import Design
from leastwise.data.subsets import Subsets
from leastwise.data.table import Array, Block
from leastwise.errors import LeastwiseError
from leastwise.solvers.subsets import variances
from leastwise.validation.held_out import router
from leastwise.validation.plan import plan
from leastwise.validation.protocol import Learner

Kind = Literal["prediction", "confidence"]

#: Held-out residuals come from about this many rows, and are thinned to this many.
_SAMPLED, _KEPT = 200_000, 2_000


@dataclass(frozen=True, eq=False)
class Classical:
    """Student's intervals. The shifted coefficients' covariance is `root @ root.T`."""

    shift: Array
    root: Array
    variance: float
    freedom: float

    def reach(self, design: Design, block: Block, level: float, kind: Kind) -> Array:
        from scipy.special import stdtrit

        variance = variances(design, block, self.shift, self.root)
        if kind == "prediction":
            variance += self.variance
        found: Array = stdtrit(self.freedom, (1 + level) / 2) * np.sqrt(variance)
        return found


@dataclass(frozen=True, eq=False)
class Conformal:
    """The sizes of held-out residuals, in rising order, each with its rank among `count`."""

    sizes: Array
    ranks: Array
    count: int

    def reach(self, design: Design, block: Block, level: float, kind: Kind) -> Array:
        if kind != "prediction":
            raise LeastwiseError(
                "Only least squares has confidence intervals: ask for prediction ones."
            )
        rank = math.ceil((self.count + 1) * level - 1e-9)
        if rank > self.count:
            raise LeastwiseError(
                f"A {level:.4g} interval needs at least {math.ceil(level / (1 - level) - 1e-9):,} "
                f"held-out rows, and there were {self.count:,}. Ask for a lower level."
            )
        size = self.sizes[np.searchsorted(self.ranks, rank)]
        return np.broadcast_to(size, (block.rows, *size.shape))


def calibrate(model: Learner, data: Dataset) -> Conformal:
    """Conformal intervals from out-of-fold residuals. Of many rows, one fold is enough."""
    folds = plan(data, _fold_count(data)).explicit(data)[0]
    used = [folds.count - 1] if data.rows >= 5_000 else list(range(folds.count))
    trained = model.train_each(data, Subsets(folds.cell_of, folds.trains[used]))
    predict = router(folds, [[trained[min(at, len(used) - 1)]] for at in range(folds.count)])
    cell_of, step = folds.cell_of, -(-data.rows // _SAMPLED)

    def sizes(batch: Batch) -> list[Array]:
        found = np.abs(batch.target - predict(batch).values[0])
        if batch.weights is not None:
            found = (found.T * np.sqrt(batch.weights)).T
        sampled = (sum(batch.earlier) + np.arange(batch.rows)) % step == 0
        return [found[np.isin(cell_of(batch), used) & sampled]]

    ordered = np.sort(np.concatenate(data.summarise(sizes, "Calibrating")), axis=0)
    ranks = np.unique(np.linspace(1, len(ordered), min(len(ordered), _KEPT)).round().astype(int))
    return Conformal(ordered[ranks - 1], ranks, len(ordered))


def _fold_count(data: Dataset) -> int:
    units = plan(data, 2).units
    return min(5, data.rows, units.size if units else 5)
