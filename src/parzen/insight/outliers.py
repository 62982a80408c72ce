"""How unlike a density's rows a query is, as a p-value.

No one view shows every outlier. A lone one has a low density, but several that resemble each other prop theirs up,
and stand out only from the bulk of the rows. So there are six views, each scaled by how it varies among the training
rows. A row is as odd as its worst view makes it, and that is ranked among the training rows, each left out.
"""

from typing import NamedTuple, Self

import numpy as np

from parzen.density.stack import DensityStack
from parzen.engine import Engine, Floats, Indices, Mixture
from parzen.insight.novelty import QUERIES, Matched, Ranking, TrainingRows
from parzen.insight.pairings import Pairing, pairings_of, worst_shortfalls
from parzen.insight.records import with_records_drawn_in
from parzen.insight.remoteness import Bulk, even_windows
from parzen.memo import once_per_model
from parzen.model.coordinates import Coordinates
from parzen.model.sums import held_out_log_sums, log_mean
from parzen.tables import statistics
from parzen.validation.holdout import Holdout

_TAIL = 0.93  # a view's unit runs from its median to this quantile, which a few per cent of outliers leave alone
_LEAST_UNIT = 0.2  # in nats or widths, since in a table of a few levels most rows tie
_NEAREST_SHARE = 0.3  # the first view always counts, as the best for rows of a new kind
_ISOLATION_SHARE = 0.5  # since clean tables have small, distinct clusters too
_MISMATCH_SHARE = 0.5  # and one unit less, since rare but real pairs of levels are common
_SCALE_PARAMETERS = 3.5  # in effect, for one column: a centre, a spread and some bends
_TIE = 1e-3  # oddness this close is equal, as far as the engine can tell


class Views(NamedTuple):
    """Each is (points,), and larger for an odder one. A density of fixed widths has only the first."""

    from_nearest: Floats  # minus the log of a kernel sum
    from_bulk: Floats
    in_mixtures: Floats  # minus the log density
    without_crowd: Floats  # the same, without the parts that suit the point best
    isolation: Floats  # how much of the log density those parts give
    mismatch: Floats  # how much more seldom than by chance two of its levels meet

    def oddness(self) -> Floats:
        worst = np.max([self.from_nearest, self.in_mixtures, self.as_one_of_a_crowd()], axis=0)
        worst = np.maximum(worst, _MISMATCH_SHARE * self.mismatch - 1)
        softly_positive = np.logaddexp(0, 2 * self.from_nearest) / 2  # a tight crowd earns no credit
        return worst + _NEAREST_SHARE * softly_positive

    def as_one_of_a_crowd(self) -> Floats:
        return np.max([self.from_bulk, self.without_crowd, _ISOLATION_SHARE * self.isolation], axis=0)


class _Scale(NamedTuple):
    medians: Floats  # (views, 1)
    units: Floats

    @classmethod
    def of(cls, views: Views, counts: Floats) -> Self:
        medians, tails = np.transpose([statistics.quantiles(view, counts, [0.5, _TAIL]) for view in views])
        return cls(medians[:, None], np.maximum(tails - medians, _LEAST_UNIT)[:, None])

    def __call__(self, views: Views) -> Views:
        return Views(*(np.array(views) - self.medians) / self.units)


class _Calibration(NamedTuple):
    coordinates: Coordinates
    mixture: Mixture
    bulk: Bulk | None
    pairings: list[Pairing]
    training: TrainingRows
    scale: _Scale
    ranking: Ranking  # of minus the training rows' oddness


def p_values(stack: DensityStack, engine: Engine, queries: Floats) -> Floats:
    """(1 + the other training rows that are at least as odd) / (1 + all of them)

    Beyond the oddest of them, at o, it is divided by 1 + log(oddness / o), so that it still ranks.
    """
    views, matched = scaled_views(stack, engine, queries)
    ranking = _calibration(stack, engine).ranking
    oddness = views.oddness()
    chances = ranking.p_values(ranking.at_or_below(_TIE - oddness), matched.is_training)
    oddest = _TIE - ranking.scores[0]
    excess = np.maximum(oddness - oddest, 0) / max(oddest, 1)
    return chances / (1 + np.log1p(excess))


