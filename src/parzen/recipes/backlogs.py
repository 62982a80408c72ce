"""Keeps the hashed text of partial fits, so that the next full fit can learn from it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from parzen.engine import Floats
from parzen.model.stack import Stack
from parzen.recipes.text_outputs import directions
from parzen.recipes.texts import Source, Wishes, sources_in
from parzen.tables.cells import Cells
from parzen.tables.columns import named_digest
from parzen.tables.rows import Rows
from parzen.tables.table import RawTable, looked_up
from parzen.text.backlog import Backlog
from parzen.text.ngrams import are_codes, are_numbered


def with_batch(stack: Stack, table: RawTable, wishes: Wishes, has_given_groups: bool) -> Stack:
    """With the cells of a table that came after the stack's last full fit."""
    backlogs = {backlog.column: backlog for backlog in stack.backlogs}
    for at in _columns_without_cells(stack, table, wishes, has_given_groups):
        cells = Cells.of(table, at)
        backlog = backlogs.get(at) or _first_backlog(stack, at, cells)
        backlogs[at] = backlog.with_cells(cells.texts, cells.digests)
    return replace(stack, backlogs=tuple(backlogs.values()))


def with_first_batch(stack: Stack, table: RawTable, wishes: Wishes, has_given_groups: bool) -> Stack:
    """With the cells of the table that the stack was just fitted to."""
    backlogs = []
    for backlog in with_batch(stack, table, wishes, has_given_groups).backlogs:
        backlogs.append(replace(backlog, earlier=None).after_fit(backlog.earlier))
    return replace(stack, backlogs=tuple(backlogs))


def sources_for_refit(stack: Stack, table: RawTable, rows: Rows, wishes: Wishes) -> list[Source]:
    """`table` is the stack's, restored, and `rows` are that table's."""
    sources = list(sources_in(table, rows.schema, wishes))
    for backlog in stack.backlogs:
        at = backlog.column
        digests = looked_up(table.values[:, at], [named_digest(name) for name in table.levels[at]])
        sources.append(Source(digests, _for_present_classes(backlog, stack, rows), is_forced=at in wishes))
    return sorted(sources, key=lambda source: source.backlog.column)


def with_sources_kept(stack: Stack, sources: Sequence[Source], digests: Floats) -> Stack:
    """After a full fit. A category that has its levels in full needs no backlog."""
    backlogs = []
    for source in sources:
        column = stack.schema.columns[source.backlog.column]
        if column.is_hashed or column.is_identifier:
            backlogs.append(source.backlog.after_fit(column.reader))
    return replace(stack, shards=(replace(stack.rows, digests=digests),), backlogs=tuple(backlogs))


def _columns_without_cells(stack: Stack, table: RawTable, wishes: Wishes, has_given_groups: bool) -> list[int]:
    """Those that are text or may yet prove to be. The hashed names of given groups are not."""
    backlogged = {backlog.column for backlog in stack.backlogs}
    found = []
    for at, column in enumerate(stack.schema.columns):
        cells = table.levels.get(at, ())
        lacks_its_cells = column.is_identifier or (column.is_hashed and not has_given_groups)
        has_spelling = len(cells) == 1 or not are_codes(cells)
        if column.kind == "text" or at in backlogged or (lacks_its_cells and has_spelling and wishes.get(at, True)):
            found.append(at)
    return found


def _first_backlog(stack: Stack, at: int, cells: Cells) -> Backlog:
    reader = stack.schema.columns[at].reader
    if reader is None:
        return Backlog(at, reads_digits=not are_numbered(cells.texts))
    return Backlog(at, reader.reads_digits, earlier=reader)


def _for_present_classes(backlog: Backlog, stack: Stack, rows: Rows) -> Backlog:
    """With the earlier reader's scores for the classes that there are now."""
    if backlog.earlier is None or stack.n_targets:
        return backlog
    present = np.flatnonzero(rows.totals)
    places = present.searchsorted(stack.history.had_rows)
    of_one_set = directions(len(places), are_classes=True).T @ directions(len(present), are_classes=True)[places]
    n_sets = backlog.earlier.n_scores // len(of_one_set)
    return replace(backlog, earlier=backlog.earlier.mapped(block_diag(*[of_one_set] * n_sets)))
