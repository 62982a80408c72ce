"""Takes out of the training rows' schema whatever only a few rows have: rare levels, and rare words."""

from dataclasses import replace

import numpy as np

from parzen.engine import Floats
from parzen.model.parts import Parts
from parzen.model.prototypes import LEAST_ROWS
from parzen.tables.columns import OTHER, Column, level_counts
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema
from parzen.text.lexicon import Lexicon
from parzen.text.reader import Reader
from parzen.validation.holdout import observations_of

_MOST_LEVELS = 1000  # of one column
_MOST_TEXT_WEIGHTS = 200_000  # of one column


def with_rare_levels_pooled(rows: Rows, others: Parts | None, kept_whole: list[int]) -> tuple[Rows, Parts | None]:
    """Without any derived values. The user's columns at the places `kept_whole` stay as they are."""
    counts = _level_counts(rows)
    if others is None:
        return _with_levels_pooled(rows, counts, kept_whole), None
    counts = _added_counts(counts, others.merged(_added_counts, _level_counts))
    return _with_levels_pooled(rows, counts, kept_whole), others.map(_with_levels_pooled, counts, kept_whole)


def _level_counts(rows: Rows) -> dict[int, Floats]:
    """By the place of the user's column: each level's observations."""
    sizes = observations_of(rows)
    counts = {}
    for place, column in enumerate(rows.schema.columns):
        if column.levels:
            codes = rows.points[:, rows.schema.places.searchsorted(place)]
            counts[place] = level_counts(column, codes, sizes)[:-1]
    return counts


def _added_counts(*parts: dict[int, Floats]) -> dict[int, Floats]:
    return {place: np.sum([part[place] for part in parts], axis=0) for place in parts[0]}


def _with_levels_pooled(rows: Rows, counts: dict[int, Floats], kept_whole: list[int]) -> Rows:
    columns, parts = [], [np.empty((len(rows.points), 0))]
    for place, column in enumerate(rows.schema.columns):
        stored = rows.points[:, np.flatnonzero(rows.schema.places == place)]
        if column.kind == "text":
            assert column.reader is not None
            column = replace(column, reader=_common_words_only(column.reader))
        elif column.reader is not None:  # a rare level no longer borrows by its spelling
            column, stored = replace(column, reader=None, note=""), stored[:, :1]
        if column.levels and place not in kept_whole:
            column, codes = _pooled(column, stored[:, 0], counts[place])
            stored = np.column_stack([codes, stored[:, 1:]]) if column.levels else stored[:, 1:]
        columns.append(column)
        parts.append(stored)

    schema = Schema(tuple(columns), spellings=rows.schema.spellings)
    schema.check_has_columns()
    pooled = replace(rows, digests=None).with_points(np.hstack(parts), schema)
    return pooled if rows.groups is None else pooled.in_groups(rows.groups, rows.leaves_groups)


def _pooled(column: Column, codes: Floats, counts: Floats) -> tuple[Column, Floats]:
    levels = column.levels + column.later_levels
    is_listed = codes > OTHER
    commonest = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
    kept = sorted(commonest[counts[commonest] >= LEAST_ROWS].tolist(), key=levels.__getitem__)
    if kept == list(range(len(column.levels))) and not column.later_levels:
        return column, codes
    if not kept and column.kind == "category":
        return Column.ignored(column.name, "identifier", f"made of levels with under {LEAST_ROWS} rows"), codes

    new_codes = np.full(len(levels), float(OTHER))
    new_codes[kept] = np.arange(len(kept))
    codes = codes.copy()
    codes[is_listed] = new_codes[codes[is_listed].astype(np.intp)]
    shape = Column.of_every_level(column.name, tuple(levels[at] for at in kept))
    column = replace(column, levels=shape.levels, later_levels=(), has_short_codes=shape.has_short_codes, fill=0.0)
    if len(kept) == len(levels):
        return column, codes
    note = f"its {len(levels) - len(kept):,} rarest levels are pooled"
    return replace(column, has_pooled_levels=True, note=note), codes


def _common_words_only(reader: Reader) -> Reader:
    """The training cells' own scores give way to those of one usual cell, whose digest no text has."""
    lexicon = reader.lexicon
    sizes = np.abs(reader.weights[:-1]).max(axis=1) * np.sqrt(lexicon.counts) * (lexicon.counts >= LEAST_ROWS)
    largest = np.argsort(-sizes, kind="stable")[: _MOST_TEXT_WEIGHTS // reader.width]
    kept = np.sort(largest[sizes[largest] > 0])
    return replace(
        reader,
        lexicon=Lexicon(lexicon.buckets[kept], lexicon.counts[kept], lexicon.n_cells),
        weights=reader.weights[np.r_[kept, -1]],
        digests=np.array([-1.0]),
        known=reader.offsets[None],
        sizes=np.array([round(np.median(reader.sizes))]),
    )
