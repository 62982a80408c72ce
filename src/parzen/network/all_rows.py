"""Fits the network's coefficients and priors again, on a sample and the rest of the rows. Their equations add up."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from parzen.engine import Floats, Indices
from parzen.model.parts import added
from parzen.model.rest import Part, Rest
from parzen.model.training import Scatter, Training
from parzen.network.design import Design
from parzen.network.evidence import (
    FurtherLabels,
    Prior,
    log_likelihood,
    logistic,
    n_observations_in,
    newton_equations,
    swept,
)
from parzen.network.ridge import NormalEquations, Posterior

_SWEEPS = 8  # they need no rows, and the priors start from a sample that may be far smaller
_STEPS, _REUSE = 4, 2


class _Sums(NamedTuple):
    """Those of `NormalEquations`."""

    gram: Floats
    moments: Floats
    squares: float

    @classmethod
    def of(cls, equations: NormalEquations) -> "_Sums":
        return cls(equations.gram, equations.moments, equations.squares)

    def added_to(self, equations: NormalEquations) -> NormalEquations:
        """Their points and targets stay the sample's, so that those can be left out."""
        return replace(equations, **added(self, _Sums.of(equations))._asdict())


class _Slope(NamedTuple):
    likelihood: float
    pulls: Floats  # its gradient


@dataclass(frozen=True, eq=False)
class _Elsewhere:
    """A design at the points of the rest."""

    rest: Rest
    design: Design

    def summed(self, work: Callable[..., Any], *arguments: Any, among: Indices | None = None) -> Any:
        """Of `work(design, counts, targets, *arguments)`; for all points, or those that leave with some ids."""
        parts = self.rest.parts
        blank = self.design.at_other_points(self.design.points[:0], parts.engine)
        return parts.merged(added, _on_part, blank, among, work, *arguments)


def _on_part(part: Part, blank: Design, among: Indices | None, work: Callable[..., Any], *arguments: Any) -> Any:
    chosen = slice(None) if among is None else np.isin(part.ids, among)
    design = blank.at_other_points(part.rows.points[chosen], blank.engine)
    return work(design, part.counts[chosen], part.targets[chosen], *arguments)


@dataclass(frozen=True, eq=False)
class _PosteriorOfAll(Posterior):
    """A group that is left out takes its rows in the rest with it."""

    groups: Indices
    sums_of: Callable[[Indices], _Sums]

    def _coefficients_without(self, is_out: np.ndarray) -> Floats:
        of_rest = self.sums_of(np.unique(self.groups[is_out]))
        less = _Sums(-of_rest.gram, -of_rest.moments, -of_rest.squares).added_to(self.equations)
        return Posterior(less, self.penalties, self.root, self.coefficients)._coefficients_without(is_out)


