"""How the training rows fall into a few bins of each column. Drift is measured against it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from parzen.checks import require, require_places, require_shape
from parzen.engine import Engine, Floats, Indices
from parzen.memo import once_per_model
from parzen.model.prototypes import LEAST_ROWS
from parzen.model.stack import Stack
from parzen.model.stand_ins import Filled
from parzen.tables import statistics
from parzen.tables.columns import OTHER
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema
from parzen.validation.holdout import observation_counts, observations_in
from parzen.validation.repeats import own_weights

NEW_LEVELS = -2
"""Their bin."""

_CUT_SHARES = np.r_[0.01, 0.025, 0.05, np.arange(1, 10) / 10, 0.95, 0.975, 0.99, 1]
_LEAST_IN_A_BIN = 8  # observations
_LEVEL_BINS = 32  # more levels share them, since to pick the commonest would overstate those
_ANSWERED, _STRATA = 20_000, 100


@dataclass(frozen=True, eq=False)
class Histogram:
    """A number's bin is how many cuts lie below it, and a level's is its code modulo the bins.

    The last two bins are for a new level and for a gap.
    """

    source: int  # the stored column
    cuts: Floats  # none for a category
    counts: Floats  # in observations
    design_effect: float  # how many related rows are worth one independent one

    def check(self) -> None:
        is_shaped = self.cuts.ndim == self.counts.ndim == 1 and len(self.counts) >= len(self.cuts) + 3
        require(is_shaped and (self.counts >= 0).all() and self.design_effect >= 1, "a histogram is not valid")

    def counted(self, points: Floats) -> Indices:
        return np.bincount(_bins(points[:, self.source], self.cuts, len(self.counts)), minlength=len(self.counts))


def _bins(values: Floats, cuts: Floats, n_bins: int) -> Indices:
    if len(cuts):
        bins = np.searchsorted(cuts, values)
    else:
        codes = np.nan_to_num(values).astype(np.intp)
        bins = np.where(codes == OTHER, n_bins - 2, codes % (n_bins - 2))
    return np.where(np.isnan(values), n_bins - 1, bins)


@dataclass(frozen=True, eq=False)
class Profile:
    histograms: tuple[Histogram, ...]
    answers: Floats  # (strata, outputs): the model's mean answer for each stretch of rows, in the answers' order
    shares: Floats  # (strata,): of the weight

    @classmethod
    def of(cls, stack: Stack, engine: Engine) -> Self:
        return cls(histograms_of(stack), *_answers_by_stratum(stack, engine))

    def check_sizes(self, n_columns: int, n_outputs: int) -> None:
        require_places(np.array([each.source for each in self.histograms], np.intp), n_columns, "a histogram's column")
        require_shape((self.shares.size, n_outputs), "the usual answers", self.answers)


@once_per_model
def profile_of(stack: Stack, engine: Engine) -> Profile:
    return Profile.of(stack, engine)


@once_per_model
def histograms_of(stack: Stack) -> tuple[Histogram, ...]:
    rows = stack.rows
    own = own_weights(rows)
    counts = observation_counts(rows.weights, own, None)
    sizes = observations_in(rows.weights, own)
    return tuple(_histogram(rows, at, counts, sizes) for at in _watched(stack.schema))


def _watched(schema: Schema) -> list[int]:
    """Not dates, which always move on; nor text, whose scores were fitted to the training rows."""
    kinds = [schema.columns[place].kind for place in schema.places]
    return [at for at, kind in enumerate(kinds) if kind in ("number", "category") and not schema.is_score[at]]


def _histogram(rows: Rows, at: int, counts: Floats, sizes: Floats) -> Histogram:
    """`counts` follow the rows' weights. `sizes` are their observations, whatever those weigh."""
    column, values = rows.schema.used[at], rows.points[:, at]
    if column.kind == "category":
        cuts = np.empty(0)
        n_bins = min(len(column.levels + column.later_levels), _LEVEL_BINS) + 2
        new_shares = _new_if_left_out(values, sizes)
    else:
        cuts = _cuts(values, counts, sizes)
        n_bins = len(cuts) + 3
        new_shares = np.zeros(len(values))
    bins = _bins(values, cuts, n_bins)
    by_bin = np.bincount(bins, counts * (1 - new_shares), n_bins).astype(float)
    moved = float(counts @ new_shares)
    by_bin[NEW_LEVELS] += moved
    # Where levels were pooled, that number may be off by half, which is this many times a count's own variance.
    unsure = moved**2 / counts.sum() if column.has_pooled_levels else 0.0
    return Histogram(at, cuts, by_bin, _design_effect(bins, counts, rows) + unsure)


def _cuts(values: Floats, counts: Floats, sizes: Floats) -> Floats:
    """They must not close in on one row, or on a heavy one: no batch would fill so narrow a bin."""
    is_present = ~np.isnan(values)
    if not is_present.any():
        return np.zeros(1)
    present = values[is_present]
    n_steps = max(counts[is_present].sum() // _LEAST_IN_A_BIN, 2)
    shares = np.round(_CUT_SHARES * n_steps) / n_steps
    quantiles = statistics.quantiles(present, sizes[is_present], shares[shares > 0])
    below_all = np.nextafter(present.min(), -np.inf)
    return np.unique(np.r_[below_all, quantiles])


def _new_if_left_out(codes: Floats, sizes: Floats) -> Floats:
    """Each row's chance that its level is listed only thanks to it, and so would be a new one in a batch.

    That is so where a level has just the t rows that it needs. The chance is spread over about 2 sqrt(t) such counts.
    """
    levels, places = np.unique(codes, return_inverse=True)
    n_rows = np.bincount(places, sizes)
    is_listed = levels > OTHER
    # Not the least count: copies make a few levels seem rarer than they were when they were listed.
    least = np.quantile(n_rows[is_listed], 0.1, method="lower") if is_listed.any() else 1
    needed = min(least, n_rows[levels == OTHER].sum() + 1)
    width = np.ceil(2 * np.sqrt(needed)) - 1
    return (is_listed & (n_rows < needed + width))[places] / width


def _design_effect(bins: Indices, counts: Floats, rows: Rows) -> float:
    """The variance of a sum over groups, against what independent rows would give."""
    if rows.groups is None:
        return 1.0
    _, groups = np.unique(rows.by_distinct(rows.groups), return_inverse=True)
    deviations = bins - np.average(bins, weights=counts)
    together = np.sum(np.bincount(groups, counts * deviations) ** 2)
    apart = float(counts @ deviations**2)
    return max(float(together) / (apart or 1.0), 1.0)


def _answers_by_stratum(stack: Stack, engine: Engine) -> tuple[Floats, Floats]:
    """Strata, and not one mean, since a classifier's priors may yet be changed."""
    rows = stack.rows
    sample = stack.rng().permutation(len(rows.points))[:_ANSWERED]
    parts = np.array_split(rows.points[sample], min(len(sample), 10))
    answers = np.vstack([stack.answers(engine, part) for part in parts])
    order = np.lexsort((answers.max(axis=1), answers.argmax(axis=1)))
    n_strata = np.clip(len(order) // LEAST_ROWS, 1, _STRATA)
    strata = np.arange(len(order)) * n_strata // len(order)
    weights = rows.weights[sample[order]]
    totals = np.bincount(strata, weights)
    means = stack.averaged(answers[order], Filled(answers, strata, weights / totals[strata]))
    return np.maximum(means, -1e300), totals / totals.sum()
