"""Learns how large a regressor's errors are from place to place."""

from dataclasses import dataclass

import numpy as np

from parzen.engine import Engine, Floats, Indices
from parzen.experts.column_units import ColumnUnits
from parzen.experts.design import Design
from parzen.fitting.column_units import column_units
from parzen.fitting.evidence import Prior, Scatter, least_squares
from parzen.fitting.relatedness import worths
from parzen.fitting.variables import Variables
from parzen.tables import statistics
from parzen.tables.columns import Column
from parzen.tables.schema import Schema

_RAMPS, _SWEEPS = 200, 6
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
        counts = counts * worths(engine, variables, centred, groups)
    units = column_units(variables, centred, _RAMPS)
    design, prior = Design(engine, units, (), None, variables.points), Prior.of_columns(units, signal=0.05, noise=0.6)
    posterior, _ = least_squares(design, counts, centred, Scatter(), prior, _SWEEPS)
    coefficients = design.plain_coefficients(posterior.coefficients)
    coefficients[0] += mean
    bounds = np.array([logs.min(), logs.max() + _WIDEST])
    held_out = mean + posterior.left_out(np.arange(len(points)), groups).means[:, 0]
    return ErrorSizes(units, coefficients, bounds), np.exp(held_out.clip(*bounds))
