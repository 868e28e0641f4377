"""Scoring predicted numbers."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from leastwise.data.table import Array
from leastwise.errors import LeastwiseError
from leastwise.losses import choice, squared
from leastwise.measure import kernels, means, reasons
from leastwise.measure.batches import Batch, cleaned
from leastwise.measure.dependence import Means, View
from leastwise.measure.intervals import critical_value, differences, mapped, mean_losses
from leastwise.measure.scanning import Scan, scan, scan_levels
from leastwise.measure.sources import Source
from leastwise.measure.tasks import WORST_ROWS, Summary, baseline
from leastwise.measure.terms import SIGNED, huber_term, pinball_term, row_terms, terms_of
from leastwise.results.base import Estimate
from leastwise.results.score import Split, WorstRow
from leastwise.summaries.moments import Moments
from leastwise.summaries.picks import Highest, Keyed
from leastwise.summaries.spread import Spread
from leastwise.summaries.stack import plain
from leastwise.summaries.tally import Tally

SAMPLE_ROWS = 1000
MOST_OUTPUTS = 1000
_ORDER = "rmse mse mae median_error mean_error mape msle rmsle huber pinball r2 snr"
_RELATIVE = ("mape", "msle", "rmsle")


@dataclass(frozen=True)
class NumberTask:
    """`terms` gives each series' code and parameter. Units' sums are taken about `centre`."""

    terms: Mapping[str, tuple[int, float]]
    centre: Array = field(compare=False)
    size_shift: int = field(compare=False)
    compiled: bool = field(default=False, compare=False)
    main = "mse"
    infinite = False
    previous = ("mse", squared.value)

    @staticmethod
    def of(
        source: Source, delta: float | None, quantile: float | None, whole: bool = True
    ) -> "NumberTask":
        """The task for a source, which is only a first batch unless it is `whole`."""
        source.require_numbers()
        if source.width > MOST_OUTPUTS:
            raise LeastwiseError(
                f"A score takes up to {MOST_OUTPUTS:,} outputs a row, but there are "
                f"{source.width:,}. Use mse, psnr or compare_images, which take any shape."
            )
        head = source.head().columns["actual"]
        codes = {"mse": choice.SQUARED, "mae": choice.ABSOLUTE, "mean_error": SIGNED}
        if not (whole and (head < 0).any()):
            codes |= {"mape": choice.PERCENTAGE, "msle": choice.SQUARED_LOG}
        terms = {name: (code, 0.0) for name, code in codes.items()}
        terms |= {} if delta is None else {"huber": huber_term(delta)}
        terms |= {} if quantile is None else {"pinball": pinball_term(quantile)}
        rows = head.reshape(len(head), -1).astype(np.float64)
        centre = rows[np.isfinite(rows).all(axis=1).argmax()]
        large = whole and source.rows * source.width > means.MOST_DISTINCT
        return NumberTask(terms, np.nan_to_num(centre), kernels.SIZE_SHIFT if large else 0)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.terms)

    def only(self, names: Sequence[str]) -> "NumberTask":
        return replace(self, terms={name: self.terms[name] for name in names})

    def for_rows(self, rows: int) -> "NumberTask":
        """The task with its kernel, if that pays for so many rows."""
        return replace(self, compiled=len(self.centre) == 1 and kernels.pays(rows, 6e-8))

    def prepared(self, batch: Batch) -> Batch:
        return batch

    def series(self, batch: Batch, role: str) -> list[Array]:
        return [row_terms(batch, *term, role) for term in self.terms.values()]

    def brief(self, batch: Batch) -> Summary:
        return self._brief(batch, self._scanned(batch))

    def briefs(self, batch: Batch, levels: Array) -> tuple[Summary, Array] | None:
        """`brief` for all levels as a stack, if a kernel can give it, and which are sound."""
        if not self.compiled or batch.fine or batch.columns.keys() & {"group", "time"}:
            return None
        moments, spread, sound = scan_levels(batch, levels, self.terms.values())
        return Summary(Means(moments), spread), sound

    def summary(self, batch: Batch) -> Summary:
        return self._summary(batch, self._scanned(batch))

    def unchecked(self, batch: Batch) -> Summary | None:
        """`summary` for a raw batch with no tags; None if it holds anything odd."""
        scanned = self._scanned(batch) if self.size_shift else None
        return scanned and self._summary(batch, scanned)

    def _scanned(self, batch: Batch) -> Scan | None:
        worth = self.compiled and batch.rows > 2 * kernels.BLOCK
        return scan(batch, self.terms.values()) if worth else None

    def _brief(self, batch: Batch, scanned: Scan | None) -> Summary:
        dependent = "group" in batch.columns or "time" in batch.columns
        if scanned and not dependent:
            return Summary(Means(scanned.moments), scanned.spread)
        series, further = self.series(batch, "predicted"), []
        if dependent:
            shifted = np.atleast_2d((batch.columns["actual"] - self.centre).T)
            further = [np.einsum("ij,ij->j", shifted, shifted) / len(shifted), *shifted]
        spread = scanned.spread if scanned else means.spread_of(batch, products=True)
        return Summary(Means.of(batch, series, further, scanned and scanned.moments), spread)

    def _summary(self, batch: Batch, scanned: Scan | None) -> Summary:
        brief = self._brief(batch, scanned)
        binned = scanned and self.size_shift
        sizes = scanned.sizes if scanned and binned else means.sizes_of(batch, self.size_shift)
        marked = cleaned(batch.subset(scanned.notable), False) if scanned else batch
        return Summary(brief.means, brief.spread, *_marks(marked), _more(batch, sizes, marked))

    def metrics(self, summary: Summary) -> dict[str, Estimate]:
        found = summary.means.estimates(partial(self._estimates, summary))
        for name in found.keys() - {"r2", "snr", "mean_error"}:
            value, low, high = vars(found[name]).values()
            defined = np.isfinite(value) | (name not in _RELATIVE)
            figures = np.where(defined, [value, np.maximum(low, 0), high], math.nan)
            found[name] = Estimate(*map(plain, figures))
        found["rmse"] = mapped(found["mse"], np.sqrt)
        found["r2"] = mapped(found["r2"], lambda x: 1 - np.exp(x))
        found["snr"] = mapped(found["snr"], lambda x: -10 * x / math.log(10))
        if "msle" in found:
            found["rmsle"] = mapped(found["msle"], np.sqrt)
        unsuited = _RELATIVE if summary.firsts.get("negative") is not None else ()
        return {name: found[name] for name in _ORDER.split() if name in found.keys() - unsuited}

    def _estimates(self, summary: Summary, view: View) -> dict[str, Estimate]:
        """The means and the median, and for R² and SNR the log of MSE over the signal's power."""
        found = dict(zip(self.terms, mean_losses(view.moments), strict=True))
        found["mean_error"] = differences(view.moments)[self.names.index("mean_error")]
        if "sizes" in summary.more:
            reach = view.t / 2 / np.sqrt(view.rows_for(1)) + 0.5 / view.of_rows.rows
            found["median_error"] = _median(summary.more["sizes"], float(reach))
        spread, t = summary.spread, critical_value(view.moments.effective_rows)
        assert spread is not None
        for name, centred in (("r2", True), ("snr", False)):
            mse, power = spread.mse, spread.power(centred)
            if view.means is None:
                error = np.where(view.moments.rows > 1, spread.ratio_error(centred), math.nan)
            else:
                about = spread.centre - self.centre + spread.drift if centred else -self.centre
                squares, shifted = view.means[len(self.terms)], view.means[len(self.terms) + 1 :]
                powers = squares - 2 * about @ shifted / len(about) + (about * about).mean()
                influence = Moments.of(view.means[0] / mse - powers / power, view.weights)
                error = influence.error_and_skew()[0][0]
            ratio = plain(np.where(power, np.log(mse / power), math.nan))
            reach = plain(np.where(mse, t * error, 0.0))
            found[name] = Estimate(ratio, ratio - reach, ratio + reach)
        return found

    def findings(self, summary: Summary, locate: Callable[[int], str]) -> dict[str, Any]:
        spread, metrics, firsts = summary.spread, self.metrics(summary), summary.firsts
        assert spread is not None
        assert summary.worst is not None
        single, mse, notes = len(spread.centre) == 1, metrics["mse"].value, []
        if not mse < math.inf:
            raise LeastwiseError("The squared errors are too large for a float. Use larger units.")
        if "mape" in metrics and firsts["zero"] is not None:
            notes.append(reasons.zero_actual(locate(firsts["zero"])))
        if "msle" in metrics and firsts["below"] is not None:
            notes.append(f"MSLE is undefined: {locate(firsts['below'])} predicts -1 or less.")
        notes += [reasons.CONSTANT] * (not spread.power(True))
        notes += [reasons.NO_NOISE] * (not mse) if spread.power(False) else [reasons.NO_SIGNAL]
        if _coarse(summary.more["sizes"]).binned:
            notes.append("The median error is read from a histogram, and is right to 0.4%.")
        mean = float((spread.centre + spread.drift)[0]) if single else None
        worst, total = summary.worst.chosen(), mse * spread.weight * len(spread.centre)
        return {
            "kind": "numbers",
            "metrics": metrics,
            "baselines": {"mean": baseline("mse", spread.power(True), metrics["r2"], mean)},
            "max_error": float(summary.more["largest"].chosen()[0, 0]),
            "split": _split(spread) if mse else None,
            "worst_rows": [
                WorstRow(int(row), locate(int(row)), actual, predicted, loss / total)
                for loss, row, actual, predicted in sorted(worst.T.tolist(), key=lambda r: -r[0])
                if loss > 0
            ],
            "sample": summary.more["sample"].chosen()[1:].T,
            "notes": notes,
        }

    def for_previous(self, batch: Batch) -> tuple[Array, Array] | None:
        if batch.columns["actual"].ndim > 1:
            return None
        return batch.columns["actual"], row_terms(batch, choice.SQUARED)