def scaled_views(stack: DensityStack, engine: Engine, queries: Floats) -> tuple[Views, Matched]:
    coordinates, mixture, bulk, pairings, training, scale, _ = _calibration(stack, engine)
    matched = training.matched(stack, queries)
    queries = with_records_drawn_in(stack, matched.queries) if stack.is_learned else matched.queries
    points = coordinates(queries)
    log_sums = engine.log_sums(mixture, points, matched.leave_out)[:, 0]
    from_nearest = np.log(stack.totals.sum()) - log_sums
    from_bulk = None if bulk is None else bulk.distances(engine, points, matched.leave_out)
    views = _views(stack, pairings, queries, matched.given, from_nearest, from_bulk)
    if stack.is_learned:
        views = _as_if_in_training(views, stack, ~matched.is_training)
    return scale(views), matched


def _as_if_in_training(views: Views, stack: DensityStack, is_new: np.ndarray) -> Views:
    """Even a row that is left out has helped to set each column's scale, and over many columns that adds up.

    So a new row gets Akaike's 1 / n nats for each parameter of those scales, and its distances shrink by 1 / n.
    """
    shares = is_new / len(stack.rows.points)
    nats = shares * _SCALE_PARAMETERS * np.count_nonzero(~stack.schema.is_category)
    return views._replace(
        from_nearest=views.from_nearest / (1 + shares),
        from_bulk=views.from_bulk / (1 + shares),
        in_mixtures=views.in_mixtures - nats,
        without_crowd=views.without_crowd - nats,
    )


@once_per_model
def _calibration(stack: DensityStack, engine: Engine) -> _Calibration:
    rows = stack.rows
    rng = stack.rng()
    holdout = Holdout.of(rows, QUERIES, rng, engine)
    given = holdout.rows.by_distinct(np.arange(len(rows.merged_into)))[holdout.queries]

    bulk = from_bulk = None
    if stack.is_learned:
        windows = even_windows(rows, rng)
        mixture = windows.mixture(rows)
        bulk = Bulk.of(mixture, engine, rng)
        places = rows.merged_into[given]
        from_bulk = bulk.distances(engine, mixture.centres[places], rows.leave_ids[places])
    else:
        ((windows, mixture),) = stack.experts[0].kernel_sums(rows)
    held_out = mixture if holdout.rows is rows else windows.mixture(holdout.rows)
    log_sums, _ = held_out_log_sums(engine, held_out, holdout)
    from_nearest = np.log(holdout.staying) - log_sums[:, 0]

    pairings = pairings_of(rows)
    views = _views(stack, pairings, holdout.points, given, from_nearest, from_bulk)
    scale = _Scale.of(views, holdout.counts)
    ranking = Ranking.of(-scale(views).oddness(), holdout.counts)
    return _Calibration(windows.coordinates, mixture, bulk, pairings, TrainingRows.of(rows), scale, ranking)


def _views(
    stack: DensityStack,
    pairings: list[Pairing],
    points: Floats,
    given: Indices,
    from_nearest: Floats,
    from_bulk: Floats | None,
) -> Views:
    """The first stands in for any that the model lacks. It is infinite for a row that is left with no other."""
    from_nearest = np.minimum(from_nearest, 1e300)
    weights, experts = stack.mixtures
    if from_bulk is None or not experts[0].has_folds:
        return Views(*[from_nearest] * len(Views._fields))
    by_expert = [expert.usualness(points, given) for expert in experts]
    whole, without_crowd = log_mean(by_expert, weights)
    # Normal scores pull any crowd in, and a straight scale throws every long tail out, so the middle one decides.
    middle = np.median(by_expert, axis=0)[1]
    mismatch = worst_shortfalls(pairings, points, given >= 0) if pairings else from_nearest
    return Views(from_nearest, from_bulk, -whole, -middle, whole - without_crowd, mismatch)
