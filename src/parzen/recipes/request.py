"""What every recipe is given besides the rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from parzen.bandwidth.paper import Chosen
from parzen.bandwidth.population import Population
from parzen.bandwidth.rules import by_rule
from parzen.bandwidth.search import Validation
from parzen.density.spaces import Stated
from parzen.engine import Engine, Floats, Indices
from parzen.model.constraints import UNCONSTRAINED, Constraints
from parzen.model.context import FitContext
from parzen.model.history import History
from parzen.model.interface import Candidate
from parzen.model.parts import Parts
from parzen.model.stack import Stack
from parzen.model.training import Training
from parzen.tables.rows import Rows

Model = TypeVar("Model", bound=Stack)

_WEIGHT_IF_BLIND = 0.02


@dataclass(frozen=True, eq=False)
class Request:
    bandwidth: Any  # the user's: the name of a rule, or widths
    engine: Engine
    rng: np.random.Generator
    seed: int
    weight_unit: float = 1.0
    population: Population | None = None  # if the rows are only a sample
    others: Parts | None = None  # the `Rows` beyond that sample
    stated: Stated = field(default_factory=lambda: Stated({}, {}))
    validation: Validation | None = None  # the user's own rows for the papers' searches
    constraints: Constraints = UNCONSTRAINED

    @property
    def is_learned(self) -> bool:
        return isinstance(self.bandwidth, str) and self.bandwidth == "auto"

    def context(self, rows: Rows, advance: Callable[[], None]) -> FitContext:
        growth = 1.0 if self.population is None else self.population.growth(rows)
        return FitContext(self.engine, self.rng, advance, growth, self.others)

    def windows_by_rule(self, rows: Rows) -> Chosen:
        context = FitContext(self.engine, self.rng)
        return by_rule(self.bandwidth, rows, context, self.weight_unit, self.population, self.validation)

    def stack_fields(self, rows: Rows) -> dict[str, Any]:
        """Those that every kind of stack takes from the rows and the request."""
        n_values = len(rows.schema.used) + rows.given_targets.shape[1]
        return {
            "schema": rows.schema,
            "shards": (rows,),
            "totals": rows.totals,
            "weight_unit": self.weight_unit,
            "seed": self.seed,
            "is_learned": self.is_learned,
            "history": History.of(rows) if self.is_learned else History.blank(n_values),
        }


def discounted_if_blind(averages: list[Candidate], training: Training) -> list[Candidate]:
    """They cannot see a monotone column, which is likely to be among the most telling."""
    if not training.variables.directions.any():
        return averages
    return [each._replace(usual_weight=_WEIGHT_IF_BLIND * each.usual_weight) for each in averages]


def refitted_on_folds(
    rows: Rows, folds: Indices, fit: Callable[[Rows, Request, FitContext], Model], request: Request, context: FitContext
) -> Iterator[tuple[np.ndarray, Model, Floats]]:
    """For each fold: which rows are in it, the model fitted without them, and those rows as its queries."""
    for fold in np.unique(folds):
        is_held = folds == fold
        stack = fit(rows.without(is_held), request, context)
        yield is_held, stack, stack.schema.with_derived(rows.points[is_held])