def _marks(batch: Batch) -> tuple[Highest, Keyed]:
    """The worst rows, each shown by its worst output, and the first rows outside a domain."""
    actual, predicted = batch.columns["actual"], batch.columns["predicted"]
    firsts = {"negative": actual < 0, "zero": actual == 0, "below": predicted <= -1}
    losses = terms_of(batch, choice.SQUARED)
    if losses.ndim == 2:
        at = np.arange(batch.rows), losses.argmax(axis=1)
        losses, actual, predicted = losses.sum(axis=1), actual[at], predicted[at]
    losses = losses if batch.weights is None else losses * batch.weights
    worst = Highest.of(WORST_ROWS, losses, batch.positions(), actual, predicted)
    return worst, Keyed({name: means.first(batch, marked) for name, marked in firsts.items()})


def _more(batch: Batch, sizes: Tally, marked: Batch) -> Keyed:
    """The errors' sizes, the largest (which `marked` holds), and a uniform sample of values."""
    actual, predicted = batch.columns["actual"], batch.columns["predicted"]
    generator, count = np.random.default_rng(batch.start), min(SAMPLE_ROWS, actual.size)
    chosen = generator.choice(actual.size, count, replace=False, shuffle=True)
    # The lowest few of many exponential keys, drawn without drawing the others.
    keys = np.cumsum(generator.exponential(size=count) / (actual.size - np.arange(count)))
    at = np.unravel_index(chosen, actual.shape)
    sample = Highest.of(SAMPLE_ROWS, -keys, actual[at], predicted[at])
    return Keyed(sizes=sizes, largest=means.largest_of(marked), sample=sample)


