"""Zhong et al.'s four options, by name."""

from typing import NamedTuple

import numpy as np

from parzen import progress
from parzen.bandwidth import search
from parzen.bandwidth.spacing import spacing
from parzen.bandwidth.spread import Spreads
from parzen.engine import Engine
from parzen.model.class_stack import Spacings
from parzen.model.windows import Windows
from parzen.tables.rows import Rows

RULES = ("std", "grid", "spacing", "spacing-search")


class Chosen(NamedTuple):
    windows: Windows
    spacings: Spacings | None = None


def paper_rule(
    name: str,
    rows: Rows,
    spreads: Spreads,
    engine: Engine,
    rng: np.random.Generator,
    validation: search.Validation | None = None,
) -> Chosen:
    """The searches score by leave-one-out, unless they are given a validation set."""

    def trial() -> search.Trial:
        return search.validation(rows, engine, validation) if validation else search.leave_one_out(rows, engine, rng)

    if name == "std":
        return Chosen(Windows.gaussian(*spreads))
    with progress.stage("Choosing the widths"):
        if name == "grid":
            return Chosen(search.grid(spreads, trial()))
        windows, spacings = spacing(rows, spreads, engine, rng)
        if name == "spacing-search":
            windows = search.spacing_search(windows, trial())
        return Chosen(windows, spacings)
