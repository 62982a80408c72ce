"""How a stack combines its experts for classes, for targets and for a density."""

from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import NamedTuple, Self

import numpy as np
from scipy.special import logsumexp

from parzen.checks import require, require_shape
from parzen.engine import Engine, Floats, Indices
from parzen.experts.density.interface import DensityExpert
from parzen.experts.interface import ClassExpert, Expert, Partial
from parzen.experts.stack import Stack
from parzen.experts.stand_ins import Filled
from parzen.experts.sums import normalised
from parzen.tables.rows import Rows, check_range
from parzen.validation.later import Timeline

_LARGEST_LOG = 700.0
_FADING_SPAN = 0.01  # of the dates


class Spacings(NamedTuple):
    """What the spacing rules measured in each class; NaN where it is too small to tell."""

    distances: Floats
    intrinsic_dimensions: Floats


class Product(NamedTuple):
    """Pools posteriors as exp(biases) prod_e (P_e + floor)^(sharpness weight_e)."""

    sharpness: float
    biases: Floats  # (classes,)


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassStack(Stack[ClassExpert]):
    padding: float = 0.0  # the weight of one observation: that much of the prior is added to each posterior
    product: Product | None = None  # without it, the posteriors' weighted mean is taken
    spacings: Spacings | None = None

    def check(self) -> None:
        super().check()
        require(self.padding >= 0, "the padding is negative")
        require(not self.experts[0].abstains, "the first expert must answer for every class")
        if self.product is not None:
            require_shape(self.totals.shape, "the pooling", self.product.biases)
        if self.spacings is not None:
            require_shape(self.totals.shape, "the spacings", *self.spacings)

    @property
    def n_outputs(self) -> int:
        return len(self.totals)

    def combined(self, answers: list[Floats]) -> Floats:
        """log(the pooled posterior + padding prior / n), which is the log posterior up to a constant."""
        answers = completed(answers) if any(expert.abstains for expert in self.experts) else answers
        if self.product is None:
            pooled = _log_mean(answers, self.weights)
        else:
            powers, biases = self._powers_and_biases
            pooled = normalised(
                np.einsum("e,eqc->qc", powers, floored(np.array(answers), self._padded_priors)) + biases
            )
        if not self.padding:
            return pooled
        with np.errstate(divide="ignore"):
            return np.log(np.exp(pooled) + self._padded_priors)

    def averaged(self, answers: Floats, filled: Filled) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(filled.mean(np.exp(normalised(answers))))

    @cached_property
    def _padded_priors(self) -> Floats:
        return padded_priors(self.totals, self.padding)

    @cached_property
    def _powers_and_biases(self) -> tuple[Floats, Floats]:
        assert self.product is not None
        return self.product.sharpness * self.weights, np.where(self.totals > 0, self.product.biases, -np.inf)

    def factors(self, queries: Floats, answers: list[Floats], log_factors: Floats) -> Floats:
        """weight_e f_c / sum_ec weight_e f_c P_ec, for the priors' factors f."""
        log_total = logsumexp(_log_mean(completed(answers), self.weights) + log_factors, axis=1, keepdims=True)
        return self.weights[:, None, None] * np.exp(np.minimum(log_factors - log_total, _LARGEST_LOG))

    def with_classes(self, places: Indices, n_classes: int) -> Self:
        """The same model among more classes, the present ones at `places`."""

        def spread_out(by_class: Floats, fill: float) -> Floats:
            result = np.full(n_classes, fill)
            result[places] = by_class
            return result

        return replace(
            self,
            experts=tuple(expert.with_classes(places, n_classes, self.priors) for expert in self.experts),
            shards=tuple(shard.with_classes(places, n_classes) for shard in self.shards),
            totals=spread_out(self.totals, 0.0),
            history=self.history and self.history.with_classes(places),
            product=self.product and self.product._replace(biases=spread_out(self.product.biases, 0.0)),
            spacings=self.spacings and Spacings(*(spread_out(each, np.nan) for each in self.spacings)),
        )


class Level(NamedTuple):
    """A last correction to the predictions of each target, which puts their mean right."""

    factors: Floats
    offsets: Floats

    @classmethod
    def unchanged(cls, n_targets: int) -> Self:
        return cls(np.ones(n_targets), np.zeros(n_targets))


