"""The Gaussian windows of a stack of one: fixed widths, the rules of thumb and the PNN paper's options."""

import numpy as np

from parzen.bandwidth.fixed import fixed
from parzen.bandwidth.paper import Chosen, paper_rule
from parzen.bandwidth.search import Validation
from parzen.bandwidth.spacing import spacing_factors
from parzen.bandwidth.spread import RULES_OF_THUMB, Spreads, class_spreads
from parzen.engine import Floats
from parzen.experts.stacks import Spacings
from parzen.experts.windows import Windows
from parzen.fitting.request import Request
from parzen.tables.rows import Rows
from parzen.tables.weights import effective_count


def by_rule(rows: Rows, request: Request, validation: Validation | None = None) -> Chosen:
    """Spreads and counts come from the whole population. Only the searches are confined to the sample."""
    population = request.population
    if request.rule == "fixed":
        varying = None if population is None else population.spreads(rows.schema).coordinates
        return Chosen(fixed(request.bandwidth, rows, varying))
    spreads = _spreads(rows, request)
    if request.rule in RULES_OF_THUMB:
        factor = RULES_OF_THUMB[request.rule](_count(rows, request), spreads.coordinates.width)
        return Chosen(Windows.gaussian(spreads.coordinates, factor * spreads.by_class))
    windows, spacings = paper_rule(request.rule, rows, spreads, request.engine, request.rng, validation)
    if population is None or spacings is None:
        return Chosen(windows, spacings)
    return _extrapolated(windows, spacings, population.growth_by_class(rows))


def _spreads(rows: Rows, request: Request) -> Spreads:
    if request.population is None:
        return class_spreads(rows, keep_constant=rows.schema.numbers_only)
    return request.population.spreads(rows.schema)


def _count(rows: Rows, request: Request) -> float:
    count = effective_count(rows.given_weights, request.weight_unit)
    if request.population is None:
        return count
    return count * request.population.moments.totals.sum() / rows.totals.sum()


def _extrapolated(windows: Windows, sampled: Spacings, growths: Floats) -> Chosen:
    """spacing * growth^(-1 / dimension): the spacing follows its own law out to all the rows."""
    dimensions = np.nan_to_num(sampled.intrinsic_dimensions, nan=max(windows.coordinates.width, 1))
    distances = sampled.distances * growths ** (-1 / dimensions)
    widths = (spacing_factors(distances) / spacing_factors(sampled.distances))[:, None] / windows.scales
    return Chosen(Windows.gaussian(windows.coordinates, widths), sampled._replace(distances=distances))
