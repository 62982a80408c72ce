"""Arithmetic on register tiles, for compiled loops.

A `Block` is `height` queries by one panel of rows, held as explicit LLVM vectors. As in NumPy, a scalar or
a block of height 1 broadcasts against a taller one. Offsets into arrays are flat and unchecked.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from parzen.engine.cpu.geometry import TILE, VECTORS
from parzen.engine.cpu.vectors import Block, Emitter

# Numba's own annotation keeps the first parameter, which callers do not pass.
intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic


def _typed(result: Any, kind: Block, kinds: Sequence[Any], emit: Callable[..., Any]) -> tuple[Any, Any]:
    """What Numba wants from an intrinsic: its signature and code generator."""
    return result(*kinds), lambda context, builder, _, args: emit(Emitter(context, builder, kind), *args)


def _lanewise(emit: Callable[..., Any], *kinds: Any) -> tuple[Any, Any]:
    blocks = [each for each in kinds if isinstance(each, Block)]
    kind = max(blocks, key=lambda each: each.height)

    def each_vector(e: Emitter, *args: Any) -> Any:
        return e.block([emit(e, *vectors) for vectors in e.zipped(args, kinds)])

    return _typed(kind, kind, kinds, each_vector)


@intrinsic
def itemsize(_: Any, array: Any) -> Any:
    """`array.itemsize` as a constant, so that branches on it vanish."""
    size = array.dtype.bitwidth // 8
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, size)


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
def zero_below(_: Any, x: Any, bound: Any) -> Any:
    def emit(e: Emitter, value: Any, limit: Any) -> Any:
        is_below = e.builder.fcmp_ordered("<", value, limit)
        return e.builder.select(is_below, e.constant(0), value)

    return _lanewise(emit, x, bound)


@intrinsic
def where_equal(_: Any, keys: Any, key: Any, x: Any) -> Any:
    """x where the keys equal `key`, and otherwise 0."""

    def emit(e: Emitter, each: Any, wanted: Any, value: Any) -> Any:
        is_equal = e.builder.fcmp_ordered("==", each, wanted)
        return e.builder.select(is_equal, value, e.constant(0))

    return _lanewise(emit, keys, key, x)


@intrinsic
def sqrt(_: Any, x: Any) -> Any:
    return _lanewise(lambda e, x: e.call("sqrt", x), x)


@intrinsic
def exp2(_: Any, x: Any) -> Any:
    """2^x, saturating far short of overflow and underflow."""

    def emit(e: Emitter, value: Any) -> Any:
        powers = e.exp2(e.vectors(value, x))
        return e.block(powers)

    return _typed(x, x, (x,), emit)


@intrinsic
def filled(_: Any, like: Any, slots: Any, value: Any) -> Any:
    """A block of one value, with the dtype of the array `like` and a query for each slot."""
    kind = Block(like.dtype, slots.count)
    return _typed(kind, kind, (like, slots, value), lambda e, _, __, x: e.block(e.vectors(x, value)))


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """One panel of rows."""
    kind = Block(array.dtype, 1)

    def emit(e: Emitter, data: Any, at: Any) -> Any:
        return e.block([e.builder.load(each, align=4) for each in e.addresses(data, array, at, at)])

    return _typed(kind, kind, (array, types.intp), emit)


@intrinsic
def load_each(_: Any, array: Any, slots: Any, offset: Any, stride: Any) -> Any:
    """As many panels as there are slots, `stride` apart."""
    kind = Block(array.dtype, slots.count)

    def emit(e: Emitter, data: Any, _: Any, at: Any, step: Any) -> Any:
        return e.block([e.builder.load(each, align=4) for each in e.addresses(data, array, at, step)])

    return _typed(kind, kind, (array, slots, types.intp, types.intp), emit)


@intrinsic
def store(_: Any, array: Any, offset: Any, stride: Any, block: Any) -> Any:
    def emit(e: Emitter, data: Any, at: Any, step: Any, value: Any) -> None:
        for vector, address in zip(e.vectors(value, block), e.addresses(data, array, at, step), strict=True):
            e.builder.store(vector, address, align=4)

    return _typed(types.void, block, (array, types.intp, types.intp, block), emit)


@intrinsic
def store_first(_: Any, array: Any, offset: Any, stride: Any, block: Any, count: Any) -> Any:
    """Store the panels of the first `count` queries only."""

    def emit(e: Emitter, data: Any, at: Any, step: Any, value: Any, height: Any) -> None:
        pairs = list(zip(e.vectors(value, block), e.addresses(data, array, at, step), strict=True))
        for row in range(block.height):
            with e.builder.if_then(e.builder.icmp_signed(">", height, height.type(row))):
                for vector, address in pairs[row * VECTORS : (row + 1) * VECTORS]:
                    e.builder.store(vector, address, align=4)

    return _typed(types.void, block, (array, types.intp, types.intp, block, types.intp), emit)


@intrinsic
def broadcast(_: Any, array: Any, slots: Any, stride: Any, offset: Any) -> Any:
    """For each slot, array[slot * stride + offset] in all of that query's lanes."""
    kind = Block(array.dtype, slots.count)

    def emit(e: Emitter, data: Any, indices: Any, step: Any, at: Any) -> Any:
        starts = [e.builder.mul(slot, step) for slot in cgutils.unpack_tuple(e.builder, indices)]
        scalars = [e.builder.load(e.element(data, array, start, at)) for start in starts]
        vectors = []
        for scalar in scalars:
            vectors += [e.splat(scalar)] * VECTORS
        return e.block(vectors)

    return _typed(kind, kind, (array, slots, types.intp, types.intp), emit)