def _coarse(sizes: Tally) -> Tally:
    return sizes.coarsened(kernels.SIZE_SHIFT) if 0 < sizes.shift < kernels.SIZE_SHIFT else sizes


def _median(sizes: Tally, reach: float) -> Estimate:
    """The median, between the sizes that lie a share `reach` of the rows to either side."""
    sizes = _coarse(sizes)
    weights = sizes.sums[0]
    # A running sum is slow, and usually every size occurs once.
    below = np.cumsum(weights) if (weights != 1).any() else np.arange(1.0, len(weights) + 1)

    def size_at(share: float, at: int | None = None) -> float:
        at = min(int(below.searchsorted(share * below[-1])), len(below) - 1) if at is None else at
        (least,), (greatest,) = sizes.edges(slice(at, at + 1))
        beyond = min(max((below[at] - share * below[-1]) / weights[at], 0), 1)
        return float(greatest - beyond * (greatest - least)) if least else 0.0

    value = sum(size_at(0.5, at) / 2 for at in means.middle_bins(below))
    if not reach < 1:
        return Estimate(value)
    return Estimate(value, min(size_at(0.5 - reach), value), max(size_at(0.5 + reach), value))


@np.errstate(all="ignore")
def _split(spread: Spread) -> Split:
    """MSE = offset² + what a line through the predictions would also remove + the rest."""
    scatter = np.maximum(spread.squared_error - spread.error**2, 0)
    predicted = spread.variance + 2 * spread.covariance + scatter
    varies = predicted > 1e-12 * (spread.variance + spread.squared_error)
    excess = np.where(varies, (spread.covariance + scatter) / predicted, 0.0)
    tilt = np.minimum(excess * excess * predicted, scatter)
    shares = np.array([spread.error**2, tilt, scatter - tilt]).sum(axis=1)
    intercept = excess * (spread.centre + spread.drift + spread.error) - spread.error
    line = [intercept[0], 1 - excess[0]] if len(excess) == 1 else [math.nan] * 2
    return Split(*map(float, [*(shares / shares.sum()), *line]))
