"""How far a point lies from a density's rows: from the nearest, and from the bulk of them."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from parzen.engine import Engine, Floats, Indices, Mixture
from parzen.model.coordinates import Coordinates
from parzen.model.ranks import Ranks
from parzen.model.windows import REACH, Windows
from parzen.tables import statistics
from parzen.tables.rows import Rows
from parzen.validation.sampling import by_weight

_SAMPLE = 20_000  # rows, for the columns' quantiles
_KNOT_SCORES = np.linspace(-3.5, 3.5, 57)
_FAR_KNOTS = np.r_[0.5, 1, 2, 4, np.geomspace(10, 1e12, 23)]  # in spreads beyond a column's ends
_FLAG = 1.5  # so two levels are about as far apart as two ordinary numbers
_NEVER_SEEN = 1e3  # how far any change is in a flag that never varied; a constant's spread is its size over this

_BULK_DRAWS = 1000
_FRINGE = 0.1  # of the rows, which are set aside; found by their distance to the nearest half as many
_NEIGHBOURS = 0.02  # the share of the rows that a point has to be near, among the rest


def even_windows(rows: Rows, rng: np.random.Generator) -> Windows:
    """Kernels that look at every column alike."""
    schema = rows.schema
    encoding = schema.plain
    every = np.arange(encoding.width)
    is_number = ~(schema.is_category[encoding.sources] | schema.is_flag)
    drawn, counts = np.unique(by_weight(rows.weights, _SAMPLE, rng), return_counts=True)
    weights = counts * len(drawn) / counts.sum()

    knots, values = np.empty((2, encoding.width, len(_KNOT_SCORES) + 2 * len(_FAR_KNOTS)))
    for places, block in encoding.in_blocks(rows.points, every):
        for at, column in zip(places, block.T, strict=True):
            if is_number[at]:
                knots[at], values[at] = _even_scale(column[drawn], weights)
            else:
                knots[at] = np.linspace(-1, 1, knots.shape[1])
                values[at] = knots[at] * (_FLAG if np.ptp(column) else _NEVER_SEEN)
    coordinates = Coordinates(encoding, every, Ranks(knots, values))
    return replace(Windows.exponential(coordinates, 1, scale=3.0), reach=REACH)


def _even_scale(column: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Knots x, and at each (z(x) + 8 asinh((x - median) / 4 spread)) / 3, for the normal score z at unit variance.

    Normal scores alone would close every gap between values, and a straight scale lets one long tail drown the rest.
    """
    distinct, places, ranks = statistics.mid_ranks(column, weights)
    total = weights.sum()
    scores = ndtri((ranks * total + 0.5) / (total + 1))
    _, deviation = statistics.centre_and_spread(scores[places, None], weights)

    low, median, high = statistics.quantiles(column, weights, [0.05, 0.5, 0.95])
    spread = np.hypot((high - low) / 3.3, statistics.std(column[:, None], weights)[0] / 10)
    if statistics.is_constant(distinct[0], distinct[-1]):
        spread = (abs(median) or 1) / _NEVER_SEEN
        scores[:] = 0

    chosen = np.searchsorted(scores, _KNOT_SCORES).clip(max=len(distinct) - 1)
    chosen[[0, -1]] = 0, len(distinct) - 1
    with np.errstate(over="ignore"):
        knots = np.r_[distinct[0] - spread * _FAR_KNOTS[::-1], distinct[chosen], distinct[-1] + spread * _FAR_KNOTS]
    knots = knots.clip(-8e307, 8e307)
    normal = np.pad(scores[chosen], len(_FAR_KNOTS), "edge") / deviation
    return knots, (normal + 8 * np.arcsinh((knots - median) / spread / 4)) / 3


class Bulk(NamedTuple):
    """Draws from the rows without their fringe, so that a small crowd of like outliers is not among them."""

    mixture: Mixture
    n_neighbours: int

    @classmethod
    def of(cls, whole: Mixture, engine: Engine, rng: np.random.Generator) -> Self:
        drawn = by_weight(whole.weights, min(_BULK_DRAWS, 4 * len(whole.weights)), rng)
        draws = Mixture.of(whole.centres[drawn], ids=whole.ids[drawn])
        distances = cls(draws, _share_of(drawn, _FRINGE / 2)).distances(engine, draws.centres, draws.ids)
        kept = drawn[distances <= np.quantile(distances, 1 - _FRINGE, method="higher")]
        return cls(Mixture.of(whole.centres[kept], ids=whole.ids[kept]), _share_of(drawn, _NEIGHBOURS))

    def distances(self, engine: Engine, points: Floats, leave_out: Indices | None) -> Floats:
        """To the farthest of each point's neighbours; 0 if it has none."""
        squares = engine.nearest(self.mixture, points, self.n_neighbours, leave_out).squared_distances[:, 0]
        return np.sqrt(squares.max(axis=1, where=np.isfinite(squares), initial=0))


def _share_of(drawn: Indices, share: float) -> int:
    return max(round(share * len(drawn)), 1)
