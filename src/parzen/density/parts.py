"""A mixture whose parts are each a Gaussian on the numbers, times a distribution on each discrete variable."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from parzen.checks import require, require_shape
from parzen.density.gaussians import Cells, Gaussians
from parzen.density.space import Seen, Space
from parzen.engine import Floats, Indices


@dataclass(frozen=True, eq=False)
class Parts:
    weights: Floats  # (parts,)
    blocks: tuple[Gaussians, ...]  # within a part they are independent; only a very wide table has several
    chances: Floats  # (parts, slots): those of each discrete variable add up to 1

    def check_against(self, space: Space) -> None:
        count = self.weights.size
        require_shape((count, space.levels.count), "a mixture", self.chances)
        require(
            self.weights.shape == (max(count, 1),) and (self.weights > 0).all(), "a mixture's weights are not valid"
        )
        require(all(len(block.means) == count for block in self.blocks), "a mixture's parts do not match")
        columns = np.concatenate([[], *(block.columns for block in self.blocks)])
        is_complete = np.array_equal(columns, np.arange(len(space.axes)))
        require(is_complete, "a mixture lacks columns")
        require(self.chances > 0, "a level has no chance")

    @classmethod
    def joined(cls, mixtures: Sequence[Self], shares: Sequence[float]) -> Self:
        blocks = []
        for at, first in enumerate(mixtures[0].blocks):
            means = np.concatenate([each.blocks[at].means for each in mixtures])
            covariances = np.concatenate([each.blocks[at].covariances for each in mixtures])
            blocks.append(Gaussians(first.columns, means, covariances))
        weights = np.concatenate([share * each.weights for share, each in zip(shares, mixtures, strict=True)])
        chances = np.concatenate([each.chances for each in mixtures])
        return cls(weights, tuple(blocks), chances)

    @cached_property
    def means(self) -> Floats:
        return np.hstack([np.empty((len(self.weights), 0)), *(block.means for block in self.blocks)])

    @property
    def variances(self) -> Floats:
        return np.hstack([self.means[:, :0], *(block.variances for block in self.blocks)])

    @cached_property
    def _log_chances(self) -> Floats:
        """With one more slot, for a variable that is not looked at."""
        certain = np.ones(len(self.weights))
        return np.log(np.column_stack([self.chances, certain]))

    def log_chances_of(self, slots: Indices) -> Floats:
        """(parts, points)"""
        logs = np.zeros((len(self.weights), len(slots)))
        for of_variable in slots.T:
            logs += self._log_chances.take(of_variable, axis=1)
        return logs

    def log_joints(self, seen: Seen) -> Floats:
        """(parts, points): each part's weight times its density of the scores and slots."""
        logs = self.log_chances_of(seen.slots)
        logs += np.log(self.weights)[:, None]
        for block in self.blocks:
            logs += block.log_densities(seen.scores)
        return logs

    def filled(self, scores: Floats, parts: Indices, rng: np.random.Generator | None = None) -> Floats:
        """With each point's gaps drawn from its part, or without `rng` at their means."""
        if np.isnan(scores).any():
            scores = scores.copy()
            for block in self.blocks:
                block.fill(scores, parts, rng)
        return scores

    def cells(self, scores: Floats) -> Cells:
        return Cells.joined([block.cells(scores) for block in self.blocks], (len(self.weights), len(scores)))

    def gaps(self, scores: Floats, parts: Indices) -> Cells:
        return Cells.joined([block.gaps(scores, parts) for block in self.blocks], (len(scores),))

    def only(self, parts: np.ndarray) -> Self:
        blocks = (Gaussians(each.columns, each.means[parts], each.covariances[parts]) for each in self.blocks)
        return type(self)(self.weights[parts] / self.weights[parts].sum(), tuple(blocks), self.chances[parts])

    def keeping(self, axes: Indices, slots: Indices) -> Self:
        blocks = (block.keeping(axes) for block in self.blocks)
        kept = tuple(block for block in blocks if len(block.columns))
        return type(self)(self.weights, kept, self.chances[:, slots])

    def scaled(self, factors: Floats, added: Floats | float = 0.0) -> Self:
        """Each axis's spread times its factor, and then with the variances `added` for each part and axis."""
        added = np.broadcast_to(added, self.means.shape)

        def of_block(block: Gaussians) -> Gaussians:
            own = factors[block.columns]
            diagonal = added[:, block.columns, None] * np.eye(len(block.columns))
            return replace(block, covariances=block.covariances * np.outer(own, own) + diagonal)

        return replace(self, blocks=tuple(map(of_block, self.blocks)))


def log_total(logs: Floats) -> Floats:
    """log sum exp down the first axis, at a fraction of the cost of SciPy's."""
    top = np.maximum(logs.max(axis=0), -1e308)
    with np.errstate(divide="ignore"):
        return top + np.log(np.exp(logs - top).sum(axis=0))


def drawn_from(chances: Floats, rng: np.random.Generator) -> Indices:
    """One place in each row, whose chances need not add up to 1."""
    below = np.cumsum(chances, axis=1)
    return np.count_nonzero(below < rng.random((len(below), 1)) * below[:, -1:], axis=1)
