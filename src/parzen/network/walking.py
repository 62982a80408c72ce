"""The network's outputs along walks, on which each point differs from the last in a few values.

Only the terms of those values are worked out again, so a step's cost does not grow with the columns. The local
units are left out, and the kernels are in float32: these outputs only guide an estimate.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from parzen.engine import Floats, Indices
from parzen.engine.arrays import contiguous
from parzen.engine.cpu import simd
from parzen.engine.cpu.geometry import PANEL_BYTES, aligned
from parzen.engine.jit import compiled, inner
from parzen.network.boxes import SIDES, Boxes
from parzen.network.column_units import ColumnUnits
from parzen.network.kernel_units import Features, KernelUnits

_PANEL = PANEL_BYTES // 4
_BLOCK = 32  # values that are compared at once, since in a wide table most blocks have no change


class _Moves(NamedTuple):
    """The changes from each point to the next. At a start, every value changes."""

    is_start: np.ndarray  # (steps,)
    ends: Indices  # (steps + 1,): of each step's moves
    values: Indices  # (moves,): which of a point's values changes
    turns: Indices  # (moves,): how often it has changed before
    states: Floats  # (turns, values): what each changes to. A coordinate reads one value, so these serve as points.

    @classmethod
    def of(cls, points: Floats, is_start: np.ndarray) -> Self:
        ends = np.zeros(len(points) + 1, np.intp)
        values, turns = np.empty((2, points.size), np.intp)
        n_turns = np.zeros(points.shape[1], np.intp)
        states = np.empty(points.shape)
        bits = contiguous(points).view(np.int64)  # so that a gap equals a gap
        compiled(_find_moves)(bits, is_start, ends, values, turns, n_turns, states.view(np.int64))
        states = states[: n_turns.max()]
        return cls(
            is_start, ends, values, turns, np.where(np.arange(len(states))[:, None] < n_turns, states, points[0])
        )


class _Readers(NamedTuple):
    """The terms that read each of a point's values."""

    starts: Indices  # (values + 1,)
    terms: Indices

    @classmethod
    def of(cls, sources: Indices, width: int) -> Self:
        """A source of -1 is none."""
        order = np.argsort(sources, kind="stable")
        return cls(np.searchsorted(sources[order], np.arange(width + 1)), order)


class _Curves(NamedTuple):
    """Lines, ramps and flags alike: at a coordinate x in piece p, the term is levels[p] + (x - p) slopes[p]."""

    readers: _Readers
    firsts: Indices  # (coordinates,): among all pieces
    n_pieces: Indices
    levels: Floats  # (pieces, outputs)
    slopes: Floats

    @classmethod
    def of(cls, units: ColumnUnits, coefficients: Floats, width: int) -> Self:
        n_lines, n_ramps, n_categories = units.lines.width, len(units.heights), units.levels.width
        of_lines, of_ramps, of_flags = np.split(coefficients, [n_lines, n_lines + n_ramps])
        rises = units.heights[:, None] * of_ramps
        n_own_ramps = np.diff(units.ramp_starts)
        before = np.cumsum(rises, axis=0) - rises
        before -= np.repeat(before[units.ramp_starts[:-1]], n_own_ramps, axis=0)
        of_levels = np.pad(of_flags, [(0, 1), (0, 0)])  # the last is for a level without a flag

        sources = [each.encoding.sources[each.selected] for each in (units.lines, units.positions)]
        return cls(
            _Readers.of(np.concatenate([*sources, units.levels.sources]), width),
            np.r_[np.arange(n_lines), n_lines + units.ramp_starts[:-1], np.full(n_categories, n_lines + n_ramps)],
            np.r_[np.full(n_lines, 1), n_own_ramps, np.full(n_categories, len(of_levels))],
            np.vstack([np.zeros_like(of_lines), before, of_levels]),
            np.vstack([of_lines, rises, np.zeros_like(of_levels)]),
        )


class _Sides(NamedTuple):
    """Of all boxes, end to end."""

    readers: _Readers
    coordinates: Indices
    bounds: Floats
    are_inside: np.ndarray
    coefficients: np.ndarray  # (outputs, boxes), in panels

    @classmethod
    def of(cls, boxes: Boxes, coefficients: Floats, width: int) -> Self:
        coordinates = boxes.coordinates.flatten()
        bounds = boxes.bounds.reshape(-1, 2).copy()
        are_inside = boxes.are_inside.ravel() != 0
        is_unused = are_inside & (bounds == [-np.inf, np.inf]).all(axis=1)
        sources = np.where(is_unused, -1, boxes.encoding.sources[coordinates])
        return cls(_Readers.of(sources, width), coordinates, bounds, are_inside, _in_panels(coefficients))


