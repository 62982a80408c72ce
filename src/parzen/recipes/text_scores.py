"""Fits a reader to one column of text. A cell's scores come from the folds that it is not in."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from parzen.engine import Floats, Indices
from parzen.recipes.text_outputs import Terms, design_of, evidence, for_each_fold, residuals_by_fold
from parzen.tables import statistics
from parzen.text.backlog import Corpus
from parzen.text.lexicon import Lexicon
from parzen.text.reader import Reader, as_stored, places_among
from parzen.text.ridge import (
    NO_FOLD,
    PENALTY,
    Problem,
    Stops,
    best_fits,
    fits_like,
    held_out,
    n_folds_for,
    significance,
    tuned_fits,
)

_MOST_BUCKETS, _MOST_WEIGHTS = 2**17, 2**21  # they bound a reader's part of the model file, at 1 MB to 5 MB
_LEAST_SIGNIFICANCE_OF_SIZE = 2.0


class FittedReader(NamedTuple):
    reader: Reader
    significance: float  # of what the held-out scores explain beyond the other columns
    significance_alone: float  # of all that they explain
    stops: Stops


@dataclass(frozen=True, eq=False)
class TextColumn:
    """A column's cells in the distinct training rows, beside what their scores are fitted to.

    The scores are for the outputs and then, if there are `others`, for what those leave of the outputs.
    """

    digests: Floats  # (rows,): NaN for a gap
    weights: Floats
    outputs: Floats
    others: csr_array | None  # the other columns
    corpus: Corpus  # the cells that can be read
    reads_digits: bool
    earlier: Reader | None  # of the cells that no longer can

    @property
    def n_scores(self) -> int:
        return self.outputs.shape[1] * (1 if self.others is None else 2)

    def fit(self) -> FittedReader:
        folds = self._dealt(np.arange(len(self.corpus.digests)))  # digests are in no order that means anything
        problem, start, scales = self._problem(folds)
        fits = tuned_fits(problem)
        gains = held_out(fits.fitted, problem.folds)
        truth = held_out(problem.targets, problem.folds)
        last = slice(-self.outputs.shape[1], None)
        beyond_others = significance(gains[:, last], truth[:, last], problem.counts)
        first = slice(self.outputs.shape[1])
        alone = significance(gains[:, first], truth[:, first], problem.counts)

        weights = start.weights + scales[:, None] * fits.coefficients.mean(axis=1)
        weights = weights.astype(np.float16).astype(float)  # for the model file's size
        tells_size = start.tells_size or self._does_size_tell(truth[:, last] - gains[:, last], problem)
        reader = replace(self._with_cells(start, gains), weights=weights, tells_size=tells_size)
        return FittedReader(reader, beyond_others, alone, fits.stops)

    def scores_without_groups(self, fitted: FittedReader, groups: Floats) -> Floats:
        """(rows, scores) from folds of whole groups. A cell that several groups have goes with one of them."""
        is_read = self._cells >= 0
        first_groups = np.full(len(self.corpus.digests), np.inf)
        np.minimum.at(first_groups, self._cells[is_read], groups[is_read])
        _, numbers = np.unique(first_groups, return_inverse=True)
        problem, start, _ = self._problem(self._dealt(numbers))
        fits = fits_like(problem, fitted.stops)
        reader = self._with_cells(start, held_out(fits.fitted, problem.folds))
        return replace(reader, tells_size=fitted.reader.tells_size).of_known(self.digests)

    def _does_size_tell(self, residuals: Floats, problem: Problem) -> bool:
        """Whether a cell's size explains some of what its scores leave. A vector of length 1 does not show it."""
        sizes = self.corpus.bags.sizes
        cells = slice(len(sizes))  # without a row for the earlier cells
        counts, folds = problem.counts[cells], problem.folds[cells]
        residuals = residuals[cells] - statistics.mean(residuals[cells], counts)
        design = design_of([Terms.of(np.log(sizes), False, counts)], len(sizes))
        fits = best_fits(Problem(design, for_each_fold(residuals), counts, folds))
        return significance(held_out(fits.fitted, folds), residuals, counts) > _LEAST_SIGNIFICANCE_OF_SIZE

    @cached_property
    def _cells(self) -> Indices:
        """Each row's place in the corpus, or -1."""
        return places_among(self.digests, self.corpus.digests)

    @cached_property
    def _lexicon(self) -> Lexicon:
        most = min(_MOST_BUCKETS, _MOST_WEIGHTS // self.n_scores)
        return Lexicon.of(self.corpus.bags, most, None if self.earlier is None else self.earlier.lexicon)

    def _dealt(self, numbers: Indices) -> Indices:
        return numbers % n_folds_for(self.outputs.shape[1])

    def _problem(self, folds: Indices) -> tuple[Problem, Reader, Floats]:
        """For these folds of the cells; the reader that its solution adds to; and the scale of each coefficient."""
        by_row = self._targets_by_row(folds)
        start = self._start(by_row.mean(axis=1))

        rows = np.flatnonzero(self._cells >= 0)
        cells = self._cells[rows]
        totals = np.bincount(cells, self.weights[rows], len(folds)).astype(float)
        shares = (self.weights[rows] / totals[cells]).astype(np.float32)
        averaging = csr_array((shares, (cells, rows)), shape=(len(folds), len(by_row)))
        targets = (averaging @ by_row.reshape(len(by_row), -1)).reshape(len(folds), -1, self.n_scores)
        targets -= self._start_scores(start)[:, None]

        problem = Problem(self._lexicon.vectors(self.corpus.bags), targets, evidence(totals), folds)
        if self.earlier is None:
            return problem, start, np.ones(self._lexicon.size)
        problem, scales = _after(self.earlier.lexicon, self._lexicon, problem)
        return problem, start, scales

    def _targets_by_row(self, folds: Indices) -> np.ndarray:
        """(rows, folds, scores)"""
        outputs = for_each_fold(self.outputs)
        if self.others is None:
            return outputs
        of_rows = np.where(self._cells >= 0, folds[self._cells], self._dealt(np.arange(len(outputs))))
        residuals = residuals_by_fold(self.others, self.outputs, self.weights, of_rows)
        return np.concatenate([outputs, residuals], axis=2)

    def _start(self, targets: Floats) -> Reader:
        """The earlier reader over the present lexicon, or else one that gives every cell the mean of the targets."""
        lexicon, earlier = self._lexicon, self.earlier
        if earlier is None:
            is_read = self._cells >= 0
            totals = np.bincount(self._cells[is_read], self.weights[is_read]).astype(float)
            counts = self.weights[is_read] * (evidence(totals) / totals)[self._cells[is_read]]
            offsets = statistics.mean(targets[is_read].astype(float), counts)
            return Reader.constant(lexicon, offsets, self.reads_digits)

        weights = np.zeros((lexicon.size, self.n_scores))
        weights[lexicon.places(earlier.lexicon.buckets)] = earlier.weights[:-1]
        weights[-1] = 0
        known = earlier.of_known(self.digests)[:, : self.n_scores]
        is_known = ~np.isnan(known[:, 0])
        shift = statistics.mean((targets - known)[is_known], self.weights[is_known])  # the outputs' centre has moved
        offsets = earlier.offsets + shift
        return replace(earlier, lexicon=lexicon, weights=weights, offsets=offsets, known=earlier.known + shift)

    def _start_scores(self, start: Reader) -> Floats:
        """Of the corpus."""
        return start.offsets[None] if self.earlier is None else start.scores_of(self.corpus.bags)

    def _with_cells(self, start: Reader, gains: Floats) -> Reader:
        """Knowing the corpus too, whose scores are so much above those that it gives now."""
        scores = self._start_scores(start) + gains[: len(self.corpus.digests)]
        digests = np.concatenate([start.digests, self.corpus.digests])
        order = np.argsort(digests)
        known = as_stored(np.vstack([start.known, scores]))
        sizes = np.concatenate([start.sizes, self.corpus.bags.sizes])
        return replace(start, digests=digests[order], known=known[order], sizes=sizes[order])


def _after(earlier: Lexicon, lexicon: Lexicon, problem: Problem) -> tuple[Problem, Floats]:
    """The problem with the earlier cells' X'X, as far as their counts tell it: its diagonal, and their mean vector.

    The diagonal adds to the penalty, which is done by scaling the columns. The mean is one more row, whose scores are
    to stay as they are. Without it, a batch of one class would be told apart by words that every class has.
    """
    design = problem.design
    is_listed = design.data > 0
    per_rarity = design.data[is_listed] / lexicon.rarities[design.indices[is_listed]]
    typical_values = lexicon.rarities * (np.median(per_rarity) if len(per_rarity) else 0)
    counts = np.zeros(lexicon.size)
    counts[lexicon.places(earlier.buckets)] = earlier.counts
    counts[-1] = 0

    scales = 1 / np.sqrt(1 + counts * typical_values**2 / PENALTY)
    mean = csr_array((counts / earlier.n_cells * typical_values)[None].astype(np.float32))
    design = vstack([design, mean], format="csr")
    design.data *= scales[design.indices]
    targets = np.concatenate([problem.targets, np.zeros_like(problem.targets[:1])])
    extended = Problem(design, targets, np.append(problem.counts, earlier.n_cells), np.append(problem.folds, NO_FOLD))
    return extended, scales