@dataclass(frozen=True, eq=False, kw_only=True)
class TargetStack(Stack[Expert]):
    target_range: Floats  # (2, targets): the lowest and the highest
    edges: Floats  # (2, targets): no prediction or quantile passes these, which may be infinite
    level: Level
    target_codes: Floats = field(default_factory=lambda: np.empty(0))  # a row with one of these has no weight
    timeline: Timeline | None = None

    def check(self) -> None:
        require(self.timeline is None or 0 <= self.timeline.source < len(self.schema.used), "the dates are unknown")
        check_range(self.target_range, max(self.target_range.shape[-1], 1))
        check_range(self.edges, self.n_targets)
        require_shape((self.n_targets,), "the level", *self.level)
        super().check()

    @property
    def n_targets(self) -> int:
        return self.target_range.shape[1]

    @property
    def n_outputs(self) -> int:
        return self.n_targets

    @property
    def coded_rows(self) -> Indices:
        """The positions of the given rows whose target is a code."""
        are_coded = [np.isin(shard.given_targets, self.target_codes).any(axis=1) for shard in self.shards]
        return np.flatnonzero(np.concatenate([[], *are_coded]))

    @property
    def targets_as_given(self) -> Floats:
        """With the extreme ones too, which the rows hold only as they were fitted."""
        targets = self.rows.given_targets.copy()
        if self.history is not None and len(self.history.wild_rows):
            targets[self.history.wild_rows] = self.history.wild_targets
        return targets

    def by_expert(self, engine: Engine, partials: list[Partial], queries: Floats) -> list[Floats]:
        """Past the last date an average has nothing to go on, and takes on the answer of the trend."""
        *others, trend = super().by_expert(engine, partials, queries)
        fading = self._fading(queries)
        return [*(each + fading * (trend.clip(*self.target_range) - each) for each in others), trend]

    def factors(self, queries: Floats, answers: list[Floats], log_factors: Floats) -> Floats:
        others = self.weights[:-1, None, None] * (1 - self._fading(queries))
        return np.concatenate([others, 1 - others.sum(axis=0, keepdims=True)])

    def _fading(self, queries: Floats) -> Floats:
        """(queries, 1): from 0 at the last date to 1, if the last expert follows trends."""
        if self.timeline is None or not self.experts[-1].follows_trends:
            return np.zeros((len(queries), 1))
        return np.minimum(self.timeline.horizons(queries) / _FADING_SPAN, 1)[:, None]

    def combined(self, answers: list[Floats]) -> Floats:
        """sum_e weight_e f_e, held to the targets' range; and all that a trend goes beyond it."""
        mean, beyond = np.zeros((2, *answers[0].shape))
        for expert, weight, each in zip(self.experts, self.weights, answers, strict=True):
            inside = each.clip(*self.target_range) if expert.follows_trends else each
            mean, beyond = mean + weight * inside, beyond + (each - inside)
        pooled = mean.clip(*self.target_range) + beyond
        return (self.level.factors * pooled + self.level.offsets).clip(*self.edges)

    def with_rows(self, rows: Rows) -> Self:
        rows = rows.without_targets(self.target_codes)
        edges = joined_ranges([self.edges, rows.target_range])
        target_range = joined_ranges([self.target_range, rows.target_range])
        timeline = self.timeline and self.timeline.including(rows.points)
        return replace(super().with_rows(rows), target_range=target_range, edges=edges, timeline=timeline)


@dataclass(frozen=True, eq=False, kw_only=True)
class DensityStack(Stack[DensityExpert]):
    @property
    def n_outputs(self) -> int:
        return 1

    @property
    def has_fixed_widths(self) -> bool:
        return self.history is None and len(self.experts) == 1

    def combined(self, answers: list[Floats]) -> Floats:
        """log(sum_e weight_e p_e)"""
        return _log_mean(answers, self.weights)


def joined_ranges(ranges: list[Floats]) -> Floats:
    lowest, highest = zip(*ranges, strict=True)
    return np.array([np.min(lowest, axis=0), np.max(highest, axis=0)])


def _log_mean(logs: list[Floats], weights: Floats) -> Floats:
    if len(logs) == 1:
        return logs[0]
    return reduce(np.logaddexp, (each + np.log(weight) for each, weight in zip(logs, weights, strict=True)))


def padded_priors(totals: Floats, padding: float) -> Floats:
    """prior / n, for n observations."""
    return totals / totals.sum() * (padding / totals.sum())


def floored(log_posteriors: Floats, padded: Floats) -> Floats:
    """log(P + prior / n + 1e-5), so that no expert has a veto."""
    return np.log(np.exp(log_posteriors) + (padded + 1e-5))


def completed(answers: list[Floats]) -> list[Floats]:
    """Where an expert has no opinion on a class, it takes the first expert's, and shares out the rest."""
    first, result = answers[0], []
    for each in answers:
        is_unknown = np.isnan(each[0])
        if is_unknown.any():
            each = np.where(is_unknown, first, each + logsumexp(first[:, ~is_unknown], axis=1, keepdims=True))
        result.append(each)
    return result
