"""The regressor's recipe."""

from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from parzen import progress
from parzen.average import search
from parzen.average.embedding import planned_embedding
from parzen.average.experts import TargetAverage
from parzen.average.targets import even_windows, fit_embedded_target_average, fit_target_average, weighted_windows
from parzen.engine import Floats
from parzen.errors import InputError
from parzen.model.constraints import UNCONSTRAINED
from parzen.model.context import FitContext
from parzen.model.interface import Candidate
from parzen.model.stacking import squared_loss, thrifty_weights
from parzen.model.stand_ins import stand_ins_for
from parzen.model.training import Training
from parzen.network import fit as network
from parzen.network.additive import Additive, with_groups_discounted
from parzen.network.doubt import fit_doubt
from parzen.network.interactions import Interactions, with_interactions
from parzen.recipes.request import Request, discounted_if_blind, refitted_on_folds
from parzen.tables import statistics
from parzen.tables.rows import Rows
from parzen.targets.calibration import calibrated, widened
from parzen.targets.extremes import Tamed
from parzen.targets.levelling import levelled
from parzen.targets.network import fit_target_network
from parzen.targets.process import fit_target_process
from parzen.targets.quantiles import spreads_of
from parzen.targets.separate import SeparateStack, SeparateTargets, of_one_target, without_gaps
from parzen.targets.stack import Extremes, Level, TargetStack, open_edges, trend_limits
from parzen.targets.warp import Warp, linear_warps, on_scale, warped
from parzen.validation.folds import deal, needs_outer_folds

# Points. An expert's usual weight fades in or out between each pair, so that one more row changes little.
_LONG_ENOUGH_FOR_A_NETWORK = 45, 90  # with fewer, the process alone does as well in a fraction of the time
_TOO_LONG_FOR_A_PROCESS = 200, 300  # it costs the cube of the points

_POOL_PULL = 4.0  # observations
_RESIDUALS = 16_000
_FOLDS = 4
_DOUBT_OF_A_PROCESS = 0.9  # the share of the doubt between levels that its own variance holds


def fit_targets(rows: Rows, request: Request) -> TargetStack:
    if np.isnan(rows.given_targets).any():
        return _separate(rows, request)
    if not request.is_learned:
        windows, _ = request.windows_by_rule(rows)
        return TargetStack(experts=(TargetAverage.of(windows, rows),), weights=np.ones(1), **_fields(rows, request))

    n_fits = 1 + _FOLDS if request.others is None and _chooses_among_many_columns(rows) else 1
    with progress.steps("Learning the model", n_fits * (network.STEPS + search.STEPS)) as advance:
        context = request.context(rows, advance)
        stack = _fitted(rows, request, context)
        if n_fits == 1:
            return stack
        return widened(stack, _overconfidence(stack, rows, request, context))


def _chooses_among_many_columns(rows: Rows) -> bool:
    """Only the network and the averages do. The process alone learns too little of each column to be flattered."""
    count = len(rows.points)
    return needs_outer_folds(rows) and _LONG_ENOUGH_FOR_A_NETWORK[0] < count < rows.n_varying


def _fitted(rows: Rows, request: Request, context: FitContext) -> TargetStack:
    training = Training.of(rows, context.engine, context.rng, request.constraints)
    training = training.beside(context.others, context.engine)
    context = replace(context, growth=training.growth)
    training = with_groups_discounted(training, context.engine)
    do_targets_vary = np.ptp(rows.target_range, axis=0).any()
    if do_targets_vary and network.suits_a_network(training, rows.targets.shape[1]):
        stack = _learned(training, request, context)
    else:
        stack = _average_alone(training, request, context)
    return replace(stack, stand_ins=stand_ins_for(rows))


def _overconfidence(stack: TargetStack, rows: Rows, request: Request, context: FitContext) -> Floats:
    """Each target's root mean square error when the whole recipe is run on folds, over the stack's stated spread.

    Among very many columns, a held-out row has helped to choose those that predict it.
    """
    engine = context.engine
    folds = deal(rows.leave_ids, _FOLDS, context.rng)
    errors = np.empty(rows.targets.shape)
    for is_held, of_fold, queries in refitted_on_folds(rows, folds, _fitted, request, context):
        errors[is_held] = of_fold.answers(engine, queries) - rows.targets[is_held].clip(*stack.target_range)
    spreads = spreads_of(stack, engine, stack.schema.with_derived(rows.points))
    ratios = np.linalg.norm(errors, axis=0) / np.linalg.norm(spreads, axis=0).clip(1e-100)
    return np.maximum(ratios, 1)


def _learned(training: Training, request: Request, context: FitContext) -> TargetStack:
    engine = context.engine

    # Each target's scale, and what is to be learned from its extremes.
    tamed = Tamed.of(Additive.of(training, engine))
    training = training.with_targets(tamed.fitted)
    means, scatter = on_scale(training, tamed.warps)
    training = training.with_targets_for_rest(partial(_on_scale_within, tamed.warps, training.rows.target_range))

    # The experts: the exact process for a short table, an average and the network for a long one, or all three.
    of_process, of_others = _usual_weights(training)
    limits = trend_limits(training.rows.target_range)
    candidates = []
    if of_process:
        candidates.append(fit_target_process(training, tamed.warps, limits)._replace(usual_weight=of_process))
    before_pairs = training  # the doubt is in the user's own columns
    if of_others:
        training = before_pairs = training.with_level_means(means, context)
        interactions = with_interactions(training, means, context)
        training, others = _averages_and_network(interactions, means, tamed.warps, limits, context)
        candidates = [each._replace(usual_weight=each.usual_weight * of_others / 2) for each in others] + candidates

    # The stack, and what it does not know.
    weights = _pooling(candidates, training)
    candidates = list(compress(candidates, weights))
    weights = weights[weights > 0]
    within = 1 - _DOUBT_OF_A_PROCESS * weights[-1] if of_process else 1.0
    stack = TargetStack(
        experts=tuple(each.expert for each in candidates),
        weights=weights,
        doubt=fit_doubt(before_pairs, means, scatter, engine, within),
        **_fields(training.rows, request),
    )
    stack = replace(stack, target_range=tamed.target_range, edges=tamed.edges, extremes=tamed.extremes)

    # Its mean and its quantiles, from the held-out answers.
    held_out = [each.held_out for each in candidates]
    stack = levelled(stack, [each.answers for each in held_out], training.holdout, tamed.excess)
    stack = calibrated(stack, training, held_out, tamed.warps, engine)
    stack = replace(stack, doubt=stack.doubt.without(training.variables.directions != 0))
    return stack.with_rest(training.rest)


