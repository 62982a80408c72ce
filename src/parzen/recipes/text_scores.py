"""Fits a reader to one column of text. A cell's scores come from the folds that it is not in."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from parzen.engine import Floats, Indices
from parzen.recipes.text_outputs import evidence, residuals_by_fold
from parzen.tables import statistics
from parzen.text.backlog import Corpus
from parzen.text.lexicon import Lexicon
from parzen.text.reader import Reader, as_stored, places_among
from parzen.text.ridge import FOLDS, NO_FOLD, Problem, best_fits, fits_like, held_out, significance

_MOST_BUCKETS, _MOST_WEIGHTS = 2**17, 2**21  # they bound a reader's part of the model file, at 1 MB to 5 MB


class FittedReader(NamedTuple):
    reader: Reader
    significance: float  # of what the held-out scores explain beyond the other columns
    steps: Indices
    slopes: Floats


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
    def width(self) -> int:
        return self.outputs.shape[1] * (1 if self.others is None else 2)

    def fit(self) -> FittedReader:
        folds = _fold_of(self.corpus.digests)
        problem, start, scales = self._problem(folds)
        fits = best_fits(problem)
        gains = held_out(fits.fitted, problem.folds)
        truth = held_out(problem.targets, problem.folds)
        last = slice(-self.outputs.shape[1], None)
        beyond_others = significance(gains[:, last], truth[:, last], problem.counts)

        weights = start.weights + scales[:, None] * fits.coefficients
        weights = weights.astype(np.float16).astype(float)  # for the model file's size
        reader = replace(self._with_cells(start, gains), weights=weights)
        return FittedReader(reader, beyond_others, fits.steps, fits.slopes)

    def scores_without_groups(self, fitted: FittedReader, groups: Floats) -> Floats:
        """(rows, scores) from folds of whole groups. A cell that several groups have goes with one of them."""
        is_read = self._cells >= 0
        first_groups = np.full(len(self.corpus.digests), np.inf)
        np.minimum.at(first_groups, self._cells[is_read], groups[is_read])
        _, numbers = np.unique(first_groups, return_inverse=True)
        problem, start, _ = self._problem(numbers % FOLDS)
        fits = fits_like(problem, fitted.steps, fitted.slopes)
        return self._with_cells(start, held_out(fits.fitted, problem.folds)).of_known(self.digests)

    @cached_property
    def _cells(self) -> Indices:
        """Each row's place in the corpus, or -1."""
        return places_among(self.digests, self.corpus.digests)

    @cached_property
    def _lexicon(self) -> Lexicon:
        most = min(_MOST_BUCKETS, _MOST_WEIGHTS // self.width)
        return Lexicon.of(self.corpus.bags, most, None if self.earlier is None else self.earlier.lexicon)

    def _problem(self, folds: Indices) -> tuple[Problem, Reader, Floats]:
        """For these folds of the cells; the reader that its solution adds to; and the scale of each coefficient."""
        by_row = self._targets_by_row(folds)
        start = self._start(by_row.mean(axis=1))

        rows = np.flatnonzero(self._cells >= 0)
        cells = self._cells[rows]
        totals = np.bincount(cells, self.weights[rows], len(folds)).astype(float)
        shares = (self.weights[rows] / totals[cells]).astype(np.float32)
        averaging = csr_array((shares, (cells, rows)), shape=(len(folds), len(by_row)))
        targets = (averaging @ by_row.reshape(len(by_row), -1)).reshape(len(folds), FOLDS, self.width)
        targets -= self._start_scores(start)[:, None]

        problem = Problem(self._lexicon.vectors(self.corpus.bags), targets, evidence(totals), folds)
        if self.earlier is None:
            return problem, start, np.ones(self._lexicon.size)
        problem, scales = _after(self.earlier.lexicon, self._lexicon, problem)
        return problem, start, scales

    def _targets_by_row(self, folds: Indices) -> np.ndarray:
        """(rows, folds, scores)"""
        outputs = self.outputs.astype(np.float32)[:, None].repeat(FOLDS, axis=1)
        if self.others is None:
            return outputs
        of_rows = np.where(self._cells >= 0, folds[self._cells], np.arange(len(outputs)) % FOLDS)
        residuals = residuals_by_fold(self.others, self.outputs, self.weights, of_rows)
        return np.concatenate([outputs, residuals], axis=2)

    def _start(self, targets: Floats) -> Reader:
        """The earlier reader over the present lexicon, or else one that gives every cell the mean of the targets."""
        lexicon, earlier = self._lexicon, self.earlier
        weights = np.zeros((lexicon.size, self.width))
        if earlier is None:
            is_read = self._cells >= 0
            totals = np.bincount(self._cells[is_read], self.weights[is_read]).astype(float)
            counts = self.weights[is_read] * (evidence(totals) / totals)[self._cells[is_read]]
            offsets = statistics.mean(targets[is_read].astype(float), counts)
            return Reader(lexicon, weights, offsets, self.reads_digits, np.empty(0), np.empty((0, self.width)))

        weights[lexicon.places(earlier.lexicon.buckets)] = earlier.weights[:-1]
        weights[-1] = 0
        known = earlier.of_known(self.digests)
        is_known = ~np.isnan(known[:, 0])
        shift = statistics.mean((targets - known)[is_known], self.weights[is_known])  # the outputs' centre has moved
        offsets = earlier.offsets + shift
        return replace(earlier, lexicon=lexicon, weights=weights, offsets=offsets, known=earlier.known + shift)

    def _start_scores(self, start: Reader) -> Floats:
        """Of the corpus."""
        return start.offsets[None] if self.earlier is None else start.of_bags(self.corpus.bags)

    def _with_cells(self, start: Reader, gains: Floats) -> Reader:
        """Knowing the corpus too, whose scores are so much above those that it gives now."""
        scores = self._start_scores(start) + gains[: len(self.corpus.digests)]
        digests = np.concatenate([start.digests, self.corpus.digests])
        order = np.argsort(digests)
        known = as_stored(np.vstack([start.known, scores]))
        return replace(start, digests=digests[order], known=known[order])


def _fold_of(digests: Floats) -> Indices:
    """Digests are in no order that means anything, and no order of the rows changes theirs."""
    return np.arange(len(digests)) % FOLDS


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

    scales = 1 / np.sqrt(1 + counts * typical_values**2 / problem.penalty)
    mean = csr_array((counts / earlier.n_cells * typical_values)[None].astype(np.float32))
    design = vstack([design, mean], format="csr")
    design.data *= scales[design.indices]
    targets = np.concatenate([problem.targets, np.zeros_like(problem.targets[:1])])
    extended = Problem(design, targets, np.append(problem.counts, earlier.n_cells), np.append(problem.folds, NO_FOLD))
    return extended, scales
