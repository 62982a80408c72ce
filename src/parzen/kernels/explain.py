"""The training rows with the largest shares of a prediction's weight."""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from parzen.engine import Engine, Floats, Indices, Mixture
from parzen.engine.mixture import log_kernel
from parzen.kernels.memo import once_per_model
from parzen.kernels.model import KernelModel

_CELLS_AT_ONCE = 4_000_000
_BANDS = 16


class Explanation(NamedTuple):
    """Largest share first. Over all training rows, a query's shares add up to 1."""

    rows: Indices  # (queries, k): positions in the table that was fitted, counted on through partial fits
    shares: Floats  # (queries, k)


def explain(model: KernelModel, engine: Engine, points: Floats, k: int, log_factors: Floats) -> Explanation:
    """`log_factors` multiply each class's weight, as priors do.

    Candidates are each view's nearest rows. No other row can have more than the weakest of them would at
    its group's largest weight, so the search widens until the k-th share reaches that bound.
    """
    positions, classes, mixtures = _unmerged(model)
    k = min(k, len(positions))
    result = Explanation(np.empty((len(points), k), np.intp), np.empty((len(points), k)))
    unsettled, reach = np.arange(len(points)), 2 * k
    while len(unsettled):
        settled = []
        cells = reach * len(mixtures) * (len(classes) + points.shape[1])
        for batch in np.array_split(unsettled, min(len(unsettled), 1 + len(unsettled) * cells // _CELLS_AT_ONCE)):
            rows, shares, bound = _candidates(model, engine, points[batch], reach, log_factors)
            best = np.lexsort((positions[rows], -shares), axis=1)[:, :k]
            result.rows[batch] = positions[np.take_along_axis(rows, best, axis=1)]
            result.shares[batch] = np.take_along_axis(shares, best, axis=1)
            settled.append(result.shares[batch, -1] >= bound)
        unsettled = unsettled[~np.concatenate(settled)] if reach < len(positions) else unsettled[:0]
        reach = min(4 * reach, len(positions))
    return result


def _candidates(
    model: KernelModel, engine: Engine, points: Floats, reach: int, log_factors: Floats
) -> tuple[Indices, Floats, Floats]:
    """Rows, their exact shares (-1 for a repeat or a blank), and the most that any other row can have."""
    _, classes, mixtures = _unmerged(model)
    queries = [view.transform(points) for view in model.views]
    units = _log_unit_shares(model, [each.log_sums for each in model.sums(engine, points)], log_factors)[:, :, classes]
    views = list(zip(mixtures, queries, units, strict=True))
    found, bounds = zip(*(_weightiest(engine, *view, reach) for view in views), strict=True)
    rows = np.sort(np.concatenate(found, axis=1), axis=1)
    is_new = (rows >= 0) & (np.diff(rows, axis=1, prepend=-1) != 0)
    shares = is_new * sum(_shares(*view, np.maximum(rows, 0)) for view in views)
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1)  # the sums' rounding must not exceed the whole
    return rows, np.where(is_new, shares, -1.0), np.sum(bounds, axis=0) * (1 - 2e-3)  # nor keep ties from settling


def _log_unit_shares(model: KernelModel, log_sums: list[Floats], log_factors: Floats) -> Floats:
    """(views, queries, classes): what turns a row's term in its class's sum into its share of the answer."""
    joints = np.array([view.log_joints(sums, model.priors) for view, sums in zip(model.views, log_sums, strict=True)])
    joints += log_factors - logsumexp(joints, axis=2, keepdims=True) + np.log([[[view.share]] for view in model.views])
    return joints - logsumexp(joints, axis=(0, 2), keepdims=True) - np.nan_to_num(log_sums, neginf=0)


def _weightiest(engine: Engine, mixture: Mixture, queries: Floats, units: Floats, reach: int) -> tuple[Indices, Floats]:
    """One view's `reach` best rows among each group's nearest, and a bound on the share of the rest."""
    sizes = np.diff(mixture.starts)
    squared, rows = engine.nearest(mixture, queries, min(reach, sizes.max()))
    logs = _log_kernels(mixture, np.arange(len(sizes))[:, None], squared) + units[:, :, None]
    heaviest = np.log(np.maximum.reduceat(mixture.weights, mixture.starts[:-1]))
    farther = np.where(sizes > reach, logs[:, :, -1] + heaviest, -np.inf).max(axis=1)
    logs = np.where(rows < 0, -np.inf, logs + np.log(mixture.weights[rows])).reshape(len(queries), -1)
    rows = rows.reshape(logs.shape)
    order = np.lexsort((rows < 0, -logs), axis=1)
    passed_over = np.take_along_axis(logs, order[:, reach : reach + 1], axis=1).max(axis=1, initial=-np.inf)
    return np.take_along_axis(rows, order[:, :reach], axis=1), np.exp(np.minimum(np.maximum(farther, passed_over), 0))


def _shares(mixture: Mixture, queries: Floats, units: Floats, rows: Indices) -> Floats:
    labels = np.searchsorted(mixture.starts, rows, side="right") - 1
    with np.errstate(over="ignore"):
        offsets = (mixture.centres[rows] - queries[:, None]) * mixture.scales[labels]
    squared = np.einsum("qci,qci->qc", offsets, offsets)
    logs = _log_kernels(mixture, labels, squared) + np.take_along_axis(units, labels, axis=1)
    return np.exp(np.minimum(logs + np.log(mixture.weights[rows]), 0))


def _log_kernels(mixture: Mixture, labels: Indices, squared: Floats) -> Floats:
    return mixture.offsets[labels] + mixture.sharpness[labels] * log_kernel(squared, mixture.kernel)


@once_per_model
def _unmerged(model: KernelModel) -> tuple[Indices, Indices, list[Mixture]]:
    """The user's own rows, the class of each group of them, and each view's mixture.

    A group is a class's rows of similar weight, so that a few heavy rows loosen no other row's bound.
    """
    rows = model.rows
    given = np.flatnonzero(rows.merged_into >= 0)
    lightness = np.log2(rows.given_weights.max()) - np.log2(rows.given_weights[given])
    bands = np.minimum(lightness / max(1, lightness.max() / _BANDS), _BANDS - 1).astype(np.intp)
    keys = rows.labels[rows.merged_into[given]] * _BANDS + bands
    order = np.argsort(keys, kind="stable")
    given, (groups, starts) = given[order], np.unique(keys[order], return_index=True)
    points, classes = rows.points[rows.merged_into[given]], groups // _BANDS
    mixtures = [
        Mixture.of(
            view.transform(points),
            view.scales[classes],
            weights=rows.given_weights[given],
            starts=[*starts, len(given)],
            kernel=view.kernel,
            sharpness=view.sharpness[classes],
            offsets=view.offsets[classes],
        )
        for view in model.views
    ]
    return given, classes, mixtures
