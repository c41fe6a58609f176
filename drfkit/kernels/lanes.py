"""A vector of 16 floats for numba kernels.

Propagation runs at the number of classes, often 3 to 7. LLVM does not vectorise loops that short, nor sums whose
order must stay fixed, so the kernels say what a vector is. LLVM lowers it to whatever the processor has.

Vectors support `+ - * /` with each other and with scalars. `load(a, (r, i))` reads `a[r, i:i + 16]` and `store`
writes it. Both stop at the end of the last axis, where `load` gives zeros, so no kernel needs a loop for its tail.
`get` and `put` are the same without that test, for rows that are padded to whole vectors.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)
_SHORTS = ir.VectorType(ir.IntType(16), LANES)
_BYTES = ir.VectorType(ir.IntType(8), LANES)

Vector = Any  # exists only inside compiled code
inline = njit(forceinline=True, error_model="numpy")


def padded(width: int) -> int:
    return -(-width // LANES) * LANES


class _VectorType(types.Type):
    pass


_vector = _VectorType("lanes")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def repeat(builder: Any, scalar: Any, lanes: int = LANES) -> Any:
    empty, zeros = (ir.VectorType(kind, lanes)(None) for kind in (scalar.type, ir.IntType(32)))
    return builder.shuffle_vector(builder.insert_element(empty, scalar, ir.IntType(32)(0)), empty, zeros)


def call(builder: Any, name: str, returns: Any, *args: Any) -> Any:
    signature = ir.FunctionType(returns, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _lanewise(emit: Callable[..., Any], returns: Any = _vector) -> Any:
    """Make `emit(builder, *vectors)` callable from compiled code, with scalars repeated in every lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vectors = [
            value if kind == _vector else repeat(builder, context.cast(builder, value, kind, types.float32))
            for value, kind in zip(args, signature.args, strict=True)
        ]
        return emit(builder, *vectors)

    by_arity = {
        1: lambda _, a: (returns(a), generate),
        2: lambda _, a, b: (returns(a, b), generate),
        3: lambda _, a, b, c: (returns(a, b, c), generate),
    }
    return intrinsic(by_arity[emit.__code__.co_argcount - 1])


def _bind(operation: Any, *symbols: Any) -> None:
    for symbol in symbols:
        overload(symbol)(lambda a, b: (lambda a, b: operation(a, b)) if _vector in (a, b) else None)


def _halve_and_add(builder: Any, a: Any) -> Any:
    for step in (8, 4, 2, 1):
        a = builder.fadd(a, builder.shuffle_vector(a, a, _INTS([lane ^ step for lane in range(LANES)])))
    return builder.extract_element(a, ir.IntType(32)(0))


def _power_of_two(builder: Any, n: Any) -> Any:
    exponent = builder.add(builder.fptosi(n, _INTS), _INTS([127] * LANES))
    return builder.bitcast(builder.shl(exponent, _INTS([23] * LANES)), _FLOATS)


_FUSE = ["contract"]  # lets a * b + c become one instruction; unlike fast-math, it reorders nothing
_bind(_lanewise(lambda ll, a, b: ll.fadd(a, b, flags=_FUSE)), operator.add, operator.iadd)
_bind(_lanewise(lambda ll, a, b: ll.fsub(a, b, flags=_FUSE)), operator.sub, operator.isub)
_bind(_lanewise(lambda ll, a, b: ll.fmul(a, b, flags=_FUSE)), operator.mul, operator.imul)
_bind(_lanewise(lambda ll, a, b: ll.fdiv(a, b)), operator.truediv, operator.itruediv)

splat = _lanewise(lambda ll, a: a)
total = _lanewise(_halve_and_add, types.float32)
maximum = _lanewise(lambda ll, a, b: ll.select(ll.fcmp_ordered(">", a, b), a, b))
minimum = _lanewise(lambda ll, a, b: ll.select(ll.fcmp_ordered("<", a, b), a, b))
if_greater = _lanewise(lambda ll, a, b, then: ll.select(ll.fcmp_ordered(">", a, b), then, _FLOATS(None)))
if_equal = _lanewise(lambda ll, a, b, then: ll.select(ll.fcmp_ordered("==", a, b), then, _FLOATS(None)))
absolute = _lanewise(lambda ll, a: call(ll, "llvm.fabs.v16f32", _FLOATS, a))
sqrt = _lanewise(lambda ll, a: call(ll, "llvm.sqrt.v16f32", _FLOATS, a))
_round = _lanewise(lambda ll, a: call(ll, "llvm.rint.v16f32", _FLOATS, a))
_exp2 = _lanewise(_power_of_two)


