"""What a model's loss would be with unlimited rows, estimated from the rows that there are.

A model with a fixed, moderate number of coefficients lies as far below its limit on its training
rows as above it on new ones, so the two errors bracket the limit. For squared error the product of
a row's training and held-out residuals has the limit as its mean, whatever the folds.
"""

import math
from typing import NamedTuple

import numpy as np

from leastwise.data.dataset import Dataset, is_transformed
from leastwise.data.table import Array
from leastwise.diagnosis.sample import Sample
from leastwise.models.affine import Affine
from leastwise.models.base import Model
from leastwise.models.fitted import Fit
from leastwise.models.linear import Linear
from leastwise.models.logistic import Logistic
from leastwise.models.tuned import Tuned
from leastwise.results.validation import Errors
from leastwise.solvers.least_squares import solve
from leastwise.solvers.subsets import leverages
from leastwise.summaries.products import products_plan
from leastwise.validation.baseline import outcomes


class Limit(NamedTuple):
    """Per-row values whose means are the loss now, with all rows, and in the limit.

    It is `sound` where the model is too rigid to learn its training rows by heart. Where it has
    `separated` the classes, any of its loss may be variance.
    """

    now: Array
    limit: Array
    sound: bool
    separated: bool = False


def training_share(sample: Sample) -> float:
    """The share of the rows that a fold trains on."""
    counts = np.bincount(sample.folds.cell_of(sample.batch), minlength=sample.folds.trains.shape[1])
    return float((sample.folds.trains @ counts).mean() / counts.sum())


def bracketed(
    sample: Sample, fitted: Array, held_out: Array, metric: str, rigid: bool, share: float
) -> Limit:
    """From predictions on the training rows, and out of folds that learnt from a `share`."""
    train, held = sample.losses(fitted, metric), sample.losses(held_out, metric)
    train_mean, held_mean = sample.mean(train), sample.mean(held)
    if metric in ("mse", "brier"):
        actual = outcomes(sample.batch)
        limit = ((actual - fitted) * (actual - held_out)).reshape(len(train), -1)
        limit = limit.mean(axis=1) if metric == "mse" or limit.shape[1] == 2 else limit.sum(axis=1)
    elif train_mean > 0 and held_mean < np.inf:
        # A weighted geometric mean of the two errors, as a sum over the rows.
        weight = share / (1 + share)
        level = train_mean ** (1 - weight) * held_mean**weight
        limit = level * ((1 - weight) * train / train_mean + weight * held / (held_mean or 1))
    else:
        limit = np.zeros(len(train))
    level = sample.mean(limit)
    spent = min(max(1 - train_mean / level, 0), 1) if level > 0 else 1.0
    if rigid and spent < 0.8 * share and (metric == "mse" or held_mean < 4 * train_mean):
        return _with_all_rows(held, limit, share, spent)
    return Limit(held, limit, False)


def _with_all_rows(held: Array, limit: Array, share: float, spent: float) -> Limit:
    """Variance falls as 1 / (rows - coefficients), and the folds had only a share of the rows."""
    return Limit(limit + (share - spent) / (1 - spent) * (held - limit), limit, True)


def _independent(sample: Sample) -> bool:
    every_row_held = sample.folds.trains.shape[1] == sample.folds.count
    return sample.plan.units is None and every_row_held


def by_deviance(sample: Sample, fitted: Array, held_out: Array, width: int) -> Limit | None:
    """For logistic regression, from the training loss T and the coefficients for each row, q.

    The limit is T + q / 2 by Akaike's argument, and rises to q as the classes become separable,
    where the held-out loss says little. (T + q + sqrt(T² + q²)) / 2 joins the two.
    """
    design = sample.data.design
    spent = (width + 1) * (len(design.classes) - 1) / sample.data.rows
    if not _independent(sample) or spent > 0.5:
        return None
    train, held = sample.losses(fitted, "log_loss"), sample.losses(held_out, "log_loss")
    mean = sample.mean(train)
    limit = train + (spent + math.hypot(mean, spent) - mean) / 2
    found = _with_all_rows(held, limit, training_share(sample), spent)
    # With few coefficients, the luck of the folds outweighs the variance that they should show.
    hidden = mean > 2 * spent and sample.mean(found.now - limit) < spent / 2
    return found._replace(now=limit + spent / 2) if hidden else found


def by_leverage(data: Dataset, sample: Sample) -> Limit | None:
    """For least squares, the same with each row left out in turn, so that no luck enters."""
    if not _independent(sample) or data.design.classes or is_transformed(data.design):
        return None
    solution = solve(data, data.summarise(products_plan(data)))
    if data.rows < solution.kept.sum() + 5:
        return None
    predictor = Affine.of(data.design, data.shift, solution.coefficients)
    (batch,) = data.batches()
    squares = (
        ((batch.target - predictor.predict(batch.block)) ** 2).reshape(data.rows, -1).mean(axis=1)
    )
    rest = 1 - leverages(batch, data.shift, solution.root)
    # A row that alone decides a coefficient has no residual to go by.
    alone = rest < 1e-6
    limit = squares / np.where(alone, 1, rest)
    limit[alone] = limit[~alone].mean()
    return Limit(limit / np.where(alone, 0.5, rest), limit, True)


def plainly_separated(fit: Fit, errors: Errors) -> bool:
    """Whether a fit separates nearly all rows, with too few coefficients to do so by chance."""
    if not any(finding.check == "separation" for finding in fit.findings):
        return False
    nearly_all = errors.train["brier"].value < 0.1 * errors.baseline["brier"].value
    return nearly_all and errors.rows > 10 * len(fit.coefficients)


def own_limit(model: Model, sample: Sample, metric: str, folds: int, separated: bool) -> Limit:
    """The main model's limit, by the best of these methods that suits it."""
    data, found = sample.data, None
    rigid = isinstance(getattr(model, "model", model), Linear | Logistic | Tuned)
    if separated:  # so that unlimited rows would leave no loss
        held = sample.losses(sample.held_out, metric)
        return Limit(held, np.zeros(len(held)), False, True)
    if isinstance(model, Linear | Tuned) and data.design.width < 0.9 * data.rows:
        found = by_leverage(data, sample)
    elif isinstance(model, Logistic) and model.penalty == 0 and metric == "log_loss":
        found = by_deviance(sample, sample.fitted, sample.held_out, data.design.width)
    if found and not isinstance(model, Tuned):
        return found
    share = 1 - 1 / folds if sample.partial else training_share(sample)
    own = bracketed(sample, sample.fitted, sample.held_out, metric, rigid, share)
    # A penalty that is chosen by validation fades as rows are added, and leaves least squares.
    fades = isinstance(model, Tuned) and model.given is None
    return own._replace(limit=found.limit, sound=True) if found and fades else own
