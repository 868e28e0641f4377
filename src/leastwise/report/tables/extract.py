"""The tables of each result. Their columns are named as the keys of the JSON are."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

from leastwise.errors import LeastwiseError, unknown
from leastwise.report.tables.table import Table
from leastwise.results.base import Estimate, Result, listed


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
    parts = (
        (name, x if is_dataclass(x) or isinstance(x, Mapping) else {"value": x})
        for name, x in each.items()
    )
    return records({key: name} | _flat(part) for name, part in parts)


def _columns(**columns: Iterable[Any]) -> Table:
    given = {name: list(values) for name, values in columns.items()}
    return Table({name: values for name, values in given.items() if values})


def _tables(result: Any) -> dict[str, Table]:
    match result.view:
        case "fit":
            return _fit(result)
        case "diagnosis":
            curves = {
                name: getattr(result, name) for name in ("learning_curve", "complexity_curve")
            }
            return {
                **_tables(result.errors),
                "budget": _keyed("share", result.budget_intervals),
                **{
                    name: records(getattr(result, name))
                    for name in ("advice", "tried", "more_rows")
                },
                **{name: records(curve.points) for name, curve in curves.items() if curve},
                **_fit(result.fit),
                "findings": records(result.findings),
            }
        case "errors":
            sides = {
                side: getattr(result, side) or {} for side in ("train", "cv", "baseline", "test")
            }
            rows = (
                {"metric": metric, "on": side, **vars(found[metric])}
                for metric in result.cv
                for side, found in sides.items()
                if metric in found
            )
            return {"errors": records(rows)}
        case "score":
            return _score(result)
        case "comparison":
            gaps = ({**vars(d), "difference": d.difference.value} for d in result.differences)
            ends = (
                {"low": d.difference.low, "high": d.difference.high} for d in result.differences
            )
            differences = records(gap | end for gap, end in zip(gaps, ends, strict=True))
            return {"models": _keyed("model", result.models), "differences": differences}
        case "curve" | "tuning":
            return {"curve": records(result.points)}
        case "history":
            series = {
                n: getattr(result, n) for n in ("training", "validation", "error_rate", "rate")
            }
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
            down, across = result.distances.shape
            cells = [(row, column) for row in range(down) for column in range(across)]
            rows_, columns = zip(*cells, strict=True)
            values = {"distance": result.distances, "count": result.counts}
            flat = {name: x.ravel().tolist() for name, x in values.items()}
            return {"cells": _columns(row=rows_, column=columns, **flat)}
        case "fits":
            each_fit = [(group, _fit(fit)) for group, fit in result.items()]
            return {
                name: records(
                    {"group": group, **dict(zip(own[name].columns, row, strict=True))}
                    for group, own in each_fit
                    for row in zip(*own[name].columns.values(), strict=True)
                )
                for name in ("coefficients", "statistics")
            }
        case "images":
            images = ({"name": pair.name, **vars(pair.overall)} for pair in result.images)
            return {"images": records(images), "channels": _keyed("channel", result.channels)}
    single = (field.name for field in fields(result) if field.name != "notes")
    return {result.view: records([{name: getattr(result, name) for name in single}])}


def _fit(fit: Any) -> dict[str, Table]:
    found = {
        "coefficients": records(fit.coefficients),
        "statistics": _keyed("statistic", {name: float(x) for name, x in fit.statistics.items()}),
        "findings": records(fit.findings),
    }
    for name, detail in fit.details.items():
        if isinstance(detail, Result):
            found |= _tables(detail)
        elif isinstance(detail, tuple) and detail and is_dataclass(detail[0]):
            found[name] = records(detail)
    return found


def _score(score: Any) -> dict[str, Table]:
    counts = [] if score.confusion is None else score.confusion.tolist()
    confusion = (
        {"actual": actual, "predicted": predicted, "rows": count}
        for actual, row in zip(score.classes, counts, strict=False)
        for predicted, count in zip(score.classes, row, strict=True)
        if count
    )
    return {
        "metrics": _keyed("metric", score.metrics),
        "baselines": _keyed(
            "rule", {n: vars(b) | {"always": None} for n, b in score.baselines.items()}
        ),
        "confusion": records(confusion),
        "thresholds": _keyed("cut", score.thresholds),
        **{name: records(getattr(score, name)) for name in ("calibration", "worst_rows", "groups")},
    }
