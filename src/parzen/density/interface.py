"""What every expert of a density offers besides its answers, so that it can be cut down, integrated and sampled."""

from abc import abstractmethod
from typing import NamedTuple

from parzen.density.parts import Parts
from parzen.density.space import Space
from parzen.engine import Floats, Indices
from parzen.model.interface import Expert
from parzen.tables.rows import Rows


class Centres(NamedTuple):
    """Each has the covariances and the levels' chances of one part, about a mean of its own."""

    scores: Floats  # (centres, axes)
    parts: Indices
    weights: Floats


class PlainMixture(NamedTuple):
    """A density as a plain mixture."""

    space: Space
    parts: Parts
    centres: Centres


class DensityExpert(Expert):
    @abstractmethod
    def as_mixture(self, rows: Rows) -> PlainMixture: ...

    @abstractmethod
    def marginal(self, rows: Rows, columns: Indices, of_columns: Rows) -> "DensityExpert":
        """The density of these stored columns alone, as an expert for `of_columns`, the same rows cut down to them."""
