"""A gap in a column that had none in training tells nothing. Its answer is the mean over that column's values."""

from typing import NamedTuple, Self

import numpy as np

from parzen.chunking import VALUES_AT_ONCE
from parzen.engine import Floats, Indices
from parzen.tables.distinct import Distinct
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema

N_STAND_INS = 32


def stand_ins_for(rows: Rows) -> Floats:
    """(stand-ins, columns in use): each column's values at even steps of weight, shuffled. NaN if it has gaps."""
    rng = np.random.default_rng(0)
    n_columns = len(rows.schema.used)
    stand_ins = np.full((N_STAND_INS, n_columns), np.nan)
    complete = np.flatnonzero(~np.isnan(rows.points[:, :n_columns]).any(axis=0))
    weights = rows.weights if np.ptp(rows.weights) else None
    for part in np.array_split(complete, len(rows.points) * len(complete) // VALUES_AT_ONCE + 1):
        distinct = Distinct.of(rows.points[:, part], weights)
        steps_passed = np.floor(N_STAND_INS * distinct.cumulative + 0.5)
        steps_before = np.where(distinct.places > 0, np.roll(steps_passed, 1), 0)
        at_steps = distinct.values.repeat((steps_passed - steps_before).astype(np.intp))
        stand_ins[:, part] = rng.permuted(at_steps.reshape(-1, N_STAND_INS), axis=1).T
    return stand_ins


def first_gaps(points: Floats, stand_ins: Floats) -> np.ndarray:
    """Whether each stored value in use is such a gap."""
    return np.isnan(points[:, : stand_ins.shape[1]]) & ~np.isnan(stand_ins).all(axis=0)


class Filled(NamedTuple):
    """Queries, of which each one with such gaps has become several without."""

    points: Floats
    owners: Indices  # each point's query, in order
    shares: Floats  # of its query's answer

    @classmethod
    def of(cls, queries: Floats, stand_ins: Floats, schema: Schema) -> Self:
        gaps = first_gaps(queries, stand_ins)
        counts = np.where(gaps.any(axis=1), len(stand_ins), 1)
        owners = np.repeat(np.arange(len(queries)), counts)
        if len(owners) == len(queries):
            return cls(queries, owners, np.ones(len(owners)))
        turns = np.arange(len(owners)) - np.searchsorted(owners, owners)
        columns = np.flatnonzero(gaps.any(axis=0))
        fills = np.where(gaps[np.ix_(owners, columns)], stand_ins[np.ix_(turns, columns)], 0)

        # A yes-or-no column needs two answers, not one for each stand-in.
        _, kept, repeats = np.unique(np.column_stack([owners, fills]), axis=0, return_index=True, return_counts=True)
        owners, turns = owners[kept], turns[kept]
        stored = np.where(gaps[owners], stand_ins[turns], queries[owners, : gaps.shape[1]])
        return cls(schema.with_derived(stored), owners, repeats / counts[owners])

    def mean(self, values: Floats) -> Floats:
        """For each query, from values for each point."""
        starts = np.flatnonzero(np.diff(self.owners, prepend=-1))
        return np.add.reduceat(self.shares[:, None] * values, starts)
