"""The Numba type of a register tile, and the LLVM for its vectors.

No fastmath flag is set: reassociation would delete the rounding trick in `exp2`, and make results depend
on the batch.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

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
        self.dtype = dtype
        self.height = height
        self.bits = dtype.bitwidth
        self.lanes = 8 * VECTOR_BYTES // self.bits
        self.vector = ir.VectorType(ir.FloatType() if self.bits == 32 else ir.DoubleType(), self.lanes)
        super().__init__(f"Block({dtype}, {height})")


@register_model(Block)
class _BlockModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Block) -> None:
        super().__init__(manager, kind, ir.ArrayType(kind.vector, kind.height * VECTORS))


class Emitter:
    """Writes LLVM for the vectors of one kind of block."""

    def __init__(self, context: Any, builder: Any, kind: Block) -> None:
        self.context = context
        self.builder = builder
        self.kind = kind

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

    def zipped(self, values: Sequence[Any], kinds: Sequence[Any]) -> Iterator[tuple[Any, ...]]:
        """The operands' vectors, a tuple for each place in the block."""
        operands = [self.vectors(value, kind) for value, kind in zip(values, kinds, strict=True)]
        return zip(*operands, strict=True)

    def block(self, vectors: Sequence[Any]) -> Any:
        return cgutils.pack_array(self.builder, vectors)

    def element(self, array: Any, kind: Any, *offsets: Any) -> Any:
        pointer = self.context.make_array(kind)(self.context, self.builder, array).data
        for offset in offsets:
            pointer = self.builder.gep(pointer, [offset])
        return pointer

    def addresses(self, array: Any, kind: Any, offset: Any, stride: Any) -> list[Any]:
        """A pointer to each of the block's vectors, with `stride` elements between its queries."""
        integer = offset.type
        pointers = []
        for row in range(self.kind.height):
            for lane in range(0, VECTORS * self.kind.lanes, self.kind.lanes):
                row_offset = self.builder.mul(stride, integer(row))
                element = self.element(array, kind, offset, row_offset, integer(lane))
                pointers.append(self.builder.bitcast(element, self.kind.vector.as_pointer()))
        return pointers

    def call(self, name: str, *args: Any) -> Any:
        signature = ir.FunctionType(self.kind.vector, [self.kind.vector] * len(args))
        name = f"llvm.{name}.v{self.kind.lanes}f{self.kind.bits}"
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, args)

    def pick(self, comparison: str, x: Any, y: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered(comparison, x, y), x, y)

    def exp2(self, xs: list[Any]) -> list[Any]:
        """Step by step across the vectors, since one vector's chain alone leaves the processor waiting."""
        builder = self.builder
        bits = self.kind.bits
        integers = ir.VectorType(ir.IntType(bits), self.kind.lanes)
        mantissa = 23 if bits == 32 else 52
        limit = _EXP2_RANGE[bits]
        shift = self.constant(1.5 * 2**mantissa)

        # Compared as integers, floats are clamped without taking a turn from the multipliers.
        for compare, bound in ((builder.icmp_unsigned, -limit), (builder.icmp_signed, limit)):
            edge = builder.bitcast(self.constant(bound), integers)
            xs = [builder.bitcast(x, integers) for x in xs]
            xs = [builder.select(compare("<", x, edge), x, edge) for x in xs]
            xs = [builder.bitcast(x, self.kind.vector) for x in xs]

        shifted = [builder.fadd(x, shift) for x in xs]  # leaves round(x) in the low bits
        rounded = [builder.fsub(each, shift) for each in shifted]
        fractions = [builder.fsub(x, whole) for x, whole in zip(xs, rounded, strict=True)]

        powers = [self.constant(_EXP2[bits][0])] * len(xs)
        for coefficient in _EXP2[bits][1:]:
            term = self.constant(coefficient)
            powers = [self.call("fmuladd", *pair, term) for pair in zip(powers, fractions, strict=True)]

        # Adding round(x) to the exponent's bits multiplies by 2^round(x).
        exponents = [builder.shl(builder.bitcast(each, integers), integers(mantissa)) for each in shifted]
        powers = [builder.bitcast(power, integers) for power in powers]
        powers = [builder.add(power, exponent) for power, exponent in zip(powers, exponents, strict=True)]
        return [builder.bitcast(power, self.kind.vector) for power in powers]

    def across(self, vectors: Sequence[Any], combine: Callable[[Any, Any], Any]) -> Any:
        """Reduce one query's vectors to a float64, always in the same order."""
        builder = self.builder
        result = vectors[0]
        for vector in vectors[1:]:
            result = combine(result, vector)

        lanes = self.kind.lanes
        while lanes > 1:
            order = list(range(lanes))
            lanes //= 2
            mask = ir.VectorType(_I32, lanes)
            lower = builder.shuffle_vector(result, result, mask(order[:lanes]))
            upper = builder.shuffle_vector(result, result, mask(order[lanes:]))
            result = combine(lower, upper)
        scalar = builder.extract_element(result, _I32(0))
        return self.context.cast(builder, scalar, self.kind.dtype, types.float64)
