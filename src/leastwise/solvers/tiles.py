"""Products of small float32 matrices inside a kernel, finished while they are still in registers.

BLAS first copies its operands into panels, which at a network's sizes costs half as much again as
the arithmetic, and it cannot apply an activation. Numba will not keep a tile in vector registers
by itself, so the innermost loop is spelt in LLVM's portable vectors. Importing this loads Numba.
"""

from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from leastwise.engine import lanes
from leastwise.engine.compiled import kernel

#: A tile's shape. Its twelve accumulators on AVX2, and the values in hand, fill the registers.
ROWS, LANES = 6, 16
#: On AVX-512 it has only six, too few to keep the multipliers busy, so two tiles go side by side.
PAIRED = lanes.LANES == 8
#: What becomes of a product p and the value v that it replaces. The last three multiply p by the
#: slope of the activation whose output is v.
STORE, RECTIFY, ADD, THROUGH_RELU, THROUGH_TANH, THROUGH_SIGMOID = range(6)

_FLOAT = ir.FloatType()


def _all(value: float, like: Any) -> Any:
    return ir.Constant(like.type, [value] * like.type.count)


_FINISHES: dict[int, Any] = {
    STORE: lambda b, p, v: p,
    RECTIFY: lambda b, p, v: b.select(b.fcmp_ordered("<", p, _all(0, p)), _all(0, p), p),
    ADD: lambda b, p, v: b.fadd(p, v),
    THROUGH_RELU: lambda b, p, v: b.select(b.fcmp_ordered(">", v, _all(0, v)), p, _all(0, p)),
    THROUGH_TANH: lambda b, p, v: b.fmul(p, b.fsub(_all(1, v), b.fmul(v, v))),
    THROUGH_SIGMOID: lambda b, p, v: b.fmul(p, b.fmul(v, b.fsub(_all(1, v), v))),
}


def _emit(width: int, context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    a, a_row, a_step, b, b_step, c, c_row, depth, finish = arguments
    vector = ir.VectorType(_FLOAT, width)
    zero = vector(None)

    def pointer(kind: Any, address: Any, *moves: tuple[Any, Any]) -> Any:
        found = builder.inttoptr(address, _FLOAT.as_pointer())
        for count, stride in moves:
            found = builder.gep(found, [builder.mul(count, stride)])
        return builder.bitcast(found, kind.as_pointer())

    rows = [a.type(row) for row in range(ROWS)]
    sums = [cgutils.alloca_once_value(builder, zero) for _ in rows]
    first = ir.Constant(ir.VectorType(ir.IntType(32), width), None)
    with cgutils.for_range(builder, depth) as loop:
        right = builder.load(pointer(vector, b, (loop.index, b_step)), align=4)
        for row, total in zip(rows, sums, strict=True):
            left = builder.load(pointer(_FLOAT, a, (row, a_row), (loop.index, a_step)))
            left = builder.insert_element(zero, left, ir.IntType(32)(0))
            term = builder.fmul(
                builder.shuffle_vector(left, zero, first), right, flags=["contract"]
            )
            builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
    for code, finished in _FINISHES.items():
        with builder.if_then(builder.icmp_signed("==", finish, finish.type(code))):
            for row, total in zip(rows, sums, strict=True):
                out = pointer(vector, c, (row, c_row))
                value = finished(builder, builder.load(total), builder.load(out, align=4))
                builder.store(value, out, align=4)
    return context.get_dummy_value()


def _tile_of(width: int) -> Any:
    def typed(context, a, a_row, a_step, b, b_step, c, c_row, depth, finish):  # type: ignore[no-untyped-def]
        return types.void(*[types.intp] * 9), partial(_emit, width)

    return intrinsic(typed)


_tile, _pair = _tile_of(LANES), _tile_of(2 * LANES)


@kernel(allocates=False)
def multiply(
    a: tuple[int, int, int],
    b: tuple[int, int],
    c: tuple[int, int],
    shape: tuple[int, int, int],
    finish: int,
) -> None:
    """`c = finish(a @ b, c)`, where `shape` is (rows, depth, columns).

    A matrix is an address and its stride between rows, in values; `a` also has one between columns.
    Rows are rounded up to `ROWS` and columns to `LANES`: the caller's buffers must allow for that.
    """
    rows, depth, columns = shape
    column = 0
    while column < columns:
        paired = PAIRED and columns - column > LANES
        for row in range(0, rows, ROWS):
            left, out = a[0] + 4 * row * a[1], c[0] + 4 * (row * c[1] + column)
            given = left, a[1], a[2], b[0] + 4 * column, b[1], out, c[1], depth, finish
            if paired:
                _pair(*given)
            else:
                _tile(*given)
        column += 2 * LANES if paired else LANES
