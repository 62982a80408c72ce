"""Zhong et al.'s options b and d: choosing among a few candidate widths by their held-out score."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from parzen.engine import Engine, Floats, Indices
from parzen.kernels.model import Selection
from parzen.kernels.sums import held_out_sums
from parzen.kernels.view import View
from parzen.tables.holdout import Holdout
from parzen.tables.rows import Rows

SEARCH_QUERIES = 5000
_MOST_CLASSES_TO_ENUMERATE = 12


@dataclass(frozen=True)
class Trial:
    """Labelled queries, and how to get their class scores under a view."""

    log_sums: Callable[[View], Floats]
    labels: Indices  # -1 for a class that the training rows lack
    counts: Floats

    def score(self, log_sums: Floats) -> float:
        """Accuracy; with a single class (a density), log likelihood."""
        if log_sums.shape[1] == 1:
            return float(self.counts @ np.nan_to_num(log_sums[:, 0], neginf=0))
        return round(self.counts @ (log_sums.argmax(axis=1) == self.labels), 6)  # so that ties are exact


def leave_one_out(rows: Rows, engine: Engine, rng: np.random.Generator) -> Trial:
    holdout = Holdout.of(rows, SEARCH_QUERIES, rng, engine)
    return Trial(
        lambda view: held_out_sums(engine, view.mixture(holdout.rows), holdout)[0].log_sums,
        holdout.labels,
        holdout.counts,
    )


def validation(rows: Rows, engine: Engine, points: Floats, labels: Indices) -> Trial:
    return Trial(lambda view: engine.log_sums(view.mixture(rows), view.transform(points)), labels, np.ones(len(labels)))


def grid(columns: Indices, spreads: Floats, trial: Trial) -> Selection:
    """Option b: 0.5 or 0.25 standard deviations for each class.

    A class's score depends on its own width only, so two passes serve all combinations.
    """
    wide, narrow = (trial.log_sums(View.gaussian(columns, factor * spreads)) for factor in (0.5, 0.25))
    n_classes = len(spreads)

    def score(is_narrow: np.ndarray) -> float:
        return trial.score(np.where(is_narrow, narrow, wide))

    if n_classes <= _MOST_CLASSES_TO_ENUMERATE:
        best = max(np.array(list(product([False, True], repeat=n_classes))), key=score)
    else:
        best = max(np.zeros(n_classes, bool), np.ones(n_classes, bool), key=score)
        while (gains := _flip_scores(best, wide, narrow, trial) - score(best)).max() > 1e-5:
            best[gains.argmax()] ^= True
    return Selection((View.gaussian(columns, np.where(best, 0.25, 0.5)[:, None] * spreads),))


def _flip_scores(is_narrow: np.ndarray, wide: Floats, narrow: Floats, trial: Trial) -> Floats:
    """The accuracy after switching each single class to its other width, from one look at the scores."""
    present, flipped = np.where(is_narrow, narrow, wide), np.where(is_narrow, wide, narrow)
    queries, classes = np.arange(len(present))[:, None], np.arange(len(is_narrow))
    first = present.argmax(axis=1)[:, None]
    second = np.where(classes == first, -np.inf, present).argmax(axis=1)[:, None]
    rivals = np.where(classes == first, second, first)
    to_beat = present[queries, rivals]
    winners = np.where((flipped > to_beat) | ((flipped == to_beat) & (classes < rivals)), classes, rivals)
    return trial.counts @ (winners == trial.labels[:, None])


def spacing_search(start: Selection, trial: Trial) -> Selection:
    """Option d: the spacing rule's widths times 1, 0.5 or 2."""
    view = start.views[0]
    candidates = (View.gaussian(view.transform.columns, factor / view.scales) for factor in (1, 0.5, 2))
    return replace(start, views=(max(candidates, key=lambda each: trial.score(trial.log_sums(each))),))
