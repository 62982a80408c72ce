"""What every expert offers. Stacks, `insight` and `dask` use nothing else of one."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from parzen.engine import Engine, Floats, Indices, Mixture
from parzen.model.windows import Windows
from parzen.tables.rows import Rows
from parzen.validation.holdout import Holdout


class Partial(Protocol):
    """What one shard of the rows adds to the answers for some queries."""

    def merged(self, other: Self) -> Self:
        """The result for both shards."""


class Nothing(NamedTuple):
    """The partial result of an expert that needs no rows to answer."""

    def merged(self, other: "Nothing") -> "Nothing":
        return self


class HeldOut(NamedTuple):
    answers: Floats
    leverage: Floats  # (queries,): the share of the answer that one more observation at the query's point would have
    relative_variances: Floats | float = 1.0  # see `Expert.relative_variances`


class Influence(Protocol):
    """The weight of each given row, by its position in the user's table, in the answers for some queries."""

    def leading(self, count: int) -> tuple[Indices, Floats]:
        """(queries, any) rows with much weight, padded with -1; and the most that any other row can have.

        One that cannot tell gives a bound of zero.
        """

    def of_rows(self, positions: Indices) -> Floats:
        """The weights of (queries, any) different rows, and zero for a position of -1."""

    def only(self, queries: Indices) -> "Influence":
        """For some of the queries."""

    def in_full(self) -> "Influence":
        """The same with true bounds and exact weights, even if that takes a pass over all rows."""


class Sizes(NamedTuple):
    """What an expert from a file must agree with."""

    columns: int
    classes: int
    outputs: int  # of an answer
    given: int  # rows; 0 if they are on a cluster


class Expert(ABC):
    """A frozen record that answers queries, which are stored points.

    An answer has a column for each class's log posterior, for each target, or for the log density.
    """

    @abstractmethod
    def partial(self, engine: Engine, shard: Rows, queries: Floats, leave_out: Indices | None = None) -> Partial:
        """`leave_out` names, for each query, one of the shard's `leave_ids` or -1."""

    @abstractmethod
    def finish(self, engine: Engine, whole: Any, queries: Floats, totals: Floats) -> Floats:
        """The answers, from the merged partial results of all shards and each class's total weight."""

    @abstractmethod
    def held_out(self, engine: Engine, holdout: Holdout) -> HeldOut:
        """The answer for each of the holdout's queries, had that observation not been among the rows."""

    @abstractmethod
    def influence(self, engine: Engine, rows: Rows, queries: Floats, whole: Any, factors: Floats) -> Influence | None:
        """Weights that add up to 1, before `factors` of shape (queries, classes) multiply each class's rows'."""

    @abstractmethod
    def check_sizes(self, sizes: Sizes) -> None:
        """Raises a ValueError unless the expert is one for such a table."""

    def relative_variances(self, queries: Floats) -> Floats | float:
        """How many times its usual error variance the expert expects for each query, if it can tell."""
        return 1.0

    def guide(self, width: int) -> Callable[[Floats, np.ndarray], Floats] | None:
        """If it has one, a far quicker way to its rough answers for points of this width that lie along walks.

        That takes the points, each of which differs from the last in a few values, and whether to start afresh at each.
        """
        return None

    def kernel_sums(self, rows: Rows) -> list[tuple[Windows, Mixture]]:
        """The windows that the expert puts on the rows, if any. They also tell how crowded a query's place is."""
        return []

    def widths(self, rows: Rows) -> Floats:
        """(classes, plain coordinates): a summary of its kernels' widths, in the data's own units."""
        return np.full((rows.n_classes, rows.schema.plain.width), np.inf)

    @property
    def partial_size(self) -> int:
        """How many numbers a partial result holds for each query."""
        return 0

    @property
    def values_per_query(self) -> int:
        """About how many numbers it holds for each query while it answers."""
        return 4 * self.partial_size

    def influence_size(self, rows: Rows) -> int:
        """How many numbers an influence holds for each query, besides its candidates."""
        return 0

    @property
    def follows_trends(self) -> bool:
        """Whether what it predicts beyond the targets' range is to be believed."""
        return False

    def bytes_derived_from(self, shard: Rows) -> int:
        """About how much memory the expert and the engine keep for a shard."""
        return 0


class Candidate(NamedTuple):
    """A fitted expert, as a recipe weighs it for the stack."""

    expert: Any
    held_out: HeldOut
    usual_weight: float = 1.0  # relative to the others', before any held-out answer is seen


class ClassExpert(Expert):
    @property
    def abstains(self) -> bool:
        """Whether it answers NaN, for no opinion, on a class that had no rows when it was fitted."""
        return False

    @abstractmethod
    def with_classes(self, places: Indices, n_classes: int, priors: Floats) -> Self:
        """The same expert among more classes, the present ones at `places`."""
