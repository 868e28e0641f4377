"""A run of gradient descent as text."""

from collections.abc import Iterator

from leastwise.errors import counted
from leastwise.report.text.layout import number, paragraph, table
from leastwise.results.history import History


def landmarks(last: int) -> set[int]:
    """A few epochs to show, closer together early on, where most changes."""
    every = [step * 10**power for power in range(len(str(last))) for step in (1, 2, 5)]
    early = [epoch for epoch in every if epoch < last]
    return {*(early if len(early) < 9 else early[::3]), last}


def render(history: History) -> Iterator[list[str]]:
    epochs, loss = counted(history.epochs, "epoch"), history.loss.replace("_", "-")
    story = {
        "converged": f"converged in {epochs}.",
        "patience": f"stopped after {epochs}, as the loss no longer fell.",
        "epochs": f"ran all of its {epochs}.",
    }[history.stopped]
    if history.validation:
        story += (
            f" The weights are those of epoch {history.best_epoch:,}, the best on "
            f"{counted(history.validation_rows, 'validation row')}."
        )
    series = {
        "training": history.training,
        "validation": history.validation,
        "error rate": history.error_rate,
        "rate": history.rate,
    }
    series = {name: values for name, values in series.items() if values}
    shown = sorted(landmarks(history.epochs) | {history.best_epoch})
    rows = ([f"{at:,}", *(number(x[at - 1]) for x in series.values())] for at in shown)
    yield [
        *paragraph(f"Descent on the {loss} loss {story}"),
        *table([["epoch", *series], *rows], ">" * (1 + len(series))),
    ]
