"""What a user may ask of a learned model besides accuracy."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from parzen.engine import Floats
from parzen.tables.schema import Schema


@dataclass(frozen=True)
class Constraints:
    directions: Mapping[int, int] = field(default_factory=dict)  # by the user's column: 1 or -1, if it is monotone
    is_compact: bool = False  # the model is to hold no training row

    def directions_in(self, schema: Schema) -> Floats:
        """For each value of a point. 0 leaves it free."""
        directions = np.zeros(schema.width)
        for place, direction in self.directions.items():
            directions[np.flatnonzero(schema.places == place)] = direction
        return directions


UNCONSTRAINED = Constraints()
