"""The classifier's recipe."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from parzen import progress
from parzen.bandwidth import learned, spaces
from parzen.bandwidth.learned_classes import learned_averages
from parzen.bandwidth.narrowing import narrowed_learned
from parzen.bandwidth.search import Validation
from parzen.engine import Floats
from parzen.engine.threads import side_by_side
from parzen.experts.averages import ClassAverage
from parzen.experts.class_networks import ClassNetwork, IndicatorNetwork, LogisticNetwork, link_terms
from parzen.experts.history import History
from parzen.experts.stacks import ClassStack, Product, completed, floored, padded_priors
from parzen.experts.sums import normalised
from parzen.fitting import network
from parzen.fitting.kernel_units import kernel_units
from parzen.fitting.request import Request
from parzen.fitting.rules import by_rule
from parzen.fitting.stacking import log_loss, stack_weights
from parzen.fitting.training import Training
from parzen.fitting.variables import Variables
from parzen.tables.rows import Rows
from parzen.validation.folds import deal, needs_outer_folds
from parzen.validation.holdout import Holdout

_STEPS = 2 * learned.STEPS + network.STEPS
_FOLDS = 3
_NETWORK_SHARE, _POOL_PULL = 0.6, 100.0  # the weights are drawn hard towards this share
_LINK, _LINK_PULL = np.array([1.0, 0.7]), 0.2


def fit_classes(rows: Rows, request: Request, validation: Validation | None = None) -> ClassStack:
    if request.rule != "auto":
        windows, spacings = by_rule(rows, request, validation)
        fields = request.stack_fields(rows)
        return ClassStack(experts=(ClassAverage(windows),), weights=np.ones(1), spacings=spacings, **fields)
    needs_folds = needs_outer_folds(rows)
    with progress.steps("Learning the model", _STEPS * (1 + needs_folds * _FOLDS)) as advance:
        stack = _learned(rows, request, advance)
        return _tempered(stack, _deserved_confidence(rows, request, advance)) if needs_folds else stack


def _learned(rows: Rows, request: Request, advance: Callable[[], None]) -> ClassStack:
    """Two kernel averages and, unless the table is tiny or has a great many classes, the network."""
    training, places = Training.of(rows, request.engine, request.rng), np.flatnonzero(rows.totals)
    has_network = len(places) > 1 and network.suits_a_network(training, rows.n_classes)
    if has_network:
        shares = training.observations.class_shares(rows)[:, places[1:] if len(places) == 2 else places]
        training = training.with_level_means(shares, request.rng)
    variables = training.variables
    works: list[Callable[[Request], Any]] = [lambda request: _averages(training, variables, request, advance)]
    if has_network:  # first, so that its peak of memory is over before the averages pack their rows
        works.insert(0, lambda request: [_network(training, variables, shares, request, advance)])
    experts, answers = map(list, zip(*chain(*reversed(request.side_by_side(*works))), strict=True))
    start = np.array([(1 - _NETWORK_SHARE) / 2] * 2 + [_NETWORK_SHARE] if has_network else [0.5, 0.5])
    padding = float(rows.totals.sum() / training.counts.sum())
    weights, product = _pooling(answers, start, training.holdout, padding)
    fields = request.stack_fields(training.rows, History.of(rows))
    return ClassStack(experts=tuple(experts), weights=weights, padding=padding, product=product, **fields)


def _averages(
    training: Training, variables: Variables, request: Request, advance: Callable[[], None]
) -> list[tuple[ClassAverage, Floats]]:
    """With their held-out answers."""
    rows, selected = training.rows, variables.for_averages(training.has_separate_observations)
    standard = spaces.standardised(rows, variables.encoding, selected)
    found = learned_averages(rows, standard, training.holdout, request.engine, request.rng, advance)
    averages = found
    if request.population is not None:
        growth = request.population.growth(rows)
        averages = [replace(each, windows=narrowed_learned(each.windows, rows, growth)) for each in averages]
    works = [partial(each.held_out, request.engine, training.holdout) for each in found]
    return [
        (average, each.answers)
        for average, each in zip(averages, side_by_side(works, request.engine.threads), strict=True)
    ]


def _network(
    training: Training, variables: Variables, shares: Floats, request: Request, advance: Callable[[], None]
) -> tuple[ClassNetwork, Floats]:
    """With its held-out answers."""
    holdout, n_classes, places = training.holdout, training.rows.n_classes, np.flatnonzero(training.rows.totals)
    expert: ClassNetwork
    if len(places) == 2:
        fitted = network.logistic_network(variables, training.observations, shares, request, advance)
        expert = LogisticNetwork(fitted.network, places, n_classes)
        return expert, expert.answers(expert.held_out_outputs(fitted.posterior, holdout).answers)
    scatter = training.scatter((shares * (1 - shares)).sum(axis=1), len(places))
    kernels = kernel_units(variables, shares, request, advance, with_local=True)
    fitted = network.least_squares_network(variables, training.observations, shares, scatter, kernels, request.engine)
    expert = IndicatorNetwork(fitted.network, places, n_classes, _LINK)
    outputs = expert.held_out_outputs(fitted.posterior, holdout).answers
    terms, labels = np.array(link_terms(outputs)), np.searchsorted(places, holdout.labels)
    expert = replace(expert, link=stack_weights(log_loss(terms, labels, _judged(holdout)), _LINK, _LINK_PULL)[0])
    return expert, expert.answers(outputs)


def _pooling(answers: list[Floats], start: Floats, holdout: Holdout, padding: float) -> tuple[Floats, Product]:
    totals = holdout.rows.totals
    places, biases = np.flatnonzero(totals), np.zeros(len(totals))
    terms = np.array([floored(each, padded_priors(totals, padding))[:, places] for each in completed(answers)])
    labels = np.searchsorted(places, holdout.labels)
    weights, biases[places] = stack_weights(log_loss(terms, labels, _judged(holdout)), start, _POOL_PULL, len(places))
    return weights / weights.sum(), Product(float(weights.sum()), biases)


def _judged(holdout: Holdout) -> Floats:
    """The queries' counts; but none for a class of one observation, which can only ever be wrong when left out."""
    own = np.arange(len(holdout.labels)), holdout.labels
    has_others = (np.diff(holdout.rows.starts)[holdout.labels] > 1) | (holdout.remaining[own] > 0)
    return holdout.counts * has_others


