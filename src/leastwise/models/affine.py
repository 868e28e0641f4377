"""The predictor of every linear model: a weighted sum of the design's columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leastwise.data.design import Design
from leastwise.data.encoding import combine
from leastwise.data.table import Array, Block
from leastwise.validation.protocol import Joint


@dataclass(frozen=True, eq=False)
class Affine:
    """`offset + (columns - shift) @ slopes`. For several outputs, both have a last axis."""

    design: Design
    shift: Array
    slopes: Array
    offset: Array
    training_error: float = math.nan

    @staticmethod
    def of(design: Design, shift: Array, coefficients: Array, error: float = math.nan) -> "Affine":
        """From coefficients (1 + columns, by targets) for the shifted columns and targets."""
        width = design.width
        slopes, offset = coefficients[1:], coefficients[0] + shift[width:]
        if len(offset) == 1:
            slopes, offset = slopes[:, 0], offset.reshape(())
        return Affine(design, shift[:width], np.ascontiguousarray(slopes), offset, error)

    @property
    def intercept(self) -> Array:
        found: Array = self.offset - self.shift @ self.slopes
        return found

    def predict(self, block: Block) -> Array:
        values = combine(self.design, block, self.shift, self.slopes)
        values += self.offset
        return values

    @staticmethod
    def jointly(predictors: Sequence["Affine"]) -> Joint | None:
        first = predictors[0]
        alike = (
            p.design is first.design and np.array_equal(p.shift, first.shift) for p in predictors
        )
        if first.slopes.ndim > 1 or not all(alike):
            return None
        slopes, offsets = np.array([p.slopes for p in predictors]), [p.offset for p in predictors]
        together = Affine(first.design, first.shift, slopes.T, np.array(offsets))
        return lambda block: together.predict(block).T
