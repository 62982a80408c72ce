"""Settles which columns are read for their words, and gives the training rows those columns' scores."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from parzen import progress
from parzen.engine import Floats, Indices
from parzen.engine.threads import side_by_side
from parzen.recipes.text_outputs import Terms, design_of, evidence, leading_terms, outputs_of
from parzen.recipes.text_scores import FittedReader, TextColumn
from parzen.tables import statistics
from parzen.tables.cells import Cells
from parzen.tables.columns import Column
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema
from parzen.tables.table import RawTable
from parzen.text.backlog import Backlog
from parzen.text.ngrams import MOST_CHARACTERS, are_codes, are_numbered
from parzen.text.reader import Reader, places_among
from parzen.text.ridge import significance

Wishes = Mapping[int, bool]
"""By the place of a column: whether the user wants it read as text, or never."""

_LEAST_SIGNIFICANCE = 4.0  # held-out scores share their targets, so chance passes this more often than 4 would suggest
_LEAST_SIGNIFICANCE_OF_GAIN = 1.0
_LEAST_SIGNIFICANCE_OF_LEVELS = 2.0
_FEWEST_LEVELS = 20  # fewer cannot be that significant
_PROSE = 25.0  # n-grams for each row, in cells that do not recur: about ten letters
_SENTENCE = 150.0  # n-grams in a cell: about sixty letters, which are no level's name even if they recur
_COMMON = 5.0  # times the usual cell's weight
_MOST_OUTPUTS_TWICE = 8  # more get no second set of scores, for what the other columns leave


class Source(NamedTuple):
    """A column whose spelling may be of use."""

    digests: Floats  # of the given rows' cells; NaN for a gap
    backlog: Backlog
    is_forced: bool = False
    n_cut: int = 0  # cells


class _Read(NamedTuple):
    text: TextColumn
    fitted: FittedReader


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """The training rows with their texts' scores."""

    rows: Rows
    merged_into: Indices  # each given row's row in the `texts`
    texts: dict[int, _Read]  # by the user's column

    @classmethod
    def plain(cls, rows: Rows) -> Self:
        return cls(rows, np.empty(0, np.intp), {})

    def for_model(self, rows: Rows) -> Rows:
        """If these rows leave with their groups, a row's scores must not have learned from its group either."""
        if not self.texts or rows.groups is None or not rows.leaves_groups:
            return rows
        schema = rows.schema
        groups = np.full(self.merged_into.max() + 2, np.inf)
        np.minimum.at(groups, self.merged_into, rows.groups)
        points = rows.points[rows.merged_into]
        for at, (text, fitted) in self.texts.items():
            scores = text.scores_without_groups(fitted, groups[:-1])
            points[:, schema.scores_of(at)] = scores[self.merged_into]
        regrouped = Rows.of(points, rows.given_weights, rows.given_labels, rows.n_classes, rows.given_targets, schema)
        return replace(regrouped, digests=rows.digests).in_groups(rows.groups, leave_whole=True)


def tried_columns(schema: Schema, wishes: Wishes) -> list[int]:
    """Those that are asked for, those whose cells hardly recur, categories of many levels, and a table's only one."""
    fewest_levels = _FEWEST_LEVELS if len(schema.columns) > 1 else 1
    found = []
    for at, column in enumerate(schema.columns):
        is_worth_trying = column.is_identifier or len(column.levels) >= fewest_levels
        if wishes.get(at, is_worth_trying) and not column.is_hashed:
            found.append(at)
    return found


def sources_in(table: RawTable, schema: Schema, wishes: Wishes) -> Iterator[Source]:
    for at in tried_columns(schema, wishes):
        is_forced = at in wishes
        if not is_forced and are_codes(table.levels.get(at, ())):
            continue
        cells = Cells.of(table, at)
        reads_digits = is_forced or not (schema.columns[at].is_identifier and are_numbered(cells.texts))
        backlog = Backlog(at, reads_digits).with_cells(cells.texts, cells.digests)
        n_cut = sum(len(text) > MOST_CHARACTERS for text in cells.texts)
        yield Source(cells.by_row(cells.digests), backlog, is_forced, n_cut)


