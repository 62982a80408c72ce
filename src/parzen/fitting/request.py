"""What every recipe is given besides the rows."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from parzen.engine import Engine
from parzen.engine.threads import side_by_side
from parzen.experts.history import History
from parzen.experts.stand_ins import stand_ins_for
from parzen.fitting.population import Population
from parzen.tables.rows import Rows


class Stated(NamedTuple):
    """What the user says of a density's stored columns."""

    bounds: dict[int, tuple[float, float]]
    periods: dict[int, float]


@dataclass(frozen=True, eq=False)
class Request:
    bandwidth: Any  # the user's: the name of a rule, or widths
    engine: Engine
    rng: np.random.Generator
    seed: int
    weight_unit: float = 1.0
    population: Population | None = None  # if the rows are only a sample
    stated: Stated = field(default_factory=lambda: Stated({}, {}))

    @property
    def rule(self) -> str:
        return self.bandwidth if isinstance(self.bandwidth, str) else "fixed"

    def side_by_side(self, *works: Callable[[Self], Any]) -> list[Any]:
        """Each one's result. Each has random numbers of its own, so the threads change nothing."""
        own = [partial(work, replace(self, rng=np.random.default_rng(self.rng.integers(2**63)))) for work in works]
        return side_by_side(own, self.engine.threads)

    def stack_fields(self, rows: Rows, history: History | None = None) -> dict[str, Any]:
        """Those that every kind of stack takes from the rows and the request."""
        fields = {"schema": rows.schema, "shards": (rows,), "totals": rows.totals}
        return fields | {"weight_unit": self.weight_unit, "seed": self.seed, "history": history} | self._stand_ins(rows)

    def _stand_ins(self, rows: Rows) -> dict[str, Any]:
        is_supervised = rows.n_classes > 1 or rows.given_targets.size
        return {"stand_ins": stand_ins_for(rows)} if self.rule == "auto" and is_supervised else {}
