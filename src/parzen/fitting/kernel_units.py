"""Places the kernel units on the training points, and cuts the points into tiles for the local ones."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from parzen.bandwidth.marginal import NARROWING, BlockLikelihood, column_weights
from parzen.engine import Basis, Engine, Floats, Indices
from parzen.engine.halving import along_principal_axes
from parzen.experts.coordinates import Coordinates, Scaling, softened
from parzen.experts.kernel_units import Features, KernelUnits, LocalUnits
from parzen.fitting.column_units import curves, evenly, mid_ranks
from parzen.fitting.request import Request
from parzen.fitting.variables import Variables
from parzen.tables import statistics
from parzen.tables.encoding import Encoding, Part

_CENTRES = {"laplace": 700, "matern": 500}
_NEGLIGIBLE, _MOST_NEGLECTED = 0.25, 0.2  # of the noise's variance, and of the kernel's
_MANY_POINTS = 10_000  # more than these see through more of the noise
_KNOTS = 257
_GAP_CODE = -2.0
_TILE = 256


class Kernels(NamedTuple):
    laplace: KernelUnits  # they act much like trees
    matern: KernelUnits  # they suit smooth targets
    local_variance: float


def kernel_units(
    variables: Variables, targets: Floats, request: Request, advance: Callable[[], None], with_local: bool
) -> Kernels:
    selected = variables.for_kernels
    with_local = with_local and variables.groups is None  # they would only recognise a group
    codes = Encoding.of([Part(int(at), [None], [_GAP_CODE], [0.0]) for at in variables.categories])
    values, centred = variables.values(selected), targets - statistics.mean(targets, variables.counts)
    scaling, is_two_valued = robust_scaling(values)
    scores = Coordinates(variables.encoding.keeping(selected), np.arange(len(selected)), None, scaling, None, True)
    blends = [_blend(*each) for each in zip(values.T, *scaling, is_two_valued, strict=True)]

    def placed(kernel: Any, numbers: Coordinates, request: Request) -> tuple[KernelUnits, float]:
        features, has_narrow_kernel = Features(numbers, codes), with_local and kernel == "laplace"
        points = Basis(features(variables.points), np.ones(features.width), numbers.width, kernel)
        likelihood = BlockLikelihood(
            request.engine, points, centred, variables.counts, variables.sizes, has_narrow_kernel, variables.groups
        )
        weights, local_variance, roughness = column_weights(likelihood, request.rng, advance)
        centres = points.centres[np.sort(request.rng.permutation(points.n_units)[: _CENTRES[kernel]])]
        tolerance = min(_NEGLIGIBLE * roughness * min(_MANY_POINTS / points.n_units, 1) ** 2, _MOST_NEGLECTED)
        basis = _thinned(replace(points, centres=centres, weights=weights), tolerance, request.engine)
        return KernelUnits(features, basis), local_variance

    (laplace, local_variance), (matern, _) = request.side_by_side(
        partial(placed, "laplace", curves(variables.encoding, selected, blends)), partial(placed, "matern", scores)
    )
    return Kernels(laplace, matern, local_variance)


def _thinned(basis: Basis, tolerance: float, engine: Engine) -> Basis:
    """Without the centres whose values the others fix to within this variance. By pivoted Cholesky."""
    block = engine.kernel_block(basis, basis.centres).astype(float)
    _, pivots, rank, _ = lapack.dpstrf(block.T, tol=tolerance, overwrite_a=True)
    return replace(basis, centres=basis.centres[np.sort(pivots[:rank] - 1)])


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
    scaled, order, starts = features * scales, np.arange(len(points)), np.array([0, len(points)])
    directions, thresholds = np.empty((0, basis.n_features)), np.empty(0)
    while (sizes := np.diff(starts)).max() > _TILE:
        axes, middles = np.empty((len(sizes), basis.n_features)), starts[:-1] + sizes // 2
        for size in np.unique(sizes):
            places = starts[:-1][sizes == size, None] + np.arange(size)
            order[places], axes[sizes == size] = along_principal_axes(scaled, order[places])
        cuts = np.einsum("ti,ti->t", scaled[order[middles - 1]] / 2 + scaled[order[middles]] / 2, axes)
        directions, thresholds = np.vstack([directions, scales * axes]), np.r_[thresholds, cuts]
        starts = np.union1d(starts, middles)
    narrow = replace(basis, centres=features[order], weights=NARROWING * basis.weights)
    return LocalUnits(KernelUnits(wide.features, narrow), starts, directions, thresholds, variance), order