class _Kernels(NamedTuple):
    """One set, in panels."""

    readers: _Readers
    centres: np.ndarray  # (features, units)
    weights: Floats
    n_numbers: int
    is_matern: bool
    coefficients: np.ndarray  # (outputs, units)

    @classmethod
    def of(cls, units: KernelUnits, coefficients: Floats, width: int) -> Self:
        basis, numbers = units.basis, units.features.numbers
        readers = _Readers.of(np.r_[numbers.encoding.sources[numbers.selected], units.features.codes.sources], width)
        is_matern = basis.kernel == "matern"
        weights = contiguous(basis.weights)
        return cls(readers, _in_panels(basis.centres), weights, basis.n_numbers, is_matern, _in_panels(coefficients))


def _in_panels(by_unit: Floats) -> np.ndarray:
    """Transposed, in float32, and padded with zeros to whole panels of units."""
    panels = aligned((by_unit.shape[1], math.ceil(len(by_unit) / _PANEL) * _PANEL), np.float32)
    panels[:, : len(by_unit)] = by_unit.T
    return panels


@dataclass(frozen=True, eq=False)
class Walker:
    constant: Floats
    columns: ColumnUnits
    curves: _Curves
    boxes: Boxes
    sides: _Sides
    kernels: list[tuple[Features, _Kernels]]

    @classmethod
    def of(
        cls, columns: ColumnUnits, boxes: Boxes, kernels: tuple[KernelUnits, ...], coefficients: Floats, width: int
    ) -> Self:
        ends = np.cumsum([1, columns.count, boxes.count, *(each.count for each in kernels)])
        constant, of_columns, of_boxes, *of_kernels, _ = np.split(coefficients, ends)
        sets = [(each.features, _Kernels.of(each, own, width)) for each, own in zip(kernels, of_kernels, strict=True)]
        return cls(
            constant, columns, _Curves.of(columns, of_columns, width), boxes, _Sides.of(boxes, of_boxes, width), sets
        )

    def outputs(self, points: Floats, is_start: np.ndarray) -> Floats:
        """Nothing is carried over a start, so what follows one does not depend on the points before it."""
        moves = _Moves.of(points, is_start)
        states = moves.states
        outputs = np.repeat(self.constant, len(points), axis=0)
        running = np.empty(outputs.shape[1])

        along = np.hstack([self.columns.lines(states), self.columns.positions(states), self.columns.levels(states)])
        compiled(_add_curves)(moves, self.curves, along, running, outputs)
        if self.boxes.count:
            fails = np.zeros(len(self.sides.coordinates), np.float32)
            n_failing = aligned(self.sides.coefficients.shape[1:], np.float32)
            coordinates = contiguous(self.boxes.encoding(states))
            compiled(_add_boxes)(moves, self.sides, coordinates, fails, n_failing, outputs)
        for features, kernels in self.kernels:
            distances, values = aligned((2, kernels.centres.shape[1]), np.float32)
            compiled(_add_kernels)(moves, kernels, features(states), distances, values, outputs)
        return outputs


def _find_moves(
    points: Indices,
    is_start: np.ndarray,
    ends: Indices,
    values: Indices,
    turns: Indices,
    n_turns: Indices,
    states: Indices,
) -> None:
    move = 0
    for step in range(len(points)):
        point, last = points[step], points[max(step - 1, 0)]
        first = move
        for block in range(0, len(point), _BLOCK):
            end = min(block + _BLOCK, len(point))
            differing_bits = 1 * is_start[step]
            for value in range(block, end):
                differing_bits |= point[np.uintp(value)] ^ last[np.uintp(value)]
            for value in range(block, end if differing_bits else block):
                values[np.uintp(move)] = value  # without a branch, which the processor could not predict
                move += is_start[step] | (point[np.uintp(value)] != last[np.uintp(value)])
        for own in range(first, move):
            value = values[own]
            turns[own] = n_turns[value]
            states[n_turns[value], value] = point[value]
            n_turns[value] += 1
        ends[step + 1] = move


