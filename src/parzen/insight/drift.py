"""Whether a batch of rows differs from the training rows, and in which columns.

Each column's test is the largest likelihood ratio G of a 2 x 2 table: of one bin against the rest, or of the two sides
of a cut. Its p-value comes from dealing the pooled rows out again at random, so it holds for a batch of any size.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from parzen.engine import Floats, Indices
from parzen.insight.profile import NEW_LEVELS, Histogram
from parzen.tables.schema import Schema

LEVEL = 0.05
"""Of false alarms, over all columns together."""

_DEALS, _FIRST_DEALS = 4999, 249
_ENOUGH_AS_LARGE = 6, 40  # among the first deals, at least and at most


class Drift(NamedTuple):
    p_value: float  # small means that the batch differs
    shares: Floats  # (columns,): each one's part of the evidence
    p_values: Floats  # (columns,): each allows for the others' having been tested too
    columns: list[str]  # those that differ at the 5% level, the largest share first
    before: Floats | float | None  # the mean prediction, or each class's mean probability, on the training rows
    after: Floats | float | None  # and on the batch


def column_drift(histograms: tuple[Histogram, ...], points: Floats, schema: Schema) -> Drift:
    """The p-values are Bonferroni's."""
    rng = np.random.default_rng(0)
    n_tests = len(histograms)
    p_values = np.ones(len(schema.columns))
    evidence = np.zeros(len(schema.columns))
    for histogram in histograms:
        of_batch = histogram.counted(points)
        ratio, p_value = _tested(histogram, of_batch, n_tests, rng)
        place = schema.places[histogram.source]
        p_values[place] = min(n_tests * p_value, 1)
        by_chance = 2 * np.log(n_tests * len(of_batch))
        evidence[place] = max(ratio - by_chance, 0) + 1e-6 * ratio  # so that a quiet batch has shares too

    shares = evidence / (evidence.sum() or 1)
    names = [schema.columns[at].name for at in np.argsort(-shares, kind="stable") if p_values[at] <= LEVEL]
    return Drift(float(p_values.min()), shares, p_values, names, None, None)


def _tested(histogram: Histogram, of_batch: Indices, n_tests: int, rng: np.random.Generator) -> tuple[float, float]:
    """The ratio, and its p-value. Chernoff's bound 2 exp(-G / 2) serves where deals cannot tell, or need not."""
    pooled = _of_training(histogram, of_batch) + of_batch
    parts = _parts(histogram)
    ratio = _largest_ratios(of_batch[None], pooled, parts).item() / histogram.design_effect
    bound = 2 * len(parts) * np.exp(-ratio / 2)
    if not 1 / _DEALS < bound < 1:
        return ratio, min(bound, 1.0)

    def count_as_large(n_deals: int) -> int:
        deals = rng.multivariate_hypergeometric(pooled, int(of_batch.sum()), size=n_deals)
        return int(np.count_nonzero(_largest_ratios(deals, pooled, parts) >= ratio - 1e-9))

    n_deals = _FIRST_DEALS
    n_as_large = count_as_large(n_deals)
    if n_as_large < np.clip(2 * n_deals / n_tests, *_ENOUGH_AS_LARGE):  # or more would refine only a large p-value
        n_as_large += count_as_large(_DEALS - n_deals)
        n_deals = _DEALS
    return ratio, min((1 + n_as_large) / (1 + n_deals), bound)


def _of_training(histogram: Histogram, of_batch: Indices) -> Indices:
    """In whole rows. The count of new levels is a forecast, and a batch that has fewer shows no drift by that."""
    counts = histogram.counts.copy()
    counts[NEW_LEVELS] = min(counts[NEW_LEVELS], counts.sum() * of_batch[NEW_LEVELS] / of_batch.sum())
    below = np.round(np.cumsum(counts))  # bin by bin, rounding would lose every light one
    return np.diff(below, prepend=0).astype(np.intp)


def _parts(histogram: Histogram) -> Floats:
    """(parts, bins): each bin alone, and all those below each cut."""
    n_bins = len(histogram.counts)
    return np.vstack([np.eye(n_bins), np.tri(len(histogram.cuts), n_bins)[1:]])


def _largest_ratios(batches: Indices, pooled: Indices, parts: Floats) -> Floats:
    """G = 2 sum n log n over a table's cells, less the same over its margins, plus that of its total."""

    def term(counts: Floats) -> Floats:
        return xlogy(counts, counts)

    total, size = pooled.sum(), batches[0].sum()
    inside, of_part = batches @ parts.T, parts @ pooled
    cells = term(inside) + term(size - inside) + term(of_part - inside) + term(total - size - of_part + inside)
    margins = term(of_part) + term(total - of_part) + term(size) + term(total - size)
    return np.maximum(2 * (cells - margins + term(total)).max(axis=1), 0)
