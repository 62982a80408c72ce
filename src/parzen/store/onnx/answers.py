"""From points to a compact stack's probabilities or targets."""

import numpy as np
import spox.opset.ai.onnx.v18 as op

from parzen.compact.stacks import Compact, CompactClassStack, CompactTargetStack
from parzen.engine import Floats
from parzen.model.class_stack import FLOOR, padded_priors
from parzen.network.boxes import Boxes
from parzen.network.column_units import ColumnUnits
from parzen.network.expert import Network
from parzen.network.kernel_units import KernelUnits
from parzen.store.onnx.points import encoded, located, with_derived, without_codes
from parzen.store.onnx.tensor import Tensor, apply, in_batches, joined, looked_up, where
from parzen.targets.network import TargetNetwork
from parzen.targets.warp import LARGEST_LOG, Warp

_BATCH = 32  # rows, whose differences from a set of centres take some 10 MB


def answers(stack: Compact, stored: Tensor) -> Tensor:
    """(rows, classes or targets). The classes' are probabilities under the training priors."""

    def of_batch(batch: Tensor) -> Tensor:
        points = with_derived(stack.schema, batch)
        outputs = _outputs(stack.experts[0].network, points)
        if isinstance(stack, CompactClassStack):
            return _probabilities(stack, outputs, points)
        assert isinstance(stack, CompactTargetStack)
        return _targets(stack, outputs)

    # As in `Filled`, a row with a gap that training lacked is answered once for each stand-in.
    stored = without_codes(stack.schema, stored)
    count, width = stack.stand_ins.shape
    is_first_gap = apply(op.isnan, stored) & ~np.isnan(stack.stand_ins).all(axis=0)
    has_one = is_first_gap.astype(float).sum(1) > 0.0
    gaps, rows = (apply(op.compress, each, has_one, axis=0).with_axis(1) for each in (is_first_gap, stored))
    filled = where(gaps, stack.stand_ins, rows).reshape(-1, width)

    found = in_batches(of_batch, joined([stored, filled], 0), _BATCH)
    n_rows = apply(op.shape, stored, end=1)
    plain = apply(op.slice, found, [0], n_rows)
    of_filled = apply(op.slice, found, n_rows, [2**62])
    means = of_filled.reshape(-1, count, stack.n_outputs).sum(1) / float(count)
    return apply(op.scatter_nd, plain, apply(op.transpose, apply(op.non_zero, has_one)), means)


def _outputs(network: Network, points: Tensor) -> Tensor:
    counts = [1, network.columns.count, network.boxes.count, *(each.count for each in network.kernels)]
    constant, of_columns, of_boxes, *of_kernels, _ = np.split(network.coefficients, np.cumsum(counts))
    parts = _column_sums(network.columns, points, of_columns)
    if network.boxes.count:
        parts.append(_inside(network.boxes, points) @ of_boxes)
    for units, coefficients in zip(network.kernels, of_kernels, strict=True):
        parts.append(_kernels(units, points) @ coefficients)
    return sum(parts[1:], parts[0]) + constant


def _column_sums(units: ColumnUnits, points: Tensor, coefficients: Floats) -> list[Tensor]:
    of_lines, of_ramps, of_flags = np.split(coefficients, np.cumsum([units.lines.width, len(units.heights)]))
    parts = []
    if len(of_lines):
        parts.append(located(units.lines, points) @ of_lines)
    if len(of_ramps):
        owners = np.repeat(np.arange(units.positions.width), np.diff(units.ramp_starts))
        numbers = np.arange(len(owners), dtype=float) - units.ramp_starts[owners]
        ramps = (located(units.positions, points).columns(owners) - numbers).clip(0, 1)
        parts.append(ramps * units.heights @ of_ramps)
    if units.levels.width:
        with_no_flag = np.vstack([of_flags, np.zeros(of_flags.shape[1])])
        parts.append(looked_up(with_no_flag, encoded(units.levels, points).astype(np.int64)).sum(1))
    return parts


def _inside(boxes: Boxes, points: Tensor) -> Tensor:
    values = encoded(boxes.encoding, points).columns(boxes.coordinates)
    is_within = (values > boxes.bounds[..., 0]) & (values <= boxes.bounds[..., 1])
    fails = apply(op.xor, is_within, boxes.are_inside != 0)
    return (fails.astype(float).sum(2) <= 0.0).astype(float)


def _kernels(units: KernelUnits, points: Tensor) -> Tensor:
    """As `Basis` defines them."""
    features, basis = units.features, units.basis
    number_centres, code_centres = np.split(basis.centres, [basis.n_numbers], axis=1)
    number_weights, code_weights = np.split(basis.weights, [basis.n_numbers])
    terms = []
    if features.numbers.width:
        numbers = located(features.numbers, points)
        if basis.kernel == "laplace":
            terms.append(apply(op.abs, numbers.with_axis(1) - number_centres) @ number_weights)
        else:
            own = numbers * numbers @ number_weights[:, None]
            terms.append(own + numbers * (-2 * number_weights) @ number_centres.T + number_centres**2 @ number_weights)
    if features.codes.width:
        matches = apply(op.equal, encoded(features.codes, points).with_axis(1), code_centres)
        terms.append(matches.astype(float) @ -code_weights + code_weights.sum())

    distances = sum(terms[1:], terms[0])
    if basis.kernel == "laplace":
        return apply(op.exp, distances * -1.0)
    roots = apply(op.sqrt, distances.clip(0, np.inf))
    return (roots + 1.0) * apply(op.exp, roots * -1.0)


def _probabilities(stack: CompactClassStack, outputs: Tensor, points: Tensor) -> Tensor:
    """As `ClassStack.finish`. With more than two classes, a compact network's outputs are the logs themselves."""
    assert stack.product is not None
    logs = outputs * np.array([0.0, 1.0]) if stack.n_outputs == 2 else outputs
    padding = padded_priors(stack.totals, stack.padding)
    floored = apply(op.log, apply(op.softmax, logs) + (padding + FLOOR))
    pooled = apply(op.softmax, floored * stack.product.sharpness + stack.product.biases)
    logs = apply(op.log, pooled + padding)
    doubt = stack.doubt
    if doubt.curves.width:
        variances = located(doubt.curves, points) @ (2 * np.pi * doubt.noise * doubt.shares)
        logs = logs / apply(op.sqrt, variances + 1.0)
    return apply(op.softmax, logs)


def _targets(stack: CompactTargetStack, outputs: Tensor) -> Tensor:
    """A compact network's scales need no smearing."""
    (expert,) = stack.experts
    assert isinstance(expert, TargetNetwork)
    means = joined([_inverse(warp, outputs.columns([at])) for at, warp in enumerate(expert.warps)], 1)
    levelled = means.clip(*expert.limits) * stack.level.factors + stack.level.offsets
    return levelled.clip(*stack.edges)


def _inverse(warp: Warp, outputs: Tensor) -> Tensor:
    scaled = outputs * warp.spread + warp.centre
    if warp.power == 0:
        scaled = apply(op.exp, scaled.clip(-np.inf, LARGEST_LOG))
    elif warp.power != 1:
        root = (scaled / 2.0).clip(0, np.inf)
        scaled = root * root
    return scaled * warp.unit + warp.origin