def _add_curves(moves: _Moves, curves: _Curves, along: Floats, running: Floats, outputs: Floats) -> None:
    starts, terms = curves.readers
    for step in range(len(outputs)):
        is_start = moves.is_start[step]
        for output in range(len(running)):
            total = 0.0 if is_start else running[output]
            for move in range(moves.ends[step], moves.ends[step + 1]):
                value, turn = moves.values[move], moves.turns[move]
                for at in range(starts[value], starts[value + 1]):
                    term = terms[at]
                    old = 0.0 if is_start else _height(curves, term, along[turn - 1, term], output)
                    total += _height(curves, term, along[turn, term], output) - old
            running[output] = total
            outputs[step, output] += total


@inner
def _height(curves: _Curves, term: int, coordinate: float, output: int) -> float:
    passed = min(max(int(coordinate), 0), curves.n_pieces[term] - 1)
    piece = curves.firsts[term] + passed
    return curves.levels[piece, output] + (coordinate - passed) * curves.slopes[piece, output]


def _add_boxes(
    moves: _Moves, sides: _Sides, coordinates: Floats, fails: np.ndarray, n_failing: np.ndarray, outputs: Floats
) -> None:
    """`fails` is for each side, and `n_failing` for each box. Both start at zero."""
    starts, terms = sides.readers
    n_boxes = len(n_failing)
    for step in range(len(outputs)):
        for move in range(moves.ends[step], moves.ends[step + 1]):
            value, turn = moves.values[move], moves.turns[move]
            for at in range(starts[value], starts[value + 1]):
                side = np.uintp(terms[at])
                coordinate = coordinates[turn, np.uintp(sides.coordinates[side])]
                is_within = (coordinate > sides.bounds[side, 0]) & (coordinate <= sides.bounds[side, 1])
                failing = np.float32(is_within != sides.are_inside[side])
                n_failing[side // np.uintp(SIDES)] += failing - fails[side]
                fails[side] = failing
        for output in range(outputs.shape[1]):
            lanes = simd.filled(n_failing, (0,), 0.0)
            for at in range(0, n_boxes, _PANEL):
                coefficients = simd.load(sides.coefficients, output * n_boxes + at)
                lanes = simd.add(lanes, simd.where_equal(simd.load(n_failing, at), 0.0, coefficients))
            outputs[step, output] += simd.totals(lanes)[0]


def _add_kernels(
    moves: _Moves, kernels: _Kernels, features: Floats, distances: np.ndarray, values: np.ndarray, outputs: Floats
) -> None:
    starts, terms = kernels.readers
    n_units = len(distances)
    for step in range(len(outputs)):
        is_start = moves.is_start[step]
        if is_start:
            for unit in range(n_units):
                distances[unit] = 0
        for move in range(moves.ends[step], moves.ends[step + 1]):
            value, turn = moves.values[move], moves.turns[move]
            for at in range(starts[value], starts[value + 1]):
                feature = terms[at]
                old = features[max(turn - 1, 0), feature]
                _move_along(kernels, feature, old, features[turn, feature], not is_start, distances)

        for at in range(0, n_units, _PANEL):
            distance = simd.zero_below(simd.load(distances, at), 0.0)  # from rounding
            if kernels.is_matern:
                distance = simd.sqrt(distance)
            kernel = simd.exp2(simd.multiply(distance, -1 / math.log(2)))
            if kernels.is_matern:
                kernel = simd.fma(kernel, distance, kernel)
            simd.store(values, at, 0, simd.zero_below(kernel, 1e-19))  # so that no product is subnormal
        for output in range(outputs.shape[1]):
            lanes = simd.filled(values, (0,), 0.0)
            for at in range(0, n_units, _PANEL):
                lanes = simd.fma(simd.load(values, at), simd.load(kernels.coefficients, output * n_units + at), lanes)
            outputs[step, output] += simd.totals(lanes)[0]


@inner
def _move_along(kernels: _Kernels, feature: int, old: float, new: float, has_old: bool, distances: np.ndarray) -> None:
    """One feature's term in every unit's distance."""
    before, after = simd.filled(distances, (0,), old), simd.filled(distances, (0,), new)
    gained = kernels.weights[feature]
    lost = -gained * has_old
    for at in range(0, len(distances), _PANEL):
        centres = simd.load(kernels.centres, feature * len(distances) + at)
        sums = simd.load(distances, at)
        if feature >= kernels.n_numbers:
            sums = simd.add_mismatches(simd.add_mismatches(sums, centres, after, gained), centres, before, lost)
        elif kernels.is_matern:
            sums = simd.add_squared_gaps(simd.add_squared_gaps(sums, centres, after, gained), centres, before, lost)
        else:
            sums = simd.add_gaps(simd.add_gaps(sums, centres, after, gained), centres, before, lost)
        simd.store(distances, at, 0, sums)
