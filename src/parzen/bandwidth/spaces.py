"""The coordinates in which widths are learned: standardised or ranked. `whitening` has the rotated ones."""

import numpy as np

from parzen.engine import Floats, Indices
from parzen.experts.coordinates import Coordinates, Scaling
from parzen.experts.ranks import Ranks
from parzen.tables import statistics
from parzen.tables.encoding import Encoding
from parzen.tables.rows import Rows
from parzen.validation.sampling import stratified_sample

SAMPLE = 20_000
"""Rows enough for quantiles and covariances."""

_KNOTS = 200


def standardised(rows: Rows, encoding: Encoding, selected: Indices) -> Coordinates:
    """Those of the selected coordinates that vary, at unit variance. A two-valued one becomes 0 and 1."""
    blocks = (statistics.standard(values, rows.weights) for _, values in encoding.in_blocks(rows.points, selected))
    centre, spread, _ = map(np.concatenate, zip(*blocks, strict=True))
    varying = np.flatnonzero(spread)
    return Coordinates(encoding, selected[varying], scaling=Scaling(centre[varying], spread[varying]))


def ranked(rows: Rows, standard: Coordinates, rng: np.random.Generator) -> Coordinates:
    """Each value's rank, interpolated between quantiles and then standardised."""
    sample, boosts = stratified_sample(rows.starts, SAMPLE, rng)
    blocks, weights = standard.encoding.in_blocks(rows.points, standard.selected), rows.weights[sample] * boosts
    knots, ranks = np.empty((2, standard.width, _KNOTS + 1))
    for at, column in enumerate(column for _, values in blocks for column in values.T):
        knots[at], ranks[at] = _rank_curve(np.r_[column[sample], column.min(), column.max()], np.r_[weights, 0, 0])
    return Coordinates(standard.encoding, standard.selected, Ranks(knots, ranks))


def _rank_curve(column: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Knots, and their mid-ranks F(v) - P(v) / 2 at mean 0 and unit variance. Two values get 0 and 1."""
    values, place = np.unique(column, return_inverse=True)
    mass = np.bincount(place, weights) / weights.sum()
    below = np.cumsum(mass)
    if len(values) <= _KNOTS:
        chosen = np.minimum(np.arange(_KNOTS + 1), len(values) - 1)
    else:
        chosen = np.searchsorted(below, np.linspace(0, 1, _KNOTS + 1) - 1e-9)
        chosen[-1] = len(values) - 1
    if len(values) == 2:
        return values[chosen], chosen.astype(float)
    centred = below - mass / 2 - 0.5
    spread = np.sqrt(mass @ centred**2)
    return values[chosen], centred[chosen] / (spread if spread > 0 else 1.0)
