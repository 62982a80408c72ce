"""A register tile as a Numba value, and arithmetic on it.

A `Block` is `height` queries by one panel of rows, held as explicit LLVM vectors. As in NumPy, a scalar or
a block of height 1 broadcasts against a taller one. Offsets into arrays are flat and unchecked. No fastmath
flag is set: reassociation would delete the rounding trick in `exp2`, and make results depend on the batch.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from parzen.engine.cpu.geometry import VECTOR_BYTES, VECTORS

_I32 = ir.IntType(32)

# 2^x on [-1/2, 1/2], highest power first: minimax to 1e-7 in float32, Taylor to 2e-16 in float64.
_EXP2 = {
    32: (0.00132647272, 0.00967151264, 0.0555073374, 0.240222421, 0.693146978, 1.0),
    64: tuple(math.log(2) ** power / math.factorial(power) for power in range(12, -1, -1)),
}
_EXP2_RANGE = {32: 80.0, 64: 900.0}  # products of these powers must not be subnormal, which is slow


class Block(types.Type):
    def __init__(self, dtype: Any, height: int) -> None:
        self.dtype, self.height, self.bits = dtype, height, dtype.bitwidth
        self.lanes = 8 * VECTOR_BYTES // self.bits
        self.vector = ir.VectorType(ir.FloatType() if self.bits == 32 else ir.DoubleType(), self.lanes)
        super().__init__(f"Block({dtype}, {height})")


@register_model(Block)
class _BlockModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Block) -> None:
        super().__init__(manager, kind, ir.ArrayType(kind.vector, kind.height * VECTORS))


class _Emitter:
    """Writes LLVM for the vectors of one kind of block."""

    def __init__(self, context: Any, builder: Any, kind: Block) -> None:
        self.context, self.builder, self.kind = context, builder, kind

    def splat(self, value: Any) -> Any:
        first = self.builder.insert_element(ir.Constant(self.kind.vector, None), value, _I32(0))
        return self.builder.shuffle_vector(first, first, ir.VectorType(_I32, self.kind.lanes)(None))

    def constant(self, value: float) -> Any:
        return self.splat(self.kind.vector.element(value))

    def vectors(self, value: Any, kind: Any) -> list[Any]:
        if not isinstance(kind, Block):
            scalar = self.context.cast(self.builder, value, kind, self.kind.dtype)
            return [self.splat(scalar)] * (self.kind.height * VECTORS)
        return cgutils.unpack_tuple(self.builder, value) * (self.kind.height // kind.height)

    def block(self, vectors: Sequence[Any]) -> Any:
        return cgutils.pack_array(self.builder, vectors)

    def element(self, array: Any, kind: Any, *offsets: Any) -> Any:
        pointer = self.context.make_array(kind)(self.context, self.builder, array).data
        for offset in offsets:
            pointer = self.builder.gep(pointer, [offset])
        return pointer

    def addresses(self, array: Any, kind: Any, offset: Any, stride: Any) -> list[Any]:
        builder, index = self.builder, offset.type
        return [
            builder.bitcast(
                self.element(array, kind, offset, builder.mul(stride, index(row)), index(lane)),
                self.kind.vector.as_pointer(),
            )
            for row in range(self.kind.height)
            for lane in range(0, VECTORS * self.kind.lanes, self.kind.lanes)
        ]

    def call(self, name: str, *args: Any) -> Any:
        signature = ir.FunctionType(self.kind.vector, [self.kind.vector] * len(args))
        name = f"llvm.{name}.v{self.kind.lanes}f{self.kind.bits}"
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, signature, name), args)

    def pick(self, comparison: str, x: Any, y: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered(comparison, x, y), x, y)

    def exp2(self, x: Any) -> Any:
        builder, bits = self.builder, self.kind.bits
        mantissa, bias = (23, 127) if bits == 32 else (52, 1023)
        limit, shift = _EXP2_RANGE[bits], self.constant(1.5 * 2**mantissa + bias)
        x = self.pick("<", self.pick(">", x, self.constant(-limit)), self.constant(limit))
        shifted = builder.fadd(x, shift)  # leaves round(x) + bias in the low bits
        fraction = builder.fsub(x, builder.fsub(shifted, shift))
        power = self.constant(_EXP2[bits][0])
        for term in _EXP2[bits][1:]:
            power = self.call("fmuladd", power, fraction, self.constant(term))
        integers = ir.VectorType(ir.IntType(bits), self.kind.lanes)
        exponent = builder.shl(builder.bitcast(shifted, integers), integers([mantissa] * self.kind.lanes))
        return builder.fmul(power, builder.bitcast(exponent, self.kind.vector))

    def across(self, vectors: Sequence[Any], combine: Callable[[Any, Any], Any]) -> Any:
        """Reduce one query's vectors to a float64, always in the same order."""
        builder, result, lanes = self.builder, vectors[0], self.kind.lanes
        for vector in vectors[1:]:
            result = combine(result, vector)
        while lanes > 1:
            lanes //= 2
            halves = [ir.VectorType(_I32, lanes)(list(range(at, at + lanes))) for at in (0, lanes)]
            result = combine(*(builder.shuffle_vector(result, result, half) for half in halves))
        return self.context.cast(builder, builder.extract_element(result, _I32(0)), self.kind.dtype, types.float64)