@dataclass(frozen=True, eq=False)
class AllRows:
    """The rows of a training that has a rest, under one design. Each method is one pass over them, or a few."""

    training: Training
    rest: Rest
    design: Design

    @classmethod
    def of(cls, training: Training, design: Design) -> "AllRows | None":
        return None if training.rest is None else cls(training, training.rest, design)

    @property
    def counts(self) -> Floats:
        """Of the sample's points."""
        return self.rest.shrinkage * self.training.counts

    def least_squares(self, scores: Floats, unit: float, scatter: Scatter, prior: Prior) -> tuple[Posterior, Prior]:
        """`scores` are the sample's targets over `unit`."""
        rest = self.rest
        of_rest = self._elsewhere.summed(_least_squares_sums, unit)
        equations = of_rest.added_to(NormalEquations.of(self.design, self.counts, scores))
        n_observations = n_observations_in(self.counts) + rest.evidence.n_observations
        squares = rest.shrinkage * scatter.squares + rest.evidence.squares / unit**2
        scatter = Scatter(squares, rest.shrinkage * scatter.freedom)
        return swept(equations, n_observations, scatter, prior, _SWEEPS)

    def logistic(self, shares: Floats, start: Floats, prior: Prior) -> tuple[Posterior, Prior]:
        """From the sample's coefficients, whose constant first moves to the odds of all rows."""
        sampled = self.training.rows.totals
        present = np.flatnonzero(sampled)
        start = start.copy()
        start[0] += np.diff(np.log(self.training.totals[present] / sampled[present]))
        return logistic(self.design, self.counts, shares, start, prior, _STEPS, _REUSE, self.labels)

    @property
    def labels(self) -> FurtherLabels:
        return _LabelsElsewhere(self._elsewhere)

    def for_leaving_out(self, posterior: Posterior, targets: Floats) -> Posterior:
        """The final posterior of least squares, ready for held-out answers. The targets are in their own units."""
        if self.training.variables.groups is None:
            return self._with_copies(posterior, targets)
        return self._with_whole_groups(posterior, _least_squares_sums, 1.0)

    def for_leaving_out_labels(self, posterior: Posterior, shares: Floats) -> Posterior:
        """The same for the logistic loss. A group's part must come off equations with the very same curvature."""
        if self.training.variables.groups is None:
            return self._with_copies(posterior, shares)
        coefficients = posterior.coefficients
        equations = newton_equations(self.design, self.counts, shares, self.design.times(coefficients))
        posterior = replace(posterior, equations=self.labels.added_to(equations, coefficients))
        return self._with_whole_groups(posterior, _newton_sums, coefficients)

    def _with_copies(self, posterior: Posterior, targets: Floats) -> Posterior:
        """Each point takes on its copies in the rest, which changes no sum, so that they leave with it."""
        equations = posterior.equations
        of_copies, sums = self.rest.related_sums()
        counts = self.counts + of_copies
        slopes = equations.precisions / self.counts
        shifts = (sums - of_copies[:, None] * targets) / (counts * slopes)[:, None]
        return replace(
            posterior, equations=replace(equations, precisions=counts * slopes, targets=equations.targets + shifts)
        )

    def _with_whole_groups(self, posterior: Posterior, work: Callable[..., _Sums], argument: Any) -> Posterior:
        groups = self.training.variables.groups
        assert groups is not None

        def sums_of(ids: Indices) -> _Sums:
            return self._elsewhere.summed(work, argument, among=ids)

        equations = posterior.equations
        return _PosteriorOfAll(equations, posterior.penalties, posterior.root, posterior.coefficients, groups, sums_of)

    @property
    def _elsewhere(self) -> _Elsewhere:
        return _Elsewhere(self.rest, self.design)


@dataclass(frozen=True, eq=False)
class _LabelsElsewhere(FurtherLabels):
    """One pass gives the likelihood and the pulls, and the next step starts where the last was tried."""

    elsewhere: _Elsewhere
    slopes: dict[bytes, _Slope] = field(default_factory=dict)

    def added_to(self, equations: NormalEquations, coefficients: Floats) -> NormalEquations:
        return self.elsewhere.summed(_newton_sums, coefficients).added_to(equations)

    def pulling(self, equations: NormalEquations, coefficients: Floats) -> NormalEquations:
        return replace(equations, moments=equations.moments + self._slope(coefficients).pulls)

    def likelihood(self, coefficients: Floats) -> float:
        return self._slope(coefficients).likelihood

    def _slope(self, coefficients: Floats) -> _Slope:
        key = coefficients.tobytes()
        if key not in self.slopes:
            self.slopes[key] = self.elsewhere.summed(_slope, coefficients)
        return self.slopes[key]


def _least_squares_sums(design: Design, counts: Floats, targets: Floats, unit: float) -> _Sums:
    return _Sums.of(NormalEquations.of(design, counts, targets / unit))


def _newton_sums(design: Design, counts: Floats, shares: Floats, coefficients: Floats) -> _Sums:
    return _Sums.of(newton_equations(design, counts, shares, design.times(coefficients)))


def _slope(design: Design, counts: Floats, shares: Floats, coefficients: Floats) -> _Slope:
    log_odds = design.times(coefficients)
    pulls = design.transposed_times(counts[:, None] * (shares - expit(log_odds)))
    return _Slope(log_likelihood(counts, shares, log_odds), pulls)
