"""Ridge paths: one eigendecomposition serves every penalty."""

import numpy as np

from leastwise.data.dataset import Batch, Dataset
from leastwise.data.encoding import combine, tile_rows
from leastwise.data.table import Array
from leastwise.solvers.standardised import Path, Standard, Tall, reciprocal
from leastwise.solvers.wide import Wide

#: An eigenvalue below this share of the trace is the rounding of a zero.
_ROUNDING = 1e-15
#: A penalty above this share of the trace hides the rounding of any eigenvalue, to 10 digits.
_SAFE = 1e-6


def ridge_path(standard: Standard, penalties: Array) -> Path:
    """The slopes b that solve `(G + penalty factors²) b = correlations`, for each penalty."""
    if isinstance(standard, Tall):
        width = standard.design.width
        factors = None if standard.scaled else standard.factors[:width]
        slopes = _damped(standard.matrix, standard.correlations, penalties, factors)
        return Path(np.arange(width), slopes)
    assert isinstance(standard, Wide)
    # With more columns than rows, the slopes are a combination of the rows.
    rows, roots, kernel, targets = _dual(standard)
    multipliers = roots * _damped(kernel, targets, penalties)
    if standard.design.intercept:
        # They sum to zero but for rounding, so they can stand for the centred rows.
        multipliers -= roots**2 * multipliers.sum(axis=1, keepdims=True)
    return Path(rows, multipliers, dual=True)


def leave_one_out(data: Dataset, whole: Standard, penalties: Array) -> Array:
    """Penalties by targets: the weighted mean of (residual / (1 - leverage))².

    That is each row's error under a fit to the others, with the same penalty on the sum of squares.
    """
    width, constant = whole.design.width, whole.design.intercept
    assert not whole.design.coded, "a large category would not be centred"

    def sums(rows: Array, targets: Array, shares: Array) -> Array:
        """From the rows along the axes, as axes by rows, which are overwritten."""
        residuals = [x - (gains * pull) @ rows for x, pull in zip(targets.T, pulls, strict=True)]
        rest = 1 - shares * (constant + gains @ np.square(rows, out=rows))
        return np.column_stack([np.dot(np.square(x / rest), shares) for x in residuals])

    if isinstance(whole, Wide):
        _, roots, kernel, targets = _dual(whole)
        axes, gains = _spectrum(kernel, penalties)
        rows = kernel @ axes
        rows /= np.sqrt(np.einsum("ij,ij->j", rows, axes))
        pulls = targets.T @ rows
        found = sums((rows / roots).T, targets / roots, roots[:, 0] ** 2)
        return np.asarray(found * whole.scales[width:] ** 2)
    assert isinstance(whole, Tall)
    axes, gains = _spectrum(whole.matrix, penalties, whole.factors[:width])
    pulls, inverse = whole.correlations.T @ axes, reciprocal(whole.scales)
    centre, turn, weight = data.shift + whole.means, axes * inverse[:width, None], whole.held_weight

    def sums_of(batch: Batch) -> Array:
        total = np.zeros((len(penalties), len(pulls)))
        for start in range(0, batch.rows, step := tile_rows(4 * width)):
            piece = batch.take(slice(start, start + step))
            shares = (np.ones(piece.rows) if piece.weights is None else piece.weights) / weight
            rows = combine(piece.design, piece.block, centre[:width], turn)
            targets = (piece.target.reshape(piece.rows, -1) - centre[width:]) * inverse[width:]
            total += sums(rows.T, targets, shares)
        return total

    return np.asarray(data.summarise(sums_of, "Validating") * whole.scales[width:] ** 2)


def _dual(standard: Wide) -> tuple[Array, Array, Array, Array]:
    """The training rows, their shares' roots, and their centred kernel and targets times those."""
    rows = np.flatnonzero(standard.shares)
    roots = np.sqrt(standard.shares[rows])[:, None]
    kernel = standard.centred(standard.centred(standard.rows.kernel()).T)[np.ix_(rows, rows)]
    targets = standard.centred(standard.rows.targets)[rows]
    return rows, roots, roots * kernel * roots.T, roots * targets


def _damped(matrix: Array, right: Array, penalties: Array, factors: Array | None = None) -> Array:
    """`inverse(matrix + penalty factors²) @ right`, with a leading axis for the penalties."""
    added = penalties[0] * (np.ones(len(matrix)) if factors is None else factors**2)
    if len(penalties) == 1:
        least, safe = added.min(), 1e6 * _ROUNDING * matrix.trace()
        if least <= safe and factors is not None:
            least = np.linalg.eigvalsh(matrix + np.diag(np.minimum(added, 1)))[0]
        if least > safe:
            return np.linalg.solve(matrix + np.diag(added), right)[None]
    axes, gains = _spectrum(matrix, penalties, factors)
    rotated = gains[:, None] * (right.T @ axes)
    count, targets, size = rotated.shape
    found: Array = rotated.reshape(count * targets, size) @ axes.T
    return found.reshape(count, targets, len(matrix)).swapaxes(1, 2)


def _spectrum(matrix: Array, penalties: Array, factors: Array | None = None) -> tuple[Array, Array]:
    """Axes A, and gains g for each penalty: `inverse(matrix + penalty factors²)` is `A g A'`."""
    if factors is not None:
        raw = matrix / factors / factors[:, None]
        if penalties.min() > _SAFE * raw.trace():
            values, vectors = np.linalg.eigh(raw)
            return vectors / factors[:, None], 1 / (values + penalties[:, None])
    values, vectors = np.linalg.eigh(matrix)
    # A direction in which the rows do not vary has no slope, however small the penalty.
    real = values > _ROUNDING * matrix.trace()
    axes, flat, values = vectors[:, real], vectors[:, ~real], values[real]
    if factors is None:
        return axes, 1 / (values + penalties[:, None])
    # The raw matrix would lose its small columns to the rounding of its large ones. So whiten the
    # standardised one, move along the flat directions to the least penalty, and diagonalise that.
    axes, factors = axes / np.sqrt(values), factors[:, None]
    axes -= flat @ np.linalg.lstsq(factors * flat, factors * axes)[0]
    _, sizes, turn = np.linalg.svd(factors * axes, full_matrices=False)
    return axes @ turn.T, 1 / (1 + penalties[:, None] * sizes**2)
