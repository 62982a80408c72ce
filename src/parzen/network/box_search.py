"""Finds boxes in which the residuals are far from zero: where thresholds on a few columns act together.

A trial takes the points of a box that was found, or of one side of a random cut, and looks for their best further cut.
A cut must be far beyond chance. So noise seldom gives one, and those that are found hardly flatter a held-out row.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from parzen.engine import Floats, Indices
from parzen.engine.jit import compiled
from parzen.model.variables import Variables
from parzen.network.boxes import SIDES, Boxes
from parzen.network.placing import level_codes
from parzen.network.residuals import RIDGE, Residuals
from parzen.tables.distinct import Distinct
from parzen.tables.encoding import Encoding

_MOST_BOXES = 300
_MOST_COORDINATES = 48
_BINS = 128
_LEAST_GAIN = 15.0  # by `best_cut`, whose cautious variance seldom lets the best of all trials on noise pass it
_PATIENCE, _MOST_TRIALS = 60, 600
_STEP = 0.8
_NESTED = 0.5


class _Side(NamedTuple):
    """It holds for the bins from `first` to `last` of a coordinate, or for the others."""

    coordinate: int
    first: int
    last: int
    is_inside: bool

    @property
    def opposite(self) -> "_Side":
        return self._replace(is_inside=not self.is_inside)


_Box = tuple[_Side, ...]


@dataclass(frozen=True, eq=False)
class _Binned:
    encoding: Encoding
    edges: list[Floats]  # bin k of a coordinate has the values above its edge k, up to the next
    is_code: np.ndarray
    chances: Floats  # of a random cut's being in each coordinate
    bins: np.ndarray  # (points, coordinates)
    by_coordinate: np.ndarray  # the same, transposed

    @classmethod
    def of(cls, encoding: Encoding, is_code: np.ndarray, residuals: Residuals) -> Self:
        """Of the most important coordinates."""
        importances = residuals.importances[encoding.sources]
        kept = np.argsort(-importances, kind="stable")[:_MOST_COORDINATES]
        encoding = encoding.keeping(kept)

        columns = np.ascontiguousarray(encoding(residuals.points).T)
        edges = _edges(Distinct.of(columns.T), is_code[kept])
        bins = np.array(
            [np.searchsorted(own, column) - 1 for own, column in zip(edges, columns, strict=True)], np.uint8
        )
        chances = importances[kept] + 0.3 * importances[kept].mean() + 1e-9
        return cls(encoding, edges, is_code[kept], chances / chances.sum(), np.ascontiguousarray(bins.T), bins)

    def inside(self, box: _Box) -> Indices:
        is_in = np.ones(len(self.bins), bool)
        for side in box:
            bins = self.by_coordinate[side.coordinate]
            is_in &= ((bins >= side.first) & (bins <= side.last)) == side.is_inside
        return np.flatnonzero(is_in)

    def random_side(self, rng: np.random.Generator) -> _Side:
        coordinate = int(rng.choice(len(self.chances), p=self.chances))
        last = int(self.bins[rng.integers(len(self.bins)), coordinate])
        return _Side(coordinate, last if self.is_code[coordinate] else 0, last, bool(rng.integers(2)))

    def best_cut(self, box: _Box, pulls: Floats) -> tuple[float, _Side]:
        """The gain (G_1 - G H_1 / H)^2 / (V_1 (H_2 / H)^2 + V_2 (H_1 / H)^2 + ridge), and one side of that cut.

        G, H and V are the sums of the `pulls`: in the box, and in its parts 1 and 2.
        """
        sums = np.zeros((len(self.edges), _BINS, 3))
        gains = np.empty(sums.shape[:2])
        compiled(_gains)(self.bins, self.inside(box), pulls, self.is_code, sums, gains)
        coordinate, last = divmod(int(gains.argmax()), _BINS)
        return float(gains.max()), _Side(coordinate, last if self.is_code[coordinate] else 0, last, True)

    def as_units(self, boxes: list[_Box]) -> Boxes:
        coordinates = np.zeros((len(boxes), SIDES), np.intp)
        bounds = np.zeros((len(boxes), SIDES, 2))
        are_inside = np.zeros((len(boxes), SIDES), np.intp)
        for at, box in enumerate(boxes):
            coordinates[at] = box[0].coordinate
            for place, side in enumerate(box):
                coordinates[at, place] = side.coordinate
                bounds[at, place] = self.edges[side.coordinate][[side.first, side.last + 1]]
                are_inside[at, place] = side.is_inside
        used, places = np.unique(coordinates, return_inverse=True)
        return Boxes(self.encoding.keeping(used), places.reshape(-1, SIDES), bounds, are_inside)


def _cuttable(variables: Variables) -> tuple[Encoding, np.ndarray]:
    """The numbers and the categories, and which are which. Of a long list of levels, only the level means."""
    numbers = variables.encoding.keeping(variables.numbers)
    is_short = [len(variables.schema.used[at].levels) < _BINS for at in variables.categories]
    encoding = numbers.followed_by(level_codes(variables).keeping(np.flatnonzero(is_short)))
    return encoding, np.arange(encoding.width) >= numbers.width


def _edges(distinct: Distinct, are_codes: np.ndarray) -> list[Floats]:
    """For each column. They lie halfway between values, so that a query need not match one exactly."""
    ranks = distinct.ranks + distinct.places / distinct.repeated(distinct.sizes)
    starts_a_bin = distinct.evenly(ranks, _BINS)
    edges = []
    for at, is_code in enumerate(are_codes):
        values = distinct.values[distinct.column(at)]
        if is_code:
            edges.append(np.r_[values[0] - 0.5, values + 0.5])
        else:
            firsts = np.flatnonzero(starts_a_bin[distinct.column(at)])[1:]
            edges.append(np.r_[-np.inf, values[firsts - 1] / 2 + values[firsts] / 2, np.inf])
    return edges


def find_boxes(variables: Variables, residuals: Residuals, rng: np.random.Generator) -> Boxes:
    encoding, is_code = _cuttable(variables)
    if not encoding.width:
        return Boxes.none()
    binned = _Binned.of(encoding, is_code, residuals)
    # The coordinates were chosen by the targets, and the best chance gain among n^2 pairs of them grows as 4 log n.
    least_gain = _LEAST_GAIN + 4 * np.log(encoding.width / binned.encoding.width)
    pulls = np.ascontiguousarray(residuals.pulls().transpose(1, 0, 2))
    found: list[_Box] = []
    last_success = 0
    for trial in range(_MOST_TRIALS):
        if trial - last_success > _PATIENCE or len(found) >= _MOST_BOXES:
            break
        output = int(rng.integers(len(pulls)))
        gain, parent, side = _tried(binned, found, pulls[output], rng)
        if gain < least_gain:
            continue
        last_success = trial
        for box in (*parent, side), (*parent, side.opposite):
            rows = binned.inside(box)
            gradients, curvatures, _ = pulls[:, rows].sum(axis=1).T
            residuals.outputs[rows] += _STEP * gradients / (curvatures + RIDGE)
            pulls[:, rows] = residuals.pulls(rows).transpose(1, 0, 2)
            if box not in found:
                found.append(box)
    return binned.as_units(found) if found else Boxes.none()


def _tried(binned: _Binned, found: list[_Box], pulls: Floats, rng: np.random.Generator) -> tuple[float, _Box, _Side]:
    """A gain, a box, and the cut of it."""
    if found and rng.random() < _NESTED:
        parent = found[rng.integers(len(found))][-(SIDES - 1) :]
        gain, side = binned.best_cut(parent, pulls)
        return gain, parent, side

    # The random cut is only a start: it is chosen again, given the one that it led to.
    first = binned.random_side(rng)
    gain, side = binned.best_cut((first,), pulls)
    best = gain, (first,), side
    if gain > _LEAST_GAIN / 2:
        for parent in (side,), (side.opposite,):
            other_gain, other_side = binned.best_cut(parent, pulls)
            if other_gain > best[0]:
                best = other_gain, parent, other_side
    return best


def _gains(bins: np.ndarray, rows: Indices, pulls: Floats, is_code: np.ndarray, sums: Floats, gains: Floats) -> None:
    whole_gradient, whole_curvature, whole_variance = 0.0, 1e-12, 0.0
    for row in rows:
        gradient, curvature, variance = pulls[row, 0], pulls[row, 1], pulls[row, 2]
        whole_gradient += gradient
        whole_curvature += curvature
        whole_variance += variance
        for coordinate in range(bins.shape[1]):
            at = bins[row, coordinate]
            sums[coordinate, at, 0] += gradient
            sums[coordinate, at, 1] += curvature
            sums[coordinate, at, 2] += variance
    for coordinate in range(len(gains)):
        gradient, curvature, variance = 0.0, 0.0, 0.0
        for at in range(gains.shape[1]):
            kept = 0.0 if is_code[coordinate] else 1.0
            gradient = kept * gradient + sums[coordinate, at, 0]
            curvature = kept * curvature + sums[coordinate, at, 1]
            variance = kept * variance + sums[coordinate, at, 2]
            share = curvature / whole_curvature
            spread = variance * (1 - share) ** 2 + (whole_variance - variance) * share**2
            gains[coordinate, at] = (gradient - share * whole_gradient) ** 2 / (spread + RIDGE)
