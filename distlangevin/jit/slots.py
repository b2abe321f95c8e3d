"""Rebuilding a bound call's arguments from its slots, which are 64-bit integers at an address.

Each argument takes a single intrinsic. As Python expressions, they would take longer to compile than most kernels.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from distlangevin.jit.intrinsics import WORD, make_array


def _read(builder: Any, address: Any, first: int, count: int) -> list[Any]:
    slots = builder.inttoptr(address, WORD.as_pointer())
    return [builder.load(builder.gep(slots, [WORD(first + k)])) for k in range(count)]


@intrinsic(prefer_literal=True)
def integer_in(typing: Any, slots: Any, place: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _read(builder, values[0], place.literal_value, 1)[0]

    return types.int64(types.int64, place), emit


@intrinsic(prefer_literal=True)
def array_in(typing: Any, slots: Any, place: Any, ndim: Any, dtype: Any) -> Any:
    """From its address and its shape."""
    array_type = types.Array(dtype.instance_type, ndim.literal_value, "C")

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, *shape = _read(builder, values[0], place.literal_value, 1 + array_type.ndim)
        return make_array(context, builder, array_type, builder.inttoptr(address, cgutils.voidptr_t), shape)

    return array_type(types.int64, place, ndim, dtype), emit


@intrinsic(prefer_literal=True)
def view_in(typing: Any, slots: Any, place: Any, ndim: Any, dtype: Any, step: Any, first: Any, count: Any) -> Any:
    """`View.at(step, first, first + count)`, from `View.slots()`."""
    array_type = types.Array(dtype.instance_type, ndim.literal_value, "C")

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, swap, row, fixed, tiled, *rest = _read(builder, values[0], place.literal_value, 4 + array_type.ndim)
        step, first, count = values[4:]
        offset = builder.add(builder.mul(builder.and_(step, WORD(1)), swap), builder.mul(first, row))
        length = builder.add(fixed, builder.mul(count, tiled))
        start = builder.inttoptr(builder.add(address, offset), cgutils.voidptr_t)
        return make_array(context, builder, array_type, start, [length, *rest])

    return array_type(types.int64, place, ndim, dtype, *[types.int64] * 3), emit
