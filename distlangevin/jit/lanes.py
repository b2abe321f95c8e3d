"""Short vectors of numbers, for loops along a particle's coordinates.

Such loops are too short for the compiler to vectorise well, so kernels load a piece of a row at once.
A kernel takes a zero of the right width as an argument (`covering(dim)`), and so compiles once per width.
Loads and stores convert between the precision of an array and that of the lanes.
"""

import operator
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, overload, register_model

from distlangevin.jit.intrinsics import DOUBLE, WORD, array_field, fused
from distlangevin.jit.views import CACHE_LINE

INDEX = ir.IntType(32)
HAS_AVX512 = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]


class Zero(NamedTuple):
    """The kernel argument that arrives as a vector of zeros."""

    width: int
    ragged: bool  # rows end partway through a vector, so loads and stores need a mask
    single: bool = False  # the lanes are float32


def covering(dim: int, widest: int = 16, single: bool = False) -> Zero:
    """The narrowest vector that covers a row of `dim` numbers, up to `widest`."""
    lanes = min(1 << (dim - 1).bit_length(), widest)
    return Zero(lanes, dim % lanes != 0, single)


class LanesType(types.Type):
    def __init__(self, width: int, ragged: bool, single: bool) -> None:
        self.width, self.ragged, self.single = width, ragged, single
        self.number = types.float32 if single else types.float64
        self.vector = ir.VectorType(ir.FloatType() if single else DOUBLE, width)
        super().__init__(f"Lanes({width}, {ragged}, {single})")

    def __reduce__(self) -> Any:
        return LanesType, (self.width, self.ragged, self.single)


@register_model(LanesType)
class LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        super().__init__(manager, lanes, lanes.vector)


def _spread(builder: Any, value: Any, width: int) -> Any:
    """A scalar in every lane. A vector stays as it is."""
    if isinstance(value.type, ir.VectorType):
        return value
    single = builder.insert_element(ir.VectorType(value.type, width)(ir.Undefined), value, INDEX(0))
    return builder.shuffle_vector(single, single, ir.VectorType(INDEX, width)(None))


def _locate(context: Any, builder: Any, lanes: LanesType, matrix_type: Any, values: Any) -> tuple[Any, Any]:
    """The address of matrix[row, column], and how many numbers the row has from there on."""
    matrix, row, column = values
    data, shape = (array_field(context, builder, matrix_type, matrix, name) for name in ("data", "shape"))
    columns = builder.extract_value(shape, 1)
    address = builder.gep(data, [builder.add(builder.mul(row, columns), column)])
    return builder.bitcast(address, _stored_as(context, lanes, matrix_type).as_pointer()), builder.sub(columns, column)


def _mask(builder: Any, left: Any, width: int) -> Any:
    """True in the first `left` lanes."""
    left = _spread(builder, builder.trunc(left, INDEX), width)
    return builder.icmp_signed("<", left.type([INDEX(lane) for lane in range(width)]), left)


def _lanes_from(builder: Any, vector: Any, first: int, count: int) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(INDEX, count)([INDEX(first + k) for k in range(count)]))


def _store_leading(builder: Any, numbers: Any, address: Any, left: Any, align: int) -> None:
    """Store the first `left` lanes, fewer than all, by halves. Without AVX-512, a masked store is many times slower."""
    count, address = numbers.type.count, builder.bitcast(address, numbers.type.element.as_pointer())
    left = builder.select(builder.icmp_signed("<", left, WORD(0)), WORD(0), left)
    while count := count // 2:
        low, high = _lanes_from(builder, numbers, 0, count), _lanes_from(builder, numbers, count, count)
        is_due = builder.trunc(builder.lshr(left, WORD(count.bit_length() - 1)), ir.IntType(1))
        with builder.if_then(is_due):
            builder.store(low, builder.bitcast(address, low.type.as_pointer()), align=align)
        numbers, address = builder.select(is_due, high, low), builder.gep(address, [builder.and_(left, WORD(count))])


def _stored_as(context: Any, lanes: LanesType, matrix_type: Any) -> Any:
    return ir.VectorType(context.get_value_type(matrix_type.dtype), lanes.width)


def _converted(builder: Any, vector: Any, target: Any) -> Any:
    if vector.type == target:
        return vector
    return builder.fpext(vector, target) if target.element == DOUBLE else builder.fptrunc(vector, target)