def _typed(result: Any, kind: Block, kinds: Sequence[Any], emit: Callable[..., Any]) -> tuple[Any, Any]:
    """What Numba wants from an intrinsic: its signature and code generator."""
    return result(*kinds), lambda context, builder, _, args: emit(_Emitter(context, builder, kind), *args)


def _lanewise(emit: Callable[..., Any], *kinds: Any) -> tuple[Any, Any]:
    kind = max((each for each in kinds if isinstance(each, Block)), key=lambda each: each.height)

    def each_vector(e: _Emitter, *args: Any) -> Any:
        return e.block([emit(e, *vectors) for vectors in zip(*map(e.vectors, args, kinds), strict=True)])

    return _typed(kind, kind, kinds, each_vector)


@intrinsic
def add(_: Any, x: Any, y: Any) -> Any:
    return _lanewise(lambda e, x, y: e.builder.fadd(x, y), x, y)


@intrinsic
def subtract(_: Any, x: Any, y: Any) -> Any:
    return _lanewise(lambda e, x, y: e.builder.fsub(x, y), x, y)


@intrinsic
def multiply(_: Any, x: Any, y: Any) -> Any:
    return _lanewise(lambda e, x, y: e.builder.fmul(x, y), x, y)


@intrinsic
def divide(_: Any, x: Any, y: Any) -> Any:
    return _lanewise(lambda e, x, y: e.builder.fdiv(x, y), x, y)


@intrinsic
def fma(_: Any, x: Any, y: Any, z: Any) -> Any:
    """x * y + z"""
    return _lanewise(lambda e, *args: e.call("fmuladd", *args), x, y, z)


@intrinsic
def minimum(_: Any, x: Any, y: Any) -> Any:
    return _lanewise(lambda e, x, y: e.pick("<", x, y), x, y)


@intrinsic
def sqrt(_: Any, x: Any) -> Any:
    return _lanewise(lambda e, x: e.call("sqrt", x), x)


@intrinsic
def exp2(_: Any, x: Any) -> Any:
    """2^x, saturating far short of overflow and underflow."""
    return _lanewise(_Emitter.exp2, x)


@intrinsic
def filled(_: Any, like: Any, slots: Any, value: Any) -> Any:
    """A block of one value, with the dtype of the array `like` and a query for each slot."""
    kind = Block(like.dtype, slots.count)
    return _typed(kind, kind, (like, slots, value), lambda e, _, __, x: e.block(e.vectors(x, value)))


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """One panel of rows."""
    kind = Block(array.dtype, 1)

    def emit(e: _Emitter, data: Any, at: Any) -> Any:
        return e.block([e.builder.load(each, align=4) for each in e.addresses(data, array, at, at)])

    return _typed(kind, kind, (array, types.intp), emit)


