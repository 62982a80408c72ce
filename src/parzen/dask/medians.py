"""Exact weighted medians over partitions, in a few passes of bounded memory.

A pass tallies each column's values, clipped to a bracket that holds the median. A long tally is thinned,
with a known error that gives the next, much narrower, bracket. A tally that needs no thinning is exact.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from distributed import Client

from parzen.dask.partitions import Partition, PartitionedTable
from parzen.dask.tasks import merged_on_workers, submit
from parzen.engine import Floats
from parzen.tables.statistics import quantiles

_KNOTS = 1024
_MOST_PASSES = 8  # reached only where rounding hides on which side of the half some weights lie

Bracket = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Tally:
    values: Floats  # distinct and increasing
    weights: Floats
    slack: float = 0.0  # the most weight that thinning has moved up past any value

    @classmethod
    def within(cls, values: Floats, weights: Floats, bracket: Bracket) -> Self:
        low, high = values <= bracket[0], values >= bracket[1]
        inside = ~(low | high)
        ends = [weights[low].sum(), weights[high & ~low].sum()]
        return cls.of(np.r_[values[inside], bracket], np.r_[weights[inside], ends])

    @classmethod
    def of(cls, values: Floats, weights: Floats, slack: float = 0.0) -> Self:
        order = np.argsort(values)
        order = order[weights[order] > 0]
        values, weights = values[order], weights[order]

        is_first = np.r_[True, values[1:] != values[:-1]][: len(values)]
        firsts = np.flatnonzero(is_first)
        values = values[firsts]
        weights = np.add.reduceat(weights, firsts)
        if len(values) <= 2 * _KNOTS:
            return cls(values, weights, slack)

        inner = np.cumsum(weights[1:-1])  # the ends hold what was clipped, and always stay
        knots = 1 + np.searchsorted(inner, np.linspace(0, inner[-1], _KNOTS))
        kept = np.unique(np.r_[0, knots, len(values) - 2, len(values) - 1])
        gathered = np.add.reduceat(weights, np.r_[0, kept[:-1] + 1])
        moved = gathered - weights[kept]
        return cls(values[kept], gathered, slack + moved.max())

    @classmethod
    def merged(cls, parts: list[Self]) -> Self:
        values = np.concatenate([part.values for part in parts])
        weights = np.concatenate([part.weights for part in parts])
        slack = sum(part.slack for part in parts)
        return cls.of(values, weights, slack)

    def median(self) -> float:
        return float(quantiles(self.values, self.weights, 0.5))

    def bracket(self) -> Bracket:
        below = np.cumsum(self.weights)
        low = np.searchsorted(below + self.slack, below[-1] / 2) - 1
        high = np.searchsorted(below, below[-1] / 2, side="right")
        return self.values[max(low, 0)], self.values[high]


def medians(client: Client, table: PartitionedTable, columns: list[int]) -> dict[int, float]:
    """Of columns that each have at least one value."""
    found: dict[int, float] = {}
    brackets = dict.fromkeys(columns, (-np.inf, np.inf))
    for _ in range(_MOST_PASSES):
        if not brackets:
            break
        parts = [submit(client, _tally, partition, brackets, table.unit) for partition in table.partitions]
        merged = merged_on_workers(client, _merge_tallies, parts)
        del parts  # so that each goes as soon as it is merged
        estimates, brackets = submit(client, _narrow, merged).result()
        found |= estimates
    return found


def _tally(partition: Partition, brackets: dict[int, Bracket], unit: float) -> dict[int, Tally]:
    tallies = {}
    for at, bracket in brackets.items():
        values, weights = partition.column(at)
        tallies[at] = Tally.within(values, weights / unit, bracket)
    return tallies


def _merge_tallies(*parts: dict[int, Tally]) -> dict[int, Tally]:
    return {at: Tally.merged([part[at] for part in parts]) for at in parts[0]}


def _narrow(tallies: dict[int, Tally]) -> tuple[dict[int, float], dict[int, Bracket]]:
    estimates = {at: tally.median() for at, tally in tallies.items()}
    return estimates, {at: tally.bracket() for at, tally in tallies.items() if tally.slack}
