"""A column of a table as cells of text."""

from typing import NamedTuple, Self

import numpy as np

from parzen.engine import Floats, Indices
from parzen.tables.columns import Column, as_levels, digest
from parzen.tables.table import RawTable


class Cells(NamedTuple):
    """The different ones that the table's rows have. A batch of a longer table lists more levels than that."""

    texts: list[str]
    digests: Floats
    of_rows: Indices  # each row's place among them, or -1 for a gap

    @classmethod
    def of(cls, table: RawTable, at: int) -> Self:
        places, levels = as_levels(table, at)
        is_present = ~np.isnan(places)
        of_rows = np.full(len(places), -1)
        used, of_rows[is_present] = np.unique(places[is_present].astype(np.intp), return_inverse=True)
        texts = [levels[place] for place in used.tolist()]
        return cls(texts, np.array([digest(text) for text in texts], float), of_rows)

    def by_row(self, by_cell: Floats) -> Floats:
        gap = np.full((1, *by_cell.shape[1:]), np.nan)
        return np.concatenate([by_cell, gap])[self.of_rows]


def with_scores(column: Column, table: RawTable, at: int) -> Floats:
    """(rows, stored values) for a column that has a reader."""
    assert column.reader is not None
    cells = Cells.of(table, at)
    scores = cells.by_row(column.reader(cells.texts, cells.digests))
    if not column.levels:
        return scores
    codes = column.codes_of(cells.by_row(cells.digests)) if column.kind == "text" else column.stored(table, at)
    return np.column_stack([codes, scores])
