"""The regressor's recipe."""

from dataclasses import replace

import numpy as np

from parzen import progress
from parzen.average import search
from parzen.average.experts import TargetAverage
from parzen.average.targets import even_windows, fit_target_average, weighted_windows
from parzen.engine import Engine, Floats
from parzen.model.context import FitContext
from parzen.model.interface import Candidate
from parzen.model.stacking import squared_loss, stack_weights
from parzen.model.stand_ins import stand_ins_for
from parzen.model.training import Training
from parzen.network import fit as network
from parzen.network.additive import Additive, with_groups_discounted
from parzen.network.placing import kernel_units
from parzen.recipes.request import Request
from parzen.tables.rows import Rows
from parzen.targets.extremes import Tamed
from parzen.targets.levelling import levelled
from parzen.targets.network import fit_target_network
from parzen.targets.stack import Level, TargetStack, open_edges, trend_limits
from parzen.targets.warp import warped
from parzen.validation.later import Timeline

_POOL_PULL = 4.0  # observations
_RESIDUALS = 16_000


def fit_targets(rows: Rows, request: Request) -> TargetStack:
    if not request.is_learned:
        windows, _ = request.windows_by_rule(rows)
        return _stack((TargetAverage.of(windows, rows),), np.ones(1), rows, request)

    with progress.steps("Learning the model", network.STEPS + search.STEPS) as advance:
        context = request.context(rows, advance)
        training = Training.of(rows, context.engine, context.rng)
        training = with_groups_discounted(training, context.engine)
        do_targets_vary = np.ptp(rows.target_range, axis=0).any()
        if do_targets_vary and network.suits_a_network(training, rows.targets.shape[1]):
            stack = _with_network(training, request, context)
        else:
            start = even_windows(training.variables)
            average = fit_target_average(training, start, trend_limits(rows.target_range), context)
            stack = _stack((average.expert,), np.ones(1), training.rows, request)
    return replace(stack, stand_ins=stand_ins_for(rows))


def refitted(stack: TargetStack, engine: Engine, rows: Rows) -> TargetStack:
    """The same recipe on some of its rows. It goes by the stack alone, since the estimator's settings may change."""
    if not stack.is_learned:
        return replace(stack, shards=(rows,), totals=rows.totals)
    return fit_targets(rows, Request("auto", engine, stack.rng(), stack.seed, stack.weight_unit))


def _with_network(training: Training, request: Request, context: FitContext) -> TargetStack:
    # Each target's scale, and what is to be learned from its extremes.
    tamed = Tamed.of(Additive.of(training, context.engine))
    means = training.observations.means(training.rows, warped(tamed.warps, tamed.fitted))
    training = training.with_targets(tamed.fitted)
    training = training.with_level_means(means, context.rng)

    # The experts. The average starts from the columns' weights that the network's smooth kernel found.
    kernels = kernel_units(training.variables, means, context, with_local=True)
    start = weighted_windows(training, kernels.matern.basis.weights)
    limits = trend_limits(training.rows.target_range)
    of_network, of_average = context.side_by_side(
        lambda own: fit_target_network(training, tamed.warps, kernels, limits, own),
        lambda own: fit_target_average(training, start, limits, own),
    )
    candidates = [of_average, of_network]

    # The stack, with its mean put right.
    weights = _pooling(candidates, training, of_average.expert.scaling.spread)
    stack = _stack(tuple(each.expert for each in candidates), weights, training.rows, request)
    stack = replace(stack, target_range=tamed.target_range, edges=tamed.edges, extremes=tamed.extremes)
    return levelled(stack, [each.held_out.answers for each in candidates], training.holdout, tamed.excess)


def _pooling(candidates: list[Candidate], training: Training, spreads: Floats) -> Floats:
    """The shares with the least held-out squared error."""
    residuals = []
    for candidate in candidates:
        answers, leverage = candidate.held_out
        predictions = answers.clip(*training.rows.target_range)
        same_sample = np.random.default_rng(0)
        found = training.holdout.residuals(predictions, leverage, _RESIDUALS, same_sample)
        residuals.append(found.values / spreads)
    usual = np.array([each.usual_weight for each in candidates])
    weights, _ = stack_weights(squared_loss(np.array(residuals), found.counts), usual / usual.sum(), _POOL_PULL)
    return weights / weights.sum()


def _stack(experts: tuple, weights: Floats, rows: Rows, request: Request) -> TargetStack:
    return TargetStack(
        experts=experts,
        weights=weights,
        target_range=rows.target_range,
        edges=open_edges(rows.target_range),
        level=Level.unchanged(rows.targets.shape[1]),
        timeline=Timeline.of(rows.schema, rows.points),
        **request.stack_fields(rows),
    )