def _masked(builder: Any, action: str, vector: Any, returns: Any, arguments: list[Any]) -> Any:
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    name = f"llvm.masked.{action}.v{vector.count}{vector.element.intrinsic_name}.p0"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


@intrinsic(prefer_literal=True)
def zeros(typing: Any, width: Any, ragged: Any, single: Any) -> Any:
    lanes = LanesType(width.literal_value, ragged.literal_value, single.literal_value)
    return lanes(width, ragged, single), lambda *_: lanes.vector(None)


@intrinsic
def width(typing: Any, lanes: Any) -> Any:
    return types.int64(lanes), lambda *_: WORD(lanes.width)


@intrinsic
def load(typing: Any, like: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column : column + width(like)], with zeros past the row's end."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, left = _locate(context, builder, like, matrix, values[1:])
        stored, align = _stored_as(context, like, matrix), matrix.dtype.bitwidth // 8
        if like.ragged:
            mask = _mask(builder, left, like.width)
            numbers = _masked(builder, "load", stored, stored, [address, INDEX(align), mask, stored(None)])
        else:
            numbers = builder.load(address, align=align)
        return _converted(builder, numbers, like.vector)

    return like(like, matrix, types.int64, types.int64), emit


@intrinsic
def load_row(typing: Any, like: Any, matrix: Any, row: Any) -> Any:
    """A row that is exactly one vector wide, and so needs no mask."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = array_field(context, builder, matrix, values[1], "data")
        address = builder.gep(builder.bitcast(start, _stored_as(context, like, matrix).as_pointer()), [values[2]])
        return _converted(builder, builder.load(address, align=matrix.dtype.bitwidth // 8), like.vector)

    return like(like, matrix, types.int64), emit


@intrinsic
def store(typing: Any, lanes: Any, matrix: Any, row: Any, column: Any) -> Any:
    """The reverse of `load`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address, left = _locate(context, builder, lanes, matrix, values[1:])
        stored, align = _stored_as(context, lanes, matrix), matrix.dtype.bitwidth // 8
        numbers = _converted(builder, values[0], stored)
        if not lanes.ragged:
            builder.store(numbers, address, align=align)
        elif HAS_AVX512:
            mask = _mask(builder, left, lanes.width)
            _masked(builder, "store", stored, ir.VoidType(), [numbers, address, INDEX(align), mask])
        else:
            with builder.if_else(builder.icmp_signed("<", left, WORD(lanes.width))) as (is_last, is_whole):
                with is_last:
                    _store_leading(builder, numbers, address, left, align)
                with is_whole:
                    builder.store(numbers, address, align=align)

    return types.none(lanes, matrix, types.int64, types.int64), emit


@intrinsic
def prefetch(typing: Any, like: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Ask for what `load` would read to be brought near. The row may lie past the matrix's end."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        start = builder.bitcast(_locate(context, builder, like, matrix, values[1:])[0], cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [start.type, INDEX, INDEX, INDEX])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for offset in range(0, matrix.dtype.bitwidth // 8 * like.width, CACHE_LINE):
            builder.call(function, [builder.gep(start, [WORD(offset)]), INDEX(0), INDEX(2), INDEX(1)])

    return types.none(like, matrix, types.int64, types.int64), emit


@intrinsic
def total(typing: Any, lanes: Any) -> Any:
    """The sum of the lanes, added pairwise."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = values[0]
        while (half := vector.type.count // 2) > 0:
            vector = builder.fadd(_lanes_from(builder, vector, 0, half), _lanes_from(builder, vector, half, half))
        return builder.extract_element(vector, INDEX(0))

    return lanes.number(lanes), emit


def _elementwise(operands: tuple[Any, ...], instruction: Any) -> Any:
    """Type and emit an operation on any mix of numbers and lanes."""
    lanes = next((operand for operand in operands if isinstance(operand, LanesType)), None)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return instruction(builder, *(_spread(builder, v, lanes.width) if lanes else v for v in values))

    number = lanes.number if lanes else types.float64
    accepted = (operand if operand == lanes else number for operand in operands)
    return (lanes or types.float64)(*accepted), emit


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c in one instruction, on numbers or lanes."""
    return _elementwise((a, b, c), fused)


def _define(operation: Any, instruction: Any) -> None:
    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        return _elementwise((a, b), instruction)

    @overload(operation, jit_options={"forceinline": True})
    def on_lanes(a, b):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        # Numba wants this signature and the lambda's to be the same, annotations included.
        return (lambda a, b: apply(a, b)) if LanesType in (type(a), type(b)) else None


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
