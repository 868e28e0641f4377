"""The tables of each result. Their columns are named as the keys of the JSON are."""

from collections.abc import Iterable, Mapping
from dataclasses import is_dataclass
from typing import Any

import numpy as np

from leastwise.errors import LeastwiseError, unknown
from leastwise.report.tables.table import Table
from leastwise.results.base import Estimate, Result, listed
from leastwise.results.diagnosis import Diagnosis
from leastwise.results.fit import FitReport
from leastwise.results.score import Score
from leastwise.results.validation import Errors


def table(result: Result, name: str | None) -> Table:
    found = tables(result)
    if name is None and not found:
        raise LeastwiseError("This result has no table.")
    if name is not None and name not in found:
        raise unknown("table", name, found, "this result")
    return found[name] if name else next(iter(found.values()))


def tables(result: Any) -> dict[str, Table]:
    """All the tables of a result that have rows, the main one first."""
    return {name: found for name, found in _tables(result).items() if len(found)}


def records(rows: Iterable[Any]) -> Table:
    """A table with a row for each dataclass or mapping. An estimate becomes three columns."""
    flat = [_flat(row) for row in rows]
    names = dict.fromkeys(name for row in flat for name in row)
    return Table({name: [row.get(name) for row in flat] for name in names})


def _flat(row: Any) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in (listed(row) if is_dataclass(row) else row).items():
        if isinstance(value, Estimate):
            flat |= {name: value.value, f"{name}_low": value.low, f"{name}_high": value.high}
        elif isinstance(value, Mapping) or (is_dataclass(value) and not isinstance(value, Result)):
            flat |= _flat(value)
        elif isinstance(value, tuple | list):
            flat[name] = ", ".join(map(str, value))
        elif not isinstance(value, Result):
            flat[name] = value.item() if hasattr(value, "item") else value
    return flat


def _keyed(key: str, each: Mapping[str, Any]) -> Table:
    """A row for each entry, which begins with its key."""
    return records({key: name} | _flat(part) for name, part in each.items())


def _columns(**columns: Iterable[Any]) -> Table:
    given = {name: list(values) for name, values in columns.items()}
    return Table({name: values for name, values in given.items() if values})


def _tables(result: Any) -> dict[str, Table]:
    match result.view:
        case "fit":
            return _fit(result)
        case "fits":
            return _fits(result)
        case "diagnosis":
            return _diagnosis(result)
        case "errors":
            return {"errors": _errors(result)}
        case "score":
            return _score(result)
        case "comparison":
            differences = records(result.differences)
            return {"models": _keyed("model", result.models), "differences": differences}
        case "curve" | "tuning":
            return {"curve": records(result.points)}
        case "history":
            names = "training", "validation", "error_rate", "rate"
            series = {name: getattr(result, name) for name in names}
            return {"history": _columns(epoch=range(1, result.epochs + 1), **series)}
        case "path":
            steps = {"intercept": result.intercepts, "slope": result.slopes, "mse": result.mse}
            return {"path": _columns(epoch=range(len(result.mse)), **steps)}
        case "unusual":
            each = {"place": result.places, "error": result.errors, "column": result.columns}
            return {"unusual": _columns(row=result.rows, **each)}
        case "importance":
            return {"importance": _columns(column=result.shares, share=result.shares.values())}
        case "map":
            cells = [*np.indices(result.counts.shape), result.distances, result.counts]
            row, column, distance, count = (each.ravel().tolist() for each in cells)
            return {"cells": _columns(row=row, column=column, distance=distance, count=count)}
        case "images":
            images = ({"name": pair.name, **vars(pair.overall)} for pair in result.images)
            return {"images": records(images), "channels": _keyed("channel", result.channels)}
    return {result.view: records([result])}


def _errors(errors: Errors) -> Table:
    sides = {side: getattr(errors, side) or {} for side in ("train", "cv", "baseline", "test")}
    return records(
        {"metric": metric, "on": side, **vars(found[metric])}
        for metric in errors.cv
        for side, found in sides.items()
        if metric in found
    )


def _diagnosis(found: Diagnosis) -> dict[str, Table]:
    curves = {"learning_curve": found.learning_curve, "complexity_curve": found.complexity_curve}
    return {
        "errors": _errors(found.errors),
        "forward": _errors(found.forward) if found.forward else Table({}),
        "budget": _keyed("share", found.budget_intervals),
        **{name: records(getattr(found, name)) for name in ("advice", "tried", "more_rows")},
        **{name: records(curve.points) for name, curve in curves.items() if curve},
        **_fit(found.fit),
        "findings": records(found.findings),
    }


def _fit(fit: FitReport) -> dict[str, Table]:
    figures = fit.statistics
    found = {
        "coefficients": records(fit.coefficients),
        "statistics": _columns(statistic=figures, value=map(float, figures.values())),
        "findings": records(fit.findings),
    }
    for name, detail in fit.details.items():
        if isinstance(detail, Result):
            found |= _tables(detail)
        elif isinstance(detail, tuple) and detail and is_dataclass(detail[0]):
            found[name] = records(detail)
    return found


def _fits(fits: Any) -> dict[str, Table]:
    terms = ({"group": name} | _flat(c) for name, fit in fits.items() for c in fit.coefficients)
    figures = {name: fit.statistics for name, fit in fits.items()}
    return {"coefficients": records(terms), "statistics": _keyed("group", figures)}


def _score(score: Score) -> dict[str, Table]:
    counts = [] if score.confusion is None else score.confusion.tolist()
    confusion = (
        {"actual": actual, "predicted": predicted, "rows": count}
        for actual, row in zip(score.classes, counts, strict=False)
        for predicted, count in zip(score.classes, row, strict=True)
        if count
    )
    return {
        "metrics": _keyed("metric", score.metrics),
        "baselines": _keyed("rule", score.baselines),
        "confusion": records(confusion),
        "thresholds": _keyed("cut", score.thresholds),
        **{name: records(getattr(score, name)) for name in ("calibration", "worst_rows", "groups")},
    }
