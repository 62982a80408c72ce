"""Places the kernel units on the training points, and cuts the points into tiles for the local ones."""

from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from scipy.linalg import lapack

from parzen.engine import Basis, Engine, Floats, Indices
from parzen.engine.halving import along_principal_axes
from parzen.model.context import FitContext
from parzen.model.coordinates import Coordinates, Scaling, robust_scaling, softened
from parzen.model.prototypes import LEAST_ROWS, clusters_of, typical_points
from parzen.model.ranks import Ranks
from parzen.model.variables import Variables
from parzen.network.kernel_units import Features, KernelUnits, LocalUnits
from parzen.network.marginal import NARROWING, BlockLikelihood, column_weights
from parzen.tables import statistics
from parzen.tables.distinct import Distinct
from parzen.tables.encoding import Encoding, Part

_CENTRES = {"laplace": 700, "matern": 500}
_NEGLIGIBLE, _MOST_NEGLECTED = 0.25, 0.2  # of the noise's variance, and of the kernel's
_MANY_POINTS = 10_000  # more than these see through more of the noise
_KNOTS = 257
_GAP_CODE = -2.0
_TILE = 256
_MOST_CUTS, _FINER = 8, 0.12  # a compact model learns from answers without noise, so it can use more centres
_MOST_COMPACT_VALUES = 40_000  # in one set's centres


class Kernels(NamedTuple):
    sets: tuple[KernelUnits, ...]  # Laplace's act much like trees, and then Matern's suit smooth targets; or none
    local_variance: float


def kernel_units(variables: Variables, targets: Floats, context: FitContext, with_local: bool) -> Kernels:
    if not len(variables.for_kernels) and not len(variables.categories):
        return Kernels((), 0.0)
    # Local units are on the rows themselves, and would only recognise a group.
    with_local = with_local and variables.groups is None and not variables.constraints.is_compact
    centred = targets - statistics.mean(targets, variables.counts)
    blends, scores = _features(variables)
    (laplace, local_variance), (matern, _) = context.side_by_side(
        partial(_placed, "laplace", blends, variables, centred, with_local),
        partial(_placed, "matern", scores, variables, centred, False),
    )
    return Kernels((laplace, matern), local_variance)


def _features(variables: Variables) -> tuple[Features, Features]:
    """With each number as a blend of its rank and its score; and as its softened score."""
    selected = variables.for_kernels
    values = variables.values(selected)
    scaling, is_two_valued = robust_scaling(values)
    encoding = variables.encoding.keeping(selected)
    blends = Coordinates(encoding, np.arange(len(selected)), _blends(values, scaling, is_two_valued))
    scores = Coordinates(encoding, np.arange(len(selected)), scaling=scaling, is_softened=True)
    codes = level_codes(variables)
    return Features(blends, codes), Features(scores, codes)


def level_codes(variables: Variables) -> Encoding:
    """Each category's code, with one more for a gap."""
    return Encoding.of([Part(int(at), [None], [_GAP_CODE], [0.0]) for at in variables.categories])


def _blends(values: Floats, scaling: Scaling, is_two_valued: np.ndarray) -> Ranks:
    """The mean of the softened standard score and the rank at unit variance. Two values become 0 and 1."""
    distinct = Distinct.of(values)
    scores = (distinct.values - distinct.repeated(scaling.centre)) / distinct.repeated(scaling.spread)
    ranks = distinct.ranks / distinct.repeated(distinct.spreads(distinct.ranks))
    blends = np.where(distinct.repeated(is_two_valued), distinct.places, (softened(scores) + ranks) / 2)
    knots = distinct.chosen(distinct.evenly(blends, _KNOTS))
    return Ranks(distinct.values[knots], blends[knots])


