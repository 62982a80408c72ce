"""How a stack combines its experts for classes, for targets and for a density."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple, Self

import numpy as np
from scipy.special import logsumexp

from parzen.checks import require, require_shape
from parzen.engine import Floats, Indices
from parzen.experts.interface import ClassExpert, Expert
from parzen.experts.stack import Stack
from parzen.tables.rows import Rows


class Spacings(NamedTuple):
    """What the spacing rules measured in each class; NaN where it is too small to tell."""

    distances: Floats
    intrinsic_dimensions: Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassStack(Stack[ClassExpert]):
    padding: float = 0.0  # how many rows' worth of the prior are added to each posterior
    spacings: Spacings | None = None

    def check(self) -> None:
        super().check()
        require(self.padding >= 0, "the padding is negative")
        if self.spacings is not None:
            require_shape(self.totals.shape, "the spacings", *self.spacings)

    @property
    def n_outputs(self) -> int:
        return len(self.totals)

    def combined(self, answers: list[Floats]) -> Floats:
        """log(sum_e weight_e P_e + padding prior / n), which is the log posterior up to a constant."""
        mixed = _log_mean(answers, self.weights)
        if not self.padding:
            return mixed
        with np.errstate(divide="ignore"):
            return np.log(np.exp(mixed) + self.padding * self.priors / self.totals.sum())

    def log_shares(self, answers: list[Floats], log_factors: Floats) -> Floats:
        return _log_responsibilities(np.array(answers) + log_factors, self.weights)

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
            spacings=self.spacings and Spacings(*(spread_out(each, np.nan) for each in self.spacings)),
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class TargetStack(Stack[Expert]):
    target_range: Floats  # (2, targets): the lowest and the highest

    def check(self) -> None:
        is_shaped = self.target_range.shape[:-1] == (2,) and self.target_range.size
        require(is_shaped and (self.target_range[0] <= self.target_range[1]).all(), "the targets' range is not valid")
        super().check()

    @property
    def n_targets(self) -> int:
        return self.target_range.shape[1]

    @property
    def n_outputs(self) -> int:
        return self.n_targets

    def combined(self, answers: list[Floats]) -> Floats:
        """sum_e weight_e f_e, held to the targets' range."""
        mean = sum(weight * each for weight, each in zip(self.weights, answers, strict=True))
        return np.clip(mean, self.target_range[0], self.target_range[1])

    def log_shares(self, answers: list[Floats], log_factors: Floats) -> Floats:
        return np.broadcast_to(np.log(self.weights)[:, None, None], (len(answers), len(answers[0]), 1))

    def with_rows(self, rows: Rows) -> Self:
        target_range = joined_ranges([self.target_range, rows.target_range])
        return replace(super().with_rows(rows), target_range=target_range)


@dataclass(frozen=True, eq=False, kw_only=True)
class DensityStack(Stack[Expert]):
    @property
    def n_outputs(self) -> int:
        return 1

    def combined(self, answers: list[Floats]) -> Floats:
        """log(sum_e weight_e p_e)"""
        return _log_mean(answers, self.weights)

    def log_shares(self, answers: list[Floats], log_factors: Floats) -> Floats:
        return _log_responsibilities(np.array(answers), self.weights)


def joined_ranges(ranges: list[Floats]) -> Floats:
    lowest, highest = zip(*ranges, strict=True)
    return np.array([np.min(lowest, axis=0), np.max(highest, axis=0)])


def _log_mean(logs: list[Floats], weights: Floats) -> Floats:
    if len(logs) == 1:
        return logs[0]
    return reduce(np.logaddexp, (each + np.log(weight) for each, weight in zip(logs, weights, strict=True)))


def _log_responsibilities(logs: Floats, weights: Floats) -> Floats:
    """Each (expert, class) term's share of its query's whole."""
    terms = logs + np.log(weights)[:, None, None]
    return terms - logsumexp(terms, axis=(0, 2), keepdims=True)
