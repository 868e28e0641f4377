"""A comparison of models as text."""

from collections.abc import Iterator

from leastwise.report.text.layout import paragraph, section, table
from leastwise.report.text.score import TITLES, cells, used_rows
from leastwise.results.score import Comparison


def render(result: Comparison) -> Iterator[list[str]]:
    metric, best = result.metric, next(iter(result.models))
    yield paragraph(f"{len(result.models)} models by {TITLES[metric]}, {used_rows(result.rows)}")
    yield paragraph(result.sentence)
    others = [name for name in TITLES if name in result.models[best] and name != metric]
    rows = [["", TITLES[metric], "95% interval", *(TITLES[name] for name in others)]]
    for name, found in result.models.items():
        rows.append([name, *cells(metric, found[metric]), *(cells(m, found[m])[0] for m in others)])
    yield table(rows, "<><" + ">" * len(others))
    together = ", all pairs together" if len(result.models) > 2 else ""
    rows = [["", "difference", f"95% interval{together}", ""]]
    for gap in result.differences:
        if gap.minus == best:
            verdict = "worse" if gap.real else "unclear"
            rows.append([gap.model, *cells(metric, gap.difference), verdict])
    yield [f"{TITLES[metric]} minus that of {best}, row by row", *table(rows, "<><<")]
    if result.groups:
        rows = [["", "rows", *result.models, "winner"]]
        for level, group in result.groups.items():
            errors = [cells(metric, group.models[name][metric])[0] for name in result.models]
            rows.append([level, f"{group.rows['used']:,}", *errors, group.winner or "unclear"])
        lines = table(rows, "<>" + ">" * len(result.models) + "<")
        yield [f"{TITLES[metric]} in each group, judged on its own", *lines]
    yield section("Notes", result.notes)
