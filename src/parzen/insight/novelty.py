"""How unlike a classifier's or regressor's rows a query is, as a p-value against their leave-one-out densities.

A model that predicts a target may ignore a column, so one more kernel sum looks at every column alike. A row is
judged by the sum in which it ranks lowest, and that rank is itself ranked among the training rows', so
using several sums raises no more false alarms than using one.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from parzen.engine import Engine, Floats, Indices, Mixture
from parzen.memo import once_per_model
from parzen.model.coordinates import Coordinates, Scaling
from parzen.model.stack import Stack
from parzen.model.sums import held_out_log_sums
from parzen.model.windows import REACH, Windows
from parzen.tables import statistics
from parzen.tables.point_index import PointIndex
from parzen.tables.rows import Rows
from parzen.validation.holdout import Holdout
from parzen.validation.repeats import own_weights

QUERIES = 4000
_TIE = 1e-3  # log densities this close are equal, as far as the engine can tell


class Ranking(NamedTuple):
    scores: Floats  # increasing
    counts_below: Floats  # one longer: from 0 to the whole count

    @classmethod
    def of(cls, scores: Floats, counts: Floats) -> "Ranking":
        order = np.argsort(scores)
        return cls(scores[order], np.r_[0, np.cumsum(counts[order])])

    def at_or_below(self, scores: Floats) -> Floats:
        return self.counts_below[np.searchsorted(self.scores, scores, side="right")]

    def p_values(self, below: Floats, is_training: np.ndarray) -> Floats:
        """For queries that have so many of the rows at or below them."""
        itself = np.where(is_training, 0, 1)  # a training row is in the counts already
        total = itself + self.counts_below[-1]
        return np.maximum(itself + below, 1).clip(max=total) / total


class Matched(NamedTuple):
    queries: Floats
    leave_out: Indices | None  # for the engine
    given: Indices  # a given row at each query, or -1
    is_training: np.ndarray


class TrainingRows(NamedTuple):
    """A query at a training row is taken for that row, and judged with it left out."""

    lookup: PointIndex
    given: Indices  # one given row of each distinct row, and then -1

    @classmethod
    def of(cls, rows: Rows) -> "TrainingRows":
        # Where chance explains a match, the query is as likely a new observation, and nothing is left out.
        recognisable = np.flatnonzero(own_weights(rows) == 0)
        index = PointIndex.of(rows.points[recognisable, : len(rows.schema.used)], recognisable)
        positions = np.arange(len(rows.merged_into))
        return cls(index, np.append(rows.by_distinct(positions), -1))

    def matched(self, stack: Stack, queries: Floats) -> Matched:
        places = self.lookup.places(queries[:, : len(stack.schema.used)])
        is_training = places >= 0
        leave_out = np.where(is_training, stack.rows.leave_ids[places], -1) if is_training.any() else None
        queries = np.where(is_training[:, None], stack.rows.points[places], queries)
        return Matched(queries, leave_out, self.given[places], is_training)


class _Sum(NamedTuple):
    coordinates: Coordinates
    mixture: Mixture


class _Calibration(NamedTuple):
    sums: list[_Sum]
    rankings: list[Ranking]  # of the training rows' held-out densities under each sum
    overall: Ranking  # of their lowest ranks
    training: TrainingRows


def p_values(stack: Stack, engine: Engine, queries: Floats) -> Floats:
    """(1 + the other training rows whose lowest rank is at most the query's) / (1 + all of them)"""
    sums, rankings, overall, training = _calibration(stack, engine)
    queries, leave_out, _, is_training = training.matched(stack, queries)

    scores = []
    for coordinates, mixture in sums:
        log_sums = engine.log_sums(mixture, coordinates(queries), leave_out)
        scores.append(_log_densities(log_sums, stack.totals.sum()))

    below = overall.at_or_below(_lowest_ranks(rankings, scores))
    below[stack.has_first_gaps(queries)] = 0  # no training row had such a gap
    return overall.p_values(below, is_training)


@once_per_model
def _calibration(stack: Stack, engine: Engine) -> _Calibration:
    rows = stack.rows
    sums = [each for expert in stack.experts for each in expert.kernel_sums(rows)]
    reach = sums[0][0].reach if sums else REACH
    even = replace(_even_windows(rows), reach=reach)
    sums.append((even, even.mixture(rows)))

    holdout = Holdout.of(rows, QUERIES, stack.rng(), engine)
    scores = []
    for windows, mixture in sums:
        held_out = mixture if holdout.rows is rows else windows.mixture(holdout.rows)
        log_sums, _ = held_out_log_sums(engine, held_out, holdout)
        scores.append(_log_densities(log_sums, holdout.staying))
    rankings = [Ranking.of(each, holdout.counts) for each in scores]
    return _Calibration(
        [_Sum(windows.coordinates, mixture) for windows, mixture in sums],
        rankings,
        Ranking.of(_lowest_ranks(rankings, scores), holdout.counts),
        TrainingRows.of(rows),
    )


def _lowest_ranks(rankings: list[Ranking], scores: list[Floats]) -> Floats:
    ranks = [ranking.at_or_below(each + _TIE) for ranking, each in zip(rankings, scores, strict=True)]
    return np.min(ranks, axis=0)


def _log_densities(log_sums: Floats, total: Floats | float) -> Floats:
    return logsumexp(log_sums, axis=1) - np.log(total)


def _even_windows(rows: Rows) -> Windows:
    """Every plain coordinate at unit variance. In one that never varied, any change is far."""
    encoding = rows.schema.plain
    encoded = encoding(rows.points)
    centre = statistics.mean(encoded, rows.weights)
    spread = statistics.std(encoded, rows.weights)
    size = np.where(centre != 0, np.abs(centre), 1)
    spread = np.where(spread > 0, spread, 1e-3 * size)
    coordinates = Coordinates(encoding, np.arange(encoding.width), scaling=Scaling(centre, spread))
    return Windows.exponential(coordinates, rows.n_classes, scale=3.0)
