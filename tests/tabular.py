"""Tables as plain lists, to compare with what a test wrote."""

import leastwise as lw
from leastwise.data.table import Labels


def plain(values):
    if isinstance(values, Labels):
        return [values.levels[code] if code >= 0 else None for code in values.codes]
    return [None if value != value else value for value in values.tolist()]


def column(table, name):
    return [value for part in table.parts for value in plain(part.read([name]).values[name])]


def contents(data, **options):
    table = lw.read(data, **options)
    return {name: column(table, name) for name in table.columns}


def save(folder, content, name="t.csv"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return str(path)
