"""Teaches the compact network what the full model knows, on made-up rows between neighbouring training rows.

The full model's answers have no noise, and there can be as many as are wanted. So the network can use all its units.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from parzen.engine import Engine, Floats, Indices
from parzen.model.class_stack import ClassStack, Product
from parzen.model.constraints import Constraints
from parzen.model.stack import Stack
from parzen.model.stacking import stack_weights
from parzen.model.variables import Variables
from parzen.network.classes import IndicatorNetwork, LogisticNetwork
from parzen.network.column_units import FEW_LEVELS
from parzen.network.design import Design
from parzen.network.expert import Network
from parzen.network.monotone import solved_with_signs, unit_signs
from parzen.network.placing import places_of
from parzen.network.ridge import NormalEquations
from parzen.tables import statistics
from parzen.targets.calibration import widened
from parzen.targets.network import TargetNetwork
from parzen.targets.quantiles import spreads_of
from parzen.targets.stack import Level, TargetStack
from parzen.targets.warp import warped

_FEWEST_ROWS, _MOST_ROWS = 12_000, 60_000
_NEIGHBOURS, _CANDIDATES = 7, 10_000
_STEPS = -0.1, 0.7  # of the way to the neighbour
_MOST_PENALTY, _PENALTY_SHARE = 3.0, 0.3  # of those that the noisy targets needed
_STRANGERS = 0.1  # of the pairs are no neighbours, since new rows do not hug the training rows
_LEAST_SHRINKAGE = 0.05  # below it the columns move as one, as in a spectrum, and a crossed row is nonsense
_FLOOR = 1e-4  # under a probability, so that the units are not spent on the hopeless classes
_STEPS_OF_DESCENT = 6
_LEAST_PRECISION = 0.03
_ROWS_AT_ONCE = 2000
_SPREADS = 500  # rows, at which the two models' spreads are compared


class _MadeUp(NamedTuple):
    """The same rows, as each model's points."""

    for_student: Floats
    for_teacher: Floats


class _Lessons(NamedTuple):
    design: Design  # the student's units, at the made-up rows
    answers: Floats  # the teacher's
    signs: Floats  # see `unit_signs`

    def outputs_of(self, network: Network) -> Floats:
        return network.outputs(self.design.engine, self.design.points)


