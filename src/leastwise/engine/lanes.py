"""Vectors of float64 for kernels, where LLVM would not vectorise a loop. Importing loads Numba.

It vectorises only inner loops, and no minimum or maximum that may meet a NaN. A vector has `LANES`
values, and takes `+`, `-` and `*`.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 8 if "+avx512f" in codegen.get_host_cpu_features() else 4
DTYPES = ("f8", "f4", "i8", "i4", "u1")
STRIDED, ADJACENT = len(DTYPES), len(DTYPES) + 1
_VECTOR, _WORD = ir.VectorType(ir.DoubleType(), LANES), ir.IntType(32)


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("lanes")


_lanes = _Lanes()
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _packed(builder: Any, values: list[Any]) -> Any:
    vector = _VECTOR(None)
    for lane, value in enumerate(values):
        vector = builder.insert_element(vector, value, _WORD(lane))
    return vector


def _element(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [at])


def _of_two(operation: Callable[[Any, Any, Any], Any]) -> Any:
    def typed(context: Any, first: Any, second: Any) -> Any:
        return _lanes(_lanes, _lanes), lambda _, builder, __, pair: operation(builder, *pair)

    return intrinsic(typed)


def _operator(symbol: Any, name: str) -> None:
    # An overload would be inlined at each use, which takes seconds in a kernel of any size.
    type_callable(symbol)(lambda _: lambda a, b: _lanes if a == b == _lanes else None)
    lower_builtin(symbol, _Lanes, _Lanes)(
        lambda _, builder, __, pair: getattr(builder, name)(*pair, flags=["contract"])
    )


_operator(operator.add, "fadd")
_operator(operator.sub, "fsub")
_operator(operator.mul, "fmul")
#: Lane by lane. A NaN in the second is passed over.
lesser = _of_two(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", b, a), b, a))
greater = _of_two(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", b, a), b, a))


@intrinsic  # type: ignore[untyped-decorator]
def spread(context: Any, value: Any) -> Any:
    """One value in every lane."""
    return _lanes(types.float64), lambda _, builder, __, given: _packed(builder, [*given] * LANES)


@intrinsic  # type: ignore[untyped-decorator]
def load(context: Any, array: Any, at: Any) -> Any:
    """The values from a flat position of a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        first = _element(context, builder, array, *given)
        return builder.load(builder.bitcast(first, _VECTOR.as_pointer()), align=8)

    return _lanes(array, types.intp), emit


@intrinsic  # type: ignore[untyped-decorator]
def store(context: Any, array: Any, at: Any, vector: Any) -> Any:
    """The reverse of `load`."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> None:
        first = _element(context, builder, array, *given[:2])
        builder.store(given[2], builder.bitcast(first, _VECTOR.as_pointer()), align=8)

    return types.void(array, types.intp, _lanes), emit


@intrinsic  # type: ignore[untyped-decorator]
def gather(context: Any, kind: Any, address: Any, stride: Any, offsets: Any, at: Any) -> Any:
    """Values of the dtype `DTYPES[kind]`, which lie `offsets[at:]` bytes from an address.

    The kinds `STRIDED` and `ADJACENT` are float64 too, but lie evenly, and ignore the offsets.
    """

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        kind, address, stride, held, at = given
        start = builder.inttoptr(address, cgutils.voidptr_t)
        found, after = cgutils.alloca_once(builder, _VECTOR), builder.append_basic_block()
        switch = builder.switch(kind, after)
        for code, dtype in enumerate([*DTYPES, "f8", "f8"]):
            switch.add_case(code, block := builder.append_basic_block())
            builder.position_at_end(block)
            own, values = from_dtype(np.dtype(dtype)), []
            for row in (builder.add(at, at.type(lane)) for lane in range(LANES)):
                if code < STRIDED:
                    offset = builder.load(_element(context, builder, offsets, held, row))
                else:
                    offset = builder.mul(row, stride if code == STRIDED else at.type(8))
                pointer = context.get_data_type(own).as_pointer()
                value = builder.load(
                    builder.bitcast(builder.gep(start, [offset]), pointer), align=1
                )
                values.append(context.cast(builder, value, own, types.float64))
            builder.store(_packed(builder, values), found)
            builder.branch(after)
        builder.position_at_end(after)
        return builder.load(found)

    return _lanes(types.intp, types.intp, types.intp, offsets, types.intp), emit


@intrinsic  # type: ignore[untyped-decorator]
def add_totals(context: Any, array: Any, at: Any, four: Any) -> Any:
    """Add the sum of the lanes of each of four vectors to four values, from a flat position."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> None:
        def folded(a: Any, b: Any, *halves: Any) -> Any:
            masks = (ir.VectorType(_WORD, 4)(list(half)) for half in halves)
            return builder.fadd(*(builder.shuffle_vector(a, b, mask) for mask in masks))

        each = cgutils.unpack_tuple(builder, given[2])
        if LANES == 8:
            each = [folded(vector, vector, range(4), range(4, 8)) for vector in each]
        pairs = (folded(*each[at : at + 2], (0, 4, 2, 6), (1, 5, 3, 7)) for at in (0, 2))
        sums = folded(*pairs, (0, 1, 4, 5), (2, 3, 6, 7))
        home = builder.bitcast(
            _element(context, builder, array, *given[:2]), sums.type.as_pointer()
        )
        builder.store(builder.fadd(builder.load(home, align=8), sums), home, align=8)

    return types.void(array, types.intp, four), emit
