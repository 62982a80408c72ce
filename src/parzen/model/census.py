"""Counts the values of some rows, wherever they are held."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from parzen.engine import Floats
from parzen.model.parts import Parts
from parzen.tables.rows import Rows


class Census(NamedTuple):
    """Different values in order, such as the groups' digests, and how often each occurs."""

    values: Floats
    counts: Floats

    @classmethod
    def of(cls, values: Floats) -> Self:
        distinct, counts = np.unique(values, return_counts=True)
        return cls(distinct, counts.astype(float))

    @classmethod
    def joined(cls, *parts: Self) -> Self:
        distinct, places = np.unique(np.concatenate([part.values for part in parts]), return_inverse=True)
        return cls(distinct, np.bincount(places, np.concatenate([part.counts for part in parts])).astype(float))

    @classmethod
    def among(cls, rows: Rows, others: Parts | None, values_of: Callable[[Rows], Floats]) -> Self:
        """Of these rows, and any others."""

        def of_rows(some: Rows) -> Any:
            return cls.of(values_of(some))

        own = of_rows(rows)
        return own if others is None else cls.joined(own, others.merged(cls.joined, of_rows))
