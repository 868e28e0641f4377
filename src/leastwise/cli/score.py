"""`leastwise score`"""

import os
from collections.abc import Container
from typing import Annotated, Any

from leastwise.cli.flags import Option
from leastwise.cli.reading import Files, Reading
from leastwise.cli.showing import Showing
from leastwise.errors import LeastwiseError


def _flag(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help)


def command(
    *,
    files: Files,
    actual: Annotated[str, Option("--actual", "--target", metavar="COLUMN", help="What happened.")],
    predicted: Annotated[
        list[str] | None,
        _flag("COLUMN...", "Predicted numbers, classes or probabilities. Several are compared."),
    ] = None,
    probabilities: Annotated[
        list[str] | None, _flag("A,B,C", "One model's probabilities, in a column for each class.")
    ] = None,
    weights: Annotated[str | None, _flag("COLUMN", "How much each row counts.")] = None,
    by: Annotated[str | None, _flag("COLUMN", "Also score each value of this column.")] = None,
    group: Annotated[str | None, _flag("COLUMN", "Rows that share this are dependent.")] = None,
    time: Annotated[str | None, _flag("COLUMN", "Rows are a series in this time.")] = None,
    missing: Annotated[str, _flag("refuse|drop", "What to do with incomplete rows.")] = "refuse",
    kind: Annotated[str | None, _flag("numbers|classes", "What is predicted.")] = None,
    labels: Annotated[
        str | None, _flag("A,B", "The classes in order. A single probability is the last one's.")
    ] = None,
    logits: Annotated[bool, Option("--logits", help="The predictions are raw scores.")] = False,
    threshold: Annotated[float, _flag("P", "Predict the second class above this.")] = 0.5,
    clip: Annotated[float, _flag("P", "Keep probabilities this far from 0 and 1.")] = 0.0,
    quantile: Annotated[float | None, _flag("Q", "Add the pinball loss at this quantile.")] = None,
    delta: Annotated[float | None, _flag("SIZE", "Add the Huber loss that bends here.")] = None,
    metric: Annotated[str | None, _flag("NAME", "What to compare models by, such as mae.")] = None,
    reading: Reading,
    showing: Showing,
) -> None:
    """The errors of predictions in a table, each with a 95% interval.

    \b
    Examples:
      leastwise score sales.csv --actual sold --predicted forecast --by shop
      leastwise score sales.csv --actual sold --predicted old new --time day
      leastwise score pets.csv --actual pet --probabilities p_cat,p_dog,p_fish
    """
    from leastwise.measure.comparison import compare_source
    from leastwise.measure.scoring import Settings, score_source
    from leastwise.measure.sources import from_table

    # A flag takes one word, so the further names in `--predicted a b` arrive among the files.
    further = [word for word in files if predicted and _is_name(word)]
    further = further[1:] if len(further) == len(files) else further
    table = reading.open([word for word in files if word not in further])
    showing.check(table.sources)
    models: dict[str, Any] = {
        name: name
        for word in [*(predicted or ()), *further]
        for name in _names(word, table.columns)
    }
    models |= {word: _names(word, ()) for word in probabilities or ()}
    if not models:
        raise LeastwiseError("Name the predictions with --predicted COLUMN, or --probabilities.")
    if metric is not None and len(models) == 1:
        raise LeastwiseError("--metric is for comparing several predictions. Name two or more.")
    roles = ["predicted"] if len(models) == 1 else [f"predicted {name}" for name in models]
    tags = {"weights": weights, "by": by, "group": group, "time": time}
    given = {"actual": actual} | dict(zip(roles, models.values(), strict=True)) | tags
    source = from_table(table, given, missing)
    classes = None if labels is None else _names(labels, ())
    settings = Settings(kind, classes, logits, threshold, clip, quantile, delta)
    if len(models) == 1:
        showing.show(score_source(source, settings))
    else:
        showing.show(compare_source(source, list(models), settings, metric))


def _is_name(word: str) -> bool:
    from leastwise.data.files.sources import TABLE_FILE

    like_a_file = word == "-" or "/" in word or "*" in word or TABLE_FILE.search(word)
    return not (like_a_file or os.path.exists(word))


def _names(word: str, columns: Container[str]) -> list[str]:
    """The names in a list with commas, unless it is itself a column's name."""
    return [word] if word in columns else [name.strip() for name in word.split(",")]
