"""The training rows with the largest shares of a prediction's weight."""

from typing import NamedTuple

import numpy as np

from parzen.engine import Engine, Floats, Indices
from parzen.experts.interface import Influence
from parzen.experts.stack import Stack

_VALUES_AT_ONCE = 4_000_000
_ROUNDING = 2e-3  # of the kernel sums, which must not keep ties from settling


class Explanation(NamedTuple):
    """Largest share first. Over all training rows, a query's shares add up to 1."""

    rows: Indices  # (queries, k): positions in the table that was fitted, counted on through partial fits
    shares: Floats  # (queries, k)


def explain(stack: Stack, engine: Engine, queries: Floats, k: int, log_factors: Floats) -> Explanation:
    """`log_factors` multiply each class's weight, as priors do.

    Each expert offers candidates, and a bound on the weight that it gives any other row. The search widens
    until the k-th share reaches the sum of those bounds.
    """
    n_rows = int(np.count_nonzero(stack.rows.merged_into >= 0))
    k = min(k, n_rows)
    result = Explanation(np.empty((len(queries), k), np.intp), np.empty((len(queries), k)))
    unsettled, reach = np.arange(len(queries)), 2 * k
    while len(unsettled):
        settled = []
        values = reach * len(stack.experts) * (len(stack.totals) + stack.schema.plain.width)
        for batch in np.array_split(unsettled, min(len(unsettled), 1 + len(unsettled) * values // _VALUES_AT_ONCE)):
            rows, shares, bound = _candidates(_influences(stack, engine, queries[batch], log_factors), reach)
            best = np.lexsort((rows, -shares), axis=1)[:, :k]
            result.rows[batch] = np.take_along_axis(rows, best, axis=1)
            result.shares[batch] = np.take_along_axis(shares, best, axis=1)
            settled.append(result.shares[batch, -1] >= bound * (1 - _ROUNDING))
        unsettled = unsettled[~np.concatenate(settled)] if reach < n_rows else unsettled[:0]
        reach = min(4 * reach, n_rows)
    return result


def _influences(stack: Stack, engine: Engine, queries: Floats, log_factors: Floats) -> list[Influence]:
    partials = stack.partials(engine, queries)
    log_shares = stack.log_shares(stack.by_expert(engine, partials, queries), log_factors)
    return [
        expert.influence(engine, stack.rows, queries, whole, shares)
        for expert, whole, shares in zip(stack.experts, partials, log_shares, strict=True)
    ]


def _candidates(influences: list[Influence], reach: int) -> tuple[Indices, Floats, Floats]:
    """Rows, their exact shares (-inf for a repeat or a blank), and the most that any other row can have."""
    found, bounds = zip(*(each.leading(reach) for each in influences), strict=True)
    rows = np.sort(np.concatenate(found, axis=1), axis=1)
    is_new = (rows >= 0) & (np.diff(rows, axis=1, prepend=-1) != 0)
    shares = is_new * sum(each.of_rows(np.maximum(rows, 0)) for each in influences)
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1)  # the sums' rounding must not exceed the whole
    return rows, np.where(is_new, shares, -np.inf), np.sum(bounds, axis=0)
