"""The Triton loops. A program takes one block of queries through one *segment*, a run of one class's rows.

Tiles are (rows, queries), so that a thread owns a query and sums over rows in its own registers. Arrays are
feature-major. No float is passed by value, since Triton would round it to float32.
"""

import triton
import triton.language as tl

from parzen.engine import mixture

# The forms of the squared distance, fastest first.
PRODUCT = tl.constexpr(0)  # |q|^2 + |x|^2 - 2 q.x on tensor cores, as three TF32 products
DIFFERENCE = tl.constexpr(1)  # |q - x|^2 in float32
EXACT = tl.constexpr(2)  # |scale * (q - x)|^2 in float64

SUMS = tl.constexpr(0)
MOMENTS = tl.constexpr(1)
GRADIENT = tl.constexpr(2)

ALIGNMENT = tl.constexpr(4)  # classes start at multiples of this, for vector loads
_SOFTENING = tl.constexpr(mixture.SOFTENING)
_FARTHEST = tl.constexpr(mixture.FARTHEST)


@triton.jit
def _locate(segments: tl.tensor, query_stride: tl.tensor, QUERIES: tl.constexpr) -> tuple:
    """This program's segment and queries. Indices are 64-bit from here on."""
    blocks = tl.cdiv(query_stride, QUERIES)
    segment = (tl.program_id(0) // blocks).to(tl.int64)
    query = (tl.program_id(0) % blocks).to(tl.int64) * QUERIES + tl.arange(0, QUERIES)
    label = tl.load(segments + 3 * segment)
    first = tl.multiple_of(tl.load(segments + 3 * segment + 1), ALIGNMENT)
    count = tl.multiple_of(tl.load(segments + 3 * segment + 2).to(tl.int32), ALIGNMENT)
    return segment, label, first, count, query


@triton.jit
def _offsets(tile: tl.tuple, feature: tl.tensor, FORM: tl.constexpr) -> tl.tensor:
    rows, row_stride, points, query_stride, live, scales = tile
    point = tl.load(points + feature * query_stride, live, 0.0)
    offsets = tl.load(rows + feature * row_stride)[:, None] - point[None, :]
    if FORM == EXACT:
        offsets *= tl.load(scales + feature)
    return offsets


@triton.jit
def _squared(tile: tl.tuple, runs: tl.tensor, FORM: tl.constexpr, RUN: tl.constexpr) -> tl.tensor:
    """Squared distances. Features are summed a run at a time, which keeps the rounding errors small."""
    rows, row_stride, points, query_stride, live, _ = tile
    if FORM == PRODUCT:
        products = tl.zeros((points.shape[0], rows.shape[0]), tl.float32)
        for run in range(runs):
            features = run * RUN + tl.arange(0, RUN)
            left = tl.load(points[:, None] + features[None, :] * query_stride, live[:, None], 0.0)
            right = tl.load(rows[None, :] + features[:, None] * row_stride)
            products = tl.dot(left, right, products, input_precision="tf32x3")
        query_norms = tl.load(points + runs * RUN * query_stride, live, 0.0)
        row_norms = tl.load(rows + runs * RUN * row_stride)
        squared = tl.trans(query_norms[:, None] + row_norms[None, :] - 2 * products)
    else:
        squared = tl.full((rows.shape[0], points.shape[0]), 0.0, rows.dtype.element_ty)
        for run in range(runs):
            part = tl.full(squared.shape, 0.0, squared.dtype)
            for feature in tl.static_range(RUN):
                offsets = _offsets(tile, run * RUN + feature, FORM)
                part += offsets * offsets
            squared += part
        if FORM == EXACT:
            squared = tl.minimum(squared, tl.full((), _FARTHEST, tl.float64))
    return squared


@triton.jit
def _add(sums: tl.tuple, channel: tl.tensor, terms: tl.tensor) -> None:
    """Add a tile to one running sum. These live in memory, so there may be any number of them."""
    out, query_stride, live, shrink = sums
    at = out + channel * query_stride
    tl.store(at, tl.load(at, live) * shrink + tl.sum(terms, 0), live)


@triton.jit(do_not_specialize=["exponential", "leading", "targets"])
def reduce_segments(
    segments: tl.tensor,  # (segments, 3): class, first row, rows
    rows: tl.tensor,  # (padded features + 1, row_stride); the last is the squared norm
    points: tl.tensor,  # (classes, padded features + 1, query_stride), likewise; EXACT has one for all classes
    scales: tl.tensor,  # (classes, padded features + 1)
    ids: tl.tensor,  # (row_stride,)
    leave_out: tl.tensor,  # (query_stride,)
    row_stride: tl.tensor,
    query_stride: tl.tensor,
    padded: tl.tensor,
    runs: tl.tensor,
    pending: tl.tensor,  # (classes, query_stride)
    rates: tl.tensor,  # (classes,)
    weight_energies: tl.tensor,  # (row_stride,)
    values: tl.tensor,  # (targets, row_stride)
    factors: tl.tensor,  # (targets + classes, query_stride): by_value, then by_class
    lowests: tl.tensor,  # out (segments, query_stride)
    totals: tl.tensor,  # out (segments, channels, query_stride), zeroed
    totals_stride: tl.tensor,
    exponential: tl.tensor,
    leading: tl.tensor,
    targets: tl.tensor,
    OPERATION: tl.constexpr,
    FORM: tl.constexpr,
    RUN: tl.constexpr,
    ROWS: tl.constexpr,
    QUERIES: tl.constexpr,
) -> None:
    """Sums of 2^(lowest - energy) times a term, where energy = rate * radial(D) + weight energy.

    Channel 0's term is 1. MOMENTS has z_i z_j in channel i * len(z) + j, for j >= i. GRADIENT has
    factor * radial in channel 1, then factor * offset^2 (over radial, if exponential) per leading feature.
    """
    segment, label, first, count, query = _locate(segments, query_stride, QUERIES)
    live = query < query_stride
    wanted = tl.load(pending + label * query_stride + query, live, 0)
    if tl.max(wanted) == 0:
        return

    row_step = row_stride.to(tl.int64)
    query_step = query_stride.to(tl.int64)
    points += query if FORM == EXACT else label * (padded + 1) * query_step + query
    scales += label * (padded + 1)
    totals += segment * totals_stride + query
    left_out = tl.load(leave_out + query, wanted != 0, -1)
    leaves_any_out = tl.max(left_out) >= 0
    rate = tl.load(rates + label)

    # Finite, so that a tile without any weight gives zeros and not NaN.
    lowest = tl.full((QUERIES,), 1.7e308 if FORM == EXACT else 3e38, rate.dtype)
    total = tl.zeros((QUERIES,), rate.dtype)
    for start in range(0, count, ROWS):
        place = start + tl.arange(0, ROWS)
        row = first + place
        tile = (rows + row, row_step, points, query_step, live, scales)
        radial = _squared(tile, runs, FORM, RUN)
        if FORM != PRODUCT and exponential:
            radial = tl.sqrt(radial + tl.full((), _SOFTENING, rate.dtype))
        energies = radial * rate + tl.load(weight_energies + row, place < count, float("inf"))[:, None]
        if leaves_any_out:
            energies = tl.where(tl.load(ids + row)[:, None] == left_out[None, :], float("inf"), energies)

        lower = tl.minimum(lowest, tl.min(energies, 0))
        shrink = tl.exp2(lower - lowest)
        powers = tl.exp2(lower[None, :] - energies)
        total = total * shrink + tl.sum(powers, 0)
        lowest = lower

        sums = (totals, query_step, live, shrink)
        if OPERATION == MOMENTS:
            for left in range(1 + leading):
                channel = left * (1 + leading + targets) + 1
                weighted = powers
                if left > 0:
                    weighted *= _offsets(tile, left - 1, FORM)
                for feature in range(max(left - 1, 0), leading):
                    _add(sums, channel + feature, weighted * _offsets(tile, feature, FORM))
                for target in range(targets):
                    value = tl.load(values + target * row_step + row)
                    _add(sums, channel + leading + target, weighted * value[:, None])
        if OPERATION == GRADIENT:
            weighted = powers * tl.load(factors + (targets + label) * query_step + query, live, 0.0)[None, :]
            for target in range(targets):
                by_value = tl.load(factors + target * query_step + query, live, 0.0)
                weighted += powers * by_value[None, :] * tl.load(values + target * row_step + row)[:, None]
            _add(sums, 1, weighted * radial)
            if FORM != PRODUCT and exponential:
                weighted /= radial
            for feature in range(leading):
                offsets = _offsets(tile, feature, FORM)
                _add(sums, 2 + feature, weighted * offsets * offsets)
        if OPERATION != SUMS:
            tl.debug_barrier()  # the next tile reads what this one stored
    tl.store(lowests + segment * query_step + query, lowest, live)
    tl.store(totals, total, live)


@triton.jit
def write_distances(
    segments: tl.tensor,  # of one tile each; the arguments up to `runs` are as above
    rows: tl.tensor,
    points: tl.tensor,
    scales: tl.tensor,
    ids: tl.tensor,
    leave_out: tl.tensor,
    row_stride: tl.tensor,
    query_stride: tl.tensor,
    padded: tl.tensor,
    runs: tl.tensor,
    weight_energies: tl.tensor,
    out: tl.tensor,  # (query_stride, segments * ROWS)
    out_stride: tl.tensor,
    RUN: tl.constexpr,
    ROWS: tl.constexpr,
    QUERIES: tl.constexpr,
) -> None:
    """Squared distances in float64; infinite for padding and for rows left out."""
    segment, label, first, count, query = _locate(segments, query_stride, QUERIES)
    live = query < query_stride
    place = tl.arange(0, ROWS)
    row = first + place
    scales += label * (padded + 1)
    tile = (rows + row, row_stride.to(tl.int64), points + query, query_stride.to(tl.int64), live, scales)

    real = tl.load(weight_energies + row, place < count, float("inf")) < float("inf")
    left_out = tl.load(leave_out + query, live, -1)
    counted = real[:, None] & (tl.load(ids + row)[:, None] != left_out[None, :])
    squared = tl.where(counted, _squared(tile, runs, EXACT, RUN), float("inf"))
    tl.store(out + query[None, :] * out_stride + segment * ROWS + place[:, None], squared, live[None, :])
