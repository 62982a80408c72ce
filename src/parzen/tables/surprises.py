"""What a table of queries holds that training did not. Such a row still gets an answer, so the user must hear of it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from parzen.engine import Floats, Indices
from parzen.errors import CodedGapWarning, DataWarning, LongTextWarning, UnseenGapWarning, UnseenLevelWarning
from parzen.tables.columns import OTHER
from parzen.tables.schema import Schema
from parzen.tables.table import RawTable
from parzen.text.ngrams import MOST_CHARACTERS

DESCRIPTIONS: dict[type[DataWarning], str] = {
    CodedGapWarning: "has a code that is taken for a gap",
    LongTextWarning: f"has text that is cut to {MOST_CHARACTERS:,} characters",
    UnseenGapWarning: "has a gap, which training did not,",
    UnseenLevelWarning: "has a level that training did not,",
}


class Surprise(NamedTuple):
    kind: type[DataWarning]
    column: str
    positions: Indices  # in the user's table


def surprises_in(table: RawTable, points: Floats, schema: Schema) -> list[Surprise]:
    """`points` are the table's, under this schema."""
    stored = points[:, : len(schema.used)]
    are_listed = (stored > OTHER).all(axis=0, where=schema.is_category)
    have_gaps = np.isnan(stored).any(axis=0)
    found = list(_long_texts(table, schema))
    for at in np.flatnonzero(~are_listed | have_gaps):
        if at and schema.places[at] == schema.places[at - 1]:  # a further score of one text
            continue
        column = schema.columns[schema.places[at]]
        is_gap = np.isnan(stored[:, at])
        is_code = is_gap & ~np.isnan(table.values[:, schema.places[at]])
        masks = {
            CodedGapWarning: is_code,
            UnseenGapWarning: is_gap & ~is_code & (not column.has_gaps),
            UnseenLevelWarning: (stored[:, at] == OTHER) & column.knows_its_levels,
        }
        for kind, mask in masks.items():
            if mask.any():
                found.append(Surprise(kind, column.name, table.first + np.flatnonzero(mask)))
    return found


def _long_texts(table: RawTable, schema: Schema) -> Iterator[Surprise]:
    for at in schema.read_columns:
        if at in table.levels:
            lengths = np.fromiter(map(len, table.levels[at]), np.intp)
            rows = np.flatnonzero(np.isin(table.values[:, at], np.flatnonzero(lengths > MOST_CHARACTERS)))
            if len(rows):
                yield Surprise(LongTextWarning, schema.columns[at].name, table.first + rows)
