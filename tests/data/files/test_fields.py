import random

import numpy as np
import pytest
from tabular import contents, save

import leastwise as lw
from leastwise.data.files import dialect, fields


def test_numbers_are_correctly_rounded():
    generator = np.random.default_rng(0)
    floats = generator.normal(size=30_000) * 10.0 ** generator.integers(-8, 18, 30_000)
    cells = [form % x for x in floats.tolist() for form in ("%r", "%.18e", "%.3f", "%.6G")]
    # Halfway between two floats, and just to either side.
    cells += [f"{2**52 + n}.{end}" for n in range(99) for end in ("5", "499", "501")]
    cells += ["-0", "1.", ".5", "1e22", "1e23", "9999999999999999999", "9007199254740993"]
    found = fields.split("\n".join(cells).encode(), len(cells), ",", ".", np.array([True]))
    read = np.ones(len(cells), bool)
    read[found.unread] = False
    assert read.mean() > 0.9
    assert found.values[0, read].tobytes() == np.array(list(map(float, cells)))[read].tobytes()
    assert found.text_at(found.values[0, ~read]).to_pylist() == np.array(cells)[~read].tolist()


NUMBERS = ["1", "-2.5", "3e2", "0.12345678901234567890123", "", "NA", '"4"', "1e-30", "+7", "inf"]
TEXTS = ["a", "é b", "", " ", '"x;y"', '"say ""so"""', '"two\nlines"', '""', "5", "e"]
FLAWS = ["-", "1e", "1e+", ".", "1.2.3", "1,5", " 8", 'a"b', '"a"b', '"open', "1;2", "\n", "2x"]


@pytest.mark.parametrize("seed", range(60))
def test_the_kernel_reads_what_arrow_does(tmp_path, tiny_pieces, monkeypatch, seed):
    draw = random.Random(seed).choice
    marks = draw([{}, str.maketrans(".,", ",.")])
    rows = [["1.5", "a", "2"]] * 300
    rows += [[draw(NUMBERS), draw(TEXTS), draw(NUMBERS)] for _ in range(40)]
    if seed < 3 * len(FLAWS):
        rows[-20][seed % 3] = FLAWS[seed // 3]
    end = draw(["\n", "\r\n", "\r", "\n\n"])
    lines = ["x;name;y", *(";".join(row).translate(marks) for row in rows)]
    path, outcomes = save(tmp_path, end.join(lines) + draw([end, ""])), []
    for compiled in (False, True):
        monkeypatch.setattr(dialect, "pays", lambda _, compiled=compiled: compiled)
        try:
            outcomes.append((contents(path), lw.read(path).locate(330)))
        except lw.LeastwiseError as error:
            outcomes.append(str(error))
    assert outcomes[0] == outcomes[1]
