"""Checks the arguments of `suggest`, and gives its result as a table like the user's."""

from numbers import Integral, Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from parzen.engine import Floats, Indices
from parzen.errors import InputError
from parzen.insight.suggestions import Goal
from parzen.tables.table import in_memory

MOST_SUGGESTIONS = 500  # each costs more than the last, since the batch so far has to be allowed for


def checked_count(count: Any, n_candidates: int | None) -> int:
    if not isinstance(count, Integral) or not 1 <= int(count) <= MOST_SUGGESTIONS:
        raise InputError(
            f"the number of suggestions must be a whole number from 1 to {MOST_SUGGESTIONS}, not {count!r}"
        )
    if n_candidates is not None and n_candidates < int(count):
        raise InputError(f"{count} suggestions are asked for, and there are only {n_candidates} candidates")
    return int(count)


def checked_goal(goal: Any) -> Goal:
    if isinstance(goal, str) and goal in ("max", "min", "explore"):
        return goal  # type: ignore[return-value]
    if isinstance(goal, Real) and np.isfinite(float(goal)):
        return float(goal)
    raise InputError(f"goal must be 'max', 'min', 'explore' or a wanted value, not {goal!r}")


def checked_target(target: Any, n_targets: int) -> int:
    if target is None and n_targets == 1:
        return 0
    if not isinstance(target, Integral) or not 0 <= int(target) < n_targets:
        raise InputError(f"target must be the position of one of the model's {n_targets} targets")
    return int(target)


def rows_of(table: Any, positions: Indices) -> Any:
    """A pandas frame keeps its index."""
    frame = nw.from_native(in_memory(table), eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return frame[positions.tolist()].to_native()
    return np.asarray(table, object if isinstance(table, list) else None)[positions]


def with_results(table: Any, results: dict[str, Floats]) -> Any:
    """As further columns. One whose name the table has gets the prefix `suggested_`."""
    if isinstance(table, np.ndarray):
        return np.column_stack([table, *results.values()])
    frame = nw.from_native(table, eager_only=True)
    for name, values in results.items():
        while name in frame.columns:
            name = f"suggested_{name}"
        frame = frame.with_columns(nw.new_series(name, values, backend=frame.implementation))
    return frame.to_native()
