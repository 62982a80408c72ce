"""A learned, bent map of some coordinates, under which rows with like targets lie near each other."""

from dataclasses import dataclass

import numpy as np

from parzen.checks import require
from parzen.engine import Floats


@dataclass(frozen=True, eq=False)
class Layers:
    """relu(relu(x W_1 + b_1) W_2 + b_2) W_3"""

    first: Floats
    first_offsets: Floats
    second: Floats
    second_offsets: Floats
    last: Floats

    def check_sizes(self, n_inputs: int, n_outputs: int) -> None:
        size = self.first_offsets.size
        shapes = [each.shape for each in (self.first, self.first_offsets, self.second, self.second_offsets, self.last)]
        wanted = [(n_inputs, size), (size,), (size, size), (size,), (size, n_outputs)]
        require(shapes == wanted, "the layers do not match the coordinates")

    def hidden(self, inputs: Floats) -> tuple[Floats, Floats]:
        first = inputs @ self.first
        first += self.first_offsets
        np.maximum(first, 0, out=first)
        second = first @ self.second
        second += self.second_offsets
        return first, np.maximum(second, 0, out=second)

    def __call__(self, inputs: Floats) -> Floats:
        return self.hidden(inputs)[1] @ self.last
