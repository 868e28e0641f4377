"""Ask memory for a row before a kernel needs it. Importing this loads Numba.

Shuffled rows defeat the processor's own prefetching, and waiting for one takes longer than a step.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

#: How many rows ahead to ask.
_AHEAD = 8
_LINE = 64


def _emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
    hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
    # For reading, into every level of the cache, as data.
    builder.call(hint, [builder.inttoptr(arguments[0], pointer), flag(0), flag(3), flag(1)])
    return context.get_dummy_value()


#: In a kernel: start loading the line of memory at an address.
hint = intrinsic(lambda context, address: (types.void(types.intp), _emit))


def prefetch(values: NDArray[Any], order: NDArray[Any], position: int) -> None:
    """In a kernel: start loading the row of a matrix that comes a little after `position`."""
    size = values.strides[0]
    start = np.intp(values.ctypes.data) + size * order[min(position + _AHEAD, len(order) - 1)]
    for offset in range(0, min(size, 32 * _LINE), _LINE):
        hint(start + offset)
