"""The regressor's recipe."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from parzen import progress
from parzen.bandwidth import learned
from parzen.bandwidth.learned_targets import learned_average
from parzen.bandwidth.narrowing import narrowed_learned
from parzen.engine import Engine, Floats
from parzen.experts.averages import TargetAverage
from parzen.experts.coordinates import Coordinates
from parzen.experts.history import History
from parzen.experts.interface import HeldOut
from parzen.experts.kernel_units import KernelUnits
from parzen.experts.stacks import Level, TargetStack
from parzen.experts.target_network import TargetNetwork
from parzen.experts.warp import Warp, warped
from parzen.experts.windows import Windows
from parzen.fitting import network
from parzen.fitting.additive import Additive
from parzen.fitting.extremes import tamed
from parzen.fitting.kernel_units import Kernels, kernel_units, robust_scaling
from parzen.fitting.levelling import edges_of, levelled
from parzen.fitting.request import Request
from parzen.fitting.rules import by_rule
from parzen.fitting.stacking import squared_loss, stack_weights
from parzen.fitting.training import Training
from parzen.fitting.variables import Variables
from parzen.tables import statistics
from parzen.tables.rows import Rows, range_of
from parzen.validation.later import Timeline

_TREND_REACH = 0.5  # of the targets' range, beyond each of its ends
_POOL_PULL = 4.0
_RESIDUALS = 16_000
_KEPT_VARIANCE = 0.99


def fit_targets(rows: Rows, request: Request) -> TargetStack:
    if request.rule != "auto":
        average = TargetAverage.of(by_rule(rows, request).windows, rows)
        return _stack((average,), np.ones(1), rows, request)
    with progress.steps("Learning the model", network.STEPS + learned.STEPS) as advance:
        training = Training.of(rows, request.engine, request.rng)
        if np.ptp(rows.target_range, axis=0).any() and network.suits_a_network(training, rows.targets.shape[1]):
            return _with_network(training, request, advance)
        average = _average(training, _even_windows(training.variables), request, advance)[0]
    return _stack((average,), np.ones(1), training.rows, request, History.of(rows))


def refitted(stack: TargetStack, engine: Engine, rows: Rows) -> TargetStack:
    """The same recipe on some of its rows. It goes by the stack alone, since the estimator's settings may change."""
    if stack.history is None:
        return replace(stack, shards=(rows,), totals=rows.totals)
    return fit_targets(rows, Request("auto", engine, stack.rng(), stack.seed, stack.weight_unit))


def _with_network(training: Training, request: Request, advance: Callable[[], None]) -> TargetStack:
    given_rows, observations = training.rows, training.observations
    additive = Additive.of(training, request.engine)
    by_target = [tamed(each[additive.given], additive) for each in given_rows.given_targets.T]
    kept, fitted = given_rows.given_targets.copy(), given_rows.given_targets.copy()
    kept[additive.given] = np.column_stack([each.kept for each in by_target])
    fitted[additive.given] = np.column_stack([each.fitted for each in by_target])
    warps = tuple(each.warp for each in by_target)

    means = observations.means(given_rows, warped(warps, fitted))
    training = training.with_targets(fitted).with_level_means(means, request.rng)
    variables = training.variables
    kernels = kernel_units(variables, means, request, advance, with_local=True)
    windows = _weighted_windows(variables, kernels.matern, training.has_separate_observations)
    (expert, of_network), (average, of_average) = request.side_by_side(
        lambda request: _network(training, warps, kernels, request),
        lambda request: _average(training, windows, request, advance),
    )
    weights = _weights([of_average, of_network], training, average.scaling.spread)

    wild = np.flatnonzero((fitted != given_rows.given_targets).any(axis=1))
    history = replace(History.of(training.rows), wild_rows=wild, wild_targets=given_rows.given_targets[wild])
    stack = _stack((average, expert), weights, training.rows, request, history)
    observed = additive.counts * (training.sizes / training.counts)[additive.points]
    edges = np.column_stack([edges_of(each.kept, observed) for each in by_target])
    stack = replace(stack, target_range=range_of(kept[additive.given]), edges=edges)
    excess = statistics.mean((kept - fitted)[additive.given], given_rows.given_weights[additive.given])
    return levelled(stack, [of_average.answers, of_network.answers], training.holdout, excess)