def read_texts(rows: Rows, sources: Sequence[Source], threads: int) -> ScoredRows:
    """`rows` have the columns that are numbers, dates or categories, if any."""
    if not sources:
        rows.schema.check_has_columns()
        return ScoredRows.plain(rows)
    table = _Table.of(rows, sources)
    columns = list(rows.schema.columns)
    texts = {}
    with progress.stage("Reading text"):
        settled = side_by_side([partial(table.settled, number) for number in range(len(sources))], threads)
    for source, (column, read) in zip(sources, settled, strict=True):
        at = source.backlog.column
        columns[at] = column
        if read is not None:
            texts[at] = read
    schema = replace(rows.schema, columns=tuple(columns))
    schema.check_has_columns()
    return ScoredRows(table.rows_under(schema), table.distinct.merged_into, texts)


@dataclass(frozen=True, eq=False)
class _Table:
    rows: Rows
    sources: Sequence[Source]
    distinct: Rows  # of the cells' digests and a row's number among `rows`, so that no order or repeat changes a score
    terms: dict[int, Terms]  # of the columns whose effects are taken off for a second set of scores

    @classmethod
    def of(cls, rows: Rows, sources: Sequence[Source]) -> Self:
        outputs = outputs_of(rows)
        keys = np.column_stack([*(source.digests for source in sources), rows.merged_into])
        distinct = Rows.of(keys, rows.given_weights, targets=outputs)
        if outputs.shape[1] > _MOST_OUTPUTS_TWICE:
            return cls(rows, sources, distinct, {})
        points = rows.points[distinct.points[:, -1].astype(np.intp)]
        terms = leading_terms(points, rows.schema.is_category, distinct.targets, evidence(distinct.weights))
        return cls(rows, sources, distinct, terms)

    def settled(self, number: int) -> tuple[Column, _Read | None]:
        """The column of this source as the model is to have it."""
        source = self.sources[number]
        column = self.rows.schema.columns[source.backlog.column]
        text = self._text(number)
        earlier = source.backlog.earlier
        if not len(text.corpus.digests):
            return (column if earlier is None else self._as_text(column, source, text, text.earlier)), None

        is_prose = self._is_prose(text)
        is_alone = (self.rows.schema.places == source.backlog.column).all()
        is_all_there_is = is_alone and is_prose and source.backlog.reads_digits
        is_certain = source.is_forced or earlier is not None
        fitted = text.fit()
        are_sentences = self._are_sentences(text)
        if not (is_certain or is_all_there_is or _helps(fitted, column)):
            if is_prose and column.levels:
                return _without_its_cells(column, text), None
            return (column.hashed() if are_sentences and column.levels else column), None
        if is_certain or is_prose or are_sentences or not column.levels:
            return self._as_text(column, source, text, fitted.reader), _Read(text, fitted)
        note = "; ".join(filter(None, [column.note, "a new level borrows from those spelled like it"]))
        has_gaps = column.has_gaps or bool(np.isnan(fitted.reader.of_known(text.digests)).any())
        return replace(column, reader=fitted.reader, note=note, has_gaps=has_gaps), _Read(text, fitted)

    def rows_under(self, schema: Schema) -> Rows:
        rows = self.rows
        before = rows.points[rows.merged_into]
        digests = {source.backlog.column: source.digests for source in self.sources}
        points = np.empty((len(before), len(schema.used)))
        for at in np.unique(schema.places).tolist():
            column = schema.columns[at]
            parts = [] if column.kind == "text" else [before[:, rows.schema.places == at]]
            if column.reader is not None:
                if column.kind == "text" and column.levels:
                    parts.append(column.codes_of(digests[at]))
                parts.append(column.reader.of_known(digests[at]))
            points[:, schema.places == at] = np.column_stack(parts)
        read = Rows.of(points, rows.given_weights, rows.given_labels, rows.n_classes, rows.given_targets, schema)

        kept = [digests[at] if schema.columns[at].kind == "text" else None for at in schema.identifiers.tolist()]
        if all(each is None for each in kept):
            return read
        gaps = np.full(len(points), np.nan)
        return replace(read, digests=np.column_stack([gaps if each is None else each for each in kept]))

    def _others(self, column: int) -> csr_array | None:
        places = self.rows.schema.places
        others = [terms for at, terms in self.terms.items() if places[at] != column]
        return design_of(others, len(self.distinct.points)) if others else None

    def _text(self, number: int) -> TextColumn:
        backlog = self.sources[number].backlog
        distinct = self.distinct
        digests = distinct.points[:, number]
        others = self._others(backlog.column)
        corpus = backlog.corpus(digests)
        text = TextColumn(digests, distinct.weights, distinct.targets, others, corpus, backlog.reads_digits, None)
        if backlog.earlier is None:
            return text
        return replace(text, earlier=backlog.earlier.mapped(np.eye(backlog.earlier.n_scores, text.n_scores)))

    def _recurring(self, text: TextColumn) -> Floats:
        """The digests of the cells that are in rows that differ, or that are far commoner than the usual cell."""
        is_present = ~np.isnan(text.digests)
        cells, places, n_rows = np.unique(text.digests[is_present], return_inverse=True, return_counts=True)
        totals = np.bincount(places, text.weights[is_present])
        scatter = np.bincount(places, self.distinct.scatter[is_present].sum(axis=1))
        return cells[(n_rows > 1) | (scatter > 1e-12) | (totals >= _COMMON * np.median(totals))]

    def _is_prose(self, text: TextColumn) -> bool:
        """Whether much of the column's text is in cells that do not recur."""
        sizes = text.corpus.bags.sizes * ~np.isin(text.corpus.digests, self._recurring(text))
        cells = places_among(text.digests, text.corpus.digests)
        return bool(np.average(sizes[cells[cells >= 0]], weights=text.weights[cells >= 0]) >= _PROSE)

    def _are_sentences(self, text: TextColumn) -> bool:
        """Whether the different cells are long, however few rows have them. One that does not recur counts twice."""
        is_single = ~np.isin(text.corpus.digests, self._recurring(text))
        return bool(np.mean(text.corpus.bags.sizes * (1 + is_single)) >= _SENTENCE)

    def _as_text(self, column: Column, source: Source, text: TextColumn, reader: Reader | None) -> Column:
        """A cell that recurs is also a level, since its own rows have no part in its scores."""
        assert reader is not None
        note = f"{source.n_cut:,} cut to {MOST_CHARACTERS:,} characters" if source.n_cut else ""
        has_gaps = bool(np.isnan(reader.of_known(text.digests)).any())
        column = Column.of_text(column.name, self._recurring(text), reader)
        return replace(column, has_gaps=has_gaps, note=note, n_cut=source.n_cut)


