"""Each given row's share of a kernel average's answer, for `explain`.

`KernelShares` serves an average over all rows, and searches for the largest shares without computing the others.
`NearWeights` serves one over a neighbourhood, or with a plane, and holds every weight in a sparse matrix.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from parzen.engine import Engine, Floats, Indices, Mixture
from parzen.engine.mixture import log_kernel
from parzen.memo import once_per_model, once_per_pair
from parzen.model.windows import Windows
from parzen.tables.rows import Rows

_BANDS = 16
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

    weights: csr_array  # (queries, given rows), of either sign
    present: Indices  # the given rows that have a sample weight

    @classmethod
    def of(cls, rows: Rows, places: Indices, weights: Floats, factors: Floats) -> Self:
        """`weights` are of the distinct rows at `places`. `factors`, of shape (queries, classes), multiply them."""
        weights = weights * np.take_along_axis(factors, rows.labels[places], axis=1)
        starts = np.arange(0, places.size + 1, places.shape[1])
        shape = len(places), len(rows.points)
        by_distinct = csr_array((weights.ravel(), places.ravel().clip(0), starts), shape)
        parts = _parts(rows)
        return cls((by_distinct @ parts).sorted_indices(), parts.indices)

    def leading(self, count: int) -> tuple[Indices, Floats]:
        weights = self.weights
        sizes = np.diff(weights.indptr)
        queries = np.repeat(np.arange(len(sizes)), sizes)
        order = np.lexsort((-weights.data, queries))
        ranks = np.arange(len(order)) - weights.indptr[queries]
        is_kept = ranks <= count  # one more than is wanted, as the bound
        places = queries[is_kept], ranks[is_kept]
        kept = order[is_kept]

        positions = np.full((len(sizes), count + 1), -1)
        positions[places] = weights.indices[kept]
        largest = np.zeros(positions.shape)
        largest[places] = weights.data[kept]
        spare = np.tile(self.present[:count], (len(sizes), 1))  # in case more are wanted than have any weight
        return np.hstack([positions[:, :-1], spare]), np.maximum(largest[:, -1], 0)

    def of_rows(self, positions: Indices) -> Floats:
        queries = np.repeat(np.arange(len(positions)), positions.shape[1])
        weights = self.weights[queries, positions.ravel().clip(0)].reshape(positions.shape)
        return np.where(positions >= 0, weights, 0.0)

    def only(self, queries: Indices) -> Self:
        return replace(self, weights=self.weights[queries])


@once_per_model
def _parts(rows: Rows) -> csr_array:
    """(distinct, given): each given row's part of its distinct row's weight."""
    given = np.flatnonzero(rows.merged_into >= 0)
    distinct = rows.merged_into[given]
    parts = rows.given_weights[given] / rows.weights[distinct]
    return csr_array((parts, (distinct, given)), shape=(len(rows.points), len(rows.merged_into)))