def distilled(student: Stack, teacher: Stack, constraints: Constraints, engine: Engine, n_further: int) -> Stack:
    """The student keeps its units, and the calibration from its own held-out rows.

    Both have the same given rows at hand, and were fitted on `n_further` more.
    """
    if isinstance(student.experts[0], LogisticNetwork):  # it is most of the full model already, and would gain nothing
        return student
    rows = _made_up_rows(student, teacher, n_further)
    parts = np.array_split(rows.for_teacher, len(rows.for_teacher) // _ROWS_AT_ONCE)
    answers = np.vstack([teacher.answers(engine, part) for part in parts])

    network = student.experts[0].network
    design = Design(engine, network.columns, rows.for_student, network.boxes, network.kernels)
    counts = student.rows.weights
    variables = Variables(student.schema, student.rows.points, counts, counts, None, constraints)
    lessons = _Lessons(design, answers, unit_signs(design, variables))
    if isinstance(student, TargetStack):
        assert isinstance(teacher, TargetStack)
        return _no_surer(_with_targets_taught(student, lessons), teacher, engine, rows)
    assert isinstance(student, ClassStack)
    return _with_classes_taught(student, lessons)


def _made_up_rows(student: Stack, teacher: Stack, n_further: int) -> _MadeUp:
    """A level, or a number with few values, is either row's own."""
    rng = student.rng()
    count = int(np.clip(len(student.rows.points) + n_further, _FEWEST_ROWS, _MOST_ROWS))
    firsts, seconds = _neighbours(student, count, rng)
    shape = len(firsts), len(student.schema.columns)
    steps = rng.uniform(*_STEPS, (len(firsts), 1))
    draws = rng.random(shape)
    is_crossed = rng.random((len(firsts), 1)) < _crossed_share(student)
    steps = np.where(is_crossed, draws < 0.5, steps)
    is_seconds = draws < steps

    def mixed(stack: Stack) -> Floats:
        schema, rows = stack.schema, stack.rows
        first, second = (rows.points[rows.merged_into[each], : len(schema.used)] for each in (firsts, seconds))
        has_few_values = np.array([len(np.unique(column)) <= FEW_LEVELS for column in first.T], bool)
        has_limits = np.array([bool(column.limits) for column in schema.used])
        between = first + steps[:, schema.places] * (second - first)
        is_swapped = schema.is_category | has_few_values | has_limits | np.isnan(between)
        either = np.where(is_seconds[:, schema.places], second, first)
        return schema.with_derived(np.where(is_swapped, either, between))

    return _MadeUp(mixed(student), mixed(teacher))


def _crossed_share(student: Stack) -> float:
    """Of the made-up rows, that take each column from either row.

    Lines between a few rows leave most directions of a wide table untaught, and new rows lie in those. But crossing
    breaks the columns' correlations, so it follows Ledoit and Wolf's shrinkage: the share of them that is chance.
    """
    from scipy.stats import rankdata  # slow to import, and a prediction does not need them
    from sklearn.covariance import ledoit_wolf_shrinkage
    from sklearn.preprocessing import scale

    points = student.rows.points
    sample = points[student.rng().permutation(len(points))[:_CANDIDATES], : len(student.schema.used)]
    ranks = rankdata(np.nan_to_num(sample), axis=0)
    return 0.5 * statistics.ramp(ledoit_wolf_shrinkage(scale(ranks)), _LEAST_SHRINKAGE, 1).item()


def _neighbours(student: Stack, count: int, rng: np.random.Generator) -> tuple[Indices, Indices]:
    """Pairs of given rows. The first of each is drawn by weight."""
    from sklearn.neighbors import NearestNeighbors  # slow to import, and a prediction does not need it

    rows = student.rows
    firsts = rng.choice(len(rows.points), count, p=rows.weights / rows.weights.sum())
    candidates = rng.permutation(len(rows.points))[:_CANDIDATES]
    seconds = rng.choice(candidates, count)

    kernels = student.experts[0].network.kernels
    if kernels:
        places = places_of(replace(kernels[-1].basis, centres=kernels[-1].features(rows.points)), rng)
        distinct, of_firsts = np.unique(firsts, return_inverse=True)
        search = NearestNeighbors(n_neighbors=min(_NEIGHBOURS + 1, len(candidates)), algorithm="brute")
        nearest = search.fit(places[candidates]).kneighbors(places[distinct], return_distance=False)
        neighbours = candidates[nearest[of_firsts, rng.integers(1, nearest.shape[1], count)]]
        seconds = np.where(rng.random(count) < _STRANGERS, seconds, neighbours)
    given = rows.by_distinct(np.arange(len(rows.merged_into)))
    return given[firsts], given[seconds]


def _penalties(network: Network) -> Floats:
    return _PENALTY_SHARE * np.minimum(network.penalties, _MOST_PENALTY)


def _with_classes_taught(student: ClassStack, lessons: _Lessons) -> ClassStack:
    """By least squares on the log posteriors, which count most where the teacher is unsure.

    Some steps on the cross-entropy follow, with the same curvature.
    """
    (expert,) = student.experts
    assert isinstance(expert, IndicatorNetwork)
    posteriors = softmax(lessons.answers, axis=1)
    logs = np.log(posteriors + _FLOOR)
    logs -= logs.mean(axis=1, keepdims=True)
    precisions = 1 - (posteriors**2).sum(axis=1) + _LEAST_PRECISION

    design = lessons.design
    unit = precisions.mean()
    equations = NormalEquations.of(design, precisions / unit, logs)
    posterior = equations.solved(_penalties(expert.network))
    for _ in range(_STEPS_OF_DESCENT):
        outputs = design.times(posterior.coefficients)
        pulls = (posteriors - softmax(outputs, axis=1)) / unit
        posterior = equations.with_pulls(posterior.coefficients, outputs, pulls).solved(_penalties(expert.network))

    network = replace(expert.network, coefficients=design.plain_coefficients(posterior.coefficients))
    expert = replace(expert, network=network, link=np.array([1.0, 0.0]))
    product = _product(expert.answers(lessons.outputs_of(network)), posteriors)
    return replace(student, experts=(expert,), product=product)


def _product(logs: Floats, posteriors: Floats) -> Product:
    """The s and b for which softmax(s logs + b) has the least cross-entropy with the teacher's posteriors."""

    def loss(sharpness: Floats, biases: Floats) -> tuple[float, Floats, Floats]:
        pooled = softmax(sharpness * logs + biases, axis=1)
        errors = pooled - posteriors
        return -np.sum(posteriors * np.log(pooled + 1e-300)), np.sum(errors * logs)[None], errors.sum(axis=0)

    sharpness, biases = stack_weights(loss, np.ones(1), 1.0, logs.shape[1])
    return Product(sharpness.item(), biases)


def _with_targets_taught(student: TargetStack, lessons: _Lessons) -> TargetStack:
    """On the student's own scales, and then with the teacher's mean."""
    (expert,) = student.experts
    assert isinstance(expert, TargetNetwork)
    warps = tuple(replace(warp, residuals=np.zeros(1)) for warp in expert.warps)
    outputs = warped(warps, lessons.answers.clip(*student.target_range))
    equations = NormalEquations.of(lessons.design, np.ones(len(outputs)), outputs)
    posterior, _ = solved_with_signs(equations, _penalties(expert.network), lessons.signs)
    network = replace(expert.network, coefficients=lessons.design.plain_coefficients(posterior.coefficients))
    expert = replace(expert, network=network, warps=warps)

    wanted = lessons.answers.mean(axis=0)
    reached = expert.answers(lessons.outputs_of(network)).mean(axis=0)
    is_scaled = (student.edges[0] >= 0) & (reached > 0)
    factors = np.divide(wanted, reached, out=np.ones_like(wanted), where=is_scaled)
    return replace(student, experts=(expert,), level=Level(factors, (wanted - reached) * ~is_scaled))


def _no_surer(student: TargetStack, teacher: TargetStack, engine: Engine, rows: _MadeUp) -> TargetStack:
    """On a short table the network's own held-out errors flatter it. It cannot know more than its teacher."""

    def spreads(stack: TargetStack, points: Floats) -> Floats:
        return spreads_of(stack, engine, points[:_SPREADS])

    ratios = spreads(teacher, rows.for_teacher) / spreads(student, rows.for_student).clip(1e-300)
    return widened(student, np.median(ratios, axis=0).clip(1))