def _helps(fitted: FittedReader, column: Column) -> bool:
    """Strong other columns leave few errors on which to show a gain.

    So less will do for text that is clearly no noise, and would otherwise be lost.
    """
    if column.is_identifier and fitted.significance_alone > _LEAST_SIGNIFICANCE:
        return fitted.significance > _LEAST_SIGNIFICANCE_OF_GAIN
    return fitted.significance > _LEAST_SIGNIFICANCE


def _without_its_cells(column: Column, text: TextColumn) -> Column:
    """For prose whose words tell nothing. If the rows of a cell that recurs agree, it is a category of hashes."""
    is_present = ~np.isnan(text.digests)
    _, cells = np.unique(text.digests[is_present], return_inverse=True)
    counts = evidence(text.weights[is_present])
    outputs = text.outputs[is_present] - statistics.mean(text.outputs[is_present], counts)
    weighted = counts[:, None] * outputs
    of_others = statistics.sums_by(cells, weighted)[cells] - weighted
    scaled = of_others / np.bincount(cells, counts)[cells, None]
    if significance(scaled, outputs, counts) > _LEAST_SIGNIFICANCE_OF_LEVELS:
        return column.hashed()
    return Column.ignored(column.name, "identifier", f"free text, with {cells.max() + 1:,} different values")
