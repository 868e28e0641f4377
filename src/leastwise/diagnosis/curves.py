"""The learning and complexity curves that a diagnosis shows, at a cost in keeping with it."""

from collections.abc import Callable, Sequence

from leastwise.data.dataset import Dataset
from leastwise.diagnosis.candidates import first_order
from leastwise.diagnosis.sample import Sample
from leastwise.errors import LeastwiseError
from leastwise.models.base import Model
from leastwise.models.complexity import complexity
from leastwise.models.linear import Linear
from leastwise.models.penalised import Ridge
from leastwise.models.tuned import Tuned
from leastwise.results.validation import Curve
from leastwise.validation.curves import learning
from leastwise.validation.plan import Plan
from leastwise.validation.protocol import Predictor


def curves(
    model: Model, data: Dataset, plan: Plan, sample: Sample, per_fold: Sequence[Predictor]
) -> tuple[Curve | None, Curve | None]:
    """Both curves, each None where it has no meaning or cannot be drawn from these rows."""
    design = data.design
    summarised = type(model) is Linear and not design.learnt and design.width <= 200
    sizes = [0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1] if summarised else [0.25, 0.5, 1]
    # With about as many rows as coefficients the error explodes, and would flatten the plot.
    sizes = [size for size in sizes if size * sample.data.rows > 2.5 * design.width or size >= 0.8]
    rows, folds = (
        (data, Plan(plan.rounds[:1], plan.seed, plan.units))
        if summarised and data.rows <= 2**21
        else (sample.data, sample.plan)
    )

    full = () if summarised or sample.partial else per_fold

    def along_setting() -> Curve | None:
        if isinstance(model, Tuned):
            return complexity(model, sample.data, sample.plan, None, 20)
        if type(model) is not Linear or not 0 < design.width <= 500:
            return None
        if data.problem.formula is None and 0 < len(first_order(design)) <= 3:
            return complexity(model, sample.data, sample.plan, "degree", min(9, model.degree + 3))
        ridge = Ridge(degree=model.degree, intercept=model.intercept)
        return complexity(ridge, ridge.prepare(sample.data.problem), sample.plan, None, 20)

    return _drawn(lambda: learning(model, rows, folds, sizes, full)), _drawn(along_setting)


def _drawn(curve: Callable[[], Curve | None]) -> Curve | None:
    try:
        return curve()
    except LeastwiseError:
        return None
