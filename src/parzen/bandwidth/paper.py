"""Zhong et al.'s four options, by name."""

import numpy as np

from parzen import progress
from parzen.bandwidth import search
from parzen.bandwidth.spacing import spacing
from parzen.engine import Engine, Floats, Indices
from parzen.kernels.model import Selection
from parzen.kernels.view import View
from parzen.tables.rows import Rows

RULES = ("std", "grid", "spacing", "spacing-search")


def paper_rule(
    name: str,
    rows: Rows,
    columns: Indices,
    spreads: Floats,
    engine: Engine,
    rng: np.random.Generator,
    validation: tuple[Floats, Indices] | None = None,
) -> Selection:
    """The searches score by leave-one-out, unless they are given `validation` points and labels."""

    def trial() -> search.Trial:
        return search.validation(rows, engine, *validation) if validation else search.leave_one_out(rows, engine, rng)

    if name == "std":
        return Selection((View.gaussian(columns, spreads),))
    with progress.stage("Choosing the widths"):
        if name == "grid":
            return search.grid(columns, spreads, trial())
        start = spacing(rows, columns, spreads, engine, rng)
        return start if name == "spacing" else search.spacing_search(start, trial())
