"""Each given row's share of a kernel average's answer, for `explain`.

`KernelShares` serves an average over all rows, and searches for the largest shares without computing the others.
`NearWeights` serves one over a neighbourhood, or with a plane, and holds the weight of every row that is met.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from parzen.engine import Engine, Floats, Indices, Mixture
from parzen.engine.arrays import contiguous
from parzen.engine.jit import compiled
from parzen.engine.mixture import log_kernel
from parzen.engine.threads import map_slices
from parzen.memo import once_per_model, once_per_pair
from parzen.model.members import Members, looked_up
from parzen.model.sums import shares_of
from parzen.model.windows import Windows
from parzen.tables.rows import Rows

_BANDS = 16
_PAIRS_AT_ONCE = 30_000  # they stay in the cache
_SIDE_BY_SIDE = 64  # centres, so that no sum waits for its last term
_ROUNDING = 4e-15  # of a far query's log sum: its shares then err on the high side, which can be mended


class _Bands(NamedTuple):
    """The user's own rows in bands of one class and similar weight, so that heavy ones loosen no other's bound."""

    mixture: Mixture  # with a band in place of each class
    labels: Indices  # (bands,)
    positions: Indices  # (centres,): in the user's table
    centre_at: Indices  # (given,): the inverse


@dataclass(frozen=True, eq=False)
class KernelShares:
    """Row r of class c has the share log_shares[q, c] + log(w_r K(q, r)) - log_sums[q, c], as a log."""

    engine: Engine
    given: _Bands
    queries: Floats  # in the windows' coordinates
    log_units: Floats  # (queries, bands): what turns a row's term into its share
    totals: Floats  # (queries,): of all the shares

    @classmethod
    def of(
        cls, engine: Engine, windows: Windows, rows: Rows, queries: Floats, log_sums: Floats, log_shares: Floats
    ) -> Self:
        given = _given_rows(windows, rows)
        log_sums = np.nan_to_num(log_sums, neginf=0)
        log_units = log_shares - log_sums + _ROUNDING * np.abs(log_sums)
        totals = np.exp(log_shares).sum(axis=1)
        return cls(engine, given, windows.coordinates(queries), log_units[:, given.labels], totals)

    def leading(self, count: int) -> tuple[Indices, Floats]:
        """The best among each band's nearest. A further row has less than the last would at the band's top weight."""
        mixture = self.given.mixture
        sizes = np.diff(mixture.starts)
        squared, centres = self.engine.nearest(mixture, self.queries, min(count, sizes.max()))
        bands = np.arange(len(sizes))[:, None]
        logs = self._log_kernels(bands, squared) + self.log_units[:, :, None]

        heaviest = np.log(np.maximum.reduceat(mixture.weights, mixture.starts[:-1]))
        farther = np.where(sizes > count, logs[:, :, -1] + heaviest, -np.inf).max(axis=1)

        logs = logs + np.log(mixture.weights[centres])
        logs = np.where(centres < 0, -np.inf, logs).reshape(len(logs), -1)
        positions = np.where(centres < 0, -1, self.given.positions[centres]).reshape(logs.shape)
        order = np.lexsort((positions < 0, -logs), axis=1)

        passed_over = np.take_along_axis(logs, order[:, count : count + 1], axis=1).max(axis=1, initial=-np.inf)
        log_bound = np.minimum(np.maximum(farther, passed_over), 0)
        return np.take_along_axis(positions, order[:, :count], axis=1), np.exp(log_bound)

    def of_rows(self, positions: Indices) -> Floats:
        mixture = self.given.mixture
        centres = self.given.centre_at[positions]
        bands = np.searchsorted(mixture.starts, centres, side="right") - 1
        with np.errstate(over="ignore"):
            offsets = (mixture.centres[centres] - self.queries[:, None]) * mixture.scales[bands]
        squared = np.einsum("qri,qri->qr", offsets, offsets)
        logs = self._log_kernels(bands, squared) + np.take_along_axis(self.log_units, bands, axis=1)
        logs = np.minimum(logs + np.log(mixture.weights[centres]), 0)
        shares = np.where(positions >= 0, np.exp(logs), 0.0)
        excess = shares.sum(axis=1) / np.maximum(self.totals, 1e-300)  # from rounding, in the sums of a far query
        return shares / np.maximum(excess, 1)[:, None]

    def only(self, queries: Indices) -> Self:
        return replace(
            self, queries=self.queries[queries], log_units=self.log_units[queries], totals=self.totals[queries]
        )

    def in_full(self) -> Self:
        return self

    def _log_kernels(self, bands: Indices, squared: Floats) -> Floats:
        mixture = self.given.mixture
        return mixture.offsets[bands] + mixture.sharpness[bands] * log_kernel(squared, mixture.kernel)


@once_per_pair
def _given_rows(windows: Windows, rows: Rows) -> _Bands:
    positions = np.flatnonzero(rows.merged_into >= 0)
    halvings = np.log2(rows.given_weights.max()) - np.log2(rows.given_weights[positions])
    band_width = max(1, halvings.max() / _BANDS)
    bands = np.minimum(halvings / band_width, _BANDS - 1).astype(np.intp)

    keys = rows.labels[rows.merged_into[positions]] * _BANDS + bands
    order = np.argsort(keys, kind="stable")
    positions = positions[order]
    keys, starts = np.unique(keys[order], return_index=True)
    labels = keys // _BANDS

    centre_at = np.zeros(len(rows.merged_into), np.intp)
    centre_at[positions] = np.arange(len(positions))
    mixture = Mixture.of(
        windows.coordinates(rows.points)[rows.merged_into[positions]],
        windows.scales[labels],
        weights=rows.given_weights[positions],
        starts=[*starts, len(positions)],
        kernel=windows.kernel,
        sharpness=windows.sharpness[labels],
        offsets=windows.offsets[labels],
    )
    return _Bands(mixture, labels, positions, centre_at)


@dataclass(frozen=True, eq=False)
class NearWeights:
    """The weights of the rows that each query meets. Every other row has none."""

    members: Members
    places: Indices  # (queries, any): distinct rows in order, after any padding of -1
    weights: Floats  # of either sign

    @classmethod
    def of(cls, engine: Engine, mixture: Mixture, rows: Rows, queries: Floats, factors: Floats, tilts: Floats) -> Self:
        """A row's share of its class's sum, times the class's factor, times 1 - tilts . (its offset - the mean one).

        `queries` are in the mixture's coordinates, and `tilts` are a plane's, for the first few of those.
        """
        places = np.sort(engine.neighbourhoods(mixture, queries), axis=1)

        def weights_of(some: slice) -> Floats:
            return _near_weights(mixture, rows, places[some], queries[some], factors[some], tilts[some])

        step = _PAIRS_AT_ONCE // places.shape[1] + 1
        return cls(_members(rows), places, np.vstack(map_slices(weights_of, len(places), step, engine.threads)))

    def leading(self, count: int) -> tuple[Indices, Floats]:
        return self.members.leading(self.places, self.weights, count)

    def of_rows(self, positions: Indices) -> Floats:
        weights, _ = looked_up(self.places, self.weights, self.members.places[positions])
        return weights * self.members.parts[positions]

    def only(self, queries: Indices) -> Self:
        return replace(self, places=self.places[queries], weights=self.weights[queries])

    def in_full(self) -> Self:
        return self


@once_per_model
def _members(rows: Rows) -> Members:
    return Members.of(rows.merged_into, rows.given_weights)


def _near_weights(
    mixture: Mixture, rows: Rows, places: Indices, queries: Floats, factors: Floats, tilts: Floats
) -> Floats:
    squared, heights = np.zeros((2, *places.shape))
    floats = map(contiguous, (mixture.centres, mixture.scales[0], queries, tilts))
    compiled(_measure)(np.maximum(places, 0), *floats, squared, heights)

    labels = rows.labels[places]
    logs = mixture.sharpness[labels] * log_kernel(squared, mixture.kernel)
    terms = shares_of(np.where(places < 0, -np.inf, logs)) * rows.weights[places]
    query_and_class = np.arange(len(queries))[:, None] * rows.n_classes + labels
    class_sums = np.bincount(query_and_class.ravel(), terms.ravel(), factors.size)
    shares = terms / np.maximum(class_sums, 1e-300)[query_and_class]
    if tilts.shape[1]:
        shares *= 1 - heights + np.einsum("qr,qr->q", shares, heights)[:, None]
    return shares * factors.ravel()[query_and_class]


def _measure(
    places: Indices, centres: Floats, scales: Floats, queries: Floats, tilts: Floats, squared: Floats, heights: Floats
) -> None:
    """Adds, for the centre at each place, its squared distance from the query, and tilts . its scaled coordinates."""
    for query in range(len(places)):
        for first in range(0, places.shape[1], _SIDE_BY_SIDE):
            own = places[query, first : first + _SIDE_BY_SIDE]
            own_squared, own_heights = squared[query, first:], heights[query, first:]
            for at in range(len(scales)):
                value, scale = queries[query, at], scales[at]
                for slot in range(len(own)):
                    own_squared[slot] += ((centres[np.uintp(own[slot]), at] - value) * scale) ** 2
            for at in range(tilts.shape[1]):
                tilt = tilts[query, at] * scales[at]
                for slot in range(len(own)):
                    own_heights[slot] += tilt * centres[np.uintp(own[slot]), at]
