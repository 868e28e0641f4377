"""Scoring predicted classes and their probabilities."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from leastwise.data.table import Array
from leastwise.errors import LeastwiseError
from leastwise.measure import means, ranking, reasons
from leastwise.measure.batches import Batch
from leastwise.measure.class_losses import CLASS_METRICS
from leastwise.measure.classes import Classes
from leastwise.measure.dependence import Means, View
from leastwise.measure.intervals import mean_losses
from leastwise.measure.tasks import WORST_ROWS, Summary, baseline, gain_over
from leastwise.results.base import Estimate
from leastwise.results.score import Bin, WorstRow
from leastwise.summaries.picks import Highest, Keyed

MOST_CLASSES = 1000
MOST_RANKED_CLASSES = 30
_BINS = 10


@dataclass(frozen=True)
class ClassTask:
    classes: Classes
    chosen: tuple[str, ...] = ()
    previous = ("error_rate", np.not_equal)

    def __post_init__(self) -> None:
        if len(self.classes.names) > MOST_CLASSES:
            raise LeastwiseError(
                f"A score takes up to {MOST_CLASSES:,} classes, but there are "
                f"{len(self.classes.names):,}. log_loss, brier and error_rate take more."
            )

    @property
    def names(self) -> tuple[str, ...]:
        return self.chosen or (("error_rate",) if self.classes.hard else CLASS_METRICS)

    @property
    def main(self) -> str:
        return self.names[0]

    @property
    def infinite(self) -> bool:
        return self.classes.logits

    def only(self, names: Sequence[str]) -> "ClassTask":
        return ClassTask(self.classes, tuple(names))

    def prepared(self, batch: Batch) -> Batch:
        return self.classes.encoded(batch)

    def series(self, batch: Batch, role: str) -> list[Array]:
        classes = self.classes
        ways = (classes.log_losses, classes.misses, classes.brier_losses)
        losses = dict(zip(CLASS_METRICS, ways, strict=True))
        return [np.asarray(losses[name](batch, role), float) for name in self.names]

    def brief(self, batch: Batch) -> Summary:
        return Summary(Means.of(batch, self.series(batch, "predicted")))

    def summary(self, batch: Batch) -> Summary:
        classes, count, weights = self.classes, len(self.classes.names), batch.weights_or_ones()
        actual, decided = classes.actual(batch), classes.decided(batch, "predicted")
        series = self.series(batch, "predicted")
        confusion = np.bincount(actual * count + decided, batch.weights, count * count)
        more = Keyed(confusion=confusion.reshape(count, count))
        if classes.hard:
            return Summary(Means.of(batch, series), more=more)
        chances = classes.chances(batch, "predicted")
        if count == 2:
            stated, came = chances if chances.ndim == 1 else chances[:, 1], actual == 1
        else:
            stated, came = chances[np.arange(batch.rows), decided], actual == decided
        bins = np.minimum((stated * _BINS).astype(np.intp), _BINS - 1)
        parts = (weights, weights * stated, weights * came)
        more["calibration"] = np.array([np.bincount(bins, part, _BINS) for part in parts])
        if count <= MOST_RANKED_CLASSES:
            # Logits keep apart the scores whose probabilities all round to 1.
            raw = batch.columns["predicted"]
            if count == 2 and raw.ndim == 2:
                raw = raw[:, 1] - raw[:, 0] if classes.logits else raw[:, 1]
            scores = raw if count == 2 else chances
            more["ranks"] = ranking.tallies(actual, scores, weights)
        own = np.exp(-series[0])
        worst = Highest.of(WORST_ROWS, series[0] * weights, batch.positions(), actual, own)
        firsts = Keyed(ruled_out=means.first(batch, np.isinf(series[0])))
        return Summary(Means.of(batch, series), None, worst, firsts, more)

    def metrics(self, summary: Summary) -> dict[str, Estimate]:
        found = summary.means.estimates(partial(self._estimates, summary))
        for name in found.keys() - {"majority"}:
            limit = 1 if name in ("error_rate", "auc") else math.inf
            low, high = np.clip([found[name].low, found[name].high], 0, limit).tolist()
            found[name] = Estimate(found[name].value, low, high)
        return found

    def _estimates(self, summary: Summary, view: View) -> dict[str, Estimate]:
        found = dict(zip(self.names, mean_losses(view.moments), strict=True))
        misses = self.names.index("error_rate")
        found["error_rate"] = view.rate(view.of_rows.mean[misses], misses)
        if "ranks" in summary.more:
            found["auc"] = ranking.area(summary.more["ranks"], view.rows_for(2), view.t)
        if "confusion" in summary.more:
            found["majority"] = _against_majority(summary.more["confusion"], view, misses)
        for number, (weight, _, came) in enumerate(
            summary.more.get("calibration", np.empty((3, 0))).T
        ):
            among = weight / view.of_rows.weight
            found[f"bin {number}"] = view.rate(came / weight, misses, among)
        return found

    @np.errstate(all="ignore")
    def findings(self, summary: Summary, locate: Callable[[int], str]) -> dict[str, Any]:
        found, names, more = self.metrics(summary), self.classes.names, summary.more
        shares = more["confusion"].sum(axis=1) / more["confusion"].sum()
        error = float(1 - shares.max())
        gain = gain_over(error, found.pop("majority"))
        fields: dict[str, Any] = {
            "kind": "classes",
            "metrics": found,
            "baselines": {"majority": baseline("error_rate", error, gain, names[shares.argmax()])},
            "classes": names,
            "confusion": more["confusion"],
            "worst_rows": [],
            "notes": ["All rows are of one class, so there is nothing to beat."] * (not error > 0),
        }
        if summary.worst is None:
            fields["notes"].append(
                "The predictions are classes. Probabilities would also give log loss, the Brier "
                "score, calibration and the ROC curve."
            )
            return fields
        observed = [found.pop(f"bin {number}") for number in range(_BINS)]
        fields["calibration"] = [
            Bin(
                n / _BINS,
                (n + 1) / _BINS,
                weight / summary.means.moments.weight,
                stated / weight,
                seen,
            )
            for n, (seen, (weight, stated, _)) in enumerate(
                zip(observed, more["calibration"].T.tolist(), strict=True)
            )
            if weight
        ]
        total = found["log_loss"].value * summary.means.moments.weight
        ranked = sorted(summary.worst.chosen().T.tolist(), key=lambda row: -row[0])
        fields["worst_rows"] = [
            WorstRow(int(row), locate(int(row)), names[int(actual)], chance, loss / total)
            for loss, row, actual, chance in ranked
            if loss > 0
        ]
        if summary.firsts["ruled_out"] is not None:
            fields["notes"].append(reasons.ruled_out(locate(summary.firsts["ruled_out"])))
        if self.classes.assumed:
            fields["notes"].append(
                f"The probability is taken to be that of {names[1]!r}. If it is not, list the "
                "classes with labels= (--labels)."
            )
        fields["notes"] += ranking.notes(more.get("ranks"), MOST_RANKED_CLASSES)
        if len(names) == 2:
            (ranks,), (negatives, positives) = more["ranks"], more["confusion"]
            chosen = ranking.cut(self.classes.threshold, *negatives[::-1], *positives[::-1])
            best = ranking.best_cut(ranks, self.classes.logits)
            fields |= {"thresholds": {"chosen": chosen, "best": best}, "roc": ranking.curve(ranks)}
        return fields

    def for_previous(self, batch: Batch) -> tuple[Array, Array]:
        return self.classes.actual(batch), self.classes.misses(batch, "predicted")


def _against_majority(confusion: Array, view: View, series: int) -> Estimate:
    """The error rate minus the majority class's, paired: only rows where one alone errs count."""
    shares = confusion / confusion.sum()
    majority = shares.sum(axis=1).argmax()
    lost = shares[majority].sum() - shares[majority, majority]
    won = shares.trace() - shares[majority, majority]
    rows, value = view.rows_for(series), float(lost - won)
    # Bonett and Price's interval, which adds a row of each sort.
    lost, won = ((share * rows + 1) / (rows + 2) for share in (lost, won))
    reach = view.t * np.sqrt((lost + won - (lost - won) ** 2) / (rows + 2))
    low, high = float(lost - won - reach), float(lost - won + reach)
    return Estimate(value, min(low, value), max(high, value))
