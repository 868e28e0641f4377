"""A cell's shape is its text with the digits masked: "$1,204.50" has the shape "$9,999.99".

A column of numbers or dates has few shapes. So Python reads each shape once, and NumPy then picks
the digits out of all the cells that have it.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leastwise.data.arrow import Arrow, from_bytes, to_bytes, to_numpy
from leastwise.data.table import Array

# Spares Python the names and identifiers, in which every cell has a shape of its own.
_PROMISING = r"^[^0-9]{0,24}[0-9][^A-Za-z]*([A-Za-z]+[^A-Za-z]*){0,3}$"
_LONGEST = 400


def by_shape(cells: Arrow) -> Iterator[tuple[str, Array, Array]]:
    """Each shape that may be a number or a date, its cells' positions, and their digits' bytes."""
    offsets, data = to_bytes(cells)
    is_digit = data - np.uint8(48) < 10
    if not is_digit.any():
        return
    follows_digit = np.concatenate([[False], is_digit])
    follows_digit[offsets] = False
    masked = np.where(is_digit & (follows_digit[:-1] | (data != 48)), np.uint8(57), data)
    encoded = from_bytes(offsets, masked).dictionary_encode()
    shapes, codes = encoded.dictionary, to_numpy(encoded.indices)
    promising = np.diff(to_bytes(shapes)[0]) <= _LONGEST
    if len(shapes) > 500:
        promising &= to_numpy(pc.match_substring_regex(shapes, _PROMISING))
    order = np.argsort(codes.astype(np.min_scalar_type(len(shapes))), kind="stable")
    cuts = np.concatenate([[0], np.cumsum(np.bincount(codes))])
    for code in np.flatnonzero(promising).tolist():
        positions = order[cuts[code] : cuts[code + 1]]
        first = positions[0]
        places = np.flatnonzero(is_digit[offsets[first] : offsets[first + 1]])
        if len(places):
            yield shapes[code].as_py(), positions, data[offsets[positions, None] + places]


def numbers_from(plain: str, digits: Array) -> Array:
    """Put each row of digits into a plain shape, such as "-99.9", and read it as a number."""
    template = np.frombuffer(plain.encode(), np.uint8)
    places = np.flatnonzero(template - np.uint8(48) < 10)
    text = np.tile(template, (len(digits), 1))
    text[:, places] = digits[:, : len(places)]
    offsets = np.arange(len(digits) + 1, dtype=np.int64) * len(template)
    return to_numpy(from_bytes(offsets, text.ravel()).cast(pa.float64()))
