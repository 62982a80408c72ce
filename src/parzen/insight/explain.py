"""The training rows with the largest shares of a prediction's weight."""

from typing import NamedTuple

import numpy as np

from parzen.chunking import VALUES_AT_ONCE
from parzen.engine import Engine, Floats, Indices
from parzen.model.grouping import concatenated
from parzen.model.interface import Influence
from parzen.model.stack import Stack

_WEIGHTS_AT_ONCE = 40_000_000  # more, since the network passes over all its rows for each batch
_ROWS_FOR_EACH_WANTED, _USUAL_K = 3000, 5  # up to so many rows, all are weighed, since that is still quick
_OFFERS_FOR_EACH_WANTED = 4  # twice as many find only 1% more of the largest shares
_ROUNDING = 2e-3  # of the kernel sums, which must not keep ties from settling


class Explanation(NamedTuple):
    """Largest share first. In a learned model some are negative."""

    rows: Indices  # (queries, k): positions in the table that was fitted, counted on through partial fits
    shares: Floats  # (queries, k)


def explain(stack: Stack, engine: Engine, queries: Floats, k: int, log_factors: Floats) -> Explanation:
    """`log_factors` multiply each class's weight, as priors do."""
    rows = stack.rows
    present = np.flatnonzero(rows.merged_into >= 0)
    n_rows = len(present)
    weighs_all = n_rows <= _ROWS_FOR_EACH_WANTED * max(k, _USUAL_K)
    values = sum(each.influence_size(rows) for each in stack.experts)
    if weighs_all:
        values += n_rows * (1 + len(stack.schema.level_tables))
    per_candidate = len(stack.experts) * (len(stack.totals) + stack.schema.plain.width)
    found = []
    for batch in _batches(queries, values, _WEIGHTS_AT_ONCE):
        influences = stack.influences(engine, batch, log_factors)
        if weighs_all:
            influences = [each.in_full() for each in influences]
        found.append(_largest(influences, len(batch), min(k, n_rows), present, per_candidate))
    return concatenated(found)


def _largest(influences: list[Influence], n_queries: int, k: int, present: Indices, per_candidate: int) -> Explanation:
    """Each expert offers candidates, and a bound on the weight that it gives any other row.

    The search widens until the k-th share reaches the sum of those bounds.
    """
    result = Explanation(np.empty((n_queries, k), np.intp), np.empty((n_queries, k)))
    unsettled = np.arange(n_queries)
    n_rows = len(present)
    reach = _OFFERS_FOR_EACH_WANTED * max(k, _USUAL_K)
    while len(unsettled):
        settled = []
        spare = present if reach >= n_rows else present[:k]
        for batch in _batches(unsettled, reach * per_candidate, VALUES_AT_ONCE):
            rows, shares, bound = _candidates([each.only(batch) for each in influences], reach, spare)
            best = np.lexsort((rows, -shares), axis=1)[:, :k]
            result.rows[batch] = np.take_along_axis(rows, best, axis=1)
            result.shares[batch] = np.take_along_axis(shares, best, axis=1)
            settled.append(result.shares[batch, -1] >= bound - _ROUNDING * np.abs(bound))
        if reach >= n_rows:
            break
        unsettled = unsettled[~np.concatenate(settled)]
        reach = min(4 * reach, n_rows)
    return result


def _candidates(influences: list[Influence], reach: int, spare: Indices) -> tuple[Indices, Floats, Floats]:
    """Rows, their shares (-inf for a blank), and the most that any other row can have.

    The `spare` rows make up the number where too few have any weight.
    """
    offers = [each.leading(reach) for each in influences]
    bounds = [bound for _, bound in offers]
    offered = [found for found, _ in offers]
    rows = np.sort(np.hstack([*offered, np.tile(spare, (len(bounds[0]), 1))]), axis=1)
    rows[np.diff(rows, axis=1, prepend=-1) == 0] = -1
    shares = sum(each.of_rows(rows) for each in influences)
    return rows, np.where(rows >= 0, shares, -np.inf), np.sum(bounds, axis=0)


def _batches(items: np.ndarray, values_each: int, most_values: int) -> list[np.ndarray]:
    n_batches = min(len(items), 1 + len(items) * values_each // most_values)
    return np.array_split(items, n_batches)
