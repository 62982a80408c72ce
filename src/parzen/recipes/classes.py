"""The classifier's recipe."""

from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from parzen import progress
from parzen.average import search
from parzen.average.classes import fit_class_averages
from parzen.average.embedding import planned_embedding
from parzen.average.experts import ClassAverage
from parzen.engine import Floats
from parzen.model.class_stack import ClassStack, Product, completed, floored, padded_priors
from parzen.model.context import FitContext
from parzen.model.doubt import Doubt
from parzen.model.interface import Candidate
from parzen.model.stacking import log_loss, thrifty_weights
from parzen.model.stand_ins import stand_ins_for
from parzen.model.sums import normalised
from parzen.model.training import Training
from parzen.network import fit as network
from parzen.network.additive import with_groups_discounted
from parzen.network.classes import fit_class_network
from parzen.network.doubt import class_doubt
from parzen.network.interactions import Interactions, with_interactions
from parzen.recipes.request import Request, discounted_if_blind, refitted_on_folds
from parzen.tables.rows import Rows
from parzen.validation.folds import deal, needs_outer_folds

_STEPS = 2 * search.STEPS + network.STEPS
_FOLDS = 3
_POOL_PULL = 100.0  # observations. Held-out answers that are nearly always right would otherwise be made too sharp.
_LEAST_POOL_PULL = 10.0  # in a sample's observations, each of which stands for many


def fit_classes(rows: Rows, request: Request) -> ClassStack:
    if not request.is_learned:
        windows, spacings = request.windows_by_rule(rows)
        experts = (ClassAverage(windows),)
        return ClassStack(experts=experts, weights=np.ones(1), spacings=spacings, **request.stack_fields(rows))

    n_fits = 1 + _FOLDS if request.others is None and needs_outer_folds(rows) else 1
    with progress.steps("Learning the model", n_fits * _STEPS) as advance:
        context = request.context(rows, advance)
        stack = _learned(rows, request, context)
        if n_fits == 1:
            return stack
        return stack.tempered(_inverse_temperature(rows, request, context))


def _learned(rows: Rows, request: Request, context: FitContext) -> ClassStack:
    """Kernel averages and, unless the table is tiny or has a great many classes, the network."""
    training = Training.of(rows, context.engine, context.rng, request.constraints)
    training = training.beside(context.others, context.engine)
    context = replace(context, growth=training.growth)
    training = with_groups_discounted(training, context.engine)

    present = np.flatnonzero(rows.totals)
    if len(present) > 1 and network.suits_a_network(training, rows.n_classes):
        fitted_classes = present[1:] if len(present) == 2 else present
        shares = training.observations.class_shares(rows)[:, fitted_classes]
        training = training.with_targets_for_rest(lambda part: 1.0 * (part.given_labels[:, None] == fitted_classes))
        training = training.with_level_means(shares, context)
        interactions, doubt = context.side_by_side(
            partial(with_interactions, training, shares), partial(_doubt, training, shares)
        )
        training, candidates = _averages_and_network(interactions, shares, context)
    else:
        (candidates,) = context.side_by_side(lambda own: fit_class_averages(training, own))
        doubt = Doubt.none()

    padding = float(rows.totals.sum() / training.counts.sum())
    weights, product = _pooling(candidates, training, padding)
    stack = ClassStack(
        experts=tuple(each.expert for each in compress(candidates, weights)),
        weights=weights[weights > 0],
        padding=padding,
        product=product,
        doubt=doubt,
        stand_ins=stand_ins_for(rows),
        **request.stack_fields(training.rows),
    )
    return stack.with_rest(training.rest)


def _doubt(training: Training, shares: Floats, context: FitContext) -> Doubt:
    """Without the monotone columns, along which it would bend the answers."""
    return class_doubt(training, shares, context.engine).without(training.variables.directions != 0)


def _averages_and_network(
    interactions: Interactions, shares: Floats, context: FitContext
) -> tuple[Training, list[Candidate]]:
    """And the training on whose holdout they answered."""
    training, boxes, kernels, importances = interactions
    if training.constraints.is_compact:
        return training, [fit_class_network(training, shares, boxes, kernels, context)]
    training, embedding = planned_embedding(training, boxes.count, importances, context.rng)

    fit_network = partial(fit_class_network, training, shares, boxes, kernels)
    fit_averages = partial(fit_class_averages, training, embedding=embedding)
    # The network goes first, so that its peak of memory is over before the averages pack their rows.
    of_network, of_averages = context.side_by_side(fit_network, fit_averages)
    return training, [*discounted_if_blind(of_averages, training), of_network]


def _pooling(candidates: list[Candidate], training: Training, padding: float) -> tuple[Floats, Product]:
    """The power on each expert's posterior, and a bias for each class, with the least held-out log loss."""
    totals = training.totals
    present = np.flatnonzero(totals)
    floor = padded_priors(totals, padding)
    answers = completed([each.held_out.answers for each in candidates])
    terms = np.array([floored(each, floor)[:, present] for each in answers])
    loss = log_loss(terms, np.searchsorted(present, training.holdout.labels), training.fair_counts)

    usual = np.array([each.usual_weight for each in candidates])
    biases = np.zeros(len(totals))
    usual /= usual.sum()
    usual_loss, _, _ = loss(usual, biases[present])
    pull = max(_POOL_PULL / training.growth, _LEAST_POOL_PULL)
    powers, biases[present] = thrifty_weights(loss, usual, pull, len(training.counts), usual_loss, len(present))
    return powers / powers.sum(), Product(float(powers.sum()), biases)


def _inverse_temperature(rows: Rows, request: Request, context: FitContext) -> float:
    """The factor f for `tempered` with the least log loss + 2 (1 - f)^2, when the whole recipe is run on folds.

    With few rows for each column, leave-one-out is too kind to the columns' weights.
    """
    engine = context.engine
    folds = deal(rows.leave_ids, _FOLDS, context.rng, rows.labels)
    factors = np.linspace(1, 0.05, 20)
    losses = 2 * (1 - factors) ** 2
    counts = rows.weights / rows.weights.sum() * (rows.leave_ids.max() + 1)
    for is_held, stack, queries in refitted_on_folds(rows, folds, _learned, request, context):
        answers = stack.by_expert(engine, stack.partials(engine, queries), queries)
        own = np.arange(len(queries)), rows.labels[is_held]
        for at, factor in enumerate(factors.tolist()):
            log_posteriors = normalised(stack.tempered(factor).combined(answers))
            losses[at] -= counts[is_held] @ np.log(np.exp(log_posteriors[own]) + 1e-6)
    return float(factors[losses.argmin()])