def _placed(
    kernel: Literal["laplace", "matern"],
    features: Features,
    variables: Variables,
    targets: Floats,
    with_local: bool,
    context: FitContext,
) -> tuple[KernelUnits, float]:
    """The units, and the variance for local ones."""
    points = Basis(features(variables.points), np.ones(features.width), features.numbers.width, kernel)
    likelihood = BlockLikelihood(
        context.engine, points, targets, variables.counts, variables.sizes, with_local, variables.groups
    )
    learned = column_weights(likelihood, context.rng, context.advance)

    points = replace(points, weights=learned.weights)
    if variables.constraints.is_compact:
        centres = _prototypes(points, variables.sizes, context.rng)
    else:
        chosen = np.sort(context.rng.permutation(points.n_units)[: _CENTRES[kernel]])
        centres = points.centres[chosen]
    basis = replace(points, centres=centres)
    hidden_by_noise = learned.roughness * min(_MANY_POINTS / (context.growth * points.n_units), 1) ** 2
    if variables.constraints.is_compact:
        hidden_by_noise *= _FINER
    tolerance = min(_NEGLIGIBLE * hidden_by_noise, _MOST_NEGLECTED)
    return KernelUnits(features, _thinned(basis, tolerance, context.engine)), learned.local_variance


def places_of(points: Basis, rng: np.random.Generator) -> Floats:
    """Where each centre lies in a space whose distances are roughly the kernel's. A code becomes a random angle."""
    scales = points.weights if points.kernel == "laplace" else np.sqrt(points.weights)
    numbers, codes = np.split(points.centres, [points.n_numbers], axis=1)
    angles = codes * rng.uniform(1, 1000, codes.shape[1])
    of_numbers, of_codes = np.split(scales, [points.n_numbers])
    return np.hstack([numbers * of_numbers, np.cos(angles) * of_codes, np.sin(angles) * of_codes])


def _prototypes(points: Basis, sizes: Floats, rng: np.random.Generator) -> Floats:
    """A short table is cut up in several ways, to give more. They are in float32's digits, for a smaller file."""
    most = min(_CENTRES[points.kernel], _MOST_COMPACT_VALUES // points.n_features + 1)
    n_cuts = int(np.clip(most * LEAST_ROWS // sizes.sum(), 1, _MOST_CUTS))
    is_code = np.arange(points.n_features) >= points.n_numbers
    found = []
    for cut in range(n_cuts):
        stretches = rng.exponential(size=points.n_features) if cut else 1.0
        places = places_of(replace(points, weights=stretches * points.weights), rng)
        found.append(typical_points(points.centres, is_code, sizes, clusters_of(places, sizes, most)))
    return np.vstack(found).astype(np.float32).astype(float)


def _thinned(basis: Basis, tolerance: float, engine: Engine) -> Basis:
    """Without the centres whose values the others fix to within this variance. By pivoted Cholesky."""
    block = engine.kernel_block(basis, basis.centres).astype(float)
    _, pivots, rank, _ = lapack.dpstrf(block.T, tol=tolerance, overwrite_a=True)
    kept = np.sort(pivots[:rank] - 1)
    return replace(basis, centres=basis.centres[kept])


def local_units(wide: KernelUnits, variance: float, points: Floats) -> tuple[LocalUnits, Indices]:
    """Narrower copies of these kernels on all the points, and the order into which that puts the points."""
    basis = wide.basis
    features = wide.features(points)
    is_split_on = np.arange(basis.n_features) < (basis.n_numbers or basis.n_features)  # codes only as a last resort
    scales = basis.weights * is_split_on
    scaled = features * scales

    order = np.arange(len(points))
    starts = np.array([0, len(points)])
    directions = np.empty((0, basis.n_features))
    thresholds = np.empty(0)
    while np.diff(starts).max() > _TILE:
        middles, axes, cuts = _halved(scaled, starts, order)
        directions = np.vstack([directions, scales * axes])
        thresholds = np.r_[thresholds, cuts]
        starts = np.union1d(starts, middles)

    narrow = replace(basis, centres=features[order], weights=NARROWING * basis.weights)
    return LocalUnits(KernelUnits(wide.features, narrow), starts, directions, thresholds, variance), order


def _halved(scaled: Floats, starts: Indices, order: Indices) -> tuple[Indices, Floats, Floats]:
    """Sorts each tile's part of `order` along its principal axis. Gives the middles, the axes and the cuts."""
    sizes = np.diff(starts)
    axes = np.empty((len(sizes), scaled.shape[1]))
    for size in np.unique(sizes):
        places = starts[:-1][sizes == size, None] + np.arange(size)
        order[places], axes[sizes == size] = along_principal_axes(scaled, order[places])
    middles = starts[:-1] + sizes // 2
    midpoints = scaled[order[middles - 1]] / 2 + scaled[order[middles]] / 2
    return middles, axes, np.einsum("ti,ti->t", midpoints, axes)
