"""Cross-products of a tall, narrow array in one compiled sweep.

With a few dozen columns BLAS spends half its time repacking, after NumPy has already copied the
rows twice to gather and to shift them. This kernel does all three while the rows are in the cache.
Importing this module loads Numba.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from leastwise.data.table import Array
from leastwise.engine.compiled import kernel
from leastwise.engine.prefetch import hint

#: A block of 4 x 3 vectors of sums, with the 3 + 1 that feed it, fills 16 registers.
_LANES = 8 if binding.get_host_cpu_features().get("avx512f") else 4
_DOWN, _ACROSS = 4, 3
_BLOCK_WIDTH = _ACROSS * _LANES
_TILE = 48


@intrinsic  # type: ignore[untyped-decorator]
def _add_block(context: Any, sums: Any, z: Any, rows: Any, top: Any, left: Any) -> Any:
    """One block of `sums += z[:rows].T @ z[:rows]`. LLVM does not vectorise outer loops itself."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector, word = ir.VectorType(ir.DoubleType(), _LANES), ir.IntType(32)

        def at(array: int, row: Any, column: Any) -> Any:
            kind = signature.args[array]
            held = context.make_array(kind)(context, builder, arguments[array])
            return cgutils.get_item_pointer(context, builder, kind, held, [row, column])

        def vector_at(array: int, row: Any, column: Any) -> Any:
            return builder.bitcast(at(array, row, column), vector.as_pointer())

        rows, top, left = arguments[2:]
        down = [builder.add(top, top.type(step)) for step in range(_DOWN)]
        across = [builder.add(left, left.type(step * _LANES)) for step in range(_ACROSS)]
        homes = [[vector_at(0, row, column) for column in across] for row in down]
        running = [
            [cgutils.alloca_once_value(builder, builder.load(home, align=8)) for home in line]
            for line in homes
        ]
        with cgutils.for_range(builder, rows) as loop:
            vectors = [builder.load(vector_at(1, loop.index, column), align=8) for column in across]
            for column, line in zip(down, running, strict=True):
                value = builder.load(at(1, loop.index, column))
                first = builder.insert_element(vector(None), value, word(0))
                spread = builder.shuffle_vector(first, first, ir.VectorType(word, _LANES)(None))
                for other, total in zip(vectors, line, strict=True):
                    product = builder.fmul(spread, other, flags=["contract"])
                    added = builder.fadd(builder.load(total), product, flags=["contract"])
                    builder.store(added, total)
        for line, totals in zip(homes, running, strict=True):
            for home, total in zip(line, totals, strict=True):
                builder.store(builder.load(total), home, align=8)

    return types.void(sums, z, types.intp, types.intp, types.intp), emit


@kernel()
def sweep(
    columns: Array,
    order: Array,
    targets: Array,
    roots: Array,
    shift: Array,
    lengths: Array,
    totals: Array,
) -> Array:
    """Fill `totals` with the matrix for each run of `columns[order]`, and return their extremes.

    `targets` are shifted and in that order already, as are the square `roots` of any weights.
    """
    width, size = columns.shape[1], totals.shape[1]
    padded = -(-(size + _BLOCK_WIDTH) // _LANES) * _LANES
    z, sums = np.zeros((_TILE, padded)), np.zeros((padded, padded))
    address, stride = np.intp(columns.ctypes.data), columns.strides[0]
    low, high, start = np.full(width, np.inf), np.full(width, -np.inf), 0
    for run in range(len(lengths)):
        end = start + lengths[run]
        while start < end:
            rows = min(_TILE, end - start)
            for row in range(rows):
                source, line = columns[order[start + row]], z[row]
                line[0] = 1.0
                inner = line[1:]
                for column in range(width):
                    value, least, greatest = np.float64(source[column]), low[column], high[column]
                    inner[column] = value - shift[column]
                    low[column], high[column] = min(least, value), max(greatest, value)
                for column in range(targets.shape[1]):
                    inner[width + column] = targets[start + row, column]
                if len(roots):
                    root = roots[start + row]
                    for column in range(size):
                        line[column] *= root
            start += rows
            # The next rows are fetched a few at a time, so that memory works while we multiply.
            ahead, last = start, min(start + _TILE, len(order))
            for top in range(0, size, _DOWN):
                for left in range(top - top % _LANES, size, _BLOCK_WIDTH):
                    _add_block(sums, z, rows, top, left)
                    for _ in range(min(1 + 1024 // (size * size // 3), last - ahead)):
                        for byte in range(0, stride + 63, 64):
                            hint(address + order[ahead] * stride + byte)
                        ahead += 1
        for top in range(size):
            for left in range(top, size):
                totals[run, top, left] = totals[run, left, top] = sums[top, left]
        sums[:] = 0.0
    return np.vstack((low, high))
