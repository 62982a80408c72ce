"""What a mixture expects in each cell of a point, given the point's other cells."""

from typing import NamedTuple, Self

import numpy as np

from parzen.density.axis import log_normal
from parzen.density.parts import Parts
from parzen.density.space import Seen, Space
from parzen.engine import Floats

_FARTHEST = 1e4  # of a score: a larger one would drown the others when its own term is taken out again


def seen_in(space: Space, points: Floats) -> Seen:
    seen = space(points)
    return seen._replace(scores=seen.scores.clip(-_FARTHEST, _FARTHEST))


class Cellwise(NamedTuple):
    """The arrays are (parts, points, axes), but for the first two."""

    seen: Seen
    log_joints: Floats  # (parts, points)
    means: Floats
    spreads: Floats
    standard: Floats  # each score's distance from its mean, in spreads; NaN for a gap

    @classmethod
    def of(cls, space: Space, parts: Parts, points: Floats) -> Self:
        seen = seen_in(space, points)
        means, variances = parts.cells(seen.scores)
        spreads = np.sqrt(variances)
        return cls(seen, parts.log_joints(seen), means, spreads, (seen.scores - means) / spreads)

    def without_numbers(self) -> Floats:
        """The log joints with each number integrated out in turn."""
        own = log_normal(self.standard) - np.log(self.spreads)
        return self.log_joints[:, :, None] - np.where(np.isnan(own), 0, own)

    def without_level(self, parts: Parts, variable: int) -> Floats:
        """(parts, points): the log joints with this discrete variable summed out."""
        return self.log_joints - parts.log_chances_of(self.seen.slots[:, [variable]])
