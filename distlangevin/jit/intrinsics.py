"""The few machine operations that Numba has no spelling for."""

from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

WORD = ir.IntType(64)
DOUBLE = ir.DoubleType()


def fused(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """Emit a * b + c on numbers or vectors of them, rounded once where the processor can."""
    suffix = f"v{a.type.count}{a.type.element.intrinsic_name}" if isinstance(a.type, ir.VectorType) else "f64"
    signature = ir.FunctionType(a.type, [a.type] * 3)
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.fmuladd.{suffix}")
    return builder.call(function, [a, b, c])


def array_field(context: Any, builder: Any, array_type: Any, array: Any, name: str) -> Any:
    """Emit a read of an array's "data", "shape" or "nitems". Numba's own way takes far longer to compile."""
    return context.data_model_manager[array_type].get(builder, array, name)


def make_array(context: Any, builder: Any, array_type: Any, pointer: Any, shape: list[Any]) -> Any:
    """Emit the C-ordered array at a pointer. It owns nothing, so using it counts no references."""
    item = context.get_data_type(array_type.dtype)
    itemsize = WORD(context.get_abi_sizeof(item))
    strides = [itemsize]
    for extent in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], extent))
    fields = {
        "nitems": reduce(builder.mul, shape),
        "itemsize": itemsize,
        "data": builder.bitcast(pointer, item.as_pointer()),
        "shape": cgutils.pack_array(builder, shape),
        "strides": cgutils.pack_array(builder, strides),
    }
    model, array = context.data_model_manager[array_type], context.get_constant_null(array_type)
    for name, value in fields.items():
        array = model.set(builder, array, value, name)
    return array


@intrinsic
def array_at(typing: Any, address: Any, shape: Any, dtype: Any) -> Any:
    array_type = types.Array(dtype.instance_type, len(shape), "C")

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = builder.inttoptr(values[0], cgutils.voidptr_t)
        return make_array(context, builder, array_type, pointer, cgutils.unpack_tuple(builder, values[1]))

    return array_type(types.int64, types.UniTuple(types.int64, len(shape)), dtype), emit


def _as_one_row(array: Any, ndim: int) -> Any:
    row_type = array.copy(ndim=ndim)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data, size = (array_field(context, builder, array, values[0], name) for name in ("data", "nitems"))
        return make_array(context, builder, row_type, data, [WORD(1)] * (ndim - 1) + [size])

    return (row_type(array), emit) if array.layout == "C" else None


@intrinsic
def flat(typing: Any, array: Any) -> Any:
    """A C-ordered array as one long row, so that a single loop over it vectorises."""
    return _as_one_row(array, 1)


@intrinsic
def as_row(typing: Any, array: Any) -> Any:
    """A C-ordered array as a matrix of one row."""
    return _as_one_row(array, 2)


@intrinsic
def element(typing: Any, array: Any, index: Any) -> Any:
    """flat(array)[index], for an index that is not negative. It compiles several times as fast."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = array_field(context, builder, array, values[0], "data")
        return context.unpack_value(builder, array.dtype, builder.gep(data, [values[1]], inbounds=True))

    return array.dtype(array, types.int64), emit


@intrinsic
def set_element(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """The reverse of `element`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = array_field(context, builder, array, values[0], "data")
        number = context.cast(builder, values[2], value, array.dtype)
        context.pack_value(builder, array.dtype, number, builder.gep(data, [values[1]], inbounds=True))

    return types.none(array, types.int64, value), emit


@intrinsic
def float_from_bits(typing: Any, bits: Any) -> Any:
    return types.float64(bits), lambda context, builder, signature, values: builder.bitcast(values[0], DOUBLE)


@intrinsic
def bits_of(typing: Any, number: Any) -> Any:
    return types.uint64(types.float64), lambda context, builder, _, values: builder.bitcast(values[0], WORD)


@intrinsic
def polynomial(typing: Any, x: Any, coefficients: Any) -> Any:
    """coefficients[0] + coefficients[1] x + ..., by Estrin's scheme, whose products need not wait for each other."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        constant, *terms = cgutils.unpack_tuple(builder, values[1])
        power = values[0]
        while len(terms) > 1:
            pairs = [fused(builder, high, power, low) for low, high in zip(terms[::2], terms[1::2], strict=False)]
            terms, power = pairs + terms[2 * len(pairs) :], builder.fmul(power, power)
        return fused(builder, terms[0], values[0], constant)  # the largest term comes last, for accuracy

    return types.float64(types.float64, coefficients), emit


def _caller(returns: Any) -> Any:
    @intrinsic
    def call(typing: Any, address: Any, arguments: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            words = cgutils.unpack_tuple(builder, values[1])
            function = ir.FunctionType(context.get_value_type(returns), [word.type for word in words])
            return builder.call(builder.inttoptr(values[0], function.as_pointer()), words)

        return returns(types.int64, arguments), emit

    return call


# Call the C function at an address with a tuple of integers; one returns an int, the other a double.
call_for_int = _caller(types.int32)
call_for_float = _caller(types.float64)


@intrinsic
def copy_bytes(typing: Any, target: Any, source: Any, count: Any) -> Any:
    """memcpy between two addresses."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointers = (builder.inttoptr(address, cgutils.voidptr_t) for address in values[:2])
        cgutils.raw_memcpy(builder, *pointers, values[2], 1)

    return types.none(types.int64, types.int64, types.int64), emit


@intrinsic
def address_of(typing: Any, array: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ptrtoint(array_field(context, builder, array, values[0], "data"), WORD)

    return types.int64(array), emit
