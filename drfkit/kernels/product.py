"""The matrix product inside the kernels, on rows that are in cache already.

A tile of the output stays in registers while the inner dimension goes by, so its shape must fit the processor. Each
entry is summed in the same order whatever the tile.
"""

import platform
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic

from .compiling import leaf
from .lanes import LANES, call, get, prefetch, put, repeat, splat, store
from .memory import Array


class Tile(NamedTuple):
    """It takes rows · vectors registers for its sums, `vectors` for a row of b, and one for an entry of a."""

    lanes: int  # floats in a register
    rows: int
    vectors: int = 3


def tile_for(machine: str, features: str) -> Tile:
    if machine.lower() in ("arm64", "aarch64"):
        return Tile(4, 6, 4)  # NEON: 32 registers
    return Tile(16, 8) if "+avx512f" in features.split(",") else Tile(8, 4)  # 32 registers, or AVX2's 16


_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
TILE = tile_for(platform.machine(), _FEATURES)
_LANES, _ROWS, _VECTORS = TILE


def emit_tile(builder: Any, tile: Tile, a: Any, b: Any, out: Any, i: Any, j: Any, add: Any) -> None:
    """LLVM code for the tile of out = a b whose corner is (i, j). Each matrix is (address, shape, strides in bytes)."""
    floats, ints, whole = ir.VectorType(ir.FloatType(), tile.lanes), ir.VectorType(ir.IntType(32), tile.lanes), i.type

    def address(matrix: Any, row: Any, column: Any, kind: Any = floats) -> Any:
        offset = builder.add(builder.mul(row, matrix[2][0]), builder.mul(column, matrix[2][1]))
        return cgutils.pointer_add(builder, matrix[0], offset, kind.as_pointer())

    (height, depth), columns = a[1], [builder.add(j, whole(v * tile.lanes)) for v in range(tile.vectors)]
    rows = [builder.add(i, whole(r)) for r in range(tile.rows)]
    exists = [builder.icmp_signed("<", row, height) for row in rows]
    read = [builder.select(there, row, i) for there, row in zip(exists, rows, strict=True)]
    sums = [[cgutils.alloca_once_value(builder, floats(None)) for _ in columns] for _ in rows]
    with cgutils.for_range(builder, depth) as k:
        right = [builder.load(address(b, k.index, column), align=4) for column in columns]
        for row, totals in zip(read, sums, strict=True):
            left = repeat(builder, builder.load(address(a, row, k.index, ir.FloatType())), tile.lanes)
            for vector, total in zip(right, totals, strict=True):
                fused = call(builder, f"llvm.fmuladd.v{tile.lanes}f32", floats, left, vector, builder.load(total))
                builder.store(fused, total)

    room, align = builder.trunc(builder.sub(out[1][1], columns[-1]), ir.IntType(32)), ir.IntType(32)(4)
    mask = builder.icmp_signed("<", ints(list(range(tile.lanes))), repeat(builder, room, tile.lanes))

    def write(place: Any, total: Any, masked: bool) -> None:
        name = f"v{tile.lanes}f32.p0"
        with builder.if_then(add):
            before = (
                call(builder, f"llvm.masked.load.{name}", floats, place, align, mask, floats(None))
                if masked
                else builder.load(place, align=4)
            )
            builder.store(builder.fadd(builder.load(total), before), total)
        if masked:
            call(builder, f"llvm.masked.store.{name}", ir.VoidType(), builder.load(total), place, align, mask)
        else:
            builder.store(builder.load(total), place, align=4)

    with builder.if_else(builder.icmp_signed("<", room, room.type(tile.lanes))) as branches:
        for ragged, branch in zip((True, False), branches, strict=True):
            with branch:
                for row, there, totals in zip(rows, exists, sums, strict=True):
                    with builder.if_then(there, likely=True):
                        for column, total in zip(columns, totals, strict=True):
                            write(address(out, row, column), total, ragged and column is columns[-1])


@intrinsic
def _tile(_: Any, vectors: Any, a: Any, b: Any, out: Any, i: Any, j: Any, add: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        matrices: list[Any] = []
        for kind, value in zip(signature.args[1:4], args[1:4], strict=True):
            array = context.make_array(kind)(context, builder, value)
            shape, strides = (cgutils.unpack_tuple(builder, part) for part in (array.shape, array.strides))
            matrices.append((array.data, shape, [strides[0], strides[0].type(4)] if matrices else strides))
        for count in range(1, TILE.vectors + 1):
            with builder.if_then(builder.icmp_signed("==", args[0], args[0].type(count))):
                emit_tile(builder, TILE._replace(vectors=count), *matrices, *args[4:])
        return context.get_dummy_value()

    return types.void(types.intp, a, b, out, types.intp, types.intp, types.boolean), generate


@leaf
def _product(a: Array, b: Array, columns: int, out: Array, add: bool, soon: Array, later: Array) -> None:
    left, j, fetched = -(-columns // _LANES), 0, 0
    share = LANES * -(-max(soon.size, later.size) // max(1, LANES * -(-left // _VECTORS) * -(-len(a) // _ROWS)))
    while left:
        vectors = -(-left // -(-left // _VECTORS))  # as even as can be, since a narrow tile is slower
        for i in range(0, len(a), _ROWS):
            for line in range(fetched, min(fetched + share, soon.size), LANES):
                prefetch(soon, line)
            for line in range(fetched, min(fetched + share, later.size), LANES):
                prefetch(later, line)
            fetched += share
            _tile(vectors, a, b, out, i, j, add)
        left, j = left - vectors, j + vectors * _LANES


@leaf
def product(a: Array, b: Array, columns: int, out: Array, add: bool, soon: Array, later: Array) -> None:
    """out = a b, or out += a b, in the first `columns`, and perhaps on to the end of a vector if out has room.

    a may be any view. b's rows must be padded to whole vectors. Meanwhile the two contiguous matrices that the caller
    needs next trickle into cache, so that memory and arithmetic overlap.
    """
    _product(a[:, :], b[:, :], columns, out[:, :], add, soon, later)  # one type for every layout: it compiles once


@leaf
def fill_rows(bias: Array, out: Array) -> None:
    """Start every row of `out` as the padded `bias`, for a product to add to."""
    for v in range(len(out)):
        for h in range(0, out.shape[1], LANES):
            store(out, (v, h), get(bias, (h,)))


@leaf
def add_columns(grad: Array, dbias: Array) -> None:
    """Both are padded."""
    for h in range(0, grad.shape[1], LANES):
        summed = splat(0.0)
        for v in range(len(grad)):
            summed = summed + get(grad, (v, h))
        put(dbias, (h,), get(dbias, (h,)) + summed)
