"""The training rows with the largest shares of a prediction's weight."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from parzen.engine import Engine, Floats, Indices, Mixture
from parzen.engine.mixture import log_kernel
from parzen.kernels.memo import once_per_model
from parzen.kernels.model import KernelModel

_CELLS_AT_ONCE = 4_000_000


class Explanation(NamedTuple):
    """Largest share first. Over all training rows, a query's shares add up to 1."""

    rows: Indices  # (queries, k): positions in the table that was fitted, counted on through partial fits
    shares: Floats  # (queries, k)


def explain(model: KernelModel, engine: Engine, points: Floats, k: int, log_factors: Floats) -> Explanation:
    """`log_factors` multiply each class's weight, as priors do.

    Candidates are each view's nearest rows. No other row can have more than the weakest of them would at
    the largest weight, so the search widens until the k-th share reaches that bound.
    """
    positions, mixtures = _unmerged(model)
    k = min(k, len(positions))
    result = Explanation(np.empty((len(points), k), np.intp), np.empty((len(points), k)))
    unsettled, reach = np.arange(len(points)), 2 * k
    while len(unsettled):
        settled = []
        cells = reach * len(mixtures) * (len(model.totals) + points.shape[1])
        for batch in np.array_split(
            unsettled, min(len(unsettled), 1 + len(unsettled) * cells // _CELLS_AT_ONCE)
        ):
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
    mixtures, views = _unmerged(model)[1], []
    labels = np.repeat(np.arange(len(log_factors)), np.diff(mixtures[0].starts))
    weights, sizes = mixtures[0].weights, np.diff(mixtures[0].starts)
    heaviest = np.maximum.reduceat(weights, np.minimum(mixtures[0].starts[:-1], len(weights) - 1))
    found, bound = [], np.zeros(len(points))
    for view, mixture in zip(model.views, mixtures, strict=True):
        queries = view.transform(points)
        log_totals = logsumexp(engine.log_sums(mixture, queries) + log_factors, axis=1)
        views.append((queries, log_totals))
        squared, rows = engine.nearest(mixture, queries, min(reach, sizes.max()))
        logs = (
            _log_terms(mixture, log_factors, np.arange(len(sizes))[:, None], squared)
            - log_totals[:, None, None]
        )
        farther = np.where(sizes > reach, logs[:, :, -1] + np.log(heaviest), -np.inf).max(axis=1)
        logs = np.where(rows < 0, -np.inf, logs + np.log(weights[rows])).reshape(len(points), -1)
        order = np.lexsort((rows.reshape(logs.shape) < 0, -logs), axis=1)
        passed_over = np.take_along_axis(logs, order[:, reach : reach + 1], axis=1).max(
            axis=1, initial=-np.inf
        )
        bound += view.share * np.exp(np.minimum(np.maximum(farther, passed_over), 0))
        found.append(np.take_along_axis(rows.reshape(logs.shape), order[:, :reach], axis=1))
    rows = np.sort(np.concatenate(found, axis=1), axis=1)
    is_new, shares = (rows >= 0) & (np.diff(rows, axis=1, prepend=-1) != 0), np.zeros(rows.shape)
    for view, mixture, (queries, log_totals) in zip(model.views, mixtures, views, strict=True):
        offsets = (mixture.centres[rows] - queries[:, None]) * mixture.scales[labels[rows]]
        logs = _log_terms(mixture, log_factors, labels[rows], np.einsum("qci,qci->qc", offsets, offsets))
        powers = is_new * np.exp(np.minimum(logs + np.log(weights[rows]) - log_totals[:, None], 0))
        # Rounding in the total must not take the shares above 1.
        shares += view.share * powers / np.maximum(powers.sum(axis=1, keepdims=True), 1)
    return rows, np.where(is_new, shares, -1.0), bound * (1 - 2e-3)  # ties may differ by the totals' error


def _log_terms(mixture: Mixture, log_factors: Floats, labels: Indices, squared: Floats) -> Floats:
    return (mixture.offsets + log_factors)[labels] + mixture.sharpness[labels] * log_kernel(
        squared, mixture.kernel
    )


@once_per_model
def _unmerged(model: KernelModel) -> tuple[Indices, list[Mixture]]:
    """The user's own rows, in class order, and each view's mixture of them."""
    rows = model.rows
    given = np.flatnonzero(rows.merged_into >= 0)
    given = given[np.argsort(rows.merged_into[given], kind="stable")]
    merged, mixtures = rows.merged_into[given], [view.mixture(rows) for view in model.views]
    if len(given) == len(rows.points):
        return given, mixtures
    starts, weights = np.searchsorted(merged, rows.starts), rows.given_weights[given]
    return given, [
        replace(
            each, centres=each.centres[merged], weights=weights, starts=starts, values=each.values[merged]
        )
        for each in mixtures
    ]