def _deserved_confidence(rows: Rows, request: Request, advance: Callable[[], None]) -> float:
    """The factor f for `_tempered` with the least log loss + 2 (1 - f)^2 when the whole recipe is run on folds.

    With few rows for each column, leave-one-out is too kind to the columns' weights.
    """
    folds, trials = deal(rows.leave_ids, _FOLDS, request.rng, rows.labels), []
    for fold in np.unique(folds):
        held = folds == fold
        stack = _learned(rows.without(held), replace(request, population=None), advance)
        queries = stack.schema.with_derived(rows.points[held])
        trials.append((held, stack, stack.by_expert(request.engine, stack.partials(request.engine, queries), queries)))

    counts = rows.weights / rows.weights.sum() * (rows.leave_ids.max() + 1)

    def loss(factor: float) -> float:
        total = 0.0
        for held, stack, answers in trials:
            own = normalised(_tempered(stack, factor).combined(answers))[np.arange(held.sum()), rows.labels[held]]
            total -= counts[held] @ np.log(np.exp(own) + 1e-6)
        return total + 2 * (1 - factor) ** 2

    return min(np.linspace(1, 0.05, 20).tolist(), key=loss)


def _tempered(stack: ClassStack, factor: float) -> ClassStack:
    """P^factor prior^(1 - factor)"""
    sharpness, biases = stack.product or Product(1.0, np.zeros(len(stack.totals)))
    log_priors = np.log(np.where(stack.priors > 0, stack.priors, 1))
    return replace(stack, product=Product(factor * sharpness, factor * biases + (1 - factor) * log_priors))