def _network(
    training: Training, warps: tuple[Warp, ...], kernels: Kernels, request: Request
) -> tuple[TargetNetwork, HeldOut]:
    rows, observations = training.rows, training.observations
    on_scale = warped(warps, rows.given_targets)
    means = observations.means(rows, on_scale)
    scatter = training.scatter((observations.means(rows, on_scale**2) - means**2).sum(axis=1), len(warps))
    fitted = network.least_squares_network(training.variables, observations, means, scatter, kernels, request.engine)
    expert = TargetNetwork(fitted.network, warps, _limits(rows))
    outputs, leverage = expert.held_out_outputs(fitted.posterior, training.holdout)
    holdout = training.holdout
    smeared = tuple(
        warp.smeared(outputs[:, at], holdout.targets[:, at], holdout.counts) for at, warp in enumerate(warps)
    )
    expert = replace(expert, warps=smeared)
    return expert, HeldOut(expert.answers(outputs), leverage)


def _stack(
    experts: tuple, weights: Floats, rows: Rows, request: Request, history: History | None = None
) -> TargetStack:
    lowest = np.where(rows.target_range[0] >= 0, 0, -np.inf)
    return TargetStack(
        experts=experts,
        weights=weights,
        target_range=rows.target_range,
        edges=np.array([lowest, np.full_like(lowest, np.inf)]),
        level=Level.unchanged(len(lowest)),
        timeline=Timeline.of(rows.schema, rows.points),
        **request.stack_fields(rows, history),
    )


def _limits(rows: Rows) -> Floats:
    """A target that was never negative stays so."""
    low, high = rows.target_range
    reach = _TREND_REACH * (high - low)
    return np.array([np.where(low >= 0, np.maximum(low - reach, 0), low - reach), high + reach])


def _even_windows(variables: Variables, needs_matches: bool = True) -> Windows:
    selected = variables.for_averages(needs_matches)
    scaling, _ = robust_scaling(variables.values(selected))
    return Windows.exponential(Coordinates(variables.encoding, selected, scaling=scaling, is_softened=True), 1)


def _weighted_windows(variables: Variables, smooth: KernelUnits, needs_matches: bool) -> Windows:
    """The average starts from the weights of the network's smooth kernel, without the columns that hardly count."""
    windows, encoding = _even_windows(variables, needs_matches), variables.encoding
    n_numbers, weights = smooth.basis.n_numbers, smooth.basis.weights
    by_source = np.zeros(variables.schema.width)
    by_source[variables.categories] = weights[n_numbers:] / 2  # a mismatch moves two flags
    by_coordinate = by_source[encoding.sources]
    by_coordinate[variables.for_kernels] = weights[:n_numbers]
    scales = np.sqrt(by_coordinate[windows.coordinates.selected])
    variances = (scales * windows.coordinates(variables.points)).var(axis=0)
    order = np.argsort(-variances, kind="stable")
    count = np.searchsorted(np.cumsum(variances[order]), _KEPT_VARIANCE * variances.sum()) + 1
    kept = order if len(variables.points) < len(order) else order[:count]  # so few rows cannot rule a column out
    kept = kept[variances[kept] > 0]
    scales = windows.scales[:, kept] * scales[kept] / np.sqrt(variances.sum() / 8)
    return replace(windows, coordinates=windows.coordinates.keeping(kept), scales=scales)


def _average(
    training: Training, start: Windows, request: Request, advance: Callable[[], None]
) -> tuple[TargetAverage, HeldOut]:
    rows = training.rows
    average = replace(TargetAverage.of(start, rows), limits=_limits(rows))
    average = learned_average(average, training.holdout, request.engine, request.rng, advance)
    held_out = average.held_out(request.engine, training.holdout)
    if request.population is not None:
        average = replace(average, windows=narrowed_learned(average.windows, rows, request.population.growth(rows)))
    return average, held_out


def _weights(held_out: list[HeldOut], training: Training, spreads: Floats) -> Floats:
    residuals = []
    for answers, leverage in held_out:
        predictions, same_sample = answers.clip(*training.rows.target_range), np.random.default_rng(0)
        found, counts, _ = training.holdout.residuals(predictions, leverage, _RESIDUALS, same_sample)
        residuals.append(found / spreads)
    usual = np.full(len(held_out), 1 / len(held_out))
    weights, _ = stack_weights(squared_loss(np.array(residuals), counts), usual, _POOL_PULL)
    return weights / weights.sum()
