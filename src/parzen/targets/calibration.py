"""Calibrates a regressor's quantiles on training rows that it did not see."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from parzen.average.all_rows import held_out_of
from parzen.engine import Engine, Floats
from parzen.memo import once_per_model
from parzen.model.interface import HeldOut
from parzen.model.training import Training
from parzen.network.doubt import fit_doubt
from parzen.targets.errors import Errors, Sample
from parzen.targets.stack import Calibration, TargetStack
from parzen.targets.warp import Warp, linear_warps, on_scale
from parzen.validation.holdout import Holdout

_OBSERVATIONS = 8000
_OPTIMISM = 0.25


class Pooled(NamedTuple):
    """The experts' answers for some points, with what they tell of the errors."""

    means: Floats  # (points, targets)
    disagreements: Floats  # (points, targets)
    factors: Floats  # (points, 1): the spread that the experts themselves expect, over their usual one

    @classmethod
    def of(cls, stack: TargetStack, answers: list[Floats], relative_variances: list[Floats | float]) -> Self:
        variances = np.zeros(len(answers[0]))
        for weight, each in zip(stack.weights, relative_variances, strict=True):
            variances += weight * each
        return cls(stack.combined(answers), np.ptp(answers, axis=0), np.sqrt(variances)[:, None])

    def predictions(self, target: int) -> Floats:
        """As `Errors` takes them."""
        return np.column_stack([self.means[:, target], self.disagreements[:, target]])


def calibrated(
    stack: TargetStack, training: Training, held_out: list[HeldOut], warps: tuple[Warp, ...], engine: Engine
) -> TargetStack:
    errors = _errors(stack, training, held_out, engine)
    return replace(stack, calibration=Calibration(errors, stack.doubt, warps))


def widened(stack: TargetStack, factors: Floats) -> TargetStack:
    """With each target's errors taken to be this many times as large."""
    calibration = stack.calibration
    assert calibration is not None
    pairs = zip(calibration.errors, factors.tolist(), strict=True)
    errors = tuple(replace(own, unit=own.unit * factor) for own, factor in pairs)
    return replace(stack, calibration=calibration._replace(errors=errors))


def calibration_of(stack: TargetStack, engine: Engine) -> Calibration:
    return stack.calibration or _on_first_use(stack, engine)


@once_per_model
def _on_first_use(stack: TargetStack, engine: Engine) -> Calibration:
    """For fixed widths, whose fit only stores the rows; and for a model file from before calibrations were saved."""
    training = Training.as_stored(stack.rows, engine, stack.rng()).beside(stack.others, engine)
    held_out = [held_out_of(expert, training, engine) for expert in stack.experts]
    errors = _errors(stack, training, held_out, engine)
    warps = linear_warps(stack.rows)
    means, scatter = on_scale(training, warps)
    return Calibration(errors, fit_doubt(training, means, scatter, engine), warps)


def _errors(stack: TargetStack, training: Training, held_out: list[HeldOut], engine: Engine) -> tuple[Errors, ...]:
    """The extremes count in full, although the experts were spared them."""
    holdout = training.holdout
    answers, leverages, variances = zip(*held_out, strict=True)
    pooled = Pooled.of(stack, list(answers), list(variances))
    if len(stack.extremes.rows):
        targets = stack.targets_as_given.clip(*stack.target_range)
        holdout = holdout.with_rows(replace(holdout.rows, given_targets=targets))
    residuals, counts, queries = holdout.residuals(pooled.means, stack.weights @ leverages, _OBSERVATIONS, stack.rng())

    seen, places = np.unique(queries, return_inverse=True)
    groups = holdout.ids[seen] if holdout.rows.leaves_groups else None
    distances_to_edges = np.abs(pooled.means[queries] + residuals - stack.edges[:, None])
    are_on_edges = distances_to_edges <= 1e-9 * np.ptp(stack.target_range, axis=0)
    scaled = residuals / pooled.factors[queries] * _optimism(stack, holdout)

    errors = []
    for at in range(stack.n_targets):
        predictions = pooled.predictions(at)[seen]
        on_edges = are_on_edges[:, :, at]
        sample = Sample(
            stack.schema,
            holdout.points[seen],
            predictions,
            groups,
            places,
            counts,
            scaled[:, at],
            on_edges,
            training.constraints.is_compact,
        )
        errors.append(Errors.of(sample, engine))
    return tuple(errors)


def _optimism(stack: TargetStack, holdout: Holdout) -> float:
    """1 + 0.25 D / (D + n / 2), for D columns and n points.

    A held-out row still helped to tune the columns' weights. This is how much larger new rows' errors were, on
    simulated tables from 15 x 2 to 80 x 5,000.
    """
    if not stack.is_learned:
        return 1.0
    width = holdout.rows.n_varying
    return 1 + _OPTIMISM * width / (width + len(holdout.rows.points) / 2)
