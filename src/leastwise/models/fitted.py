"""A fit: its report, and the trained model with which to predict."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from leastwise.data.dataset import Dataset
from leastwise.data.design import Design
from leastwise.data.preparing import prepare
from leastwise.data.subsets import on_table
from leastwise.data.table import Array, Block, spell
from leastwise.errors import LeastwiseError, LeastwiseWarning, unknown
from leastwise.results.base import UNLISTED
from leastwise.results.fit import FitReport, FTest
from leastwise.validation.protocol import Predictor
from leastwise.validation.training import Restored, untransformed

if TYPE_CHECKING:
    from leastwise.models.base import Model
    from leastwise.models.covariance import Covariance
    from leastwise.models.influence import Influence
    from leastwise.models.predicting import Written
    from leastwise.models.spread import Conformal, Kind
    from leastwise.solvers.least_squares import Solution


class Interval(NamedTuple):
    """Predictions, with the ends of their intervals."""

    predicted: Array
    low: Array
    high: Array


class Origin(NamedTuple):
    """What was fitted, for the figures that are computed only when asked for."""

    model: "Model"
    data: Dataset
    solution: "Solution | None" = None


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Fit(FitReport):
    """What `fit` and `load` return. It refers to its training rows, but is stored without them."""

    predictor: Predictor = field(metadata=UNLISTED)
    specification: "Model" = field(metadata=UNLISTED)
    spread: "Covariance | Conformal | None" = field(default=None, metadata=UNLISTED)
    origin: Origin | None = field(default=None, metadata=UNLISTED)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"origin": None}

    @property
    def design(self) -> Design:
        return self.predictor.design

    @property
    def classes(self) -> Array:
        """The classes, in the order of their probabilities: numbers if all are, or else text."""
        names = self.design.classes
        try:
            numbers = np.array(names, float)
        except ValueError:
            return np.array(names, object)
        return numbers if tuple(map(spell, numbers)) == names else np.array(names, object)

    def apply(self, data: Any, function: Callable[[Block], Array], missing: Any = np.nan) -> Array:
        """A function of blocks, over each row of a table that has the model's columns."""
        from leastwise.models.applying import apply, open_rows

        return apply(self.design, open_rows(self.design, self.columns, data), function, missing)

    def predict(self, data: Any) -> Array:
        """One prediction for each row, in the target's own units; for classes, the likeliest.

        Columns are matched by name. A row with a missing value or an unseen level gets NaN (None,
        for a class that is text), and a warning names the column.

        >>> import leastwise as lw
        >>> lw.fit({"x": [1, 2, 3], "y": [3, 5, 7]}, "y").predict({"x": [10]}).round(9)
        array([21.])
        """
        predict = self.predictor.predict
        if not self.design.classes:
            return self.apply(data, predict)
        codes, classes = (
            self.apply(data, lambda block: predict(block).argmax(axis=1), -1),
            self.classes,
        )
        labels: Array = np.array([*classes, None], classes.dtype)[codes]
        return labels

    def predict_to(
        self,
        data: Any,
        output: str | os.PathLike[str],
        *,
        keep: Sequence[str] = (),
        intervals: "Sequence[Kind]" = (),
        level: float = 0.95,
        client: Any = None,
    ) -> "Written":
        """Write what `leastwise predict` does, in bounded memory: to a file, or to a folder/."""
        from leastwise.models.predicting import predict_to

        return predict_to(self, data, os.fspath(output), keep, intervals, level, client=client)

    def predict_proba(self, data: Any) -> Array:
        """Each class's probability for each row, with a column for each of `classes`."""
        if not self.design.classes:
            raise LeastwiseError("Only a model of classes has probabilities. Use predict.")
        return self.apply(data, self.predictor.predict)

    def predict_interval(
        self, data: Any, level: float = 0.95, kind: "Kind" = "prediction"
    ) -> Interval:
        """Predictions with an interval for a new target or, with kind "confidence", for its mean.

        Least squares has Student's intervals. Any other model has conformal ones, from held-out
        residuals; the first call refits it to find them. With weights, the new row has weight 1.
        """
        bounds = self.bounds(level, kind)
        found = self.apply(data, lambda block: np.array(bounds(block)).swapaxes(0, 1))
        return Interval(*found.swapaxes(0, 1))

    def bounds(self, level: float, kind: "Kind") -> Callable[[Block], Interval]:
        """The function behind `predict_interval`."""
        if kind not in ("prediction", "confidence"):
            raise unknown("kind of interval", kind, ["prediction", "confidence"])
        if not 0 < level < 1:
            raise LeastwiseError(
                f"The level must lie between 0 and 1, such as 0.95, not {level!r}."
            )
        if self.design.classes or not self.design.targets:
            raise LeastwiseError("Only a model that predicts numbers has intervals.")
        spread, outer, design = self._spread, self.predictor, self.design

        def bounded(block: Block) -> Interval:
            raw = (outer.inner if isinstance(outer, Restored) else outer).predict(block)
            reach = spread.reach(design, block, level, kind)
            if not isinstance(outer, Restored):
                return Interval(raw, raw - reach, raw + reach)
            undo = outer.restore if kind == "confidence" else lambda x: untransformed(design, x)
            ends = undo(raw - reach), undo(raw + reach)
            return Interval(outer.restore(raw), np.minimum(*ends), np.maximum(*ends))

        return bounded

    @cached_property
    def _spread(self) -> "Covariance | Conformal":
        from leastwise.models.spread import calibrate

        return self.spread or calibrate(*self.fitted_on("Intervals")[:2])

    def influence(self) -> "Influence":
        """Each training row's residual, leverage, studentised residual and Cook's distance.

        There is one value for each row of the table, and NaN for a row that was not used.

        >>> import leastwise as lw
        >>> lw.fit([1, 2, 3, 10], [1, 3, 2, 4]).influence().leverage.round(2)
        array([0.43, 0.33, 0.27, 0.97])
        """
        from leastwise.models.influence import Influence, stream

        runs = stream(*self._solved("Influence measures"))
        return Influence(*map(np.concatenate, zip(*runs, strict=True)))

    def write_influence(self, path: str | os.PathLike[str]) -> None:
        """Write `influence` to a .csv, .tsv or .parquet file, without holding it in memory."""
        from leastwise.data.writing import table_writer
        from leastwise.models.influence import columns, stream

        data, solution = self._solved("Influence measures")
        with table_writer(path, data.problem.table.sources) as write:
            for run in columns(stream(data, solution), data.design.target_names):
                write(run)

    def f_test(self, smaller: "Fit | str | Sequence[str]") -> FTest:
        """Test this fit against a smaller model within it, on this fit's rows.

        `smaller` is a fit, a formula, or the columns or terms to leave out. With classical errors,
        F = (rise in the residual sum of squares / coefficients left out) / residual variance.
        With any other, it is Wald's test on their covariance.

        >>> import leastwise as lw
        >>> rows = {"a": [1, 2, 3, 4, 5, 6], "b": [0, 1, 0, 1, 1, 0], "y": [2, 3, 7, 8, 9, 13]}
        >>> round(lw.fit(rows, "y").f_test("b").statistic, 2)
        9.26
        """
        from leastwise.models.nested import f_test

        given = smaller.design if isinstance(smaller, Fit) else smaller
        return f_test(*self._solved("F tests"), cast("Covariance", self.spread), given)

    def _solved(self, purpose: str) -> tuple[Dataset, "Solution"]:
        _, data, solution = self.fitted_on(purpose)
        if solution is None:
            raise LeastwiseError(f"{purpose} are only for least squares. Use --model linear.")
        return data, solution

    def fitted_on(self, purpose: str) -> Origin:
        """The model and its training rows, provided that these are at hand and unchanged."""
        if self.origin is None:
            raise LeastwiseError(
                f"{purpose} need the training rows, which this fit lacks. Fit again."
            )
        data = self.origin.data
        now = prepare(on_table(data.problem, data.problem.table), data.form).design.ranges
        if repr(now) != repr({name: data.design.ranges[name] for name in now}):
            raise LeastwiseError(
                f"{purpose} need the training rows, which have changed. Fit again."
            )
        return self.origin

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model and its report as one JSON file, which `load` opens."""
        from leastwise.models.saving import save

        spread = self.spread
        if self.origin and self.design.targets and not self.design.classes:
            try:
                spread = self._spread
            except LeastwiseError as error:
                warnings.warn(f"Saved without intervals. {error}", LeastwiseWarning, stacklevel=2)
        inputs = self.origin.data.problem.table.sources if self.origin else ()
        save(replace(self, spread=spread, origin=None), path, inputs)
