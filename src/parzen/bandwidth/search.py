"""Zhong et al.'s options b and d: choosing among a few candidate widths by their held-out score."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from parzen.bandwidth.spread import Spreads
from parzen.engine import Engine, Floats, Indices
from parzen.model.sums import held_out_log_sums
from parzen.model.windows import Windows
from parzen.tables.rows import Rows
from parzen.validation.holdout import Holdout

SEARCH_QUERIES = 5000
_MOST_CLASSES_TO_ENUMERATE = 12


class Validation(NamedTuple):
    points: Floats
    labels: Indices  # -1 for a class that the training rows lack


@dataclass(frozen=True)
class Trial:
    """Labelled queries, and how to get their class scores under some windows."""

    log_sums: Callable[[Windows], Floats]
    labels: Indices
    counts: Floats

    def score(self, log_sums: Floats) -> float:
        """Accuracy; with a single class (a density), log likelihood."""
        if log_sums.shape[1] == 1:
            return float(self.counts @ np.nan_to_num(log_sums[:, 0], neginf=0))
        return round(self.counts @ (log_sums.argmax(axis=1) == self.labels), 6)  # so that ties are exact


def leave_one_out(rows: Rows, engine: Engine, rng: np.random.Generator) -> Trial:
    holdout = Holdout.of(rows, SEARCH_QUERIES, rng, engine, caps_weights=False)

    def log_sums(windows: Windows) -> Floats:
        return held_out_log_sums(engine, windows.mixture(holdout.rows), holdout)[0]

    return Trial(log_sums, holdout.labels, holdout.counts)


def validation(rows: Rows, engine: Engine, given: Validation) -> Trial:
    def log_sums(windows: Windows) -> Floats:
        return engine.log_sums(windows.mixture(rows), windows.coordinates(given.points))

    return Trial(log_sums, given.labels, np.ones(len(given.labels)))


def grid(spreads: Spreads, trial: Trial) -> Windows:
    """Option b: 0.5 or 0.25 standard deviations for each class.

    A class's score depends on its own width only, so two passes serve all combinations.
    """
    coordinates, by_class = spreads
    wide = trial.log_sums(Windows.gaussian(coordinates, 0.5 * by_class))
    narrow = trial.log_sums(Windows.gaussian(coordinates, 0.25 * by_class))
    n_classes = len(by_class)

    def score(is_narrow: np.ndarray) -> float:
        return trial.score(np.where(is_narrow, narrow, wide))

    if n_classes <= _MOST_CLASSES_TO_ENUMERATE:
        combinations = list(product([False, True], repeat=n_classes))
        best = max(np.array(combinations), key=score)
    else:
        best = max(np.zeros(n_classes, bool), np.ones(n_classes, bool), key=score)
        while True:
            gains = _flip_scores(best, wide, narrow, trial) - score(best)
            if not gains.max() > 1e-5:
                break
            best[gains.argmax()] ^= True
    return Windows.gaussian(coordinates, np.where(best, 0.25, 0.5)[:, None] * by_class)


def _flip_scores(is_narrow: np.ndarray, wide: Floats, narrow: Floats, trial: Trial) -> Floats:
    """The accuracy after switching each single class to its other width, from one look at the scores."""
    present = np.where(is_narrow, narrow, wide)
    flipped = np.where(is_narrow, wide, narrow)
    queries = np.arange(len(present))[:, None]
    classes = np.arange(len(is_narrow))

    first = present.argmax(axis=1)[:, None]
    second = np.where(classes == first, -np.inf, present).argmax(axis=1)[:, None]
    rivals = np.where(classes == first, second, first)
    to_beat = present[queries, rivals]
    wins = (flipped > to_beat) | ((flipped == to_beat) & (classes < rivals))  # a tie goes to the first class
    winners = np.where(wins, classes, rivals)
    return trial.counts @ (winners == trial.labels[:, None])


def spacing_search(start: Windows, trial: Trial) -> Windows:
    """Option d: the spacing rule's widths times 1, 0.5 or 2."""
    candidates = (Windows.gaussian(start.coordinates, factor / start.scales) for factor in (1, 0.5, 2))
    return max(candidates, key=lambda each: trial.score(trial.log_sums(each)))
