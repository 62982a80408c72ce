"""What every recipe is given besides the rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from parzen.engine import Engine
from parzen.experts.history import History
from parzen.fitting.population import Population
from parzen.tables.rows import Rows


@dataclass(frozen=True, eq=False)
class Request:
    bandwidth: Any  # the user's: the name of a rule, or widths
    engine: Engine
    rng: np.random.Generator
    seed: int
    weight_unit: float = 1.0
    population: Population | None = None  # if the rows are only a sample

    @property
    def rule(self) -> str:
        return self.bandwidth if isinstance(self.bandwidth, str) else "fixed"

    def stack_fields(self, rows: Rows, history: History | None = None) -> dict[str, Any]:
        """Those that every kind of stack takes from the rows and the request."""
        fields = {"schema": rows.schema, "shards": (rows,), "totals": rows.totals}
        return fields | {"weight_unit": self.weight_unit, "seed": self.seed, "history": history}
