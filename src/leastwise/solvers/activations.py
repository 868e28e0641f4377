"""A network's activations, on arrays and in kernels."""

import numpy as np

from leastwise.engine.compiled import compiled_as
from leastwise.losses import logistic
from leastwise.losses.elementary import Real

ACTIVATIONS = ("linear", "relu", "tanh", "sigmoid")
LINEAR, RELU, TANH, SIGMOID = range(4)


def _tanh(x: Real) -> Real:
    return 2.0 * logistic.probability(2.0 * x) - 1.0


@compiled_as(_tanh)
def tanh(x: Real) -> Real:
    return np.tanh(x)


def activated(name: str, x: Real) -> Real:
    """The activation of an array, which it may overwrite."""
    if name == "relu":
        return np.maximum(x, 0, out=x)
    return tanh(x) if name == "tanh" else logistic.probability(x) if name == "sigmoid" else x