def _offsets(e: Emitter, rows: Any, points: Any, scale: Any) -> Iterator[Any]:
    """x - q, one vector at a time: LLVM keeps the order of the code, and twelve at once would spill.

    Float32 rows are scaled beforehand; float64 ones are scaled here.
    """
    row_vectors = cgutils.unpack_tuple(e.builder, rows)
    point_vectors = cgutils.unpack_tuple(e.builder, points)
    for row, point in zip(cycle(row_vectors), point_vectors):
        offset = e.builder.fsub(row, point)
        yield offset if e.kind.bits == 32 else e.builder.fmul(offset, e.splat(scale))


@intrinsic
def offsets(_: Any, rows: Any, points: Any, scale: Any) -> Any:
    def emit(e: Emitter, *args: Any) -> Any:
        return e.block(list(_offsets(e, *args)))

    return _typed(points, points, (rows, points, scale), emit)


@intrinsic
def add_squares(_: Any, sums: Any, rows: Any, points: Any, scale: Any) -> Any:
    """sums + offsets^2"""

    def emit(e: Emitter, before: Any, *args: Any) -> Any:
        pairs = zip(_offsets(e, *args), e.vectors(before, sums), strict=True)
        return e.block([e.call("fmuladd", offset, offset, total) for offset, total in pairs])

    return _typed(sums, sums, (sums, rows, points, scale), emit)


@intrinsic
def add_weighted_squares(_: Any, sums: Any, weights: Any, row: Any, rows: Any, points: Any, scale: Any) -> Any:
    """`sums`, of height 1, plus weights[:, row:] * offsets^2 summed over the queries."""

    def emit(e: Emitter, before: Any, data: Any, at: Any, *args: Any) -> Any:
        totals = cgutils.unpack_tuple(e.builder, before)
        addresses = e.addresses(data, weights, at, at.type(TILE))
        pairs = zip(_offsets(e, *args), addresses, strict=True)
        for index, (offset, address) in enumerate(pairs):
            weighted = e.builder.fmul(offset, e.builder.load(address, align=4))
            totals[index % VECTORS] = e.call("fmuladd", weighted, offset, totals[index % VECTORS])
        return e.block(totals)

    return _typed(sums, points, (sums, weights, types.intp, rows, points, scale), emit)


def _accumulated(add_term: Callable[..., Any], sums: Any, rows: Any, points: Any, weights: Any) -> tuple[Any, Any]:
    """Add a term for each pair, one vector at a time. If `sums` is the shorter block, queries share its rows."""

    def emit(e: Emitter, before: Any, *args: Any) -> Any:
        totals = cgutils.unpack_tuple(e.builder, before)
        for index, vectors in enumerate(e.zipped(args, (rows, points, weights))):
            at = index % len(totals)
            totals[at] = add_term(e, totals[at], *vectors)
        return e.block(totals)

    return _typed(sums, points, (sums, rows, points, weights), emit)


