"""The Gaussian windows of a stack of one: fixed widths, the rules of thumb and the PNN paper's options."""

from typing import Any

import numpy as np

from parzen.bandwidth.fixed import fixed
from parzen.bandwidth.paper import Chosen, paper_rule
from parzen.bandwidth.population import Population
from parzen.bandwidth.search import Validation
from parzen.bandwidth.spacing import spacing_factors
from parzen.bandwidth.spread import RULES_OF_THUMB, class_spreads
from parzen.engine import Floats
from parzen.model.class_stack import Spacings
from parzen.model.context import FitContext
from parzen.model.windows import Windows
from parzen.tables.rows import Rows
from parzen.tables.weights import effective_count


def by_rule(
    bandwidth: Any,
    rows: Rows,
    context: FitContext,
    weight_unit: float,
    population: Population | None,
    validation: Validation | None,
) -> Chosen:
    """Spreads and counts come from the whole population. Only the searches are confined to the sample."""
    if not isinstance(bandwidth, str):
        varying = None if population is None else population.spreads(rows.schema).coordinates
        return Chosen(fixed(bandwidth, rows, varying))

    if population is None:
        spreads = class_spreads(rows, keep_constant=rows.schema.numbers_only)
    else:
        spreads = population.spreads(rows.schema)

    if bandwidth in RULES_OF_THUMB:
        count = effective_count(rows.given_weights, weight_unit)
        if population is not None:
            count = count * population.moments.totals.sum() / rows.totals.sum()
        factor = RULES_OF_THUMB[bandwidth](count, spreads.coordinates.width)
        return Chosen(Windows.gaussian(spreads.coordinates, factor * spreads.by_class))

    windows, spacings = paper_rule(bandwidth, rows, spreads, context.engine, context.rng, validation)
    if population is None or spacings is None:
        return Chosen(windows, spacings)
    return _extrapolated(windows, spacings, population.growth_by_class(rows))


def _extrapolated(windows: Windows, sampled: Spacings, growths: Floats) -> Chosen:
    """spacing * growth^(-1 / dimension): the spacing follows its own law out to all the rows."""
    dimensions = np.nan_to_num(sampled.intrinsic_dimensions, nan=max(windows.coordinates.width, 1))
    distances = sampled.distances * growths ** (-1 / dimensions)
    widths = (spacing_factors(distances) / spacing_factors(sampled.distances))[:, None] / windows.scales
    return Chosen(Windows.gaussian(windows.coordinates, widths), sampled._replace(distances=distances))