def _on_scale_within(warps: tuple[Warp, ...], sampled_range: Floats, rows: Rows) -> Floats:
    """The warped targets of rows beyond a sample. None was judged for an extreme, so they are held as a trend is."""
    low, high = warped(warps, sampled_range)
    limits = trend_limits(np.array([low, high]) - high) + high  # from below zero, where nothing holds a trend
    return warped(warps, rows.given_targets.clip(*trend_limits(sampled_range))).clip(*limits)


def _usual_weights(training: Training) -> tuple[float, float]:
    """Of the process, and of the other experts together. Only those take groups, constraints or a rest."""
    if training.variables.groups is not None or training.constraints != UNCONSTRAINED or training.rest is not None:
        return 0.0, 1.0
    count = len(training.counts)
    too_long = statistics.ramp(count, *_TOO_LONG_FOR_A_PROCESS).item()
    long_enough = statistics.ramp(count, *_LONG_ENOUGH_FOR_A_NETWORK).item()
    return 1 - too_long, long_enough


def _averages_and_network(
    interactions: Interactions, means: Floats, warps: tuple[Warp, ...], limits: Floats, context: FitContext
) -> tuple[Training, list[Candidate]]:
    """And the training on whose holdout they answered. The first average starts from a kernel's column weights."""
    training, boxes, kernels, importances = interactions
    if training.constraints.is_compact:
        return training, [fit_target_network(training, warps, boxes, kernels, limits, context)]
    training, embedding = planned_embedding(training, boxes.count, importances, context.rng)
    start = (
        weighted_windows(training, kernels.sets[-1].basis.weights) if kernels.sets else even_windows(training.variables)
    )

    def fit_averages(own: FitContext) -> list[Candidate]:
        averages = [fit_target_average(training, start, limits, own)]
        if embedding is not None:
            averages.append(fit_embedded_target_average(embedding, training, means, limits, own))
        return averages

    fit_network = partial(fit_target_network, training, warps, boxes, kernels, limits)
    of_network, of_averages = context.side_by_side(fit_network, fit_averages)
    return training, [*discounted_if_blind(of_averages, training), of_network]


def _pooling(candidates: list[Candidate], training: Training) -> Floats:
    """The shares with the least held-out squared error."""
    if len(candidates) == 1:
        return np.ones(1)
    rows = training.rows
    _, spreads = statistics.centre_and_spread(rows.targets, rows.weights)
    residuals = []
    for candidate in candidates:
        predictions = candidate.held_out.answers.clip(*rows.target_range)
        same_sample = np.random.default_rng(0)
        found = training.holdout.residuals(predictions, candidate.held_out.leverage, _RESIDUALS, same_sample)
        residuals.append(found.values / spreads)
    usual = np.array([each.usual_weight for each in candidates])
    counts = found.counts * statistics.evidence_in_squares(np.mean(residuals, axis=0), found.counts)
    loss = squared_loss(np.array(residuals), counts)
    weights, _ = thrifty_weights(loss, usual / usual.sum(), _POOL_PULL, len(training.counts), counts.sum())
    return weights / weights.sum()


def _average_alone(training: Training, request: Request, context: FitContext) -> TargetStack:
    """For a few rows, constant targets or constant columns."""
    rows = training.rows
    average = fit_target_average(training, even_windows(training.variables), trend_limits(rows.target_range), context)
    stack = TargetStack(experts=(average.expert,), weights=np.ones(1), **_fields(rows, request))
    stack = calibrated(stack, training, [average.held_out], linear_warps(rows), context.engine)
    return stack.with_rest(training.rest)


def _separate(rows: Rows, request: Request) -> SeparateStack:
    """A model for each target, on the rows that have it."""
    stacks = []
    for at in range(rows.given_targets.shape[1]):
        own = of_one_target(rows, at)
        if not len(own.points):
            raise InputError(f"target {at} has no values", "Leave it out")
        stacks.append(fit_targets(own, replace(request, others=None)))

    filled = without_gaps(rows, stacks)
    wild = np.unique(np.concatenate([stack.extremes.rows for stack in stacks]))
    return SeparateStack(
        experts=(SeparateTargets(tuple(stacks)),),
        weights=np.ones(1),
        extremes=Extremes(wild, filled.given_targets[wild]),
        gaps=np.flatnonzero(np.isnan(rows.given_targets)),
        **_fields(filled, request),
    )


def _fields(rows: Rows, request: Request) -> dict:
    """Those of a stack with no edge but zero, and no correction to its mean."""
    return request.stack_fields(rows) | {
        "target_range": rows.target_range,
        "edges": open_edges(rows.target_range),
        "level": Level.unchanged(rows.targets.shape[1]),
    }
