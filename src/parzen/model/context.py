"""What a model's fit works with, besides its rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from parzen.engine import Engine
from parzen.engine.threads import side_by_side
from parzen.model.parts import Parts


@dataclass(frozen=True, eq=False)
class FitContext:
    engine: Engine
    rng: np.random.Generator
    advance: Callable[[], None] = lambda: None  # reports a step of progress
    growth: float = 1.0  # how many times more rows the model will have than it is fitted on, as on a cluster
    others: Parts | None = None  # those further rows, as `Rows`

    def side_by_side(self, *works: Callable[[Self], Any]) -> list[Any]:
        """Each one's result. Each has random numbers of its own, so the threads change nothing."""
        jobs = []
        for work in works:
            own_rng = np.random.default_rng(self.rng.integers(2**63))
            jobs.append(partial(work, replace(self, rng=own_rng)))
        return side_by_side(jobs, self.engine.threads)
