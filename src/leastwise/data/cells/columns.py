"""Read the text columns of a table that is all in memory."""

from typing import Any

import numpy as np
import pyarrow as pa

from leastwise.data import arrow
from leastwise.data.cells.settling import Ruling, settle
from leastwise.data.cells.survey import Survey, labels_of
from leastwise.data.options import Options
from leastwise.data.table import Column


def read_text(
    columns: dict[str, Column], values: dict[str, Any], options: Options
) -> dict[str, Ruling]:
    """Replace each column of Arrow text, and its kind, with what it holds."""
    surveys = {}
    for name, cells in values.items():
        if isinstance(cells, np.ndarray):
            if name not in options.text:
                continue
            cells = arrow.from_numpy(cells, cells != cells)
        if name in options.text or pa.types.is_dictionary(cells.type):
            columns[name], values[name] = Column("text"), labels_of(cells, options)
        elif columns[name].kind == "text":
            surveys[name] = Survey(cells, options)
    rulings = settle({name: survey.evidence for name, survey in surveys.items()}, options)
    for name, survey in surveys.items():
        columns[name], values[name] = Column(rulings[name].kind), survey.values(rulings[name].style)
    return rulings
