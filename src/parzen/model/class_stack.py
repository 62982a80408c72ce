"""A classifier's fitted model: how it pools its experts' posteriors."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import logsumexp

from parzen.checks import require, require_shape
from parzen.engine import Engine, Floats, Indices
from parzen.model.interface import ClassExpert, Partial
from parzen.model.stack import Stack
from parzen.model.stand_ins import Filled
from parzen.model.sums import log_mean, normalised

FLOOR = 1e-5
_LARGEST_LOG = 700.0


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

    @property
    def sharpness(self) -> float:
        return 1.0 if self.product is None else self.product.sharpness

    def combined(self, answers: list[Floats]) -> Floats:
        """log(the pooled posterior + padding prior / n), which is the log posterior up to a constant."""
        if any(expert.abstains for expert in self.experts):
            answers = completed(answers)
        if self.product is None:
            pooled = log_mean(answers, self.weights)
        else:
            powers, biases = self._powers_and_biases
            logs = floored(np.array(answers), self._padded_priors)
            pooled = normalised(np.einsum("e,eqc->qc", powers, logs) + biases)
        if not self.padding:
            return pooled
        with np.errstate(divide="ignore"):
            return np.log(np.exp(pooled) + self._padded_priors)

    def finish(self, engine: Engine, partials: list[Partial], queries: Floats) -> Floats:
        """The log odds over sqrt(1 + pi v / 8), which averages the probabilities over a variance v in them.

        The log odds move at least 4 times as far as a probability, so v is 16 times the doubt in that.
        """
        logs = super().finish(engine, partials, queries)
        if not self.doubt.curves.width:
            return logs
        return logs / np.sqrt(1 + 2 * np.pi * self.doubt.noise * self.doubt(queries))

    def averaged(self, answers: Floats, filled: Filled) -> Floats:
        posteriors = np.exp(normalised(answers))
        with np.errstate(divide="ignore"):
            return np.log(filled.mean(posteriors))

    @cached_property
    def _padded_priors(self) -> Floats:
        return padded_priors(self.totals, self.padding)

    @cached_property
    def _powers_and_biases(self) -> tuple[Floats, Floats]:
        assert self.product is not None
        powers = self.product.sharpness * self.weights
        biases = np.where(self.totals > 0, self.product.biases, -np.inf)
        return powers, biases

    def factors(self, queries: Floats, answers: list[Floats], log_factors: Floats) -> Floats:
        """weight_e f_c / sum_ec weight_e f_c P_ec, for the priors' factors f."""
        pooled = log_mean(completed(answers), self.weights)
        log_total = logsumexp(pooled + log_factors, axis=1, keepdims=True)
        return self.weights[:, None, None] * np.exp(np.minimum(log_factors - log_total, _LARGEST_LOG))

    def tempered(self, factor: float) -> Self:
        """With posteriors P^factor prior^(1 - factor)."""
        assert self.product is not None
        sharpness, biases = self.product
        log_priors = np.log(np.where(self.priors > 0, self.priors, 1))
        tempered_biases = factor * biases + (1 - factor) * log_priors
        return replace(self, product=Product(factor * sharpness, tempered_biases))

    def with_classes(self, places: Indices, n_classes: int) -> Self:
        """The same model among more classes, the present ones at `places`."""

        def spread_out(by_class: Floats, fill: float) -> Floats:
            result = np.full(n_classes, fill)
            result[places] = by_class
            return result

        product = self.product
        if product is not None:
            product = Product(product.sharpness, spread_out(product.biases, 0.0))
        spacings = self.spacings
        if spacings is not None:
            spacings = Spacings(*(spread_out(each, np.nan) for each in spacings))
        return replace(
            self,
            experts=tuple(expert.with_classes(places, n_classes, self.priors) for expert in self.experts),
            shards=tuple(shard.with_classes(places, n_classes) for shard in self.shards),
            totals=spread_out(self.totals, 0.0),
            history=self.history.with_classes(places),
            product=product,
            spacings=spacings,
        )


def padded_priors(totals: Floats, padding: float) -> Floats:
    """prior / n, for n observations."""
    return totals / totals.sum() * (padding / totals.sum())


def floored(log_posteriors: Floats, padded: Floats) -> Floats:
    """log(P + prior / n + 1e-5), so that no expert has a veto."""
    return np.log(np.exp(log_posteriors) + (padded + FLOOR))


def completed(answers: list[Floats]) -> list[Floats]:
    """Where an expert has no opinion on a class, it takes the first expert's, and shares out the rest."""
    first = answers[0]
    result = []
    for each in answers:
        is_unknown = np.isnan(each[0])
        if is_unknown.any():
            log_rest = logsumexp(first[:, ~is_unknown], axis=1, keepdims=True)
            each = np.where(is_unknown, first, each + log_rest)
        result.append(each)
    return result
