"""Learns how large a regressor's errors are from place to place."""

from dataclasses import dataclass

import numpy as np

from parzen.engine import Engine, Floats, Indices
from parzen.model.variables import Variables
from parzen.network.additive import additive_fit, design_effects
from parzen.network.column_units import ColumnUnits
from parzen.tables import statistics
from parzen.tables.columns import Column
from parzen.tables.schema import Schema

_WIDEST = 5.0  # in natural logs, beyond the sizes that were seen


@dataclass(frozen=True, eq=False)
class ErrorSizes:
    """The exponential of a sum of one-column units, on a point and some numbers that describe its prediction."""

    units: ColumnUnits
    coefficients: Floats  # (1 + units, 1)
    bounds: Floats  # (2,): on the logs

    def __call__(self, points: Floats, predictions: Floats) -> Floats:
        logs = self.units.sums(np.column_stack([points, predictions]), self.coefficients)
        return np.exp(logs[:, 0].clip(*self.bounds))


def error_sizes(
    engine: Engine,
    schema: Schema,
    points: Floats,
    predictions: Floats,
    logs: Floats,
    counts: Floats,
    groups: Indices | None,
) -> tuple[ErrorSizes, Floats]:
    """Fitted to the `logs` of the errors' sizes; and each point's size with that point, or its group, left out."""
    numbers = (Column(str(at), "number") for at in range(len(schema.used), schema.width + predictions.shape[1]))
    variables = Variables(Schema((*schema.used, *numbers)), np.column_stack([points, predictions]), counts, counts)
    mean = statistics.mean(logs[:, None], counts)
    centred = logs[:, None] - mean
    if groups is not None:
        counts = counts / design_effects(engine, variables, centred, groups)
    posterior, _ = additive_fit(engine, variables, centred, counts, sweeps=6, signal=0.05, noise=0.6)
    design = posterior.equations.design
    coefficients = design.plain_coefficients(posterior.coefficients)
    coefficients[0] += mean
    bounds = np.array([logs.min(), logs.max() + _WIDEST])
    held_out = mean + posterior.left_out(np.arange(len(points)), groups).means[:, 0]
    return ErrorSizes(design.columns, coefficients, bounds), np.exp(held_out.clip(*bounds))
