"""An increasing map of one column onto a scale on which Gaussians suit it, with the slope that keeps a density true."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.interpolate import CubicHermiteSpline
from scipy.special import ndtr, ndtri

from parzen.checks import require, require_shape
from parzen.engine import Floats

_FARTHEST = 1e100  # its square is finite
_BISECTIONS = 45


def log_normal(scores: Floats) -> Floats:
    return -(scores**2 + math.log(2 * math.pi)) / 2


@dataclass(frozen=True, eq=False)
class NormalScores:
    """z = Phi^-1(F(u)) for a cubic spline F through the knots. Beyond them z is linear in u."""

    knots: Floats
    shares: Floats  # F at each
    densities: Floats  # F' at each
    outer_slopes: Floats  # (2,): dz / du below and above

    def check(self) -> None:
        require_shape((max(self.knots.size, 2),), "a column's scores", self.knots, self.shares, self.densities)
        require_shape((2,), "a column's scores", self.outer_slopes)
        steps = np.r_[np.diff(self.knots), np.diff(np.r_[0, self.shares, 1]), self.densities, self.outer_slopes]
        require(steps > 0, "a column's scores do not increase")

    @cached_property
    def spline(self) -> CubicHermiteSpline:
        return CubicHermiteSpline(self.knots, self.shares, self.densities)

    def __call__(self, values: Floats) -> tuple[Floats, Floats]:
        """z and log dz / du"""
        inside = values.clip(self.knots[0], self.knots[-1])
        scores, outer = ndtri(self.spline(inside)), self.outer_slopes[(values > inside) * 1]
        log_slopes = np.log(np.maximum(self.spline(inside, 1), 1e-300)) - log_normal(scores)
        return scores + outer * (values - inside), np.where(values == inside, log_slopes, np.log(outer))

    def inverse(self, scores: Floats) -> Floats:
        inside = scores.clip(*ndtri(self.shares[[0, -1]]))
        shares = ndtr(inside)
        piece = np.searchsorted(self.shares[1:-1], shares)
        (cubic, square, linear, constant), half = self.spline.c[:, piece], np.diff(self.knots)[piece] / 2
        offset = half.copy()
        for _ in range(_BISECTIONS):
            half /= 2
            offset += np.copysign(half, shares - constant - ((cubic * offset + square) * offset + linear) * offset)
        return self.knots[piece] + offset + (scores - inside) / self.outer_slopes[(scores > inside) * 1]


@dataclass(frozen=True, eq=False)
class Axis:
    """scores((bend((x - centre) / spread) - offset) / unit), where bend(t) is asinh(t) or t.

    A circular column is cut open half a period from its centre, and is otherwise left straight.
    """

    centre: float
    spread: float
    step: float  # to which the column was rounded
    is_bent: bool = False
    offset: float = 0.0
    unit: float = 1.0
    scores: NormalScores | None = None
    bounds: Floats = field(default_factory=lambda: np.array([-np.inf, np.inf]))
    period: float = 0.0

    def check(self) -> None:
        require(
            self.spread > 0 and self.unit > 0 and self.step >= 0 and self.period >= 0, "a column's scale is not valid"
        )
        require(self.bounds.shape == (2,) and self.bounds[0] < self.bounds[1], "a column's bounds are not valid")

    def __call__(self, values: Floats) -> tuple[Floats, Floats]:
        """z and log dz / dx. A value on a bound stands for the half step beside it, and is read at its middle."""
        low, high = self.bounds
        values = values + self.step / 4 * ((values == low) * 1.0 - (values == high))
        with np.errstate(over="ignore"):
            result = ((values - self.centre) / self.spread).clip(-_FARTHEST, _FARTHEST)
        log_slopes = np.full(len(result), -math.log(self.spread) - math.log(self.unit))
        if self.is_bent:
            result, log_slopes = np.arcsinh(result), log_slopes - np.log1p(result**2) / 2
        result = (result - self.offset) / self.unit
        if self.scores is not None:
            result, more = self.scores(result)
            log_slopes += more
        return result, log_slopes

    def inverse(self, scores: Floats) -> Floats:
        result = self.offset + self.unit * (scores if self.scores is None else self.scores.inverse(scores))
        return self.centre + self.spread * (np.sinh(result.clip(-200, 200)) if self.is_bent else result)

    def unwrapped(self, values: Floats, is_far: bool = False) -> Floats:
        """The angles that are nearest to the centre, or next nearest."""
        if not self.period:
            return values
        offsets = (values - self.centre + self.period / 2) % self.period - self.period / 2
        return self.centre + offsets - is_far * np.copysign(self.period, offsets)
