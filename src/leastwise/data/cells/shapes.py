"""A cell's shape is its text with the digits masked: "$1,204.50" has the shape "$9,999.99".

A column of numbers or dates has few shapes. So Python reads each shape once, and NumPy then picks
the digits out of all the cells that have it.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from leastwise.data.arrow import Arrow, from_bytes, from_numpy, to_bytes, to_numpy
from leastwise.data.cells.dates import date_shaped
from leastwise.data.cells.numbers import number_shaped
from leastwise.data.table import Array

_LONGEST = 400
_MANY = 200


def by_shape(cells: Arrow) -> Iterator[tuple[str, Array, Array]]:
    """Each shape that is a number or a date, its cells' positions, and their digits' bytes."""
    offsets, data = to_bytes(cells)
    is_digit = data - np.uint8(48) < 10
    if not is_digit.any():
        return
    follows_digit = np.concatenate([[False], is_digit])
    follows_digit[offsets] = False
    masked = np.where(is_digit & (follows_digit[:-1] | (data != 48)), np.uint8(57), data)
    encoded = from_bytes(offsets, masked).dictionary_encode()
    shapes, codes = encoded.dictionary, to_numpy(encoded.indices)
    if len(shapes) > _MANY:
        # In names and identifiers every cell has a shape of its own, and none is worth reading.
        sampled = codes[np.linspace(0, len(codes) - 1, 100).astype(int)]
        if sum(map(_is_figure, shapes.take(from_numpy(sampled)).to_pylist())) < 5:
            return
    order = np.argsort(codes.astype(np.min_scalar_type(len(shapes))), kind="stable")
    cuts = np.concatenate([[0], np.cumsum(np.bincount(codes))])
    for code, shape in enumerate(shapes.to_pylist()):
        if _is_figure(shape):
            positions = order[cuts[code] : cuts[code + 1]]
            places = np.flatnonzero(is_digit[offsets[positions[0]] : offsets[positions[0] + 1]])
            yield shape, positions, data[offsets[positions, None] + places]


def _is_figure(shape: str) -> bool:
    return len(shape) <= _LONGEST and bool(number_shaped(shape) or date_shaped(shape))


def numbers_from(plain: str, digits: Array) -> Array:
    """Put each row of digits into a plain shape, such as "-99.9", and read it as a number."""
    template = np.frombuffer(plain.encode(), np.uint8)
    places = np.flatnonzero(template - np.uint8(48) < 10)
    text = np.tile(template, (len(digits), 1))
    text[:, places] = digits[:, : len(places)]
    offsets = np.arange(len(digits) + 1, dtype=np.int64) * len(template)
    return to_numpy(from_bytes(offsets, text.ravel()).cast(pa.float64()))
