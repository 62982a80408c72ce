"""Chooses which classes of a mixture are summed on a grid, and sums exactly wherever the grid is not to be trusted."""

import math
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from parzen.engine.arrays import Floats
from parzen.engine.cpu import grid
from parzen.engine.cpu.grid import Frame
from parzen.engine.mixture import Mixture, log_kernel
from parzen.memo import once_per_model

_FEWEST_ROWS = 10_000
_NODES_PER_ROW, _MOST_NODES = 24, 25e6
_TAILS = (0, 1e-4, 1e-3, 1e-2)  # shares of the rows that may lie beyond each side of a grid
_SAMPLE = 20_000
_TRUSTED = 1e-3 / 2  # of a sum, for what is not the grid's relative error
_QUERIES_WORTH_A_TREE = 64
_NEGLIGIBLE = 30  # natural logs below the nearest row's term


class RowByRow(Protocol):
    def __call__(self, mixture: Mixture, queries: Floats, is_exact: bool = False) -> Floats:
        """Log sums without a grid."""


@dataclass(eq=False)
class _Class:
    rows: Mixture
    frame: Frame | None = None
    nodes: Floats | None = None  # in units of the heaviest weight
    outside: Mixture | None = None
    n_untrusted: int = 0  # queries so far

    def log_sums(self, queries: Floats, row_by_row: RowByRow) -> Floats:
        if self.frame is None or self.nodes is None:
            return row_by_row(self.rows, queries)[:, 0]
        sums, (log_unit, log_error) = grid.gathered(self.frame, self.nodes, queries), _log_units(self.rows)
        with np.errstate(divide="ignore", invalid="ignore"):
            logs = np.log(sums) + log_unit
            if self.outside is not None:
                logs = np.logaddexp(logs, row_by_row(self.outside, queries)[:, 0])
        untrusted = np.flatnonzero(~(logs >= log_error - math.log(_TRUSTED)))
        self.n_untrusted += len(untrusted)
        # Both are exact, so it changes no answer which is taken.
        if self.n_untrusted <= _QUERIES_WORTH_A_TREE:
            logs[untrusted] = [_exact_log_sum(self.rows, query) for query in queries[untrusted]]
        elif len(untrusted):
            logs[untrusted] = row_by_row(self.rows, queries[untrusted], is_exact=True)[:, 0]
        return logs


def log_sums_on_grids(mixture: Mixture, queries: Floats, row_by_row: RowByRow) -> Floats | None:
    """None if no class suits a grid."""
    is_plain = mixture.kernel == "gaussian" and 0 < mixture.n_features <= grid.MOST_FEATURES
    if not is_plain or len(mixture.centres) < _FEWEST_ROWS or not (classes := _classes(mixture)):
        return None
    return np.column_stack([each.log_sums(queries, row_by_row) for each in classes])


@once_per_model
def _classes(mixture: Mixture) -> list[_Class]:
    if np.diff(mixture.starts).max() < _FEWEST_ROWS:
        return []
    classes = [_on_a_grid(_part(mixture, label, mixture.members(label))) for label in range(mixture.n_classes)]
    return classes if any(each.frame is not None for each in classes) else []


def _on_a_grid(rows: Mixture) -> _Class:
    if len(rows.centres) < _FEWEST_ROWS or (frame := _frame(rows)) is None:
        return _Class(rows)
    nodes, is_outside = grid.blurred(frame, rows.centres, rows.weights / rows.weights.max())
    return _Class(rows, frame, nodes, _part(rows, 0, is_outside) if is_outside.any() else None)


def _frame(rows: Mixture) -> Frame | None:
    """Where the grid would be mostly empty, the kernels are narrow, and the tree skips most of them."""
    centres, scales = rows.centres, rows.scales[0] * math.sqrt(rows.sharpness[0])
    if not (np.abs(np.log10(scales)) < 150).all():  # their squares must be numbers
        return None
    for tail in _TAILS:
        if tail:
            low, high = np.quantile(centres[:: len(centres) // _SAMPLE + 1], [tail, 1 - tail], axis=0)
        else:
            low, high = np.array([(column.min(), column.max()) for column in centres.T]).T
        if frame := Frame.around(low, high, scales, min(_NODES_PER_ROW * len(centres), _MOST_NODES)):
            return frame
    return None


def _part(mixture: Mixture, label: int, rows: slice | np.ndarray) -> Mixture:
    by_row = {name: getattr(mixture, name)[rows] for name in ("centres", "weights", "values", "ids")}
    by_class = {name: getattr(mixture, name)[[label]] for name in ("scales", "sharpness", "offsets")}
    return replace(mixture, starts=np.array([0, len(by_row["ids"])]), **by_row, **by_class)


@once_per_model
def _log_units(rows: Mixture) -> tuple[float, float]:
    """The log sum that a value of 1 on the grid stands for, and that of its absolute error."""
    error = grid.MOST_FEATURES * grid.ABSOLUTE_ERROR * rows.weights.sum()
    return rows.offsets[0] + math.log(rows.weights.max()), rows.offsets[0] + math.log(error)


def _exact_log_sum(rows: Mixture, query: Floats) -> float:
    squared = cdist(query[None], rows.centres, "sqeuclidean", w=rows.scales[0] ** 2)[0]
    nearest = squared.argmin()
    fall = _NEGLIGIBLE + math.log(rows.weights.sum()) - math.log(rows.weights[nearest])
    near = np.flatnonzero(squared <= squared[nearest] + 2 * fall / rows.sharpness[0])
    terms = rows.sharpness[0] * log_kernel(squared[near], rows.kernel) + np.log(rows.weights[near])
    return float(logsumexp(terms) + rows.offsets[0])