@intrinsic
def add_gaps(_: Any, sums: Any, rows: Any, points: Any, weights: Any) -> Any:
    """sums + weights * |rows - points|"""

    def add_term(e: Emitter, total: Any, row: Any, point: Any, weight: Any) -> Any:
        gap = e.call("fabs", e.builder.fsub(row, point))
        return e.call("fmuladd", gap, weight, total)

    return _accumulated(add_term, sums, rows, points, weights)


@intrinsic
def add_squared_gaps(_: Any, sums: Any, rows: Any, points: Any, weights: Any) -> Any:
    """sums + weights * (rows - points)^2"""

    def add_term(e: Emitter, total: Any, row: Any, point: Any, weight: Any) -> Any:
        gap = e.builder.fsub(row, point)
        return e.call("fmuladd", e.builder.fmul(gap, weight), gap, total)

    return _accumulated(add_term, sums, rows, points, weights)


@intrinsic
def add_mismatches(_: Any, sums: Any, rows: Any, points: Any, weights: Any) -> Any:
    """sums + weights * [rows != points]"""

    def add_term(e: Emitter, total: Any, row: Any, point: Any, weight: Any) -> Any:
        differs = e.builder.fcmp_unordered("!=", row, point)
        return e.builder.select(differs, e.builder.fadd(total, weight), total)

    return _accumulated(add_term, sums, rows, points, weights)


@intrinsic
def totals(_: Any, block: Any) -> Any:
    """Each query's sum over its lanes, as a tuple."""

    def emit(e: Emitter, value: Any) -> Any:
        vectors = e.vectors(value, block)
        starts = range(0, len(vectors), VECTORS)
        return e.block([e.across(vectors[at : at + VECTORS], e.builder.fadd) for at in starts])

    return _typed(types.UniTuple(types.float64, block.height), block, (block,), emit)


@intrinsic
def least(_: Any, block: Any) -> Any:
    def emit(e: Emitter, value: Any) -> Any:
        return e.across(e.vectors(value, block), lambda x, y: e.pick("<", x, y))

    return _typed(types.float64, block, (block,), emit)


@intrinsic
def at_most(_: Any, block: Any, bound: Any) -> Any:
    """A bit for each row of one panel: whether it is at most `bound`."""

    def emit(e: Emitter, value: Any, limit: Any) -> Any:
        builder = e.builder
        word = ir.IntType(64)
        bits = word(0)
        for index, pair in enumerate(e.zipped((value, limit), (block, bound))):
            flags = builder.fcmp_ordered("<=", *pair)
            mask = builder.bitcast(flags, ir.IntType(block.lanes))
            shifted = builder.shl(builder.zext(mask, word), word(index * block.lanes))
            bits = builder.or_(bits, shifted)
        return bits

    return _typed(types.int64, block, (block, bound), emit)


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    return bits(bits), lambda context, builder, _, args: builder.cttz(args[0], ir.IntType(1)(1))


@intrinsic
def bit_count(_: Any, bits: Any) -> Any:
    return bits(bits), lambda context, builder, _, args: builder.ctpop(args[0])


@intrinsic
def increment(_: Any, index: Any) -> Any:
    """index + 1, hidden from LLVM, which would unroll a loop it could count and spill the register tile."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        word = args[0].type
        identity = ir.InlineAsm(ir.FunctionType(word, [word]), "", "=r,0")
        return builder.call(identity, [builder.add(args[0], word(1))], attrs=("readnone", "nounwind"))

    return types.intp(types.intp), emit


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start to bring an element into the cache, and do not wait for it."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        option = ir.IntType(32)
        signature = ir.FunctionType(ir.VoidType(), [address.type, option, option, option])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(function, [address, option(0), option(3), option(1)])  # to read, into every level, as data

    return types.void(array, types.intp), emit


@intrinsic
def never_inline(_: Any) -> Any:
    """Keep the calling function apart, so that its loops have all the registers to themselves."""
    return types.void(), lambda context, builder, *_: builder.function.attributes.add("noinline")