def _locate(context: Any, builder: Any, signature: Any, args: Any, kind: Any = _FLOATS) -> tuple[Any, Any, Any]:
    """The address of `array[index]`, whether a whole vector fits there, and a mask of the lanes that do."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    index = [
        context.cast(builder, value, integer, types.intp)
        for value, integer in zip(cgutils.unpack_tuple(builder, args[1]), index_type, strict=True)
    ]
    address = cgutils.get_item_pointer(context, builder, array_type, array, index)
    room = builder.sub(cgutils.unpack_tuple(builder, array.shape)[-1], index[-1])
    mask = builder.icmp_signed("<", _INTS(list(range(LANES))), repeat(builder, builder.trunc(room, ir.IntType(32))))
    return builder.bitcast(address, kind.as_pointer()), builder.icmp_signed(">=", room, room.type(LANES)), mask


def _addressable(array: Any, index: Any, dtype: Any = types.float32) -> bool:
    return array.dtype == dtype and array.layout == "C" and array.ndim == len(index)


def _read(context: Any, builder: Any, signature: Any, args: Any, kind: Any, suffix: str) -> Any:
    address, fits, mask = _locate(context, builder, signature, args, kind)
    value = cgutils.alloca_once(builder, kind)
    with builder.if_else(fits, likely=True) as (whole, part):
        with whole:
            builder.store(builder.load(address, align=1), value)
        with part:
            masked = address, ir.IntType(32)(1), mask, kind(None)
            builder.store(call(builder, f"llvm.masked.load.{suffix}.p0", kind, *masked), value)
    return builder.load(value)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _read(context, builder, signature, args, _FLOATS, "v16f32")

    return (_vector(array, index), generate) if _addressable(array, index) else None


@intrinsic
def get(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_locate(context, builder, signature, args)[0], align=4)

    return (_vector(array, index), generate) if _addressable(array, index) else None


@intrinsic
def put(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _locate(context, builder, signature, args)[0], align=4)
        return context.get_dummy_value()

    return (types.void(array, index, _vector), generate) if _addressable(array, index) else None


@intrinsic
def pointer(_: Any, address: Any) -> Any:
    """For `numba.carray`. Through their addresses, a kernel takes any number of arrays and is still compiled once."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], ir.FloatType().as_pointer())

    return types.CPointer(types.float32)(types.intp), generate


@intrinsic
def flags(_: Any, array: Any, index: Any) -> Any:
    """`load` for a boolean array, as zeros and ones."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.uitofp(_read(context, builder, signature, args, _BYTES, "v16i8"), _FLOATS)

    return (_vector(array, index), generate) if _addressable(array, index, types.boolean) else None


@intrinsic
def integers(_: Any, array: Any, index: Any) -> Any:
    """`load` for an int16 array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sitofp(_read(context, builder, signature, args, _SHORTS, "v16i16"), _FLOATS)

    return (_vector(array, index), generate) if _addressable(array, index, types.int16) else None


@intrinsic
def row(_: Any, array: Any, index: Any) -> Any:
    """Vector number `index` of a matrix, which is that row if it is [n, 16]: `load` without the test for a tail."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = builder.bitcast(context.make_array(array)(context, builder, args[0]).data, _FLOATS.as_pointer())
        return builder.load(builder.gep(data, [context.cast(builder, args[1], index, types.intp)]), align=4)

    return (_vector(array, index), generate) if _addressable(array, (index, 0)) else None


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start bringing float number `index` of a contiguous array into the L2 cache. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        call(builder, "llvm.prefetch.p0", ir.VoidType(), address, *map(ir.IntType(32), (0, 2, 1)))
        return context.get_dummy_value()

    return types.void(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, fits, mask = _locate(context, builder, signature, args)
        with builder.if_else(fits, likely=True) as (whole, part):
            with whole:
                builder.store(args[2], address, align=4)
            with part:
                call(builder, "llvm.masked.store.v16f32.p0", ir.VoidType(), args[2], address, ir.IntType(32)(4), mask)
        return context.get_dummy_value()

    return (types.void(array, index, _vector), generate) if _addressable(array, index) else None


@inline
def aligned(rows: int, width: int) -> np.ndarray:
    """Zeros, with each row widened to whole vectors that start on a cache line."""
    size = rows * -(-width // LANES) * LANES
    buffer = np.zeros(size + LANES, np.float32)
    skip = -np.int64(buffer.ctypes.data // 4) % LANES
    return buffer[skip : skip + size].reshape(rows, size // rows)


@inline
def exp(x: Vector) -> Vector:
    """e^x = 2^n e^r with |r| <= ln(2) / 2, to float32 precision. Zero below -60, which keeps denormals out."""
    clipped = minimum(80.0, maximum(-61.0, x))
    n = _round(clipped * 1.4426950408889634)
    r = clipped - n * 0.693359375 + n * 2.1219444005469057e-4  # ln 2 in two parts, the first exact in float32
    series = 1.0 + r * (1.0 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return series * if_greater(clipped, -60.0, _exp2(n))


@inline
def sigmoid(x: Vector) -> Vector:
    return 1.0 / (1.0 + exp(0.0 - x))


@inline
def tanh(x: Vector) -> Vector:
    return 2.0 / (1.0 + exp(-2.0 * x)) - 1.0


@inline
def elu(x: Vector) -> Vector:
    return maximum(0.0, x) + (exp(minimum(0.0, x)) - 1.0)
