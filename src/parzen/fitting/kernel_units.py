"""Places the kernel units on the training points, and cuts the points into tiles for the local ones."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from parzen.bandwidth.marginal import NARROWING, BlockLikelihood, column_weights
from parzen.engine import Basis, Floats, Indices
from parzen.experts.coordinates import Coordinates, Scaling, softened
from parzen.experts.kernel_units import Features, KernelUnits, LocalUnits, projected
from parzen.fitting.column_units import curves, evenly, mid_ranks
from parzen.fitting.request import Request
from parzen.fitting.variables import Variables
from parzen.tables import statistics
from parzen.tables.encoding import Encoding, Part

_CENTRES = {"laplace": 700, "matern": 500}
_KNOTS = 257
_GAP_CODE = -2.0
_TILE = 256


def kernel_units(
    variables: Variables, targets: Floats, request: Request, advance: Callable[[], None], with_local: bool = False
) -> tuple[tuple[KernelUnits, ...], float]:
    """Laplace units, which act much like trees; Matérn units, which suit smooth targets; and the local variance."""
    selected = variables.for_kernels
    codes = Encoding.of([Part(int(at), [None], [_GAP_CODE], [0.0]) for at in variables.categories])
    values, centred = variables.values(selected), targets - statistics.mean(targets, variables.counts)
    scaling, is_two_valued = robust_scaling(values)
    scores = Coordinates(variables.encoding.keeping(selected), np.arange(len(selected)), None, scaling, None, True)
    blends = [_blend(*each) for each in zip(values.T, *scaling, is_two_valued, strict=True)]
    found, local_variance, rng = [], 0.0, request.rng
    for kernel, numbers in ("laplace", curves(variables.encoding, selected, blends)), ("matern", scores):
        features = Features(numbers, codes)
        points = Basis(features(variables.points), np.ones(features.width), numbers.width, kernel)  # type: ignore[arg-type]
        has_narrow_kernel = with_local and kernel == "laplace"
        likelihood = BlockLikelihood(
            request.engine, points, centred, variables.counts, has_narrow_kernel, variables.groups
        )
        weights, variance = column_weights(likelihood, rng, advance)
        local_variance += variance
        centres = points.centres[np.sort(rng.permutation(points.n_units)[: _CENTRES[kernel]])]
        found.append(KernelUnits(features, replace(points, centres=centres, weights=weights)))
    return tuple(found), local_variance


def robust_scaling(values: Floats) -> tuple[Scaling, np.ndarray]:
    """About the median, in standard deviations; and which columns have two values, and so become 0 and 1."""
    centre, spread, is_two_valued = statistics.standard(values, np.ones(len(values)))
    return Scaling(np.where(is_two_valued, centre, np.median(values, axis=0)), spread), is_two_valued


def _blend(column: Floats, centre: float, spread: float, is_two_valued: bool) -> tuple[Floats, Floats]:
    """Knots, and at each the mean of the softened standard score and the rank at unit variance."""
    values, ranks = mid_ranks(column)
    if is_two_valued:
        return values, np.arange(2.0)
    scores = softened((values - centre) / spread)
    blend = (scores + ranks / np.interp(column, values, ranks).std()) / 2
    knots = evenly(blend, _KNOTS)
    return values[knots], blend[knots]


def local_units(wide: KernelUnits, variance: float, points: Floats) -> tuple[LocalUnits, Indices]:
    """Narrower copies of these kernels on all the points, and the order into which that puts the points."""
    features, basis = wide.features(points), wide.basis
    scales = basis.weights * (np.arange(basis.n_features) < (basis.n_numbers or basis.n_features))
    tiles, directions, thresholds = [np.arange(len(points))], [], []
    while max(map(len, tiles)) > _TILE:
        halves = []
        for tile in tiles:
            directions.append(scales * _principal_axis(features[tile[:: -(-len(tile) // _TILE)]] * scales))
            along = projected(features[tile], directions[-1])
            order, half = np.argsort(along, kind="stable"), len(tile) // 2
            thresholds.append(along[order[half - 1]] / 2 + along[order[half]] / 2)
            halves += [tile[order[:half]], tile[order[half:]]]
        tiles = halves
    order, starts = np.concatenate(tiles), np.cumsum([0, *map(len, tiles)])
    narrow = replace(basis, centres=features[order], weights=NARROWING * basis.weights)
    splits = np.array(directions).reshape(len(thresholds), basis.n_features), np.array(thresholds, float)
    return LocalUnits(KernelUnits(wide.features, narrow), starts, *splits, variance), order


def _principal_axis(points: Floats) -> Floats:
    """By a few steps of the power method, from the point furthest out. A rough one is enough."""
    centred = points - points.mean(axis=0)
    axis = centred[np.argmax((centred**2).sum(axis=1))]
    for _ in range(8):
        axis = centred.T @ (centred @ axis)
        axis /= max(np.linalg.norm(axis), 1e-300)
    return axis
