"""How a recipe reaches rows that are held elsewhere, as on a cluster."""

from collections.abc import Callable
from typing import Any, Protocol

from parzen.engine import Engine
from parzen.tables.schema import Schema


class Parts(Protocol):
    """Values that are held elsewhere, one for each stretch of some rows."""

    @property
    def engine(self) -> Engine:
        """For the work that is done there."""

    def map(self, change: Callable[..., Any], *arguments: Any) -> "Parts":
        """`change(value, *arguments)` in place of each. It gives None for a stretch that has no rows left."""

    def merged(self, merge: Callable[..., Any], work: Callable[..., Any], *arguments: Any) -> Any:
        """`merge(*results)` of `work(value, *arguments)`, a few at a time and in a fixed order."""

    def gathered(self, merge: Callable[..., Any], work: Callable[..., Any], *arguments: Any) -> "Parts":
        """The same, but the result stays there as the only value."""


Others = Callable[[Schema], Parts]
"""The `Rows` beyond a sample, under a schema. They have the groups that the user gave, if any."""


def added(*parts: Any) -> Any:
    """Named tuples, field by field."""
    return type(parts[0])(*(sum(values) for values in zip(*parts, strict=True)))