@intrinsic
def load_each(_: Any, array: Any, slots: Any, offset: Any, stride: Any) -> Any:
    """As many panels as there are slots, `stride` apart."""
    kind = Block(array.dtype, slots.count)

    def emit(e: _Emitter, data: Any, _: Any, at: Any, step: Any) -> Any:
        return e.block([e.builder.load(each, align=4) for each in e.addresses(data, array, at, step)])

    return _typed(kind, kind, (array, slots, types.intp, types.intp), emit)


@intrinsic
def store(_: Any, array: Any, offset: Any, stride: Any, block: Any) -> Any:
    def emit(e: _Emitter, data: Any, at: Any, step: Any, value: Any) -> None:
        for vector, address in zip(e.vectors(value, block), e.addresses(data, array, at, step), strict=True):
            e.builder.store(vector, address, align=4)

    return _typed(types.void, block, (array, types.intp, types.intp, block), emit)


@intrinsic
def spread(_: Any, array: Any, slots: Any, stride: Any, offset: Any) -> Any:
    """For each slot, array[slot * stride + offset] in all of that query's lanes."""
    kind = Block(array.dtype, slots.count)

    def emit(e: _Emitter, data: Any, indices: Any, step: Any, at: Any) -> Any:
        starts = [e.builder.mul(slot, step) for slot in cgutils.unpack_tuple(e.builder, indices)]
        scalars = [e.builder.load(e.element(data, array, start, at)) for start in starts]
        return e.block([vector for scalar in scalars for vector in [e.splat(scalar)] * VECTORS])

    return _typed(kind, kind, (array, slots, types.intp, types.intp), emit)


@intrinsic
def fma_down(_: Any, x: Any, y: Any, z: Any) -> Any:
    """z plus the sum of x * y over the queries, where z has height 1."""

    def emit(e: _Emitter, xs: Any, ys: Any, zs: Any) -> Any:
        sums = e.vectors(zs, z)[:VECTORS]
        for index, pair in enumerate(zip(e.vectors(xs, x), e.vectors(ys, y), strict=True)):
            sums[index % VECTORS] = e.call("fmuladd", *pair, sums[index % VECTORS])
        return e.block(sums)

    return _typed(z, x, (x, y, z), emit)


@intrinsic
def totals(_: Any, block: Any) -> Any:
    """Each query's sum over its lanes, as a tuple."""

    def emit(e: _Emitter, value: Any) -> Any:
        vectors = e.vectors(value, block)
        starts = range(0, len(vectors), VECTORS)
        return e.block([e.across(vectors[at : at + VECTORS], e.builder.fadd) for at in starts])

    return _typed(types.UniTuple(types.float64, block.height), block, (block,), emit)


@intrinsic
def least(_: Any, block: Any) -> Any:
    def emit(e: _Emitter, value: Any) -> Any:
        return e.across(e.vectors(value, block), lambda x, y: e.pick("<", x, y))

    return _typed(types.float64, block, (block,), emit)


@intrinsic
def at_most(_: Any, block: Any, bound: Any) -> Any:
    """A bit for each row of one panel: whether it is at most `bound`."""

    def emit(e: _Emitter, value: Any, limit: Any) -> Any:
        builder, word = e.builder, ir.IntType(64)
        bits = word(0)
        for index, pair in enumerate(zip(e.vectors(value, block), e.vectors(limit, bound), strict=True)):
            flags = builder.bitcast(builder.fcmp_ordered("<=", *pair), ir.IntType(block.lanes))
            bits = builder.or_(bits, builder.shl(builder.zext(flags, word), word(index * block.lanes)))
        return bits

    return _typed(types.int64, block, (block, bound), emit)


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    return bits(bits), lambda context, builder, _, args: builder.cttz(args[0], ir.IntType(1)(1))
