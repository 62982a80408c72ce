"""Chooses a sample's rows among the partitions. It is the same however they are cut."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from distributed import Client, Future

from parzen.dask.tasks import merged_on_workers, submit
from parzen.engine import Floats, Indices
from parzen.model.census import Census
from parzen.validation.sampling import is_in_sample

_MOST_VALUES = 10_000_000
_ROWS_OF_A_RARE_CLASS = 200
_ROWS_OF_A_GROUP = 12  # enough to show what a group's rows have in common
_SPARE = 1.2  # times the sample's rows are in the groups that it is drawn from


@dataclass(frozen=True, eq=False)
class Quota:
    sizes: Indices  # (classes,): rows in all partitions
    taken: Indices  # (classes,): rows in the sample
    factors: Floats  # (classes,): on their weights, for a sample that must stand for all rows by itself

    @classmethod
    def of(cls, sizes: Indices, limit: int, coordinates: int) -> Self:
        """Every class at one rate, but for rare ones, which get more rows at less weight each.

        The others keep their weights: leave-one-out would take a raised weight for further observations.
        """
        limit = min(limit, max(_MOST_VALUES // coordinates, 1000))
        rate = min(limit / sizes.sum(), 1.0)
        rare_quota = min(_ROWS_OF_A_RARE_CLASS, limit // (2 * len(sizes)))
        least = np.minimum(sizes, max(2, rare_quota))
        is_rare = rate * sizes < least
        taken = np.where(is_rare, least, np.round(rate * sizes)).astype(np.intp)
        factors = np.where(is_rare, rate * sizes / np.maximum(taken, 1), 1.0)
        return cls(sizes, taken, factors)

    @property
    def is_everything(self) -> bool:
        return bool((self.taken == self.sizes).all())


class Candidates(NamedTuple):
    """A partition's rows that have weight."""

    positions: Indices
    labels: Indices
    groups: Floats | None

    @classmethod
    def of(cls, weights: Floats, labels: Indices, groups: Floats | None) -> Self:
        positions = np.flatnonzero(weights)
        return cls(positions, labels[positions], None if groups is None else groups[positions])

    def among(self, last_groups: Floats) -> "Candidates":
        """Those whose group's digest is at most their class's last."""
        if self.groups is None:
            return self
        is_kept = self.groups <= last_groups[self.labels]
        return Candidates(self.positions[is_kept], self.labels[is_kept], self.groups[is_kept])

    def sizes(self, n_classes: int) -> Indices:
        return np.bincount(self.labels, minlength=n_classes)

    def census(self) -> Census:
        return Census.of(np.empty(0) if self.groups is None else self.groups)

    def at(self, places: Indices) -> Indices:
        """The positions of the rows that have these places, once they are sorted by class."""
        return np.sort(self.positions[np.argsort(self.labels, kind="stable")[places]])


def class_sizes(client: Client, candidates: Sequence[Future], n_classes: int) -> Indices:
    """(partitions, classes)"""
    return np.array(client.gather([submit(client, Candidates.sizes, each, n_classes) for each in candidates]))


def groups_among(client: Client, candidates: Sequence[Future]) -> Census:
    parts = [submit(client, Candidates.census, each) for each in candidates]
    return merged_on_workers(client, Census.joined, parts).result()


def drawn_positions(
    client: Client, candidates: Sequence[Future], quota: Quota, groups: Census, rng: np.random.Generator
) -> list[Indices]:
    """For each partition. A row is drawn by its rank within its class."""
    if len(groups.values) and not quota.is_everything:
        candidates = _in_few_groups(client, candidates, quota, groups)
    sizes = class_sizes(client, candidates, len(quota.sizes))
    ends = np.cumsum(sizes, axis=0)
    labels = np.repeat(np.arange(len(quota.sizes)), quota.taken)
    ranks = []
    holders = []
    for taken, class_end in zip(quota.taken, ends.T, strict=True):
        drawn = np.sort(rng.choice(class_end[-1], taken, replace=False))
        ranks.append(drawn)
        holders.append(np.searchsorted(class_end, drawn, "right"))
    partition_of = np.concatenate(holders)

    # Places among a partition's rows, once those are sorted by class.
    class_ends = np.cumsum(sizes, axis=1)
    places = np.concatenate(ranks) - ends[partition_of, labels] + class_ends[partition_of, labels]
    found = [submit(client, Candidates.at, each, places[partition_of == at]) for at, each in enumerate(candidates)]
    return client.gather(found)


def _in_few_groups(client: Client, candidates: Sequence[Future], quota: Quota, groups: Census) -> list[Future]:
    """Rows drawn from all of many small groups would be alone in theirs. A class that needs more keeps all its rows."""
    offered = np.cumsum(np.minimum(groups.counts, _ROWS_OF_A_GROUP))
    n_groups = np.searchsorted(offered, _SPARE * quota.taken.sum()) + 1
    last = groups.values[is_in_sample(groups.values, n_groups / len(offered))].max()

    def among(last_groups: Floats) -> list[Future]:
        return [submit(client, Candidates.among, each, last_groups) for each in candidates]

    n_classes = len(quota.sizes)
    sizes = class_sizes(client, among(np.full(n_classes, last)), n_classes).sum(axis=0)
    return among(np.where(sizes >= quota.taken, last, np.inf))
